"""What format 2 stored opens, whole, in every later version."""

import shutil

import pytest

import ulpmap
from support import DATA, rows


@pytest.fixture(autouse=True)
def _stored(warehouse):
    shutil.copytree(DATA / "warehouse-2", warehouse)


def test_every_fact_is_there():
    assert ulpmap.verify(older_than=0).findings == []
    assert rows("SELECT count(*), count(DISTINCT run_id) FROM arrivals") == [(6, 4)]
    assert rows(
        "SELECT run_id, subnormals, device_profile FROM runs WHERE subnormals NOT NULL"
    ) == [("d03b94b486068f1d7a75", "supported", "embedded")]
    skipped = {run.run_id: run.skipped for run in ulpmap.runs() if run.skipped}
    assert skipped == {"f0b4c87dca74b46eac40": {"of type f64": 1}}


def test_a_labs_failures_acceptances_and_purges_are_there():
    shutil.copytree(DATA / "warehouse-2-lab", "lab")
    assert ulpmap.verify(older_than=0, warehouse="lab").findings == []
    states = ulpmap.status(warehouse="lab").rows.select("host", "state").rows()
    assert states == [("b", "failing"), ("a", "ok")]
    assert [run.purged for run in ulpmap.runs(retired=True, warehouse="lab")] == [True]


def test_the_run_that_came_back_is_the_latest(cli):
    assert "d2c05ca5590a86395941" in cli("stats", "latest").err
    assert rows("SELECT verdict FROM regressions") == [("fix",), ("regression",)]
