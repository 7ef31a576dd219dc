"""Peak memory of whole commands, which must not grow with the data."""

import argparse
import os
import subprocess
import sys
import tempfile

from harness import heading, verdict

KERNELS = ("sin", "exp", "ln", "divf")


def peak_mib(*arguments: str) -> float:
    command = [sys.executable, "-m", "ulpmap", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, nargs="+", default=[10_000_000, 100_000_000])
    heading("Peak resident memory")
    met = []
    for lanes in parser.parse_args().lanes:
        with tempfile.TemporaryDirectory() as folder:
            kernels = [f"--kernel={name}" for name in KERNELS]
            for command in (
                ["run", *kernels, f"--lanes={lanes // len(KERNELS)}"],
                ["stats", "latest"],
                ["diff", "latest"],
                ["ref", "latest", f"--output={folder}/reference.parquet"],
            ):
                peak = peak_mib(*command, f"--warehouse={folder}")
                label = f"{command[0]}, {lanes:,} lanes"
                met.append(verdict(label, f"{peak:.0f} MiB", "under 1 GiB", peak < 1024))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
