"""Peak memory of whole commands, which must not grow with the data."""

import argparse
import sys
import tempfile

from harness import heading, peak_mib, verdict

KERNELS = ("sin", "exp", "ln", "divf")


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
