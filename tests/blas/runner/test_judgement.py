"""Judging outputs that are right or wrong by construction."""

from dataclasses import replace

import numpy as np
import pytest

from ulpmap import InputError
from ulpmap.blas.cases.call import with_guards
from ulpmap.blas.cases.case import Case
from ulpmap.blas.routines import THRESHOLDS
from ulpmap.blas.runner.outcome import run_case
from ulpmap.routines import BLAS, FORWARD, Exact, Metric

EPS = 2.0**-23


def judged(routine, text, function):
    routine = BLAS.get(routine) if isinstance(routine, str) else routine
    return run_case(function, Case.parse(routine, text, {})).judgement


def writes(name, *values):
    def function(**arguments):
        arguments[name][:] = values

    return function


@pytest.mark.parametrize(
    ("routine", "text", "function", "value", "problem"),
    [
        ("saxpy", "x=1,y=1", writes("y", 2 + 2 * EPS), 1, None),
        ("saxpy", "x=1,y=1", writes("y", 2 + 4 * EPS), 2, "over"),
        ("saxpy", "x=1,y=-1", writes("y", EPS), 0.5, None),
        ("saxpy", "x=0,y=0", writes("y", 1e-45), np.inf, "over"),
        ("saxpy", "x=1,y=1", writes("y", np.inf), np.inf, "over"),
        ("saxpy", "x=1,y=1", writes("y", np.nan), None, "nan"),
        ("sasum", "x=1", lambda **_: 1 + 50 * EPS, 50, None),
        ("sasum", "x=1", lambda **_: 1 + 51 * EPS, 51, "over"),
        ("sasum", "x=1", lambda **_: np.nan, None, "nan"),
        ("sasum", "x=1", lambda **_: None, None, "unwritten"),
        ("sasum", "x=1", lambda **_: 1 / 0, None, "raised"),
        ("snrm2", "x=1e20", lambda x, **_: np.sqrt(x[0] * x[0]), 0x7F800000 - 0x60AD78EC, "over"),
        ("isamax", "n=3,x=1:-3:3", lambda **_: 1, 0, None),
        ("isamax", "n=3,x=1:-3:3", lambda **_: 2, 1, "over"),
        ("isamax", "n=3,x=1:-3:3", lambda **_: 1.0, None, "unwritten"),
        ("isamax", "n=3,x=1:-3:3", lambda **_: -1, None, "unwritten"),
        ("scopy", "n=2", lambda x, y, **_: np.copyto(y[:1], x[:1]), None, "unwritten"),
        ("scopy", "n=2,incy=-1,x=1:2", writes("y", 2, 1), 0, None),
        ("strsv", "a=2,x=2", writes("x", 1 + 6 * EPS), 3 / (1 + 6 * EPS), None),
        ("strsv", "a=2,x=2", writes("x", 0), np.inf, "over"),
        ("strsv", "a=2,x=2", writes("x", np.inf), np.inf, "over"),
        ("strsm", "alpha=0", writes("b", 0), 0, None),
        ("strsm", "alpha=0", writes("b", 1), 2**22, "over"),
        ("sgemm", "a=1024.5,b=1,beta=0", writes("c", 1025), 2**21 / 1024.5, "over"),
        ("sgemm", "k=0,beta=2,c=1", lambda **_: None, 2**22, "over"),
        ("sgemv", "n=0,beta=2", lambda **_: None, 0, None),
        # The product is 1e-50, and 0 is its correct rounding. 1e-40 is a subnormal.
        ("sdot", "x=1e-25,y=1e-25", lambda **_: 0.0, 0, None),
        ("sdot", "x=1e-20,y=1e-20", lambda **_: 0.0, 17803, "over"),
    ],
)
def test_the_metric_and_the_verdict(routine, text, function, value, problem):
    judgement = judged(routine, text, function)
    assert judgement.problem == problem
    assert judgement.value == (None if value is None else pytest.approx(value, 1e-4, 1e-5))


@pytest.mark.parametrize(
    ("routine", "text", "name", "offset", "where"),
    [
        ("sscal", "n=2,incx=2", "x", 1, "in a gap between elements"),
        ("sscal", "n=2", "x", 2, "outside the array"),
        ("sscal", "n=2", "x", -1, "outside the array"),
        ("sscal", "n=0", "x", 0, "outside the array"),
        ("sger", "alpha=0,n=2,lda=2", "a", 1, "in a gap between elements"),
        ("ssyr", "alpha=0,n=2,uplo=U", "a", 1, "a[1, 0]"),
        ("ssyr", "alpha=0,n=2,uplo=U,layout=row", "a", 2, "a[1, 0]"),
        ("strmv", "diag=U", "a", 0, "a[0, 0]"),
        ("saxpy", "alpha=0", "x", 0, "x[0]"),
        ("sgemv", "n=0,beta=0", "y", 0, "y[0]"),
    ],
)
def test_even_adding_zero_to_what_is_not_an_output_fails(routine, text, name, offset, where):
    def function(**arguments):
        whole = with_guards(arguments[name])
        whole[(len(whole) - len(arguments[name])) // 2 + offset] += np.float32(0)

    assert judged(routine, text, lambda **_: None).problem is None
    judgement = judged(routine, text, function)
    assert judgement.problem == "touched"
    assert f"must not write to offset {offset} of {name}, which is {where}." in judgement.detail


def test_copying_one_gap_to_another_fails():
    judgement = judged("scopy", "n=2,incx=2,incy=2", lambda x, y, **_: np.copyto(y, x))
    assert (judgement.value, judgement.problem) == (0, "touched")


@pytest.mark.parametrize("value", [np.nan, -1.0])
def test_a_metric_that_is_nan_or_negative_fails(value):
    routine = replace(BLAS["sscal"], metric=Metric("mine", lambda found, _: found * 0 + value))
    assert judged(routine, "", lambda **_: None).value == np.inf


@pytest.mark.parametrize("bound", [np.nan, np.inf, -1.0])
def test_a_bound_that_is_negative_or_not_finite_allows_no_error(bound):
    routine = replace(BLAS["sscal"], reference=lambda x: Exact(x + 1, bound), metric=FORWARD)
    assert judged(routine, "", lambda **_: None).value == np.inf


def test_a_metric_may_be_of_the_whole_output():
    norm = Metric("norm", lambda found, exact: np.linalg.norm(found - exact.value))
    routine = replace(BLAS["ssyr"], metric=norm, threshold=1)
    assert judged(routine, "n=2,alpha=0", lambda **_: None).value == 0
    assert judged(routine, "n=2,x=1,a=1", lambda **_: None).detail == (
        "The output a is wrong. The norm metric is 1.732051, over the threshold of 1."
    )


def test_the_hosts_floating_point_mode_changes_no_verdict(changed_mode):
    case = Case.parse(BLAS["saxpy"], "n=40,alpha=0.3,values=tiny", {})
    before = run_case(lambda **_: None, case)
    with changed_mode():
        after = run_case(lambda **_: None, Case.parse(BLAS["saxpy"], str(case), {}))
    assert after.judgement == before.judgement
    assert np.array_equal(after.operand_bits["x"], before.operand_bits["x"])


def test_an_overflow_is_right_only_where_the_exact_result_overflows():
    assert judged("saxpy", "n=1,alpha=2,x=3e38,y=0", writes("y", np.inf)).problem is None
    assert judged("saxpy", "n=1,alpha=2,x=3e38,y=0", writes("y", -np.inf)).problem == "over"
    assert judged("saxpy", "n=1,alpha=1,x=3e38,y=0", writes("y", np.inf)).problem == "over"


def test_a_metric_that_says_yes_or_no_is_refused():
    close = Metric("close", lambda output, exact: np.allclose(output, exact.value))
    with pytest.raises(InputError, match="found a bool"):
        judged(replace(BLAS["sdot"], metric=close), "n=2", lambda **_: 123.0)


NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("routine", "text", "function", "detail"),
    [
        ("sgemm", "alpha=0", writes("c", NAN),
         "With alpha = 0, BLAS must not read A or B. They were filled with NaN, and NaN reached "
         "c[0, 0]."),
        ("sgemv", "beta=0", writes("y", NAN),
         "With beta = 0, BLAS must not read y. It was filled with NaN, and NaN reached y[0]."),
        ("sgemm", "alpha=0,k=0", writes("c", NAN),
         "The routine gave NaN for c[0, 0], which should be a number. It may have read a gap, "
         "padding or an unused triangle, since those were filled with NaN."),
        ("scopy", "", lambda **_: None,
         "The routine did not write y[0], which still holds its initial NaN."),
        ("isamax", "", lambda **_: 1.5, "The routine must return an index, but it returned 1.5."),
        ("isamax", "n=2,x=2:1", lambda **_: 1,
         "The routine gave 1 for the result, but the reference is 0. The index metric is 1, over "
         "the threshold of 0."),
        ("strsv", "a=2,x=2", writes("x", 2),
         "The routine gave 2.0 (0x40000000) for x[0], where the residual is largest. The backward "
         "metric is 2097152, over the threshold of 3."),
        ("sscal", "x=inf", writes("x", 0),
         "The routine gave 0.0 (0x00000000) for x[0], but IEEE arithmetic on these arguments gives "
         "inf."),
    ],
)  # fmt: skip
def test_a_failure_is_told_in_whole_sentences(routine, text, function, detail):
    assert judged(routine, text, function).detail == detail


def test_an_operand_that_held_numbers_is_not_blamed_for_a_nan():
    case = Case.parse(BLAS["saxpy"], "alpha=0", {})
    outcome = run_case(writes("y", NAN), case, poison_unread=False)
    assert outcome.judgement.detail.startswith("The routine gave NaN for y[0]")


@pytest.mark.parametrize(
    ("routine", "text", "function", "problem"),
    [
        ("sscal", "n=2,alpha=0,x=nan:1", writes("x", NAN, 0), None),
        ("sscal", "n=2,alpha=0,x=inf:1", writes("x", 0, 0), "special"),
        ("sscal", "n=2,alpha=2,x=nan:1", writes("x", NAN, NAN), "nan"),
        ("sscal", "n=2,alpha=2,x=nan:1", writes("x", 0, 3), "over"),
        ("sscal", "n=1,alpha=-2,x=inf", writes("x", INF), "special"),
        ("scopy", "n=1,x=nan", lambda **_: None, "unwritten"),
        ("snrm2", "n=3,x=0:-inf:0", lambda **_: INF, None),
        ("snrm2", "n=3,x=0:-inf:0", lambda **_: NAN, "special"),
        ("sdot", "n=2,x=inf:-inf,y=1", lambda **_: NAN, None),
        ("sdot", "n=2,x=inf:-inf,y=1", lambda **_: INF, "special"),
        ("isamax", "n=3,x=1:-inf:inf", lambda **_: 1, None),
        ("srotm", "flag=-2,x=nan,y=1", lambda **_: None, None),
        ("sgemm", "a=0,b=nan,beta=0", writes("c", 0), "special"),
        # The reference BLAS skips these terms, and other libraries do not.
        ("sger", "x=nan,y=0,a=5", writes("a", 5), None),
        ("sger", "x=nan,y=0,a=5", writes("a", NAN), None),
        ("sger", "x=nan,y=0,a=5", writes("a", 6), "over"),
        ("strmv", "n=2,a=1,x=nan:3", writes("x", NAN, 3), None),
        ("strmv", "n=2,a=1,x=nan:3", writes("x", NAN, NAN), None),
        ("strmv", "n=2,a=1,x=nan:3", writes("x", 4, 3), "special"),
        ("strmv", "n=2,a=1,x=nan:inf", writes("x", NAN, INF), None),
        ("strsv", "n=2,a=2,x=nan:4", writes("x", NAN, 2), None),
        ("strsv", "n=2,a=2,x=nan:4", writes("x", NAN, 3), "over"),
        ("strsv", "n=2,a=2,x=4:nan", writes("x", 1, NAN), "special"),
    ],
)
def test_nan_and_infinity_are_judged_as_the_reference_blas_gives_them(
    routine, text, function, problem
):
    assert judged(routine, text, function).problem == problem


@pytest.mark.parametrize(
    ("name", "text", "output", "size", "roundings"),
    [
        ("saxpy", "x=1,y=1", "y", 2, 2),
        ("sger", "x=1,y=1,a=1", "a", 2, 3),
        ("sgemv", "n=7,a=1,x=1,y=1", "y", 8, 9),
        ("sgemm", "k=7,a=1,b=1,c=1", "c", 8, 9),
        ("ssyr2k", "k=3,a=1,b=1,c=2", "c", 8, 8),
        ("strmm", "a=2,b=1", "b", 2, 2),
    ],
)
def test_the_blas_thresholds_allow_half_an_eps_for_each_rounding(
    name, text, output, size, roundings
):
    routine = THRESHOLDS["blas"][name]
    within, beyond = (size * (1 + steps * EPS) for steps in (roundings // 2, roundings // 2 + 1))
    assert judged(routine, text, writes(output, within)).problem is None
    judgement = judged(routine, text, writes(output, beyond))
    assert judgement.problem == "over"
    assert judgement.value == pytest.approx((roundings // 2 + 1) / (roundings / 2), 1e-5)
