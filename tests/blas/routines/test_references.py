"""Each reference and bound, against its formula written out in fractions, element by element."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import ulpmap
from ulpmap.blas.cases.case import Case
from ulpmap.routines import BLAS, FORWARD, Exact, Matrix, Real, Routine, Size, Vector


def exact(array):
    return np.vectorize(Fraction, otypes=[object])(array)


def weighted(*terms):
    """From (the weight in the bound, a term's factors, ...): the sum, and the bound."""
    products = [(weight, np.prod(np.array(factors, object))) for weight, *factors in terms]
    return sum(term for _, term in products), sum(weight * abs(term) for weight, term in products)


def dot(weight, alpha, left, right):
    return [(weight, alpha, p, q) for p, q in zip(left, right, strict=True)]


# With m = 2, n = 3 and k = 4: the case, the output, and the terms of its element (i) or (i, j).
FORMULAS = [
    ("saxpy", "", "y", lambda v, i: [(1, v.alpha, v.x[i]), (1, v.y[i])]),
    ("sdot", "", "result", lambda v: dot(3, 1, v.x, v.y)),
    ("srot", "", "x", lambda v, i: [(1, v.c, v.x[i]), (1, v.s, v.y[i])]),
    ("srot", "", "y", lambda v, i: [(1, v.c, v.y[i]), (1, -v.s, v.x[i])]),
    ("srotm", "flag=-1", "x", lambda v, i: [(1, v.param[1], v.x[i]), (1, v.param[3], v.y[i])]),
    ("srotm", "flag=0", "y", lambda v, i: [(1, v.param[2], v.x[i]), (1, v.y[i])]),
    ("srotm", "flag=1", "y", lambda v, i: [(1, -v.x[i]), (1, v.param[4], v.y[i])]),
    ("srotm", "flag=-2", "x", lambda v, i: [(1, v.x[i])]),
    ("sger", "", "a", lambda v, i, j: [(1, v.alpha, v.x[i], v.y[j]), (1, v.a[i, j])]),
    ("ssyr", "", "a", lambda v, i, j: [(1, v.alpha, v.x[i], v.x[j]), (1, v.a[i, j])]),
    ("ssyr2", "", "a", lambda v, i, j: [
        (1, v.alpha, v.x[i], v.y[j]), (1, v.alpha, v.y[i], v.x[j]), (1, v.a[i, j])]),
    ("ssymv", "", "y", lambda v, i: [*dot(5, v.alpha, v.a[i], v.x), (2, v.beta, v.y[i])]),
    ("strmv", "", "x", lambda v, i: dot(4, 1, v.a[i], v.x)),
    ("sgemv", "", "y", lambda v, i: [*dot(4, v.alpha, v.a[i], v.x), (1, v.beta, v.y[i])]),
    ("sgemv", "trans=T", "y", lambda v, i: [*dot(3, v.alpha, v.a[:, i], v.x), (1, v.beta, v.y[i])]),
    ("strsv", "trans=T", "x", lambda v, i: dot(4, 1, v.a[:, i], v.x)),
    ("sgemm", "transb=T", "c", lambda v, i, j: [
        *dot(5, v.alpha, v.a[i], v.b[j]), (1, v.beta, v.c[i, j])]),
    ("sgemmtr", "transa=T", "c", lambda v, i, j: [
        *dot(5, v.alpha, v.a[:, i], v.b[:, j]), (1, v.beta, v.c[i, j])]),
    ("ssyrk", "", "c", lambda v, i, j: [*dot(5, v.alpha, v.a[i], v.a[j]), (1, v.beta, v.c[i, j])]),
    ("ssymm", "side=R", "c", lambda v, i, j: [
        *dot(4, v.alpha, v.b[i], v.a[:, j]), (1, v.beta, v.c[i, j])]),
    ("ssyr2k", "", "c", lambda v, i, j: [
        *dot(7, v.alpha, v.a[i], v.b[j]), *dot(6, v.alpha, v.b[i], v.a[j]),
        (3, v.beta, v.c[i, j])]),
    ("strmm", "", "b", lambda v, i, j: dot(3, v.alpha, v.a[i], v.b[:, j])),
    ("strsm", "side=R", "b", lambda v, i, j: dot(4, 1, v.b[i], v.a[:, j])),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "output", "terms"), FORMULAS)
def test_a_reference_and_its_bound_are_the_formula(name, text, output, terms):
    routine = BLAS[name]
    numbers = {"m": 2, "n": 3, "k": 4, "alpha": -0.3, "beta": 1.7, "c": 0.6, "s": -0.8}
    stated = [f"{s.name}={numbers[s.name]}" for s in routine.scalars if s.name in numbers]
    call = Case.parse(routine, ",".join([*stated, text, "seed=1"]), {}).call()
    arrays = {name: memory.values for name, memory in call.operands.items()}
    expected = routine.expected({**call.scalars, **arrays})[output]
    if routine.metric.name == "backward":
        assert np.array_equal(expected.right, call.scalars.get("alpha", 1) * arrays[output])
        expected = expected.left(arrays[output])
    reals = {name: Fraction(v) for name, v in call.scalars.items() if isinstance(v, float)}
    given = type("Given", (), reals | {name: exact(array) for name, array in arrays.items()})
    for index in np.ndindex(np.shape(expected.value)):
        value, bound = weighted(*terms(given, *index))
        assert np.asarray(expected.bound)[index] == pytest.approx(float(bound), rel=1e-14)
        assert abs(Fraction(np.asarray(expected.value)[index]) - value) <= bound / 2**50


def test_every_routine_with_a_bound_is_listed():
    bounded = {name for name, r in BLAS.items() if r.metric.name in ("forward", "backward")}
    assert {name for name, *_ in FORMULAS} == bounded


@pytest.mark.parametrize("threshold", [float("nan"), float("inf"), -1, "1", None])
def test_a_threshold_that_could_not_judge_is_refused(threshold):
    with pytest.raises(ulpmap.InputError, match="finite threshold"):
        replace(BLAS["sdot"], threshold=threshold)


OUT = Vector("x", role="out")


@pytest.mark.parametrize(
    ("parameters", "reference", "complaint"),
    [
        ((Size("n"), Vector("x")), lambda: 0, "role is out or inout"),
        ((Size("n"), OUT, Real("incx")), lambda: 0, "distinct names"),
        ((Size("n"), OUT), lambda y: 0, "takes y"),
        ((Size("m"), OUT), lambda: 0, "needs the scalar 'n'"),
        ((Size("n"), OUT, Matrix("a", times="alpha")), lambda: 0, "needs the scalar 'alpha'"),
        ((Size("n"), OUT), lambda n: Exact(np.zeros(n + 1), 1), "reference to give the shape"),
        ((Size("n"), OUT), lambda n: np.zeros(n), "Exact.value, bound"),
        ((Size("n"), OUT), lambda: None, "reference to return x"),
        ((Size("n"), OUT), lambda: 1 / 0, "raised ZeroDivisionError on the case n=1"),
        ((Size("n"), Size("seed"), OUT), lambda: 0, "its own `seed`"),
    ],
)
def test_a_mistaken_declaration_is_named(parameters, reference, complaint):
    library = {"mine": lambda x, **_: x.fill(0)}
    with pytest.raises(ulpmap.InputError, match=complaint):
        ulpmap.fixtures(
            routines=Routine("mine", parameters, reference, FORWARD, 1), library=library
        )
