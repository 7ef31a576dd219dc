"""What format 1 stored opens, whole, in every later version."""

import json
import shutil

import pytest

import ulpmap
from made_up_runs import store
from support import CLEAN, DATA, INPUTS, contents, read, rows


@pytest.fixture(autouse=True, params=["as it was stored", "facts alone"])
def _stored(request, warehouse):
    shutil.copytree(DATA / "warehouse-1", warehouse)
    if request.param == "facts alone":
        shutil.rmtree(warehouse / "derived")
    before = contents(warehouse / "facts")
    yield
    assert before.items() <= contents(warehouse / "facts").items()


def test_every_fact_is_there():
    assert ulpmap.verify().findings == []
    assert rows("SELECT driver, lanes, labels, retired FROM all_runs ORDER BY ingested_at") == [
        ("22.3", 39, {"build": "41"}, True),
        ("22.3", 436, {"build": "41"}, False),
        (None, 3, {}, False),
        (None, 4, {}, True),
        ("NumPy 2.4.6", 400, {}, False),
        ("NumPy 2.4.6", 1, {}, False),
    ]
    assert rows("SELECT count(*), sum(in0_bits), sum(out_bits) FROM lanes") == [
        (840, 1822686554952, 1856110906474)
    ]
    assert rows("SELECT file, line, text FROM rejects") == [
        ("/captures/cut-off.obs", 5, "OBS|gpu|sin|0|0x3f800000|0x3f57")
    ]
    assert rows("SELECT len(superseded) FROM arrivals ORDER BY arrived_at") == [
        (0,),
        (1,),
        (0,),
        (0,),
    ]
    assert ("wrong rig",) in rows("SELECT reason FROM retirements")
    assert rows("SELECT first_bits, lanes FROM sweep_blocks") == [(0x3F800000, 8390)]


def test_its_tables_come_out_the_same():
    query = "SELECT kernel, coverage, lanes, diverged, max_ulp FROM kernel_stats WHERE lanes > 1"
    assert sorted(rows(query)) == [
        ("exp", "range", 8390, 2707, 1),
        ("fmaf", "sample", 218, 37, 3),
        ("rsq", "sample", 218, 19, 1),
        ("sin", "sample", 200, 16, 1),
    ]


def test_it_knows_its_runs_when_they_come_again(tmp_path):
    again = ulpmap.ingest([INPUTS / "clean.obs", INPUTS / "unstable.obs"])
    assert [result.status for result in again] == ["known", "retired"]
    ulpmap.export("d6f78fdde0457ca44049", tmp_path / "out.obs")
    assert read(tmp_path / "out.obs")[1] == CLEAN


def test_it_takes_a_bf16_run(warehouse):
    query = "SELECT run_id, kernel, dtype, lanes, diverged, max_error FROM kernel_stats"
    before = rows(query)
    run = store([("exp", 0, 0x3F81)], "bf16")
    assert sorted(rows(query)) == sorted([*before, (run.run_id, "exp", "bf16", 1, 1, 2.0)])
    assert json.loads((warehouse / "ulpmap.json").read_text())["format"] == 2
    assert ulpmap.verify().findings == []
