"""Sweeps of a defined function, of 16-bit pairs, and of a PyTorch function on CUDA tensors.

The table's build time is measured anywhere. The other rows need a CUDA device. "The core" is the
time from the first launch to the stored result.
"""

import argparse
import statistics
import sys
import time

import numpy as np
from harness import heading, verdict
from releases import Release, Timing, scratch_folder

from ulpmap import backends
from ulpmap.catalogue import Catalogue

GELU = "my_gelu=0.5*x*(1+erf(x/sqrt(2)))"
SWEEPS = {
    "erf": ["--device=cuda", "--kernel=erf"],
    "a defined gelu, as written": ["--device=cuda", f"--define={GELU}"],
    "a defined gelu, by normcdff": ["--device=cuda", f"--define={GELU}", "--expr=x*normcdff(x)"],
    "bf16 divf": ["--device=cuda", "--kernel=divf", "--dtype=bf16"],
    "e4m3 cast_sat": ["--device=cuda", "--kernel=cast_sat", "--dtype=e4m3"],
    "torch.sigmoid": ["--device=python:torch:sigmoid", "--kernel=sigmoid", "--arrays=cuda"],
}


def table_seconds() -> float:
    from ulpmap.sweeps.tables import cutting

    kernel, started = Catalogue.of(define=GELU).named("my_gelu"), time.process_time()
    cutting.build(kernel, np.arange(512))
    return time.process_time() - started


def timed(arguments: list[str]) -> Timing:
    with scratch_folder() as warehouse:
        timing = Release(sys.executable, 600).sweep(arguments, warehouse)
    if timing.judged_on != {"device"}:
        raise SystemExit(f"sweep {' '.join(arguments)} was judged on the host")
    return timing


def on_gpu(rounds: int) -> list[bool]:
    core = {}
    for name, arguments in SWEEPS.items():
        _, *timings = (timed(arguments) for _ in range(rounds + 1))  # The first fills the caches.
        core[name] = statistics.median(timing.core_seconds for timing in timings)
        whole = statistics.median(timing.whole_seconds for timing in timings)
        print(f"  {name:<30} core {core[name]:.3f} s, whole command {whole:.1f} s", flush=True)
    print(f"  on {timings[0].device}")
    ratio = core["a defined gelu, as written"] / core["erf"]
    pairs, tensors = core["bf16 divf"], core["torch.sigmoid"]
    return [
        verdict("a defined gelu's core over erf's", f"{ratio:.2f}x", "at most 2x", ratio <= 2),
        verdict("all bf16 pairs of divf", f"{pairs:.3f} s", "under 1 s", pairs < 1),
        verdict("torch.sigmoid on CUDA tensors", f"{tensors:.3f} s", "under 2 s", tensors < 2),
    ]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    heading("your own functions, and the narrow formats")
    seconds = table_seconds()
    met = [verdict("gelu's table, on one core", f"{seconds:.1f} s", "at most 10 s", seconds <= 10)]
    if backends.list_in_child("cuda"):
        met += on_gpu(rounds)
    else:
        print("  no CUDA device, so the sweeps were not timed")
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
