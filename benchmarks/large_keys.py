"""Certifying kernels at a real model's sizes.

It measures the memory for an output layer and for a large softmax, beside the size of
their arrays. With --gpu it does so on a CUDA device, and times one layer of Llama 3 8B there.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import cost, heading, verdict

import ulpmap
from ulpmap.ml.candidates.discovery import SHIPPED
from ulpmap.ml.ops.dtypes import DTYPES

EXAMPLES = SHIPPED / "examples"
#: Each key's options, and the elements of its operands and its output.
LARGE = [
    (["--op=matmul", "--shape=1x128256x4096"], 128256 * 4097 + 4096),
    (["--op=softmax", "--shape=2048x2048", "--batch=32"], 2 * 32 * 2048 * 2048),
]
MOST_TIMES_THE_ARRAYS = 8


def tuned(*options: str) -> tuple[float, float, bool]:
    """The whole command's seconds, its largest process in MiB, and whether all keys won."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache.json")
        used = cost(
            "tune", str(EXAMPLES / "careful_torch.toml"), *options, "--timeout=600",
            "--tolerance=practical", f"--warehouse={folder}/warehouse", f"--output={cache}",
        )  # fmt: skip
        has_winners = cache.exists() and bool(
            ulpmap.load_cache(cache, tolerance="practical").keys()
        )
    return used.seconds, used.peak_mib, has_winners


def large_keys(backend: str, dtype: str) -> bool:
    heading(f"Large keys in {dtype}, for PyTorch on {backend}")
    met = []
    for options, elements in LARGE:
        seconds, peak_mib, is_admitted = tuned(f"--backend={backend}", f"--dtype={dtype}", *options)
        ratio = peak_mib / (DTYPES[dtype].width / 8 * elements / 2**20)
        print(
            f"  {' '.join(options)}: {seconds:.0f} s, {peak_mib:,.0f} MiB, admitted: {is_admitted}"
        )
        target, is_met = (
            f"under {MOST_TIMES_THE_ARRAYS}",
            is_admitted and ratio < MOST_TIMES_THE_ARRAYS,
        )
        met.append(verdict("peak memory over the arrays' size", f"{ratio:.1f}", target, is_met))
    return all(met)


def one_layer() -> bool:
    heading("One layer of Llama 3 8B in bf16, for PyTorch on cuda")
    seconds, peak_mib, has_winners = tuned(f"--keys={EXAMPLES / 'llama_8b_layer.toml'}")
    print(f"  every key has a winner: {has_winners}; the largest process took {peak_mib:,.0f} MiB")
    return verdict("ulpmap tune", f"{seconds:.0f} s", "under 300 s", has_winners and seconds < 300)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--only", choices=("layer", "large"))
    given = parser.parse_args()
    # Most CPUs have no bf16 arithmetic, and PyTorch would take hours without it.
    where = ("cuda", "bf16") if given.gpu else ("numpy", "f32")
    met = [
        given.only == "large" or not given.gpu or one_layer(),
        given.only == "layer" or large_keys(*where),
    ]
    sys.exit(not all(met))
