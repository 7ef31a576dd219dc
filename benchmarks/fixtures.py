"""All 2,400 random runs on our OpenCL kernels, beside the same runs on OpenBLAS."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial

from harness import best_times, heading, verdict

from ulpmap.blas.cases.random_cases import random_cases
from ulpmap.blas.libraries import open_library
from ulpmap.blas.libraries.library import Library
from ulpmap.routines import BLAS


def suite(*arguments: str) -> None:
    """The whole command, storing included. A library may fail, but must run every case."""
    with tempfile.TemporaryDirectory() as warehouse:
        command = [sys.executable, "-m", "ulpmap", "fixtures", "--format=json", *arguments]
        done = subprocess.run([*command, "--warehouse", warehouse], capture_output=True, text=True)
    if done.returncode > 1 or sum(row["runs"] for row in json.loads(done.stdout)) != 2400:
        raise SystemExit(f"expected 2,400 runs from {' '.join(arguments)}:\n{done.stderr}")


def seconds_in_calls(library: Library) -> float:
    """The same cases, without the drawing, judging and storing that both commands share."""
    spent = 0.0
    for routine in BLAS.values():
        function = library.function(routine)
        for case in random_cases(routine, {}, 100, 0, False):
            spent += best_times([partial(function, **case.call().arguments())], 1)[0]
    return spent


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl:pthread", help="default: PoCL's")
    device = parser.parse_args().device
    builtin = partial(suite, "--library=builtin", "--device", device)
    heading("fixtures: builtin time / scipy time, 2,400 random runs")
    builtin()  # Fills the driver's cache.
    ours, theirs = best_times([builtin, partial(suite, "--library=scipy")], 3)
    for name, where in (("builtin", device), ("scipy", None)):
        print(f"  in {name}'s own calls: {seconds_in_calls(open_library(name, where, '')):.2f} s")
    ratio = ours / theirs
    return verdict(f"{ours:.1f} s / {theirs:.1f} s", f"{ratio:.2f}x", "at most 5x", ratio <= 5)


if __name__ == "__main__":
    sys.exit(not main())
