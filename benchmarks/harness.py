"""Timing side by side, and printing the verdicts."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def best_times(contenders: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's shortest time in seconds. They take turns, so that drift hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for position, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def cost(*arguments: str, code: Path | None = None) -> Cost:
    """Of one ulpmap command. A child starts with its parent's peak, so a small process runs it.

    `code` is a folder with another version of the package, which then runs instead.
    """
    environment = os.environ | ({"PYTHONPATH": str(code)} if code else {})
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "ulpmap", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    status, seconds, cpu_seconds, peak = map(float, done.stdout.split())
    if status not in (0, 1):
        raise SystemExit(f"ulpmap {' '.join(arguments)} failed:\n{done.stderr}")
    return Cost(seconds, cpu_seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def peak_mib(*arguments: str) -> float:
    return cost(*arguments).peak_mib


def heading(title: str) -> None:
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()})")


def verdict(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"  {label:<46} {figure:>10}   target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
