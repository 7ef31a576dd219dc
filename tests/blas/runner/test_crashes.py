"""Libraries and routines that exit, crash, hang or print."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ulpmap
from support import rows
from ulpmap.routines import BLAS

IN_C = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void loaded(void) { puts("chatter at load"); AT_LOAD; }
__attribute__((destructor)) static void unloaded(void) { puts("chatter at exit"); AT_EXIT; }

void cblas_sscal(int n, float alpha, float *x, int incx)
{
    if (n == 0) { puts("chatter in a call"); IN_CALL; }
    for (int i = 0; i < n; i++) x[i * incx] *= alpha;
}

int cblas_isamax(int n, const float *x, int incx)
{
    int best = 0;
    for (int i = 0; i < n; i++)
        if (x[i * incx] * (double)x[i * incx] > x[best * incx] * (double)x[best * incx]) best = i;
    return best;
}
"""
IN_PYTHON = """
import dataclasses, os, sys, ulpmap.routines

def sscal(n, alpha, x, incx):
    if n == 0:
        sys.exit(0)
    x[::incx] *= alpha

exiting = dataclasses.replace(
    ulpmap.routines.BLAS["sscal"], reference=lambda alpha, x: os._exit(0)
)
"""
BOTH = ("--routine=sscal", "--routine=isamax", "--runs=5", "--format=json")


@pytest.fixture
def compiled(compile_c):
    none = dict.fromkeys(("AT_LOAD", "IN_CALL", "AT_EXIT"), "")
    return lambda **faults: compile_c(IN_C, none | faults, "crashing")


def verdicts(result):
    return [(row["routine"], row["verdict"], row["problem"]) for row in result.rows]


@pytest.mark.slow
def test_what_a_library_prints_goes_to_standard_error(cli, compiled):
    result = cli("fixtures", "--library", compiled(), *BOTH)
    assert (result.status, [row["verdict"] for row in result.rows]) == (0, ["pass", "pass"])
    assert all(f"chatter {when}" in result.err for when in ("at load", "in a call", "at exit"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "problem", "cause"),
    [
        ("*(volatile int *)0 = 0", "crashed", "SIGSEGV"),
        ("exit(0)", "crashed", "status 0, by a call to exit"),
        ("pause()", "timeout", "no progress for 3 s"),
    ],
)
def test_a_case_that_ends_the_process_fails_only_its_routine(cli, compiled, fault, problem, cause):
    limit = ["--timeout=3"] if problem == "timeout" else []
    result = cli("fixtures", "--library", compiled(IN_CALL=fault), *BOTH, *limit)
    assert result.status == 3
    assert verdicts(result) == [("sscal", "fail", problem), ("isamax", "pass", None)]
    assert "crashing.so failed in sscal, on the case n=0," in result.err
    assert cause in result.err
    assert "--routine sscal --case n=0," in result.rows[0]["replay"]
    stored = rows("SELECT routine, verdict, runs, directed_failed FROM fixture_stats")
    assert stored == [("isamax", "pass", 5, 0), ("sscal", "fail", 5, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"AT_LOAD": "_exit(0)"}, "cannot load crashing.so: it crashed with status 0"),
        ({"AT_EXIT": "abort()"}, "as its process exited: it crashed with SIGABRT"),
    ],
)
def test_a_failure_outside_any_case_stores_no_pass(cli, compiled, warehouse, fault, complaint):
    result = cli("fixtures", "--library", compiled(**fault), *BOTH)
    assert (result.status, complaint in result.err) == (3, True)
    assert not list(warehouse.glob("facts/*/*"))


@pytest.mark.slow
def test_python_code_that_exits_gives_status_3(cli):
    Path("crashing.py").write_text(IN_PYTHON)
    result = cli("fixtures", "--library=crashing:", "--routine=sscal", "--runs=5", "--format=json")
    assert (result.status, verdicts(result)) == (3, [("sscal", "fail", "crashed")])
    result = cli("fixtures", "--routine=crashing:exiting", "--library=scipy", "--format=json")
    assert (result.status, verdicts(result)) == (3, [("sscal", "fail", "crashed")])


@pytest.mark.slow
def test_in_python_a_shared_library_cannot_crash_the_caller(compiled):
    done = ulpmap.fixtures(library=compiled(IN_CALL="abort()"), runs=5, store=False)
    assert (done.passed, len(done.crashes)) == (False, 1)


def test_in_python_an_exit_is_a_failure():
    done = ulpmap.fixtures(library={"sscal": lambda **_: sys.exit(0)}, runs=1, store=False)
    assert (done.passed, done.failures[0].detail) == (False, "The routine called sys.exit(0).")
    exiting = replace(BLAS["sscal"], reference=lambda alpha, x: sys.exit(0))
    with pytest.raises(ulpmap.SystemFailure, match=r"sys.exit\(0\)"):
        ulpmap.fixtures(library="scipy", routines=exiting, runs=1, store=False)


def test_a_time_limit_that_could_not_be_kept_is_refused():
    with pytest.raises(ulpmap.InputError, match="module:object"):
        ulpmap.fixtures(library={"sscal": print}, timeout=5)
