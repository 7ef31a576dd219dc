"""The oracle compared with MPFR, which shares no code with it."""

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpfr
from hypothesis import given, settings
from hypothesis import strategies as st

from mpfr_peer import MPFR, bits_in, context_of
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32
from ulpmap.floats.rounding import has_overflowed

WIDE = {"precision": 128}


def rounded(function, operands, context):
    """The result and the sign of (result - exact)."""
    exact_operands = [mpfr(x, 53) for x in operands]
    with context:
        value = function(*exact_operands)
    return value, value is not None and value.rc


def check(name, operand_bits, dtype=F32):
    kernel = CATALOGUE[name].in_format(dtype)
    found, values = oracle.reference(kernel, operand_bits), kernel.operand_values(operand_bits)
    assert found.defined.all()
    for operands, bits, residual in zip(values.T.tolist(), found.bits, found.residual, strict=True):
        where = f"{name}({', '.join(x.hex() for x in operands)})"
        value, direction = rounded(MPFR[name], operands, context_of(dtype))
        if value is None:
            continue
        assert bits == bits_in(dtype, value), where
        if not dtype.has_infinity:
            assert has_overflowed(dtype, bits, residual) == (abs(value) > dtype.largest), where
        exact, _ = rounded(MPFR[name], operands, gmpy2.context(**WIDE))
        if not (abs(value) <= dtype.largest and abs(exact) < dtype.overflow):
            continue
        if bits & dtype.fraction_mask == 0 and bits % dtype.sign >= 2 * dtype.smallest_normal_bits:
            above = -direction if value > 0 else direction
            assert np.sign(residual) == np.sign(above), where
        with gmpy2.context(**WIDE):
            exponent = gmpy2.get_exp(exact) if exact else -200
            gap = gmpy2.exp2(max(exponent - dtype.precision, dtype.subnormal_exponent))
            expected = (abs(exact) - abs(value)) / gap
        assert abs(residual / 2**29 - expected) < 1e-6, where


@pytest.mark.parametrize("name", MPFR)
def test_the_specials_and_every_binade(name):
    kernel = CATALOGUE[name]
    check(name, next(sample(kernel, 4000 if kernel.arity == 1 else 10000, seed=7)))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [F16, BF16, E4M3, E5M2], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("name", [name for name in MPFR if CATALOGUE[name].has_narrow_forms])
def test_every_narrow_format(name, dtype):
    """All of an 8-bit operand's inputs, and a seeded sample of the others'."""
    operand_bits = next(sample(CATALOGUE[name].in_format(dtype), 1500, seed=7))
    check(name, operand_bits[:, :1500], dtype)


@pytest.mark.parametrize("name", MPFR)
@settings(max_examples=10)
@given(data=st.data())
def test_any_operands(name, data):
    # Short mantissas are where exact results and exact ties live.
    short = st.builds(
        lambda m, e: int(F32.cast(m * 2.0**e)), st.integers(-5000, 5000), st.integers(-160, 8)
    )
    lane = st.tuples(*[st.integers(0, 2**32 - 1) | short] * CATALOGUE[name].arity)
    check(name, np.array(data.draw(st.lists(lane, min_size=20, max_size=40)), np.uint32).T)


def test_powers_with_exact_results_and_ties():
    bases = [
        m**k * 2.0**e for m in (1, 3, 5, 17, 29, 257, 4097) for k in (1, 2, 4) for e in (0, -4, -76)
    ]
    exponents = [n / 4 for n in range(-12, 24)] + [15, 16, 75, -75, 149, 150]
    check("powf", F32.cast([(a * s, b) for a in bases for b in exponents for s in (1, -1)]).T)


def test_right_triangles_with_exact_results_and_ties():
    generators = [(m, n) for m in range(3500, 4097, 7) for n in range(1000, 2048, 97)]
    legs = np.array([(m * m - n * n, 2 * m * n) for m, n in generators], np.float64).T
    assert (oracle.reference(CATALOGUE["hypot"], F32.cast(legs)).residual == 2**28).any()
    check("hypot", F32.cast(legs))


def test_cubes():
    check("cbrt", F32.cast([[m**3 * 2.0**e for m in range(-255, 256) for e in (0, -147, 90)]]))
