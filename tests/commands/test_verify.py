import errno
import os
import shutil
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


@pytest.mark.slow
def test_a_lost_manifest_is_not_passed_over_and_its_data_is_not_cleaned(find, warehouse):
    find("facts/log/run-*").unlink()
    before = contents(warehouse / "facts")
    with pytest.raises(SystemFailure, match=r"run-\w+\.json is damaged or missing"):
        rows("FROM lanes")
    assert ulpmap.verify(clean=True, older_than=0).removed == []
    assert contents(warehouse / "facts") == before
    ulpmap.refresh(full=True)
    assert len(rows("FROM runs")) == 1
    assert [problem for _, problem in problems(older_than=0)].count("orphaned") == 3
    assert not ulpmap.verify(older_than=0).is_whole


def test_a_manifest_that_is_lost_straight_after_ingest_is_missed(warehouse):
    ulpmap.ingest(INPUTS / "clean.obs")
    next(warehouse.glob("facts/log/*")).unlink()
    assert not ulpmap.verify().is_whole


@pytest.mark.slow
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


def test_a_warehouse_with_no_manifest_does_not_verify(cli, warehouse):
    ulpmap.ingest(INPUTS / "clean.obs")
    shutil.rmtree(warehouse / "facts")
    shutil.rmtree(warehouse / "derived")
    result = cli("verify")
    assert (result.status, "holds no manifest" in result.out) == (1, True)


def test_a_folder_that_cannot_be_listed_does_not_verify(find, cli, monkeypatch):
    def scandir(path):
        if Path(path).name == "references":
            raise PermissionError(errno.EACCES, "Permission denied", os.fspath(path))
        return real(path)

    real = os.scandir
    monkeypatch.setattr(os, "scandir", scandir)
    result = cli("verify")
    assert (result.status, "references, so cannot check it" in result.err) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    ["", "[]", "null", "{}", '{"format": 1}', '{"format": "1"}', "[" * 99999],
    ids=lambda text: text[:16],
)
def test_a_manifest_that_cannot_be_parsed_is_damaged(find, text):
    path = find("facts/log/run-*")
    path.write_text(text)
    assert problems() == [(path, "damaged")]


@pytest.mark.slow
@pytest.mark.parametrize("digit", [0, 2, 3, 9])
def test_a_damaged_format_digit_stops_neither_verify_nor_other_commands(find, cli, digit):
    path, lanes = find("facts/log/run-*"), find("facts/data/*.lanes.*")
    path.write_text(path.read_text().replace('"format": 1', f'"format": {digit}'))
    flip_a_byte(lanes)
    assert set(problems()) == {(path, "damaged"), (lanes, "damaged")}
    assert (cli("verify").status, cli("runs").status) == (1, 0)
