"""What many tests share: data folders, and short ways to say bits and lanes."""

import sys
from pathlib import Path

import numpy as np

import ulpmap
from ulpmap import corpus, oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Provenance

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


INPUTS = DATA / "inputs"
CLEAN_TEXT = (INPUTS / "clean.obs").read_text()
DEVICE = Provenance("vulkan", "Example GPU", "integrated")
CLEAN = [
    ("rcp", 0x40400000, 0x3EAAAAAA),
    ("absf", 0x80000000, 0),
    ("fmaf", 0x40000000, 0x40400000, 0x3F800000, 0x40E00000),
]


def listed(lanes):
    rows = zip(lanes.codes, lanes.operand_bits.T.tolist(), lanes.out_bits.tolist(), strict=True)
    kernels = lanes.kernels
    return [(kernels[code].name, *bits[: kernels[code].arity], out) for code, bits, out in rows]


def read(path, **told):
    reading = corpus.Reading(path.name, **told)
    with corpus.opened(path) as content:
        batches = list(corpus.read(content, reading))
    lanes = [lane for _, batch in batches for lane in listed(batch)]
    return {provenance for provenance, _ in batches}, lanes, reading.rejects.first


def contents(folder):
    """Every file under a folder, with its bytes."""
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def rows(query):
    return ulpmap.sql(query).rows()


def command(*arguments):
    """For a process of its own."""
    return [sys.executable, "-m", "ulpmap", *map(str, arguments)]
