from pathlib import Path

import pytest

import ulpmap
from support import INPUTS, contents, flip_a_byte, rows
from ulpmap import SystemFailure

FACTS = ["facts/log/arrival-*", "facts/log/run-*", "facts/data/*.lanes.*", "facts/data/*.rejects.*",
         "facts/data/*.sweep_stats.*", "facts/data/*.sweep_blocks.*"]  # fmt: skip
DERIVED = ["derived/index.parquet", "derived/references/*/*.parquet", "derived/kernel_stats/*.json",
           "derived/binade_stats/*.parquet"]  # fmt: skip


@pytest.fixture
def find(warehouse):
    ulpmap.ingest(INPUTS / "cut-off.obs")
    ulpmap.sweep(device="numpy", kernels=["sin"], range="1:1.0001")
    ulpmap.refresh()
    return lambda pattern: min(warehouse.glob(pattern)).relative_to(warehouse.parent)


def problems(**keywords):
    return [(found.path, found.problem) for found in ulpmap.verify(**keywords).findings]


def test_a_flipped_byte_is_found_in_any_file(find, cli):
    assert (cli("verify").status, problems(older_than=0)) == (0, [])
    for path in map(find, FACTS + DERIVED):
        flip_a_byte(path)
        result = cli("verify", "--format=json")
        assert (result.status, [(r["file"], r["problem"]) for r in result.rows]) == (
            1,
            [(str(path), "damaged")],
        )
        flip_a_byte(path)


def test_a_missing_fact_is_named(find):
    for path in map(find, FACTS):
        moved = path.rename("elsewhere")
        assert problems(older_than=0)[:1] == [(path, "missing")]
        moved.rename(path)


def test_a_lost_manifest_is_not_passed_over_and_its_data_is_not_cleaned(find, warehouse):
    find("facts/log/run-*").unlink()
    before = contents(warehouse / "facts")
    with pytest.raises(SystemFailure, match="is missing"):
        rows("FROM runs")
    assert ulpmap.verify(clean=True, older_than=0).removed == []
    assert contents(warehouse / "facts") == before
    ulpmap.refresh(full=True)
    assert len(rows("FROM runs")) == 1


def test_a_manifest_that_is_lost_straight_after_ingest_is_missed(warehouse):
    ulpmap.ingest(INPUTS / "clean.obs")
    next(warehouse.glob("facts/log/*")).unlink()
    assert not ulpmap.verify().is_whole


def test_cleaning_lets_damaged_derived_files_be_built_again(find):
    before = rows("FROM binade_stats"), rows("FROM errors")
    for path in map(find, DERIVED):
        flip_a_byte(path)
    assert len(ulpmap.verify(clean=True).removed) == len(DERIVED)
    assert (rows("FROM binade_stats"), rows("FROM errors")) == before
    assert ulpmap.verify().is_whole


def test_cleaning_takes_only_what_is_abandoned_and_old(find, warehouse):
    (warehouse / "samples").mkdir()
    for name in ("mine.parquet", ".notes.draft", "samples/mine.parquet"):
        (warehouse / name).touch()
    before = contents(warehouse)
    strays = [Path("warehouse/facts/data", name) for name in (".0.draft", "0.0.lanes.parquet")]
    for path in strays:
        path.touch()
    assert ulpmap.verify(clean=True).removed == []
    assert problems(older_than=0) == [(path, "abandoned") for path in strays]
    assert ulpmap.verify(clean=True, older_than="0s").removed == strays[:1]
    strays[1].unlink()
    assert contents(warehouse) == before


def test_a_mistyped_warehouse_does_not_verify(cli):
    Path("empty").mkdir()
    assert [cli("verify", f"--warehouse={name}").status for name in ("empty", "absent")] == [2, 2]
