"""What the proofs of limits take as given about the kernels, checked against the oracle."""

import mpmath
import numpy as np
import pytest

from ulpmap.analysis.check.judging.prescribed import PRESCRIBED_AT_ZEROS
from ulpmap.analysis.check.profiles.formulas import Call, parse_term
from ulpmap.analysis.check.segments.identities import IDENTITIES, is_identity
from ulpmap.analysis.check.segments.intervals import Interval
from ulpmap.analysis.check.segments.kernel_ranges import SIDES_OF_OPERAND, change, results
from ulpmap.catalogue import CATALOGUE
from ulpmap.floats import F32
from ulpmap.floats.mode import default_mode
from ulpmap.oracle import reference

OF_FLOATS = [k for k in CATALOGUE.values() if k.is_float and k.operands == "float" and k.arity < 3]


def intervals_and_points(kernel, random, count=20_000):
    """Intervals of every width and size, and a point in each. Some cross zero or end there."""
    found = []
    for position in range(kernel.arity):
        anywhere = random.choice([-1, 1], count) * 2 ** random.uniform(-149, 120, count)
        dense = random.uniform(*kernel.domain_of(position), count)
        start = np.where(random.random(count) < 0.5, anywhere, dense)
        end = start * (1 + random.choice([-1, 1], count) * 2.0 ** random.integers(-24, 3, count))
        interval = Interval.spanning(start, end)
        point = np.clip(start + (end - start) * random.random(count), interval.low, interval.high)
        found.append((interval, point))
    return zip(*found, strict=True)


@pytest.mark.parametrize("kernel", OF_FLOATS, ids=lambda kernel: kernel.name)
def test_the_bounds_on_a_kernel_hold_its_results(kernel):
    intervals, points = intervals_and_points(kernel, np.random.default_rng(1))
    with default_mode():
        found, values = results(kernel, intervals), kernel.evaluate(*points)
    is_nan = np.isnan(values)
    assert (found.may_be_nan >= is_nan).all()
    assert (found.must_be_nan <= is_nan).all()
    assert (is_nan | ((found.value.low <= values) & (values <= found.value.high))).all()


@pytest.mark.parametrize("kernel", OF_FLOATS, ids=lambda kernel: kernel.name)
def test_the_bounds_on_a_change_hold_the_difference_of_two_results(kernel):
    random = np.random.default_rng(2)
    intervals, points = intervals_and_points(kernel, random)
    errors = [p * random.normal(size=len(p)) * 2 ** random.uniform(-20, 1, len(p)) for p in points]
    moved = [point + error for point, error in zip(points, errors, strict=True)]
    errors = [Interval.point(to - at).widened() for to, at in zip(moved, points, strict=True)]
    with default_mode():
        found = change(kernel, intervals, errors, results(kernel, intervals).if_defined)
        before, after = kernel.evaluate(*points), kernel.evaluate(*moved)
        slack = (np.abs(before) + np.abs(after)) * 2.0**-48 + 2.0**-1000
        is_outside = (after - before < found.low - slack) | (after - before > found.high + slack)
    assert not is_outside.any()


def precisely(term, x):
    if not isinstance(term, Call):
        return x if isinstance(term, int) else mpmath.mpf(term)
    kernel, given = term.kernel, [precisely(argument, x) for argument in term.arguments]
    plain = {"mul": mpmath.fmul, "floor": mpmath.floor}
    if kernel.name in plain:
        return plain[kernel.name](*given)
    return (kernel.real.precise if kernel.real else kernel.unrounded)(mpmath.mp, *given)


@pytest.mark.parametrize(("name", "text"), [(n, t) for n in IDENTITIES for t in IDENTITIES[n]])
def test_each_identity_equals_its_kernel(name, text):
    kernel = CATALOGUE[name]
    operands = np.random.default_rng(3).uniform(*kernel.domain_of(0), 50)
    with mpmath.workprec(300):
        found = [float(precisely(parse_term(text, 1), mpmath.mpf(x))) for x in operands]
    assert found == pytest.approx(kernel.evaluate(operands), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("tan", "rcprelaxed(cos(x)) * sin(x)", True),
        ("tan", "cos(x) / sin(x)", False),
        ("sinh", "0.5 * (exp(-x) - exp(x))", False),
        ("cosh", "0.5 * (exp(x) - exp(-x))", False),
        ("log10", "log2(x) * 0.30103", False),
    ],
)
def test_an_identity_is_recognised_only_if_it_means_the_same(name, text, expected):
    assert is_identity(CATALOGUE[name], parse_term(text, 1)) == expected


@pytest.mark.parametrize("name", SIDES_OF_OPERAND)
def test_a_function_is_on_its_declared_side_of_the_operand(name):
    with mpmath.workprec(500):
        for sign, side in zip((-1, 1), SIDES_OF_OPERAND[name], strict=True):
            for size in [*2.0 ** np.linspace(-149, -1, 60), 0.999]:
                value = CATALOGUE[name].real.precise(mpmath.mp, mpmath.mpf(sign * size))
                assert mpmath.sign(abs(value) - size) == side


@pytest.mark.parametrize("name", PRESCRIBED_AT_ZEROS)
def test_results_are_prescribed_just_where_the_reference_is_zero_or_infinite(name):
    kernel, random = CATALOGUE[name], np.random.default_rng(4)
    marks = F32.cast(np.arange(1, 200) / 4).astype(np.int64)[:, None] + np.arange(-2, 3)
    sizes = np.concatenate([marks.ravel(), [1], random.integers(1, F32.infinity, 20_000)])
    operands = np.concatenate([sizes, sizes + F32.sign]).astype(np.uint32)
    ref = reference(kernel, operands[None]).bits
    is_prescribed = kernel.real.prescribed_at(F32.values(operands))
    assert is_prescribed.any()
    assert (is_prescribed == (F32.is_zero(ref) | F32.is_infinite(ref))).all()
