"""Timing side by side, and printing the verdicts."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

_MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_times(contenders: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's shortest time in seconds. They take turns, so that drift hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for position, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def peak_mib(*arguments: str) -> float:
    """Of one ulpmap command. A child starts with its parent's peak, so a small process runs it."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "ulpmap", *arguments]
    status, peak = map(int, subprocess.check_output(command).split())
    if status not in (0, 1):
        raise SystemExit(f"ulpmap {' '.join(arguments)} failed")
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def heading(title: str) -> None:
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()})")


def verdict(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"  {label:<46} {figure:>10}   target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
