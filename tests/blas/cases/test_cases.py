"""What the random and directed cases hold."""

import functools

import numpy as np
import pytest

import ulpmap
from ulpmap.blas.cases import values
from ulpmap.blas.cases.case import Case
from ulpmap.blas.cases.directed import directed_cases
from ulpmap.blas.cases.random_cases import random_cases
from ulpmap.blas.routines.scalars import Stride
from ulpmap.routines import BLAS, Choice, Matrix, Size, Vector


@functools.cache
def drawn(name, count=100, seed=0, subnormals=False):
    return random_cases(BLAS[name], {}, count, seed, subnormals)


def magnitudes(case):
    reals = [value for value in case.scalars.values() if isinstance(value, float)]
    every = np.hstack([reals, *(memory.values.ravel() for memory in case.call().operands.values())])
    return abs(every[every != 0])


@pytest.mark.slow
@pytest.mark.parametrize("name", BLAS)
def test_random_cases_are_valid_varied_and_can_be_written_down(name):
    routine, cases = BLAS[name], drawn(name)
    assert len(set(map(str, cases))) == 100
    for case in cases:
        assert Case.parse(routine, str(case), {}) == case
        assert (magnitudes(case) >= 1e-3).all()
        given = case.call().arguments()
        for operand in routine.operands:
            shape, length = operand.shape(case.scalars), len(given[operand.name])
            if isinstance(operand, Vector):
                assert length == (shape[0] - 1) * abs(given[f"inc{operand.name}"]) + 1
            elif isinstance(operand, Matrix):
                count, line = shape if given["layout"] == "row" else shape[::-1]
                assert line <= given[f"ld{operand.name}"] == length / count
    for scalar in routine.scalars:
        seen = {case.scalars[scalar.name] for case in cases}
        if isinstance(scalar, Size):
            assert min(seen) == 1
            assert max(seen) > 64
            assert len(seen) > 25
        elif isinstance(scalar, Stride):
            assert max(seen) > 1
            assert (min(seen) < 0) == (name not in ("isamax", "sscal", "sasum", "snrm2"))
        elif isinstance(scalar, Choice):
            assert seen == set(scalar.values)
        elif scalar.name in ("alpha", "beta"):
            assert seen > {0, 1}


def test_a_seed_fixes_the_cases_and_more_runs_only_add_to_them():
    assert drawn("sgemv", 10) == drawn("sgemv")[:10]
    assert not set(map(str, drawn("sgemv", 10, seed=1)[1:])) & set(map(str, drawn("sgemv")))


def test_a_case_means_the_same_bits_for_ever():
    """Printed commands are kept in bug reports."""
    case = Case.parse(BLAS["sgemmtr"], "n=11,k=3,values=integers,seed=3", {})
    assert case.call().operands["c"].values[1, 10] == 4
    assert values.generated("tiny", 5, "x", (1,)) == np.float32(7.8e-44)


def test_a_smaller_operand_keeps_its_first_elements():
    large, small = (values.generated("wide", 7, "a", shape) for shape in ((5, 9), (3, 2)))
    assert np.array_equal(large[:3, :2], small)


def test_subnormals_lifts_the_floor():
    least = [magnitudes(case).min(initial=1) for case in drawn("saxpy", subnormals=True)]
    assert sum(value < 2.0**-126 for value in least) > 10
    assert sum(2.0**-126 <= value < 2.0**-63 for value in least) > 2


@pytest.mark.parametrize("name", ["strsv", "strsm"])
def test_triangular_systems_are_diagonally_dominant(name):
    for case in drawn(name):
        if case.scalars.get("alpha") != 0:
            a = abs(case.call().operands["a"].values)
            assert (2 * a.diagonal() > np.maximum(a.sum(0), a.sum(1))).all()


def test_directed_cases_hold_the_edges():
    for routine in BLAS.values():
        assert {0, 1} <= {case.scalars["n"] for case in directed_cases(routine, {}).values()}
    flags = {case.scalars["flag"] for case in directed_cases(BLAS["srotm"], {}).values()}
    assert flags == {-2, -1, 0, 1}
    gemm = directed_cases(BLAS["sgemm"], {})
    for edge, poisoned in (("beta=0", "c"), ("alpha=0", "ab"), ("alpha=0,beta=0", "abc")):
        given = gemm[edge].call().arguments()
        assert [name for name in "abc" if np.isnan(given[name]).all()] == list(poisoned)


@pytest.mark.parametrize(
    ("routine", "text", "complaint"),
    [
        ("saxpy", "n", "such as n=3"),
        ("saxpy", "n=1,n=2", "each name once"),
        ("saxpy", "m=1", "may state n, alpha"),
        ("saxpy", "n=-1", "0 or more"),
        ("saxpy", "n=999999999", "at most"),
        ("saxpy", "incx=0", "other than 0"),
        ("sscal", "incx=-1", "1 or more"),
        ("saxpy", "x=nan@last", "its place"),
        ("saxpy", "x=1:two", "expected a decimal"),
        ("saxpy", "seed=4294967296", "seed to be 0 to"),
        ("saxpy", "values=big", "integers or"),
        ("sger", "m=3,lda=2", "3 or more"),
        ("sger", "layout=R", "col or row"),
    ],
)
def test_a_bad_case_is_refused(routine, text, complaint):
    with pytest.raises(ulpmap.InputError, match=complaint):
        Case.parse(BLAS[routine], text, {}).call()
