"""The shortcuts by which a sweep is stored give what the long way gives."""

import errno
import os
from datetime import timedelta
from pathlib import Path

import pytest

import ulpmap
from ulpmap.warehouse import RunWriter, Warehouse, index, log


def sweep():
    return ulpmap.sweep(device="numpy", kernels=["sin"], range="1:1.001").run


@pytest.fixture
def target(warehouse):
    sweep()
    return Warehouse.at(warehouse)


def another(fact, key, seconds):
    return fact._replace(key=key, at=fact.at + timedelta(seconds=seconds))


@pytest.mark.parametrize("seconds", [-1, 0, 1])
@pytest.mark.parametrize("before", [None, "retirement", "purge", "run"])
def test_a_new_run_is_indexed_as_a_rebuild_would(target, before, seconds):
    """A sync may bring a run's retirement, its purge or another copy of it ahead of the run."""
    (first,) = index.facts_in(index.stored(target))
    key = "0" * 20
    retirement = {"run_id": key, "turn": 1, "retired": True, "reason": None}
    earlier = {
        None: [],
        "retirement": [log.Fact("retirement", f"{key}-1", first.at, retirement)],
        "purge": [log.Fact("purge", key, first.at, {})],
        "run": [another(first, "1" * 20, 0), another(first, key, 0)],
    }
    if earlier[before]:
        index.publish(target, earlier[before])
    index.publish(target, [another(first, key, seconds)])
    quick = index.stored(target)
    assert len(quick) == 2 + len(earlier[before])
    assert quick.equals(index.load(target, rebuild=True).table)


def test_preparing_leaves_no_file_that_a_long_sweep_could_lose(warehouse):
    with RunWriter(Warehouse.at(warehouse)) as writer:
        writer.prepare()
        assert [path.name for path in warehouse.rglob("*") if path.is_file()] == ["ulpmap.json"]


def test_every_file_is_synced_before_the_manifest_names_it(monkeypatch, target):
    synced, publish = set(), log.publish

    def checked(warehouse, facts):
        named = [warehouse.root / file.path for file in facts[0].files.values()]
        assert len(named) == 3
        assert synced >= {path.stat().st_ino for path in (*named, warehouse.data)}
        publish(warehouse, facts)

    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(log, "publish", checked)
    sweep()
    assert ulpmap.verify().is_whole


def test_a_table_that_cannot_be_written_in_the_background_stores_nothing(monkeypatch, cli, target):
    def full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = set(target.data.iterdir())
    monkeypatch.setattr(Path, "write_bytes", full)
    result = cli("sweep", "--device=numpy", "--kernel=sin", "--range=1:1.001")
    assert (result.status, "No space left" in result.err) == (3, True)
    assert (set(target.data.iterdir()), len(ulpmap.runs())) == (before, 1)
