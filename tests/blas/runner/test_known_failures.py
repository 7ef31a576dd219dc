"""A known failure excuses that failure, and no other."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import DATA, rows

ZEROS = """
[[failure]]
library = "mine"
version = "1.*"
routines = ["sscal"]
problem = "special"
when = { alpha = 0 }
output = 0
reason = "It stores zeros."
"""
READS = """
[[failure]]
library = "mine"
routines = ["saxpy"]
problem = "nan"
when = { alpha = 0 }
reason = "It reads x."
"""
ROUGH = """
[[failure]]
library = "*"
routines = ["sscal"]
problem = "over"
max_error = 2
when = { n = "2:" }
reason = "It is rough."
"""


def checked(known, version="1.2", case=None, **functions):
    Path("known.toml").write_text(known)
    asked = {"case": case} if case else {"runs": 5}
    library = {"name": "mine", "version": version, **functions}
    return ulpmap.fixtures(
        library=library, routines=list(functions), known_failures="known.toml", **asked
    )


def zeroing(n, alpha, x, incx):
    x[::incx] = alpha * x[::incx] if alpha != 0 else 0


def test_a_known_failure_passes_is_shown_and_is_stored():
    done = checked(ZEROS, sscal=zeroing)
    (row,) = done.rows.to_pylist()
    assert (done.passed, done.failures, row["verdict"]) == (True, [], "known_failure")
    assert done.excused == [f"sscal has a known failure in {row['known']} cases. It stores zeros."]
    assert rows("SELECT verdict, known, directed_failed, thresholds FROM fixture_stats") == [
        ("known_failure", row["known"], 0, "wgblas")
    ]
    excused = "SELECT DISTINCT verdict, problem, excuse FROM fixture_runs WHERE verdict <> 'pass'"
    assert rows(excused) == [("known_failure", "special", "It stores zeros.")]
    (((entry,),),) = rows("SELECT known_failures FROM fixture_suites")
    assert json.loads(entry)["when"] == {"alpha": 0}


def test_an_entry_is_only_for_its_version():
    assert not checked(ZEROS, version="2.0", sscal=zeroing).passed


def loses_every_nan(n, alpha, x, incx):
    x[::incx] = np.where(np.isnan(alpha * x[::incx]), 0, alpha * x[::incx])


def stores_seven(n, alpha, x, incx):
    x[::incx] = alpha * x[::incx] if alpha != 0 else np.where(np.isfinite(x[::incx]), 0, 7)


def spoils_the_neighbours(n, alpha, x, incx):
    special = ~np.isfinite(x[::incx])
    zeroing(n, alpha, x, incx)
    if alpha == 0 and special.any():
        x[::incx] = ~special


@pytest.mark.slow
@pytest.mark.parametrize("sscal", [loses_every_nan, stores_seven, spoils_the_neighbours])
def test_a_new_fault_in_the_same_routine_fails(sscal):
    done = checked(ZEROS, sscal=sscal)
    assert (done.passed, done.rows["verdict"][0].as_py()) == (False, "fail")
    assert all(failure.confirmed for failure in done.failures)
    assert "known_failures='known.toml'" in done.failures[0].replay


@pytest.mark.slow
@pytest.mark.parametrize(("extra", "passed"), [(0, True), (1, False)])
def test_a_nan_from_an_unread_operand_hides_no_other_fault(extra, passed):
    def saxpy(n, alpha, x, incx, y, incy):
        y[::incy] += alpha * x[::incx] + (extra if alpha == 0 else 0)

    assert checked(READS, saxpy=saxpy).passed == passed


@pytest.mark.parametrize(("n", "steps", "passed"), [(2, 2, True), (2, 3, False), (1, 2, False)])
def test_an_entry_caps_the_error_and_the_sizes(n, steps, passed):
    def sscal(x, **_):
        x.view(np.uint32)[:] += steps

    assert checked(ROUGH, case=f"n={n},x=1", sscal=sscal).passed == passed


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("when = { alpha = 0 }\noutput = 0", "", "must state its output or when"),
        ('problem = "special"', "", "expected a value for problem"),
        ('"special"', '"crashed"', "problem, expected 'raised' or"),
        ('"sscal"', '"dscal"', "found dscal"),
        ("alpha", "beta", "sscal's n, alpha, incx; found beta"),
        ("alpha = 0", "alpha = []", "an empty list"),
        ("alpha = 0", 'n = "many"', "a whole number"),
        ("output", "max_error", "only with the problem over"),
        ("output", "outputs", "found 'outputs'"),
        ('["sscal"]', "[]", "routines, expected a list of length"),
        ('["sscal"]', '"sscal"', "routines, expected a list; found 'sscal'"),
        ('"It stores zeros."', '""', "reason, expected text of length"),
        ("{ alpha = 0 }", "0", "when, expected a table; found 0"),
        ("output = 0", 'output = "zero"', "expected a decimal"),
    ],
)
def test_a_mistaken_file_is_refused(warehouse, old, new, complaint):
    with pytest.raises(ulpmap.InputError, match=rf"known.toml: in failure\[1\].*{complaint}"):
        checked(ZEROS.replace(old, new), sscal=zeroing)
    assert not warehouse.exists()


@pytest.mark.parametrize("max_error", ["nan", "inf", "-1", "true", '"2"'])
def test_a_max_error_that_would_excuse_any_error_is_refused(max_error):
    with pytest.raises(ulpmap.InputError, match=r"in failure\[2\].*max_error"):
        checked(ZEROS + ROUGH.replace("= 2", f"= {max_error}"), sscal=zeroing)


def test_an_entry_is_stored_with_the_keys_that_it_has_and_nan_as_text():
    checked(ZEROS.replace("alpha = 0", "alpha = [0, nan]"), case="n=1", sscal=zeroing)
    (((entry,),),) = rows("SELECT known_failures FROM fixture_suites")
    assert entry == (
        '{"library": "mine", "version": "1.*", "routines": ["sscal"], "problem": "special", '
        '"when": {"alpha": [0, "nan"]}, "output": 0, "reason": "It stores zeros."}'
    )


@pytest.mark.slow
def test_the_command_takes_both_options_and_replays_with_them(cli):
    Path("known.toml").write_text(ZEROS.replace('"mine"', '"*"').replace('"1.*"', '"*"'))
    Path("zeros.py").write_text(
        "def sscal(n, alpha, x, incx):\n    x[::incx] = alpha * x[::incx] if abs(alpha) > 0 else 0"
    )
    asked = ["fixtures", "--library=zeros.py:", "--routine=sscal", "--thresholds=blas"]
    asked.append("--known-failures=known.toml")
    known = cli(*asked, "--case=alpha=0,x=nan")
    assert (known.status, "a known failure in 1 case." in known.out) == (0, True)
    new = cli(*asked, "--case=alpha=nan", "--format=json")
    assert new.status == 1
    assert {"blas", "known.toml"} <= set(shlex.split(new.rows[0]["replay"]))
    assert rows("SELECT DISTINCT thresholds FROM fixture_suites") == [("blas",)]
    assert cli("fixtures", "--thresholds=loose").status == 2
    assert cli("fixtures", "--library=scipy", "--known-failures=absent.toml").status == 2


@pytest.mark.slow
def test_a_suite_of_the_first_release_is_shown_beside_a_new_one(warehouse):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)
    old = "SELECT thresholds, known_failures, excuse FROM fixture_suites, fixture_runs"
    assert rows(old) == [("wgblas", [], None)]
    checked(ZEROS, case="alpha=0,x=nan", sscal=zeroing)
    assert rows("SELECT excuse FROM fixture_runs ORDER BY ALL") == [("It stores zeros.",), (None,)]
    assert len(ulpmap.scan("fixture_runs").collect()) == 2
