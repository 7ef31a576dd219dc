"""Faults that only show at large sizes, with ConjTrans, or with NaN and infinity."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import ulpmap
from support import ROOT, rows
from ulpmap.blas.cases.case import Case
from ulpmap.blas.cases.directed import directed_cases
from ulpmap.blas.libraries import open_library
from ulpmap.routines import BLAS, Size

SOURCE = """
#include <math.h>
#include <stddef.h>

static size_t place(int i, int n, int inc) { return inc > 0 ? i * inc : (n - 1 - i) * -inc; }

static size_t cell(int by_rows, int ld, int i, int j) { return by_rows ? i * ld + j : j * ld + i; }

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc)
{
    int rows = layout == 101, turn_a = transa == 112 || (transa == 113 && !CONJUGATE);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            float total = 0;
            for (int start = 0; start < k && alpha; start += 256) {
                float panel = 0;
                for (int p = start; p < k && p < start + 256; p++)
                    panel += a[cell(rows ^ turn_a, lda, i, p)]
                           * b[cell(rows ^ (transb != 111), ldb, p, j)];
                total = PANEL ? panel : total + panel;
            }
            float *out = &c[cell(rows, ldc, i, j)];
            *out = alpha * total + (beta ? beta * *out : 0);
        }
}

void cblas_saxpy(int n, float alpha, const float *x, int incx, float *y, int incy)
{
    int count = !alpha ? 0 : TAIL && n > 10000 ? n / 2 * 2 : n;
    while (count--) y[place(count, n, incy)] += alpha * x[place(count, n, incx)];
}

void cblas_sscal(int n, float alpha, float *x, int incx)
{
    if (EMPTY && !n) __builtin_trap();
    for (; n--; x += incx) *x = ZEROS && !alpha ? 0 : *x * alpha;
}

float cblas_snrm2(int n, const float *x, int incx)
{
    double squares = 0;
    for (; n--; x += incx) squares += (double)*x * *x;
    return NORM && isinf(squares) ? NAN : sqrt(squares);
}
"""
# Each switch's routine, its problem, and what its shrunk case must say.
FAULTS = {
    "CONJUGATE": ("sgemm", "nan|over", "transa=C"),
    "PANEL": ("sgemm", "over", "k=257,"),
    "TAIL": ("saxpy", "over", "n=1000[13579],"),
    "ZEROS": ("sscal", "special", "n=1,alpha=0,.*x=nan"),
    "NORM": ("snrm2", "special", "n=1,.*inf"),
    "EMPTY": ("sscal", "crashed", "n=0,"),
}


@pytest.fixture
def faulty(compile_c):
    return lambda fault: compile_c(SOURCE, {name: int(name == fault) for name in FAULTS})


@pytest.mark.slow
def test_the_library_passes_with_no_fault(faulty):
    done = ulpmap.fixtures(library=faulty(None), store=False)
    assert done.summary.startswith("4 routines passed, 20 missing")


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught_and_replayed(cli, faulty, fault):
    routine, problem, smallest = FAULTS[fault]
    # The wider thresholds are enough.
    done = ulpmap.fixtures(
        library=faulty(fault), routines=routine, runs=1, thresholds="blas", store=False
    )
    failure = done.failures[0]
    assert not done.passed
    assert re.fullmatch(problem, failure.problem)
    assert re.search(smallest, failure.case), failure.case
    assert cli(*shlex.split(failure.replay)[1:]).status == (3 if fault == "EMPTY" else 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "case", "words"),
    [
        (
            "PANEL",
            "k=300,a=1,b=1,beta=0",
            "gave 44.0 (0x42300000) for c[0, 0], but the reference is 300.",
        ),
        ("NORM", "n=3,x=0:-inf:0", "on these arguments gives inf."),
    ],
)
def test_a_stated_case_shows_the_fault(faulty, fault, case, words):
    done = ulpmap.fixtures(library=faulty(fault), routines=FAULTS[fault][0], case=case, store=False)
    assert words in done.failures[0].detail


@pytest.mark.slow
def test_a_python_library_gets_conjtrans_only_if_it_lists_it():
    right, seen = open_library("scipy", None, "").function(BLAS["strmv"]), set()

    def strmv(**given):
        seen.add(given["trans"])
        right(**given)

    def transposes(**members):
        seen.clear()
        ulpmap.fixtures(library={"strmv": strmv, **members}, runs=9, store=False)
        return seen

    assert transposes() == {"N", "T"}
    assert transposes(choices={"trans": ["N", "T", "C"]}) == {"N", "T", "C"}
    with pytest.raises(ulpmap.InputError, match="choices list no other"):
        ulpmap.fixtures(library={"strmv": strmv}, routines="strmv", case="trans=C")


def test_a_dropped_term_that_the_bound_would_hide_is_caught():
    def sdot(n, x, incx, y, incy):
        terms = x[::incx].astype(float) * y[::incy]
        return terms.sum() - (terms[7001] if n > 7001 else 0)

    asked = {"library": {"sdot": sdot}, "routines": "sdot"}
    assert ulpmap.fixtures(case="n=20002,values=uniform", **asked).passed
    (failure,) = ulpmap.fixtures(runs=1, **asked).failures
    assert "small integers, which sum exactly in any order" in failure.detail
    stored = rows(
        "SELECT DISTINCT cardinality(operand_bits) FROM fixture_runs "
        "WHERE kind = 'directed' AND scalars['n']::INT > 10000"
    )
    assert stored == [(0,)]


@pytest.mark.slow
@pytest.mark.parametrize("name", BLAS)
def test_every_size_goes_past_1024_and_every_case_can_be_written_down(name):
    cases = directed_cases(BLAS[name], {}).values()
    for size in (scalar for scalar in BLAS[name].scalars if isinstance(scalar, Size)):
        assert max(case.scalars[size.name] for case in cases if case.is_exact) > 1024
    assert all(str(Case.parse(BLAS[name], str(case), {})) == str(case) for case in cases)


@pytest.mark.parametrize(
    ("name", "text"),
    [("sdot", "n=1048639"), ("sgemm", "m=7,n=5,k=16447,alpha=-2,beta=3"), ("sasum", "n=1048639")],
)
def test_exact_values_are_never_zero_and_their_longest_sums_fit_float32(name, text):
    call = Case.parse(BLAS[name], f"{text},values=exact", {}).call()
    assert all(memory.values.all() for memory in call.operands.values())
    (expected,) = call.expected().values()
    assert np.mean(np.asarray(expected.abs_sum) <= 2**24) > 0.9


@pytest.mark.slow
def test_a_slice_of_the_mutation_benchmark():
    routines = ["isamax", "sscal", "snrm2", "saxpy", "sdot", "sgemv", "strsv", "sgemm"]
    script = ROOT / "benchmarks" / "blas_mutants.py"
    done = subprocess.run(
        [sys.executable, script, "--routine", *routines], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
