"""The tables of docs/reference/blas.md say what the code does."""

import re
from dataclasses import fields

import pytest

import ulpmap.routines
from support import ROOT
from ulpmap.blas.cases.case import Case
from ulpmap.blas.cases.values import EXACT, STYLES
from ulpmap.blas.results import Failure, Fixtures, Kind, Problem
from ulpmap.blas.routines import BLAS, THRESHOLDS
from ulpmap.blas.runner.known_failures import Entry

PAGE = (ROOT / "docs" / "reference" / "blas.md").read_text()


def table(first_heading):
    rows = re.search(rf"(?m)^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", PAGE)[1]
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def names_in(first_heading):
    return [name for row in table(first_heading) for name in row[0].split(", ")]


def test_each_routine_has_its_metric_and_threshold():
    listed = [row[:3] for row in table("routine")]
    assert listed == [[r.name, r.metric.name, str(r.threshold)] for r in BLAS.values()]


@pytest.mark.parametrize("n", [3, 8])
def test_each_routine_has_its_number_of_roundings(n):
    for name, *_, formula in table("routine"):
        routine = THRESHOLDS["blas"][name]
        assert (routine is BLAS[name]) == (formula == "")
        if formula:
            call = Case.parse(routine, ",".join(f"{s.name}={n}" for s in routine.sizes), {}).call()
            for output, expected in call.expected().items():
                is_system = routine.system_name
                exact = expected.left(call.operands[output].values) if is_system else expected
                assert exact.roundings == eval(formula.replace("2n", "2*n"), {"n": n}), name


def test_each_problem_style_and_key_is_listed():
    assert names_in("`problem`") == list(Problem)
    assert names_in("`values`") == [*STYLES, EXACT]
    assert sorted(names_in("keys")) == sorted(Entry.__struct_fields__)
    assert all(f"`{kind}`" in PAGE for kind in Kind)


def test_each_public_name_and_attribute_is_listed():
    assert all(re.search(rf"`{name}[`(]", PAGE) for name in ulpmap.routines.__all__)
    for result in (Fixtures, Failure):
        assert f"`{', '.join(field.name for field in fields(result))}`" in PAGE.replace("\n", " ")


def test_each_column_is_listed():
    done = ulpmap.fixtures(library={"sscal": lambda **_: None}, routines="sscal", case="n=1")
    assert sorted(names_in("columns")) == sorted(done.rows.column_names)
    for view, _, columns in table("view"):
        assert columns == ", ".join(ulpmap.sql(f"FROM {view}").columns)
    assert names_in("view") == ["fixture_suites", "fixture_runs", "fixture_stats"]
