"""Every benchmark in turn, each in a process of its own. One that misses does not stop the rest."""

import argparse
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
#: Each is a script's name, followed by its options.
ON_CPU = (
    "oracle", "stats", "ingest", "main_job", "fixtures", "tune", "refresh", "sweep", "search",
    "own_functions", "history", "status", "damage", "admission --seed 2",
    "blas_mutants --seed 8 9 10", "memory", "scale", "c_sweeps", "model", "large_keys",
    "loaded_kernel",
)  # fmt: skip
ON_GPU = (
    "sweep", "sweep_agreement", "sweep_agreement --device cuda", "own_functions", "activations",
    "model --device cuda --jobs 8", "tune", "admission --gpu", "attention", "large_keys --gpu",
    "loaded_kernel --gpu",
)  # fmt: skip
#: The options that tell a script where its peers are.
PEERS = {"sweep": ("cts", "earlier"), "sweep_agreement": ("earlier",)}


def main() -> bool:
    names = sorted({line.split()[0] for line in (*ON_CPU, *ON_GPU)})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="run those for an NVIDIA GPU instead")
    parser.add_argument("--skip", action="append", default=[], choices=names)
    parser.add_argument("--cts", help="the sweeps' peer: the OpenCL CTS's test_bruteforce")
    parser.add_argument("--earlier", metavar="PYTHON", help="their other peer: an earlier ulpmap")
    asked = parser.parse_args()
    missed, unchecked = [], []
    for line in ON_GPU if asked.gpu else ON_CPU:
        name, *options = line.split()
        if name in asked.skip:
            continue
        peers = {peer: getattr(asked, peer) for peer in PEERS.get(name, ())}
        if lacking := [f"--{peer}" for peer, path in peers.items() if not path]:
            unchecked.append(f"{line} needs {' and '.join(lacking)} to check all of its targets")
            if name == "sweep_agreement":
                continue
        options += [f"--{peer}={path}" for peer, path in peers.items() if path]
        if subprocess.call([sys.executable, FOLDER / f"{name}.py", *options]):
            missed.append(line)
    summary = f"missed a target, or failed: {', '.join(missed)}" if missed else "none missed"
    print("", *unchecked, summary, sep="\n")
    return not missed


if __name__ == "__main__":
    sys.exit(not main())
