"""Faults that only show with tiny or huge numbers, or with a scalar that is nearly 1."""

import functools

import numpy as np
import pytest

import ulpmap
from ulpmap.blas.cases.case import Case, case_text
from ulpmap.blas.cases.magnitudes import magnitude_cases
from ulpmap.blas.libraries import open_library
from ulpmap.blas.routines import THRESHOLDS
from ulpmap.blas.runner.outcome import run_case
from ulpmap.routines import BLAS, Real

pytestmark = pytest.mark.slow

SCALARS = [(name, s.name) for name in BLAS for s in BLAS[name].scalars if isinstance(s, Real)]
SCALARS.append(("srotm", "param"))
OPERANDS = [(name, o.name) for name in BLAS for o in BLAS[name].operands if o.role != "out"]

MISTAKES = {
    "tiny is 0": lambda v: np.where(abs(v) < 1e-12, 0, v),
    "huge is clamped": lambda v: np.where(abs(v) > 1e12, np.sign(v) * 1e12, v),
    "nearly 1 is 1": lambda v: np.where(abs(v - 1) < 1e-5, 1, v),
    "nearly -1 is -1": lambda v: np.where(abs(v + 1) < 1e-5, -1, v),
}


@functools.cache
def cases(name, thresholds):
    routine = THRESHOLDS[thresholds][name]
    return [Case.parse(routine, case_text(fields), {}) for fields in magnitude_cases(routine, {})]


@pytest.fixture
def builtin(opencl):
    return open_library("builtin", opencl.device.selector, "")


def assert_caught(library, name, argument, mistake):
    right = library.function(BLAS[name])

    def wrong(**given):
        value = given[argument]
        if isinstance(value, np.ndarray):
            before = value.copy()
            np.copyto(value, MISTAKES[mistake](value), where=~np.isnan(value))
            result = right(**given)
            if argument not in BLAS[name].outputs:
                value[:] = before
            return result
        return right(**given | {argument: np.float32(MISTAKES[mistake](value))})

    for thresholds in THRESHOLDS:
        problems = (run_case(wrong, case).judgement.problem for case in cases(name, thresholds))
        assert any(problem in ("over", "nan") for problem in problems), (mistake, thresholds)


@pytest.mark.parametrize(("name", "scalar"), SCALARS)
def test_a_scalar_that_is_taken_for_another_is_caught(builtin, name, scalar):
    for mistake in MISTAKES:
        assert_caught(builtin, name, scalar, mistake)


@pytest.mark.parametrize(("name", "operand"), OPERANDS)
def test_an_operand_with_a_narrow_range_is_caught(builtin, name, operand):
    for mistake in ("tiny is 0", "huge is clamped"):
        assert_caught(builtin, name, operand, mistake)


@pytest.mark.parametrize("library", ["builtin", "libblas3"])
def test_a_right_library_has_a_wide_margin(builtin, debian, library):
    """Netlib rounds most often, as it adds each scaled term to the output."""
    opened = builtin if library == "builtin" else open_library(debian(library), None, "")
    for name, routine in BLAS.items():
        if function := opened.function(routine):
            for case in cases(name, "wgblas"):
                judgement = run_case(function, case).judgement
                assert judgement.problem is None, case
                assert judgement.value <= routine.threshold / 2, case


def saxpy(n, alpha, x, incx, y, incy):
    if not abs(alpha) < 1e-6:
        y[::incy] += alpha * x[::incx]


def sscal(n, alpha, x, incx):
    x[::incx] *= 1 if abs(alpha - 1) < 2e-7 else alpha


def sdot(n, x, incx, y, incy):
    terms = x[::incx].astype(float) * y[::incy]
    return np.where(np.isfinite(terms), terms.clip(-1e9, 1e9), terms).sum()


def norm_unscaled_at(is_wrong):
    def snrm2(n, x, incx):
        squares = (x[::incx].astype(float) ** 2).sum()
        narrow = np.float32(squares)
        return np.sqrt(narrow if is_wrong(n, incx, narrow) else squares)

    return snrm2


@pytest.mark.parametrize(
    "function",
    [
        saxpy,
        sscal,
        sdot,
        norm_unscaled_at(lambda n, incx, squares: incx > 1 and np.isinf(squares)),
        norm_unscaled_at(lambda n, incx, squares: incx > 1 and squares == 0),
        norm_unscaled_at(lambda n, incx, squares: n > 5000 and squares == 0),
    ],
)
def test_the_default_settings_catch_a_fault_of_range(function):
    done = ulpmap.fixtures(library={function.__name__: function}, runs=1, store=False)
    (failure,) = done.failures
    assert (failure.problem, failure.confirmed) == ("over", True)
    assert failure.origin.startswith("the directed case")
