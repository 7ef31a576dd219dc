"""Expected values that were worked out without the oracle."""

import csv
import itertools
import math
import struct
from fractions import Fraction

import numpy as np
import pytest

from mpfr_peer import ACTIVATIONS, MPFR
from support import DATA, INF, NAN, ONE, SIGN, bits, column, reference_of
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import F32

inf, nan = math.inf, math.nan

CASES = [
    # Double rounding, and exact ties.
    ("fmaf", 0x3F7288D0, 0x34F91A50, 0xBE7916C0, 0xBE7916A3),
    ("powf", 4097.0, 2.0, 16785408.0),
    ("powf", 2.0, -150.0, 0.0),
    ("exp2", -150.0, 0.0),
    ("ftz", 3, 2),
    ("add", 0x80800000, 0x807FFFFF, 0x80FFFFFF),
    # Zeros, infinities and poles.
    ("rsq", -0.0, -inf),
    ("powf", -0.0, 0.5, 0.0),
    ("powf", -inf, 0.5, inf),
    ("powf", nan, 0.0, 1.0),
    ("powf", 1.0, 0x7F800001, 1.0),
    ("hypot", nan, -inf, inf),
    ("sinpi", 3.0, 0.0),
    ("sinpi", -4.0, -0.0),
    ("sinpi", -0.0, -0.0),
    ("sinpi", 1.5, -1.0),
    ("sinpi", 1e30, 0.0),
    ("cospi", -1.5, 0.0),
    ("cospi", 8388609.0, -1.0),
    ("tanpi", 1.0, -0.0),
    ("tanpi", -1.0, 0.0),
    ("tanpi", -2.0, -0.0),
    ("tanpi", 0.5, inf),
    ("tanpi", 1.5, -inf),
    ("tanpi", -0.5, -inf),
    # Kernels that differ from C's functions, or that C lacks.
    ("round", 2.5, 2.0),
    ("roundaway", 2.5, 3.0),
    ("fract", -0.25, 0.75),
    ("fract", -1e-30, 1.0),
    ("signf", -0.0, 0.0),
    ("minf", nan, 1.0, nan),
    ("maxf", 1.0, nan, 1.0),
    ("minf", 0.0, -0.0, 0.0),
    ("half", 0x33C00000, 2.0**-23),
    ("half", 65519.996, 65504.0),
    ("half", 65520.0, inf),
    ("cvti", 1e20, 2.0**31),
    ("cvti", -0.5, 0.0),
    ("frexpexp", 1, 2**32 - 148),
    ("packsnorm", -2.0, 0.5, 0x40008001),
    ("packhalf", 1.0, -inf, 0xFC003C00),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_listed_case(case):
    kernel, *operands, expected = case
    assert hex(reference_of(kernel, *operands).bits[0]) == hex(bits(expected))


def test_inputs_that_are_hard_to_round():
    with (DATA / "hard-to-round.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    assert len(rows) == 1159
    for kernel, group in itertools.groupby(rows, lambda row: row[0]):
        operands, expected = np.array([[int(x, 16) for x in row[1:]] for row in group], np.uint32).T
        assert (
            oracle.reference(CATALOGUE[kernel], operands[None]).bits.tolist() == expected.tolist()
        )


def half_bits(a):
    if math.isnan(a):
        return 0x7E00
    return struct.unpack("H", struct.pack("e", a if abs(a) < 65520 else a * inf))[0]


def from_half(a):
    return struct.unpack("e", struct.pack("H", a & 0xFFFF))[0]


def norm(a, lowest, scale):
    clamped = 0 if math.isnan(a) else min(max(a, lowest), 1)
    return round(struct.unpack("f", struct.pack("f", clamped * scale))[0]) & 0xFFFF


# One lane at a time in plain Python. A float is a value and an int is a bit pattern.
SCALAR = {
    "signf": lambda a: 1.0 if a > 0 else -1.0 if a < 0 else 0.0,
    "minf": lambda a, b: b if b < a else a,
    "maxf": lambda a, b: b if b > a else a,
    "frexpmant": lambda a: math.frexp(a)[0] if math.isfinite(a) else None,
    "frexpexp": lambda a: math.frexp(a)[1] % 2**32 if math.isfinite(a) else None,
    "half": lambda a: from_half(half_bits(a)),
    "unpackhalf": from_half,
    "unpackunorm": lambda a: float(Fraction(a % 2**16, 65535)),
    "unpacksnorm": lambda a: max(float(Fraction((a + 2**15) % 2**16 - 2**15, 32767)), -1.0),
    "cvti": lambda a: 0.0 if math.isnan(a) else float(int(min(max(a, -(2**31)), 2**31 - 1))),
    "cvtint": lambda a: 0 if math.isnan(a) else int(min(max(a, -(2**31)), 2**31 - 1)) % 2**32,
    "bitcount": int.bit_count,
    "bitreverse": lambda a: int(f"{a:032b}"[::-1], 2),
    "findmsb": lambda a: (a.bit_length() - 1) % 2**32,
    "findlsb": lambda a: f"{a:032b}"[::-1].find("1") % 2**32,
    "bfe": lambda a: a.to_bytes(4, "little")[1],
    "bfi": lambda a, b: int(f"{a:08x}"[:4] + f"{b:08x}"[6:] + f"{a:08x}"[6:], 16),
    "packunorm": lambda a, b: norm(a, 0, 65535) + 2**16 * norm(b, 0, 65535),
    "packsnorm": lambda a, b: norm(a, -1, 32767) + 2**16 * norm(b, -1, 32767),
    "packhalf": lambda a, b: half_bits(a) + 2**16 * half_bits(b),
}


@pytest.mark.parametrize("name", SCALAR)
def test_kernels_that_mpfr_lacks(name):
    kernel = CATALOGUE[name]
    operand_bits = next(sample(kernel, 10000, seed=3))
    operands = F32.values(operand_bits) if kernel.operands == "float" else operand_bits
    values = [SCALAR[name](*lane) for lane in operands.T.tolist()]
    expected = [None if v is None else NAN if v != v else bits(v) for v in values]
    found = oracle.reference(kernel, operand_bits)
    assert np.where(found.defined, found.bits, None).tolist() == expected


@pytest.mark.parametrize(
    ("kernel", "operands", "expected"),
    [
        ("ftz", [0x00800000], {0}),
        ("ln", [1], {SIGN | INF}),
        ("sqrt", [SIGN | 1], {0}),
        ("ceil", [1], {0}),
        ("add", [0x80800000, 0x807FFFFF], {0x80800000}),
        ("add", [1, 2], {0, 1, 2}),
        ("divf", [1, 1], {0, INF, NAN}),
        ("mul", [0x00800000, ONE - 1], {0}),  # Subnormal before rounding only.
        ("cos", [1], set()),
        ("exp", [-200.0], set()),
        ("unpackunorm", [1], set()),
    ],
)
def test_outputs_that_flushing_explains(kernel, operands, expected):
    right = reference_of(kernel, *operands)
    outputs, applies = oracle.flushed_outputs(CATALOGUE[kernel], column(*operands)[:, None], right)
    assert set(outputs[applies].tolist()) == expected


def test_every_kernel_has_an_independent_reference():
    assert sorted([*MPFR, *ACTIVATIONS, *SCALAR]) == sorted(CATALOGUE)
