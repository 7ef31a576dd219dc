"""What many tests share: data folders, and short ways to say bits and lanes."""

from pathlib import Path

import numpy as np

from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
SAMPLES = ROOT / "warehouse" / "samples"

NAN, INF, ONE, SIGN = 0x7FC00000, 0x7F800000, 0x3F800000, 0x80000000


def bits(value):
    """An int is a bit pattern already; a float is rounded to one."""
    return value if isinstance(value, int) else int(np.float32(value).view(np.uint32))


def column(*values):
    return np.array([bits(value) for value in values], np.uint32)


def reference_of(kernel, *operands):
    return oracle.reference(CATALOGUE[kernel], column(*operands)[:, None])


def obs(lanes, device="Test GPU"):
    """OBS text from (kernel, *operands, output) tuples."""
    lines = [f"OBS|gpudev|vulkan|{device}|discrete"]
    for number, (kernel, *values) in enumerate(lanes):
        *operands, output = (f"{bits(value):#x}" for value in values)
        fields = [*operands, output] if len(operands) == 1 else [output, *operands]
        tag = "gpu" if len(operands) == 1 else "gpuop"
        lines.append("|".join(["OBS", tag, kernel, str(number), *fields]))
    return "\n".join(lines) + "\n"
