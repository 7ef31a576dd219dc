"""Time the oracle against NumPy's float64 and a cast, which may misround and has no residual."""

import argparse
import sys
from functools import partial

import numpy as np
from harness import best_times, heading, verdict

from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE, Kernel
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import F32, Bits

PLAIN = {"sin": np.sin, "exp": np.exp, "ln": np.log}


def plain(name: str, operand_bits: Bits) -> None:
    with np.errstate(all="ignore"):
        PLAIN[name](operand_bits[0].view(np.float32).astype(np.float64)).astype(np.float32)


def input_sets(kernel: Kernel, lanes: int) -> dict[str, Bits]:
    random = np.random.default_rng(0)
    return {
        "ulpmap's sample": np.hstack(list(sample(kernel, lanes, seed=0))),
        "random bits": random.integers(0, 2**32, (1, lanes), np.uint32),
        "uniform in its domain": F32.cast(random.uniform(*kernel.domain_of(0), (1, lanes))),
    }


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, default=20_000_000)
    lanes = parser.parse_args().lanes
    heading(f"Oracle time / plain NumPy time, {lanes:,} lanes")
    met = []
    for name in PLAIN:
        for label, bits in input_sets(CATALOGUE[name], lanes).items():
            ours, theirs = best_times(
                [partial(oracle.reference, CATALOGUE[name], bits), partial(plain, name, bits)], 5
            )
            ratio = ours / theirs
            met.append(verdict(f"{name}, {label}", f"{ratio:.2f}x", "at most 2x", ratio <= 2))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
