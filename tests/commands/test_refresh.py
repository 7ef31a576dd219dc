import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import ulpmap
from support import CLEAN_TEXT, INPUTS, SAMPLES, command, contents, rows
from ulpmap import SystemFailure, oracle
from ulpmap.commands import schema
from ulpmap.warehouse import engine, kinds, segments

TABLES = [table.name for table in schema.SCHEMA.tables if table.kind is kinds.RUN]
VIEWS = ("kernel_stats", "binade_stats", "kernel_classes", "verdicts", "behaviour")


def add(count, first=0):
    drivers = map(str, range(first, first + count))
    return [ulpmap.ingest(INPUTS / "clean.obs", driver=driver)[0].run for driver in drivers]


def built(**keywords):
    return [(b.table, len(b.run_ids), b.reason) for b in ulpmap.refresh(**keywords).built]


def tables():
    return [rows(f"FROM {view}") for view in VIEWS]


def drop(name, text=CLEAN_TEXT, age_s=3600):
    path = Path("inbox", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (time.time() - age_s,) * 2)


def test_only_what_is_stale_is_built_and_runs_share_a_reference(warehouse):
    add(2)
    assert built() == [("references", 1, "new inputs"), *((t, 2, "new runs") for t in TABLES)]
    before = contents(warehouse)
    assert (built(), contents(warehouse)) == ([], before)
    add(1, first=2)
    assert built() == [(table, 1, "new runs") for table in TABLES]


@pytest.mark.slow
def test_a_new_oracle_makes_all_that_uses_references_stale(monkeypatch):
    add(2)
    ulpmap.refresh()
    before = tables()
    monkeypatch.setattr(oracle, "VERSION", oracle.VERSION + 1)
    why = "a new oracle version"
    judged = [table for table in TABLES if table != "fingerprints"]
    assert built() == [("references", 1, why), *((table, 2, why) for table in judged)]
    assert tables() == before


@pytest.mark.slow
def test_a_query_is_never_answered_from_a_table_that_other_sql_made(monkeypatch):
    add(1)
    assert rows("SELECT max(max_ulp) FROM kernel_stats") == [(1,)]
    real = engine.statement
    with monkeypatch.context() as edited:
        edited.setattr(engine, "statement", lambda n: real(n).replace("-worst.ulp AS", "99 AS"))
        assert rows("SELECT max(max_ulp) FROM kernel_stats") == [(99,)]
    assert built()[0] == ("kernel_stats", 1, "changed SQL")


@pytest.mark.slow
def test_full_gives_the_tables_that_grew_run_by_run_in_few_files(warehouse, monkeypatch):
    monkeypatch.setattr(segments, "_MOST_SMALL", 3)
    monkeypatch.setattr(segments, "_LARGE_RUNS", 4)
    monkeypatch.setattr(segments, "GRACE_S", -1)
    for number in range(7):
        add(1, number)
        ulpmap.refresh()
    assert len(list(warehouse.glob("derived/kernel_stats/*.parquet"))) == 3
    grown = tables()
    assert built(full=True) == [
        ("references", 1, "asked for"),
        *((t, 7, "asked for") for t in TABLES),
    ]
    assert tables() == grown


@pytest.mark.slow
def test_an_open_connection_outlives_a_rebuild():
    add(1)
    with ulpmap.connect() as connection:
        add(1, first=1)
        ulpmap.refresh(full=True)
        assert connection.sql("SELECT count(*) FROM kernel_stats").fetchall() == [(3,)]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["*", "*/*.parquet", "*/*.json", "references", "index.parquet"])
def test_derived_files_may_be_deleted(warehouse, pattern):
    add(2)
    before = tables(), rows("FROM errors")
    for path in list((warehouse / "derived").glob(pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert (tables(), rows("FROM errors")) == before


@pytest.mark.slow
def test_a_damaged_run_stops_no_other_but_is_never_left_out_in_silence():
    damaged, _ = add(2)
    damaged.path().unlink()
    for job in (ulpmap.refresh, tables):
        with pytest.raises(SystemFailure, match=damaged.run_id):
            job()
    ulpmap.retire(damaged)
    assert built() == []
    assert len(tables()[0]) == 3


def test_the_inbox_leaves_what_is_unfinished_and_reads_nothing_twice():
    def round_gives():
        return [(Path(r.file).name, r.status) for r in ulpmap.refresh(inbox="inbox").ingested]

    drop(".a.obs"), drop("b.obs.part"), drop("c.obs", age_s=5), drop("bad.obs", "?")
    assert round_gives() == [("bad.obs", "refused")]
    Path("inbox/bad.obs").unlink()
    drop("c.obs")
    assert (round_gives(), round_gives()) == ([("c.obs", "new")], [])
    drop("c.obs", CLEAN_TEXT + "OBS|gpu|sin|0|0x0|0x0\n")
    assert round_gives() == [("c.obs", "new")]
    assert rows("SELECT count(*) FROM kernel_stats") == [(4,)]


@pytest.mark.parametrize(
    "words", ["--every=soon", "--every=0", "--every=1s --full", "--every=1s --host=x", "--inbox=no"]
)
def test_a_bad_option_ends_the_command(cli, words):
    add(1)
    assert cli("refresh", *words.split()).status == 2


@pytest.mark.slow
@pytest.mark.parametrize("busy", [False, True], ids=["asleep", "at work"])
def test_a_schedule_survives_bad_rounds_and_stops_cleanly(warehouse, busy):
    def wait_for(text):
        assert any(text in line for line in process.stderr)

    words = command("refresh", "--inbox=inbox", "--every=0.2s", "--settle=0")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        wait_for("expected the inbox")
        drop("bad.obs", "?")
        wait_for("refused 1 of 1 file")
        drop("good.part")
        Path("inbox/good.part").rename("inbox/good.obs")
        wait_for("good.obs gave run")
        if busy:
            shutil.copytree(SAMPLES, "inbox/.samples")
            Path("inbox/.samples").rename("inbox/samples")
            while len(list(warehouse.glob("facts/log/*.json"))) < 3:
                time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read().endswith("note: stopped\n")
    assert process.returncode == 0
    assert ulpmap.verify().is_whole
    assert not list(warehouse.rglob("*.draft"))
