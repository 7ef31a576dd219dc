"""Tasks on this machine's cores give what one core would."""

import itertools
import threading
import time
from pathlib import Path

import pytest

import ulpmap
from support import CLEAN_TEXT, rows
from ulpmap import SystemFailure
from ulpmap.fleet.ingest_task import IngestTask
from ulpmap.parallel import LOCAL, Size, Task
from ulpmap.warehouse import Facts, Warehouse

MORE = "OBS|gpu|sin|0|0x0|0x0\n"


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr("ulpmap.parallel.tasks.cores", lambda: 256)


def test_only_a_few_run_at_once_or_ahead_however_many_cores_there_are():
    together, threads, made = threading.Barrier(4, timeout=30), set(), []

    def work():
        together.wait()
        threads.add(threading.current_thread())

    def tasks():
        for number in range(40):
            made.append(number)
            yield Task(work)

    ahead = [len(made) - done for done, _ in enumerate(LOCAL.results(tasks()))]
    assert (len(threads), len(ahead), max(ahead)) == (4, 40, 8)


def test_only_two_large_or_huge_ones_run_at_once():
    running = []

    def work():
        running.append(None)
        time.sleep(0.05)
        crowd = len(running)
        running.pop()
        return crowd

    sizes = [Size.HUGE, *[Size.LARGE] * 5]
    assert max(LOCAL.results(Task(work, size) for size in sizes)) == 2


def test_a_lone_task_and_huge_ones_run_in_the_calling_thread():
    small, huge = Task(threading.current_thread), Task(threading.current_thread, Size.HUGE)
    found = [*LOCAL.results([small]), *LOCAL.results([huge, small, huge])]
    assert [thread is threading.current_thread() for thread in found] == [True, True, False, True]


@pytest.fixture
def backwards(monkeypatch):
    """Ingest up to four files, each of which is read only once the next has been."""

    def ingest(*names):
        read, ended = IngestTask.read, {name: threading.Event() for name in names}
        following = dict(itertools.pairwise(names))

        def read_late(task):
            name = task.path.name
            assert name not in following or ended[following[name]].wait(30)
            staged = read(task)
            ended[name].set()
            return staged

        with monkeypatch.context() as patched:
            patched.setattr(IngestTask, "read", read_late)
            return ulpmap.ingest(names)

    return ingest


def test_files_are_stored_in_their_order_whichever_is_read_first(backwards, warehouse):
    renumbered = CLEAN_TEXT.replace("|rcp|0|", "|rcp|7|")
    assert renumbered != CLEAN_TEXT
    for name, text in {"a": CLEAN_TEXT, "b": "?", "c": renumbered, "d": CLEAN_TEXT + MORE}.items():
        Path(name).write_text(text)
    results = backwards(*"abcd")
    assert [result.status for result in results] == ["new", "refused", "known", "new"]
    assert Facts.of(Warehouse.at()).find("latest") == results[-1].run
    files = rows("SELECT file[-1] FROM arrivals ORDER BY arrived_at")
    assert (files, len(list(warehouse.glob("facts/data/*")))) == ([("a",), ("c",), ("d",)], 2)


def test_two_copies_that_grow_in_one_batch_retire_their_run_once(backwards):
    for text in (CLEAN_TEXT, CLEAN_TEXT + MORE):
        Path("a").write_text(text)
        Path("b").write_text(text)
        assert [result.status for result in backwards("a", "b")] == ["new", "known"]
    assert rows("SELECT lanes, retired FROM all_runs ORDER BY lanes") == [(3, True), (4, False)]
    assert rows("SELECT reason[-11:] FROM retirements") == [("b has grown",)]


def test_a_failure_leaves_nothing_of_the_files_that_were_read_ahead(backwards, monkeypatch):
    def refuse(*_):
        raise SystemFailure("no room")

    for name in "abc":
        Path(name).write_text(CLEAN_TEXT.replace("Example", name))
    monkeypatch.setattr("ulpmap.warehouse.staging.Stage.move_in", refuse)
    with pytest.raises(SystemFailure, match="no room"):
        backwards(*"abc")
    assert list(Path("warehouse/facts/data").iterdir()) == []
