"""`ulpmap fixtures` with a user's own library, and what it leaves in the warehouse."""

import itertools
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import contents, flip_a_byte, rows
from ulpmap.routines import BLAS

MINE = """
import dataclasses, ulpmap.routines

class Right:
    name, version, device = "mine", "1.2", "abacus"

    def sscal(self, alpha, x, incx, n):
        print("chatter")
        x[::incx] *= alpha

class Wrong(Right):
    def sasum(self, n, x, incx):
        return abs(x[::incx][:8]).sum()

class Broken:
    def __init__(self):
        raise OSError("no adapter")

lenient = dataclasses.replace(ulpmap.routines.BLAS["sasum"], threshold=2**31)
"""


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    Path("mine.py").write_text(MINE)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


def by_routine(result):
    return {row["routine"]: row for row in result.rows}


@pytest.mark.slow
def test_what_a_library_lacks_is_missing_and_not_passed(cli):
    result = cli("fixtures", "--library=mine:Right", "--runs=7", "--format=json")
    found = by_routine(result)
    assert (result.status, list(found)) == (0, list(BLAS))
    assert list(found["sscal"].values())[:6] == ["sscal", "distance", 0, 0, 7, "pass"]
    assert list(found["sdot"].values())[:6] == ["sdot", "forward", 1, None, 0, "missing"]
    assert "1 routine passed, 23 missing" in result.err
    assert cli("fixtures", "--library=mine:Right", "--routine=sscal", "--routine=sdot").status == 1
    assert cli("fixtures", "--library=mine:").status == 1


@pytest.mark.slow
def test_a_failure_is_printed_with_a_command_that_replays_it_in_another_process(cli):
    result = cli("fixtures", "--library=mine.py:Wrong", "--routine=sasum", "--no-store")
    assert result.status == 1
    assert "fails in this way is:\n        n=9,incx=1,values=integers" in result.out
    assert not Path("warehouse").exists()
    replay = re.search(r"ulpmap (fixtures .*)", result.out)[1].split()
    bare = "import sys; sys.modules.update(polars=None, duckdb=None); import ulpmap.__main__"
    again = subprocess.run([sys.executable, "-c", bare, *replay], capture_output=True, text=True)
    assert again.returncode == 1
    assert re.search(r"The routine gave .* for the result.*", result.out)[0] in again.stdout
    assert {path.name for path in Path().iterdir()} <= {"mine.py", "__pycache__", "warehouse"}
    assert rows("SELECT kind, verdict FROM fixture_runs") == [("stated", "fail")]
    assert rows("FROM fixture_stats") == []


def test_a_routine_of_ones_own_is_stored_as_such(cli):
    assert cli("fixtures", "--library=mine:Wrong", "--routine=mine:lenient", "--runs=9").status == 0
    assert rows("SELECT routine, threshold, is_own FROM fixture_stats") == [("sasum", 2**31, True)]


def test_a_failed_result_cannot_pass_a_test():
    strict = replace(BLAS["sasum"], threshold=0)
    done = ulpmap.fixtures(library="scipy", routines=strict, store=False)
    assert not done
    with pytest.raises(
        AssertionError, match=r"threshold of 0\.(?s:.*)library='scipy', routines=\.\.\."
    ):
        done.require()


def test_a_failure_that_does_not_come_again_still_fails_and_says_so():
    calls = itertools.count()

    def sscal(alpha, x, incx, **_):
        x[::incx] *= np.nan if next(calls) == 5 else alpha

    done = ulpmap.fixtures(library={"sscal": sscal}, runs=10, store=False)
    assert not done.passed
    assert [(f.origin, f.confirmed) for f in done.failures] == [("random run 5", False)]
    assert "NOT confirmed" in str(done.failures[0])


def test_a_library_is_only_given_its_choices(caplog):
    def scopy(x, y, incx, incy, **_):
        assert incx == incy == 1
        y[:] = x

    caplog.set_level("INFO", "ulpmap")
    ulpmap.fixtures(library={"scopy": scopy, "choices": {"incx": [1], "incy": [1]}}).require()
    assert "skipped 2 directed cases" in caplog.text
    assert rows("SELECT choices['incx'], routines[2].skipped FROM fixture_suites") == [(["1"], 2)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--library=blis", "builtin, scipy, cublas, module:object"),
        ("--library=libabsent.so.3", "libabsent.so.3: cannot open"),
        ("--library=absent:x", "No module named 'absent'"),
        ("--library=mine:Other", "no attribute 'Other'"),
        ("--library=mine:Broken", "no adapter"),
        ("--library=mine.py", "expected a shared library, or module:object"),
        (f"--library={np.random.mtrand.__file__}", "expected CBLAS routines"),
        ("--library=scipy --device=opencl", "only for builtin and cublas"),
        ("--library=cublas --options=-w", "only for builtin"),
        ("--library=cublas --device=opencl", "--device cuda"),
        ("--device=numpy", "--device opencl"),
        ("--routine=dgemm", "isamax, scopy"),
        ("--routine=mine:Right", "module:object for a Routine"),
        ("--routine=sasum --routine=mine:lenient", "found two"),
        ("--runs=0", "--runs from 1"),
        ("--seed=-1", "--seed from 0"),
        ("--case=n=1", "needs one --routine"),
        ("--routine=sdot --case=n=1 --seed=1", "no --runs, --seed"),
        ("--library=scipy --routine=sdot --case=k=1", "may state n"),
    ],
)
def test_bad_usage_is_refused_and_stores_nothing(cli, warehouse, arguments, complaint):
    result = cli("fixtures", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err
    assert not warehouse.exists()


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"choices": {"layuot": ["row"]}}, "found 'layuot'"),
        ({"choices": {"layout": ["rows"]}}, "some of"),
        ({"choices": {"layout": "row"}}, "such as"),
        ({"sger": 1}, "to be a function"),
    ],
)
def test_a_mistaken_library_is_refused(members, complaint):
    with pytest.raises(ulpmap.InputError, match=complaint):
        ulpmap.fixtures(library={"sger": print} | members)


def test_the_table_is_what_was_printed_and_the_bits_are_what_ran():
    done = ulpmap.fixtures(library="mine:Wrong", runs=20)
    printed = done.rows.drop_columns(["problem", "replay"]).sort_by("routine")
    stored = ulpmap.sql(f"SELECT {', '.join(printed.column_names)} FROM fixture_stats")
    assert stored.to_dicts() == printed.to_pylist()
    assert rows("SELECT suite_id, library, library_version, device FROM fixture_suites") == [
        (done.suite_id, "mine", "1.2", "abacus")
    ]
    scaled = rows(
        "SELECT scalars['incx']::INT, operand_bits['alpha'], operand_bits['x'], output_bits['x'] "
        "FROM fixture_runs WHERE routine = 'sscal' AND kind = 'random'"
    )
    assert len(scaled) == 20
    for incx, *arrays in scaled:
        alpha, before, after = (np.array(bits, np.uint32).view(np.float32) for bits in arrays)
        assert np.array_equal(after[::incx], alpha * before[::incx])
    assert rows("SELECT count(*) > 0 FROM fixture_runs WHERE kind = 'shrunk'") == [(True,)]
    assert len(ulpmap.scan("fixture_runs").collect()) == len(rows("SELECT 1 FROM fixture_runs"))


@pytest.mark.slow
def test_suites_merge_by_copying_and_refresh_keeps_the_worst_over_time(warehouse):
    asked = {"library": "scipy", "routines": "saxpy"}
    first = ulpmap.fixtures(runs=30, **asked).rows["worst"][0].as_py()
    assert [(b.table, b.reason) for b in ulpmap.refresh().built] == [
        ("fixture_tallies", "new suites")
    ]
    later = ulpmap.fixtures(runs=1, warehouse="other", **asked)
    shutil.copytree("other/facts", warehouse / "facts", dirs_exist_ok=True)
    assert [built.run_ids for built in ulpmap.refresh().built] == [[later.suite_id]]
    before = contents(warehouse)
    assert (ulpmap.refresh().built, contents(warehouse)) == ([], before)
    over_time = "SELECT worst, worst_so_far FROM fixture_stats"
    assert rows(over_time) == [(first, first), (0, first)]
    shutil.rmtree(warehouse / "derived")
    assert rows(over_time) == [(first, first), (0, first)]
    ulpmap.refresh()
    shell = [Path(sys.executable).with_name("duckdb"), "-init", "derived/views.sql", "-json"]
    listed = subprocess.check_output([*shell, "-c", over_time], cwd=warehouse)
    assert [row["worst_so_far"] for row in json.loads(listed)] == [first, first]


def test_damage_is_found_and_does_not_stop_the_main_job(warehouse):
    ulpmap.fixtures(library="scipy", routines="saxpy", runs=5)
    assert ulpmap.verify(older_than=0).findings == []
    (file,) = warehouse.glob("facts/data/*.fixture_runs.parquet")
    flip_a_byte(file)
    assert [(f.path.name, f.problem) for f in ulpmap.verify().findings] == [(file.name, "damaged")]
    file.unlink()
    with pytest.raises(ulpmap.SystemFailure, match=f"{file.name} is damaged or missing"):
        ulpmap.sql("FROM fixture_stats")
    ulpmap.run(device="numpy", kernels=["sin"], lanes=8)


def test_a_device_that_fails_leaves_no_suite(warehouse):
    def sswap(**_):
        raise ulpmap.SystemFailure("the device is lost")

    with pytest.raises(ulpmap.SystemFailure):
        ulpmap.fixtures(library={"scopy": lambda **_: None, "sswap": sswap}, runs=300)
    assert not list(warehouse.glob("facts/*/*"))
