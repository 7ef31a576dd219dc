"""No query answers from a damaged fact, and none is stopped by a fact that it does not need."""

import os
from pathlib import Path

import duckdb
import polars as pl
import pytest

import made_up_candidates
import ulpmap
from support import INPUTS, flip_a_byte, rows
from ulpmap import SystemFailure
from ulpmap.warehouse import files, integrity

LANES = 8000  # Enough for a file's quick hash to be saved.


@pytest.fixture
def runs():
    captured = [
        ulpmap.capture(device="numpy", kernels=[kernel], lanes=LANES)
        for kernel in ("sin", "exp", "exp2")
    ]
    assert rows("SELECT count(*) FROM errors") == [(3 * LANES,)]
    return captured


def flip_unnoticeably(path):
    """One bit, in place, leaving the file's size and times as they were."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size * 3 // 4)
        (byte,) = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGES = [flip_unnoticeably, Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])]


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES, ids=["flipped", "deleted", "cut"])
def test_each_reader_of_damaged_lanes_names_the_file(runs, cli, damage):
    path, lazy = runs[0].path(), ulpmap.scan("lanes")
    damage(path)
    for words in (
        ["sql", "FROM lanes"],
        ["sql", "FROM kernel_stats"],
        ["explain", "sin", "1"],
        ["report"],
    ):
        result = cli(*words)
        assert (result.status, path.name in result.err, result.out) == (3, True, "")
    with pytest.raises(SystemFailure, match=path.name):
        ulpmap.scan("errors")
    with pytest.raises((SystemFailure, pl.exceptions.ComputeError), match=path.name):
        lazy.collect()
    with ulpmap.connect() as connection:
        with pytest.raises(duckdb.Error, match=path.name):
            connection.sql("SELECT count(*) FROM lanes").fetchall()
        one_run = connection.execute(
            "SELECT count(*) FROM errors WHERE run_id = ?", [runs[1].run_id]
        )
        assert one_run.fetchall() == [(LANES,)]
    assert cli("explain", "exp", "1").status == 0
    assert len(ulpmap.scan("errors", runs=runs[1:]).collect()) == 2 * LANES


@pytest.mark.slow
@pytest.mark.parametrize("view", ["lanes", "errors"])
def test_no_filter_lets_a_query_pass_over_damaged_lanes(runs, view):
    bad, good, _ = (run.run_id for run in runs)
    flip_unnoticeably(runs[0].path())
    for query in (
        f"SELECT count(*) FROM {view} WHERE run_id = '{bad}'",
        f"SELECT count(*) FROM {view} WHERE run_id <> '{good}'",
        f"SELECT count(*) FROM {view} WHERE run_id = '{good}' OR kernel = 'sin'",
        f"SELECT max(out_bits) FROM {view} WHERE kernel = 'sin' AND in0_bits > 5",
        f"SELECT DISTINCT run_id FROM {view}",
        f"FROM {view} ORDER BY out_bits DESC LIMIT 1",
        f"SELECT count(*) FROM {view} JOIN runs USING (run_id) WHERE backend = 'numpy'",
        f"FROM diff('{good}', '{bad[:8]}')",
    ):
        with pytest.raises(SystemFailure, match=runs[0].path().name):
            rows(query)


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM lanes WHERE run_id = '{id}'",
        "SELECT count(error) > 0, count(*) FROM errors WHERE run_id IN ('{id}') AND kernel = 'exp'",
        "SELECT count(*) FROM lanes WHERE run_id LIKE '{id:.9}%'",
        "SELECT count(*) FROM runs JOIN lanes USING (run_id) WHERE run_id = '{id}'",
        "SELECT sum(lanes) FROM kernel_stats WHERE run_id = '{id}'",
        "SELECT count(*) + 8000 FROM diff('{id:.9}', '{id}')",
    ],
)
def test_a_query_of_one_run_reads_no_other_runs_file(runs, monkeypatch, query):
    def noting(warehouse, named):
        checked.extend(named)
        return real(warehouse, named)

    real, checked = integrity.damaged, []
    monkeypatch.setattr(integrity, "damaged", noting)
    runs[0].path().write_bytes(b"PAR1")
    assert rows(query.format(id=runs[1].run_id))[0][-1] == LANES
    others = (runs[0].run_id, runs[0].input_set, runs[2].run_id, runs[2].input_set)
    assert not [name for name in checked for other in others if other in name]


def test_a_query_that_names_one_run_and_reads_all_gets_all(runs):
    query = f"SELECT count(*) FILTER (run_id = '{runs[0].run_id}'), count(*) FROM lanes"
    assert rows(query) == [(LANES, 3 * LANES)]
    assert len(rows(f"FROM kernel_stats WHERE run_id <> '{runs[0].run_id}'")) == 2


def test_sha256_is_computed_once_and_decides_if_a_saved_hash_is_wrong(runs, warehouse, monkeypatch):
    def counting(path, sha256):
        hashed.append(path)
        return files.checked_against(path, sha256)

    hashed = []
    monkeypatch.setattr(integrity, "checked_against", counting)
    assert (rows("SELECT count(*) FROM lanes"), hashed) == ([(3 * LANES,)], [])
    notes = warehouse / "derived" / "checked.json"
    for wrong in (notes.read_text().replace('": "', '": "0'), "[1]", "{"):
        notes.write_text(wrong)
        assert rows("SELECT count(*) FROM lanes") == [(3 * LANES,)]
    assert len(hashed) == 9


def test_a_refresh_prepares_the_quick_check_for_readers_who_cannot_write(monkeypatch):
    ulpmap.capture(device="numpy", kernels=["sin"], lanes=LANES)
    ulpmap.refresh()
    monkeypatch.delattr(integrity, "checked_against")
    monkeypatch.delattr(integrity, "footer_checksums")
    assert rows("SELECT count(*) FROM errors") == [(LANES,)]


@pytest.mark.slow
def test_every_other_kind_of_fact_is_checked_too(warehouse):
    ulpmap.ingest(INPUTS / "cut-off.obs")
    ulpmap.sweep(device="numpy", kernels=["sin"], range="1:1.0001")
    made_up_candidates.admit([made_up_candidates.python("good")])
    views = {
        "rejects": "rejects", "sweep_stats": "sweep_classes", "sweep_blocks": "sweep_blocks",
        "trials": "trials", "candidates": "candidates",
    }  # fmt: skip
    for role, view in views.items():
        path = min(warehouse.glob(f"facts/data/*.{role}.parquet"))
        flip_a_byte(path)
        with pytest.raises(SystemFailure, match=path.name):
            rows(f"SELECT count(*) FROM {view}")
        if role in ("trials", "candidates"):
            with pytest.raises(SystemFailure, match=path.name):
                made_up_candidates.lookup()
        assert rows("FROM lanes")
        flip_a_byte(path)
        assert rows(f"FROM {view}")
