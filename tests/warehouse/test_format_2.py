"""What format 2 stored opens, whole, in every later version."""

import shutil
from pathlib import Path

import pytest

import ulpmap
from support import DATA, rows
from ulpmap.warehouse import RunWriter, Warehouse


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


def test_a_bf16_run_and_a_defined_kernel_are_there():
    kept = {"warehouse": shutil.copytree(DATA / "warehouse-2-narrow", "narrow")}
    assert ulpmap.verify(older_than=0, **kept).findings == []
    query = "SELECT dtype, kernel, definition, exact, max_ulp FROM kernel_stats ORDER BY ALL"
    assert ulpmap.sql(query, **kept).rows() == [
        ("bf16", "cast", None, 1, 0),
        ("bf16", "cube", "x ** 3", 1, 1),
        ("bf16", "exp", None, 1, 0),
        ("f32", "cube", "x * x * x", 1, 0),
    ]
    # An id must never change, or the same lanes would be stored again as another run.
    for run in ulpmap.runs(**kept):
        with RunWriter(Warehouse(Path("again"))) as writer:
            for lanes in run.batches():
                writer.add(lanes)
            assert writer.run_id(run.provenance) == run.run_id


@pytest.mark.slow
def test_the_run_that_came_back_is_the_latest(cli):
    assert "d2c05ca5590a86395941" in cli("stats", "latest").err
    assert rows("SELECT verdict FROM regressions") == [("fix",), ("regression",)]
