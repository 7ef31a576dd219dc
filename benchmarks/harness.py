"""Timing side by side, and printing the verdicts."""

import os
import platform
import time
from collections.abc import Callable, Sequence


def best_times(contenders: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's shortest time in seconds. They take turns, so that drift hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for position, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def heading(title: str) -> None:
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()})")


def verdict(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"  {label:<46} {figure:>10}   target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
