"""Measure `ingest`: its speed beside a plain Python parser, its memory, and its bytes per lane."""

import argparse
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from harness import best_times, heading, peak_mib, verdict

import ulpmap

KERNELS = ("sin", "exp", "ln", "sqrt", "tanh", "rcp", "divf", "fmaf")
LINE_BYTES = 46


def python_parse(path: Path) -> dict[tuple[str | int, ...], int]:
    """The baseline. Unlike `ingest`, it checks, hashes and stores nothing."""
    lanes = {}
    with path.open() as file:
        for line in file:
            fields = line.split("|")
            if fields[1] == "gpu":
                lanes[fields[2], int(fields[4], 16)] = int(fields[5], 16)
            elif fields[1] == "gpuop":
                lanes[fields[2], *[int(field, 16) for field in fields[5:]]] = int(fields[4], 16)
    return lanes


def capture(folder: Path, lanes: int, *names: str) -> int:
    each = lanes // len(KERNELS)
    run = ulpmap.capture(device="numpy", kernels=KERNELS, lanes=each, warehouse=folder / "source")
    for name in names:
        ulpmap.export(run, folder / name)
    shutil.rmtree(folder / "source")
    return run.lanes


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, default=8_000_000)
    parser.add_argument("--large-bytes", type=int, default=2 * 10**9)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=".") as name:  # A real disk, so that syncs count.
        folder, fresh = Path(name), itertools.count()
        lanes = capture(folder, asked.lanes, "a.obs", "a.csv", "a.obs.zst")
        text = (folder / "a.obs").read_bytes()
        (folder / "a.log").write_bytes(
            text.replace(b"OBS", b"[12:00:00.120] <probe> OBS").replace(b"\n", b"\r\n")
        )

        def ingest(file: str) -> None:
            (result,) = ulpmap.ingest(folder / file, warehouse=folder / str(next(fresh)))
            assert result.run is not None
            assert result.run.lanes == lanes

        heading(f"Python's time on the OBS file / ingest's time, {lanes:,} lanes")
        files = {
            "a.obs": "OBS",
            "a.csv": "CSV",
            "a.obs.zst": "OBS, zstd",
            "a.log": "OBS, prefixes and CRLF",
        }
        contenders = [lambda file=file: ingest(file) for file in files]
        peer, ours, *others = best_times([lambda: python_parse(folder / "a.obs"), *contenders], 3)
        met = [verdict("OBS", f"{peer / ours:.1f}x", "at least 6x", peer / ours >= 6)]
        for label, seconds in zip(list(files.values())[1:], others, strict=True):
            print(f"  {label:<46} {peer / seconds:>9.1f}x")

        heading("Bytes for each lane")
        ulpmap.refresh(warehouse=folder / "0")
        print(f"  {'OBS text':<46} {len(text) / lanes:>10.1f}")
        for part in ("facts", "derived"):
            size = sum(path.stat().st_size for path in (folder / "0" / part).rglob("*.*"))
            print(f"  {part:<46} {size / lanes:>10.1f}")
        del text

        heading("Peak resident memory")
        capture(folder, asked.large_bytes // LINE_BYTES, "large.obs")
        peak = peak_mib("ingest", str(folder / "large.obs"), f"--warehouse={folder / 'large'}")
        label = f"ingest, {(folder / 'large.obs').stat().st_size / 1e9:.2f} GB"
        met.append(verdict(label, f"{peak:.0f} MiB", "under 1 GiB", peak < 1024))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
