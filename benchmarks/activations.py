"""Sweep PyTorch's activations on every input in f32, f16 and bf16, and print a Markdown table.

Each cell has the largest distance in ulp, the input that gives it, and how many inputs are not
correctly rounded. A NaN against a number has no distance, so those inputs are counted apart.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

import ulpmap
from ulpmap.floats import FORMATS

DEFINITIONS = Path(__file__).with_suffix(".toml")
NAMES = (
    "relu", "leaky_relu", "hardswish", "softsign", "elu", "tanh", "sigmoid", "logsigmoid",
    "softplus", "silu", "mish", "gelu", "gelu_tanh", "tanhshrink",
)  # fmt: skip


def cell(name: str, dtype: str, arrays: str, warehouse: str) -> tuple[str, str]:
    """The cell's text, and the device that ran it."""
    is_tanh_form = name == "gelu_tanh"
    function = partial(functional.gelu, approximate="tanh") if is_tanh_form else None
    is_shipped = name in {kernel.name for kernel in ulpmap.kernels()}
    swept = ulpmap.sweep(
        device=function or getattr(functional, name),
        kernels=[name],
        define=None if is_shipped else DEFINITIONS,
        dtype=dtype,
        arrays=arrays,
        warehouse=warehouse,
    )
    (row,) = swept.rows.to_pylist()
    text = f"{row['max_ulp']:,}"
    if row["diverged"]:
        worst = FORMATS[dtype].values(row["worst_inputs"][0]).item()
        text += f" at {worst:.6g} ({row['diverged']:,})"
    if row["incomparable"]:
        text += f", {row['incomparable']:,} NaN"
    return text, str(swept.run.provenance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arrays", choices=("cuda", "torch"), default="cuda")
    parser.add_argument("--dtype", action="append", choices=("f32", "f16", "bf16"))
    asked = parser.parse_args()
    dtypes = asked.dtype or ["f32", "f16", "bf16"]
    print(f"| function | {' | '.join(dtypes)} |\n|{'---|' * (len(dtypes) + 1)}")
    with tempfile.TemporaryDirectory() as warehouse:
        for name in NAMES:
            cells = [cell(name, dtype, asked.arrays, warehouse) for dtype in dtypes]
            print(f"| `{name}` | {' | '.join(text for text, _ in cells)} |", flush=True)
    print(f"\nPyTorch {torch.__version__}: {cells[0][1]}")


if __name__ == "__main__":
    main()
