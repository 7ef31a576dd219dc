"""Sweeps of the C library's expf, logf and sinf, beside two C loops on the same cores.

One loop only calls the function. The other compares it with the float64 function, which proves
nothing, but is what a library's author would write. "The core" is a sweep's time from the first
launch to the stored result. The targets apply to the whole command.
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from harness import heading, verdict
from releases import Release, Timing, scratch_folder, stored_rows

from ulpmap.catalogue.inputs import blocks
from ulpmap.floats.text import Range
from ulpmap.parallel.tasks import cores

#: Each kernel's float64 function. Its float32 one has an `f` more.
FUNCTIONS = {"exp": "exp", "ln": "log", "sin": "sin"}
LOOP = Path(__file__).with_name("c_loop.c")


def spans_of(within: str | None) -> list[int]:
    """The first and last bit patterns of each run of adjacent inputs."""
    ends: list[int] = []
    for block in blocks.every_pattern(Range.parse(within) if within else None):
        first, last = (int(block["base"]) + int(block[end]) for end in ("first", "last"))
        if ends and ends[-1] == first - 1:
            ends[-1] = last
        else:
            ends += [first, last]
    return ends


def loop_seconds(name: str, spans: list[int], *, compares: bool) -> tuple[float, float]:
    """The loop's time, and the largest error that it saw."""
    macros = [f"-DFUNCTION={name}f", *[f"-DREFERENCE={name}"] * compares]
    with scratch_folder() as folder:
        program, compiler = folder / "loop", shlex.split(os.environ.get("CC") or "cc")
        subprocess.run(
            [*compiler, "-O2", "-pthread", *macros, LOOP, "-o", program, "-lm"], check=True
        )
        printed = subprocess.check_output([program, *map(str, [cores(), *spans])], text=True)
    seconds, largest, _ = map(float, printed.split())
    return seconds, largest


def swept(kernel: str, within: str | None) -> tuple[Timing, float]:
    arguments = [
        "--device=c:libm.so.6",
        f"--kernel={kernel}",
        *[f"--range={within}"] * bool(within),
    ]
    with scratch_folder() as warehouse:
        timing = Release().sweep(arguments, warehouse)
        largest = max(row["max_error"] or 0 for row in stored_rows(warehouse, "sweep_stats"))
    if timing.judged_on != {"device"}:
        raise SystemExit(f"the sweep of {kernel} was judged on the host")
    return timing, largest


def compare(kernel: str, within: str | None, rounds: int) -> list[bool]:
    name, spans = FUNCTIONS[kernel], spans_of(within)
    swept(kernel, "1:1.001")  # This fills the caches of compiled programs.
    bare, comparing, sweeps = [], [], []
    for _ in range(rounds):  # They take turns, so that drift hits all alike.
        bare.append(loop_seconds(name, spans, compares=False))
        comparing.append(loop_seconds(name, spans, compares=True))
        sweeps.append(swept(kernel, within))
    (alone, _), (checked, estimate), (timing, largest) = min(bare), min(comparing), min(sweeps)
    print(
        f"  {name}f: bare loop {alone:.2f} s, comparing loop {checked:.2f} s, sweep's core "
        f"{timing.core_seconds:.2f} s, whole command {timing.whole_seconds:.2f} s; largest error "
        f"{largest:.5f}, and {estimate:.5f} by the loop",
        flush=True,
    )
    seconds = timing.core_seconds if within else timing.whole_seconds
    over_bare, over_comparing = seconds / alone, seconds / checked
    return [
        verdict(f"{name}f over the bare loop", f"{over_bare:.2f}x", "at most 2x", over_bare <= 2),
        verdict(
            f"{name}f over the comparing loop",
            f"{over_comparing:.2f}x",
            "under 1x",
            seconds < checked,
        ),
    ]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", action="append", choices=FUNCTIONS)
    parser.add_argument(
        "--range", metavar="LO:HI", help="only these inputs; the core is then judged"
    )
    parser.add_argument("--rounds", type=int, default=2, help="the first may also prove a table")
    asked = parser.parse_args()
    heading(f"sweeps of libm.so.6, on {f'inputs {asked.range}' if asked.range else 'all inputs'}")
    kernels = asked.kernel or FUNCTIONS
    met = [each for kernel in kernels for each in compare(kernel, asked.range, asked.rounds)]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
