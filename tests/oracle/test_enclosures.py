import mpmath
import pytest
from flint import arb

from ulpmap.catalogue import CATALOGUE
from ulpmap.oracle.enclosures import Interval, Unbounded, Undefined, enclose, precision, taylor

REAL = [name for name, kernel in CATALOGUE.items() if kernel.arity == 1 and kernel.real]


def between(low, high):
    return Interval(arb(low), arb(high))


def as_mpmath(exact):
    mantissa, exponent = exact.man_exp()
    return mpmath.ldexp(int(mantissa), int(exponent))


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("sign", [1, -1])
def test_values_and_a_series_with_its_remainder_hold_the_function(name, sign):
    kernel, radius = CATALOGUE[name], 2.0**-6
    centre = sign * (1.625 if name == "acosh" else 0.625)
    operands = between(centre - radius, centre + radius)
    with precision(200, 5), mpmath.workprec(150):
        if sign < 0 and name in ("ln", "log2", "log10", "rsq", "acosh"):
            with pytest.raises(Undefined):
                enclose(kernel.formula, operands)
            return
        low, high = map(as_mpmath, enclose(kernel.formula, operands))
        series = [as_mpmath(c.mid()) for c in taylor(kernel.formula, arb(centre), arb(radius), 4)]
        remainder = as_mpmath(taylor(kernel.formula, operands.ball, arb(radius), 5)[-1].abs_upper())
        for u in (-0.999, -0.25, 0.5, 0.999):
            exact = kernel.real.precise(mpmath.mp, centre + radius * u)
            at = (mpmath.mpf(centre + radius * u) - centre) / radius
            assert low <= exact <= high
            assert abs(mpmath.polyval(series[::-1], at) - exact) <= remainder < 1e-2


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [("1 / x", -1, 1), ("ln(x)", -1, 1), ("ln(x)", 0, 1), ("tan(x)", 1, 2), ("asin(x)", 0.5, 2)],
)
def test_a_pole_or_the_edge_of_a_domain_has_no_bound(formula, low, high):
    with precision(100), pytest.raises(Unbounded):
        enclose(formula, between(low, high))


@pytest.mark.parametrize("formula", ["floor(x)", "abs(x - 1)", "sqrt(x - 1)", "(x - 1) / (x - 1)"])
def test_a_jump_or_a_corner_has_no_series(formula):
    with precision(100, 3), pytest.raises(Unbounded):
        taylor(formula, between(0.5, 1.5).ball, arb(1), 3)


def test_a_function_that_saturates_ends_at_its_limit_exactly():
    with precision(100):
        assert enclose("tanh(x)", between(1e30, 2e30)).high == 1
