"""Every benchmark in turn, each in a process of its own. One that misses does not stop the rest."""

import argparse
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = (
    "oracle", "stats", "ingest", "main_job", "fixtures", "tune", "refresh",
    "sweep", "search", "own_functions", "history", "status", "damage", "admission", "blas_mutants",
    "memory", "scale", "c_sweeps", "model", "large_keys", "loaded_kernel",
)  # fmt: skip


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", action="append", default=[], choices=NAMES)
    parser.add_argument("--cts", help="the sweeps' peer: the OpenCL CTS's test_bruteforce")
    parser.add_argument("--earlier", metavar="PYTHON", help="their other peer: an earlier ulpmap")
    asked = parser.parse_args()
    peers = {"cts": asked.cts, "earlier": asked.earlier}
    options = {"sweep": [f"--{name}={path}" for name, path in peers.items() if path]}
    missed = [
        name
        for name in NAMES
        if name not in asked.skip
        and subprocess.call([sys.executable, FOLDER / f"{name}.py", *options.get(name, [])])
    ]
    if not all(peers.values()) and "sweep" not in asked.skip:
        print("\nwithout both --cts and --earlier, some of the sweeps' ratios were not checked")
    print(f"\nmissed a target, or failed: {', '.join(missed)}" if missed else "\nnone missed")
    return not missed


if __name__ == "__main__":
    sys.exit(not main())
