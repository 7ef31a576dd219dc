"""Exhaustive sweeps beside math_brute_force from the OpenCL conformance test suite (CTS).

The CTS is not part of this project. Give the path of its `test_bruteforce`, and choose the same
device for it with its own variables (CL_PLATFORM_INDEX, CL_DEVICE_INDEX, CL_DEVICE_TYPE).
Without it, only the sweeps are timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time

from harness import heading, verdict

from ulpmap import backends

#: Our name, and the CTS's.
FUNCTIONS = {"exp": "exp", "ln": "log", "sin": "sin"}

# A new process each time, as a user would have.
SWEEP = """
import json, sys, ulpmap
result = ulpmap.sweep(order="adjacent", **json.loads(sys.argv[1]))
stated = result.run.provenance
print(json.dumps([result.compile_seconds, result.sweep_seconds, stated.device, stated.device_type]))
"""


def ours(kernel: str, device: str, width: int) -> tuple[float, float, str, str]:
    with tempfile.TemporaryDirectory(dir=".") as folder:  # On a real disk, since it is synced.
        asked = {"kernels": [kernel], "device": device, "width": width, "warehouse": folder}
        printed = subprocess.check_output([sys.executable, "-c", SWEEP, json.dumps(asked)])
    return tuple(json.loads(printed))


def typical(kernel: str, device: str, width: int, rounds: int) -> tuple[float, float, str, str]:
    """The first round's compile time, and the median sweep time."""
    rows = [ours(kernel, device, width) for _ in range(rounds)]
    compiling, _, name, kind = rows[0]
    return compiling, statistics.median(row[1] for row in rows), name, kind


def theirs(cts: str, function: str, width: int, device_name: str) -> float:
    """Float32 only (-d), without the relaxed-math pass (-r), at one vector width."""
    start = time.perf_counter()
    printed = subprocess.check_output([cts, "-d", "-r", f"-{width}", function], text=True)
    seconds = time.perf_counter() - start
    if device_name not in printed or f"{function} passed" not in printed:
        raise SystemExit(f"the CTS did not pass {function} on {device_name}:\n{printed}")
    return seconds


def alone(device: str, width: int, rounds: int) -> bool:
    heading(f"Sweep time, all 2^32 inputs, width {width}")
    times = []
    for kernel in FUNCTIONS:
        compiling, seconds, name, kind = typical(kernel, device, width, rounds)
        times.append(seconds)
        print(f"  {kernel} on {name}: {seconds:.4f} s (and {compiling:.2f} s to compile)")
    slowest = max(times)
    return kind == "cpu" or verdict("the slowest", f"{slowest:.4f} s", "under 0.1 s", slowest < 0.1)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cts", help="the path of test_bruteforce")
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--width", type=int, help="default: 8 on a CPU device, else 1")
    parser.add_argument("--rounds", type=int, default=5, help="ours is the median of so many")
    asked = parser.parse_args()
    asked.width = asked.width or (8 if backends.connect(asked.device).device.type == "cpu" else 1)
    if asked.cts is None:
        return alone(asked.device, asked.width, asked.rounds)
    heading(f"CTS time / sweep time, all 2^32 inputs, width {asked.width}")
    ratios = []
    for kernel, function in FUNCTIONS.items():
        compiling, seconds, name, kind = typical(kernel, asked.device, asked.width, asked.rounds)
        peer = theirs(asked.cts, function, asked.width, name)
        ratios.append(peer / seconds)
        times = f"{seconds:.4f} s (and {compiling:.2f} s to compile) beside {peer:.1f} s"
        print(f"  {kernel} on {name}: {ratios[-1]:.1f}x; {times}", flush=True)
    mean = statistics.geometric_mean(ratios)
    if kind != "cpu":
        print(f"  geometric mean: {mean:.0f}x")
        return verdict(
            "the least of them", f"{min(ratios):.0f}x", "at least 300x", min(ratios) >= 300
        )
    if asked.width != 8:
        print(f"  geometric mean: {mean:.2f}x")
        return True
    return verdict("geometric mean", f"{mean:.2f}x", "at least 3x", mean >= 3)


if __name__ == "__main__":
    sys.exit(not main())
