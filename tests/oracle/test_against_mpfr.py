"""The oracle compared with MPFR, which shares no code with it."""

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpfr
from hypothesis import given, settings
from hypothesis import strategies as st

from support import NAN, SIGN
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import F32


def _half_turns(function):
    """gmpy2 does not wrap MPFR's sinpi, so zeros and poles are left to the listed cases."""

    def evaluate(a):
        if (2 * float(a)).is_integer():
            return None
        with gmpy2.context(precision=1200):
            value = function(gmpy2.fmod(a, 2) * gmpy2.const_pi())
        with gmpy2.context(precision=1000):
            value = +value
        return value * 1

    return evaluate


def _rint(a):
    return gmpy2.rint(a) * 1  # Its own flag compares the result with `a`, not with the exact value.


_SAME_NAME = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 "
    "log2 log10 log1p sqrt cbrt hypot erf erfc add sub mul fmod"
)
MPFR = {name: getattr(gmpy2, name) for name in _SAME_NAME.split()} | {
    "ln": gmpy2.log,
    "powf": pow,
    "fmaf": gmpy2.fma,
    "divf": gmpy2.div,
    "divrelaxed": gmpy2.div,
    "rcp": lambda a: 1 / a,
    "rcprelaxed": lambda a: 1 / a,
    "sqrtrelaxed": gmpy2.sqrt,
    "rsq": lambda a: 1 / a if a == 0 else gmpy2.rec_sqrt(a),  # MPFR has rsqrt(-0) = +inf.
    "double": lambda a: a * 2,
    "ftz": lambda a: a / 2,
    "absf": abs,
    "floor": gmpy2.rint_floor,
    "ceil": gmpy2.rint_ceil,
    "trunc": gmpy2.rint_trunc,
    "roundeven": _rint,
    "round": _rint,
    "roundaway": gmpy2.rint_round,
    "fract": lambda a: a - gmpy2.rint_floor(a),
    "fmin": gmpy2.minnum,
    "fmax": gmpy2.maxnum,
    "sinpi": _half_turns(gmpy2.sin),
    "cospi": _half_turns(gmpy2.cos),
    "tanpi": _half_turns(gmpy2.tan),
}
WIDE = {"precision": 128}


def rounded(function, operands, context):
    """The result and the sign of (result - exact)."""
    with context:
        value = function(*(mpfr(x) for x in operands))
    return value, value is not None and value.rc


def check(name, operand_bits):
    found = oracle.reference(CATALOGUE[name], operand_bits)
    lanes = zip(F32.values(operand_bits).T.tolist(), found.bits, found.residual, strict=True)
    for operands, bits, residual in lanes:
        where = f"{name}({', '.join(x.hex() for x in operands)})"
        value, direction = rounded(MPFR[name], operands, gmpy2.ieee(32))
        if value is None:
            continue
        assert bits == (NAN if gmpy2.is_nan(value) else F32.cast(float(value))), where
        if not gmpy2.is_finite(value):
            continue
        exact, _ = rounded(MPFR[name], operands, gmpy2.context(**WIDE))
        if bits % 2**23 == 0 and bits % SIGN >= 2**24:
            above = -direction if value > 0 else direction
            assert np.sign(residual) == np.sign(above), where
        with gmpy2.context(**WIDE):
            exponent = gmpy2.get_exp(exact) if exact else -200
            expected = (abs(exact) - abs(value)) / gmpy2.exp2(max(exponent - 24, -149))
        assert abs(residual / 2**29 - expected) < 1e-6, where


@pytest.mark.parametrize("name", MPFR)
def test_the_specials_and_every_binade(name):
    kernel = CATALOGUE[name]
    check(name, next(sample(kernel, 4000 if kernel.arity == 1 else 10000, seed=7)))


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
