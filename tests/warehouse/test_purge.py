import os
import shutil
import time
from pathlib import Path

import pytest

import ulpmap
from support import ONE, contents, obs, rows
from ulpmap import InputError
from ulpmap.query import user_sql
from ulpmap.warehouse import Facts, Warehouse, files, purging

BAD_LINE = "OBS|gpu|sin|0|0x1|?\n"


@pytest.fixture
def runs():
    """Runs of h1, h10 and h1. Only the last has inputs of its own, and a rejected line."""
    texts = {
        "h1/2026-01-01.obs": obs([("sqrt", 1.0, ONE)]),
        "h10/2026-01-01.obs": obs([("sqrt", 1.0, ONE + 1)]),
        "h1/2026-01-02.obs": obs([("sqrt", 4.0, 2.0)]) + BAD_LINE,
    }
    for name, text in texts.items():
        path = Path("inbox", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (time.time() - 3600,) * 2)
    found = {
        Path(r.file).relative_to(Path("inbox").absolute()).as_posix(): r.run for r in one_round()
    }
    return [found[name] for name in texts]


def one_round(**more):
    return ulpmap.refresh(inbox="inbox", path_pattern="{host}/{captured_at}.obs", **more).ingested


def data(warehouse):
    return {*warehouse.glob("facts/data/*"), *warehouse.glob("derived/references/*/*")}


def test_a_whole_name_chooses_that_host_alone_even_once_it_is_retired(runs, cli):
    assert ulpmap.runs(host="H1") == [runs[0], runs[2]]
    assert len(ulpmap.runs(host="h")) == 3
    assert [run.run_id for run in ulpmap.retire(host="h1")] == [runs[0].run_id, runs[2].run_id]
    for words in (["--host=h1"], ["--host="], [], ["latest", "--host=h10"]):
        assert cli("retire", *words).status == 2
    assert ulpmap.status().rows["host"].to_list() == ["h10"]
    assert ulpmap.restore(host="h1", since="2026-01-02") == [runs[2]]


def test_a_whole_driver_or_device_chooses_itself_alone(corpus):
    for name in ("1", "10"):
        ulpmap.ingest(corpus([("sqrt", 1.0, ONE)], device=f"GPU {name}"), driver=f"580.{name}")
    for keywords in ({"driver": "580.1"}, {"device": "gpu 1"}, {"device": "vulkan:GPU 1"}):
        assert [run.provenance.driver for run in ulpmap.runs(**keywords)] == ["580.1"]


def test_commands_that_change_runs_match_only_whole_words(corpus, cli):
    ulpmap.ingest(corpus([("sqrt", 1.0, ONE)], device="NVIDIA H100"), host="h10", driver="12.0.1")
    for option in ("--host=h1", "--driver=2", "--device=H10"):
        assert (len(cli("runs", option, "--format=json").rows), cli("retire", option).status) == (
            1,
            2,
        )
    assert len(ulpmap.retire(device="h100", driver="12")) == 1


@pytest.mark.slow
def test_other_options_bring_no_purged_run_back(runs):
    ulpmap.retire(host="h1"), ulpmap.purge(yes=True)
    one_round(labels="site=a")
    assert [run.provenance.host for run in ulpmap.runs()] == ["h10"]


@pytest.mark.slow
def test_a_stray_option_and_a_purge_do_not_lose_the_files_runs(runs):
    one_round(labels="stray=1"), ulpmap.purge(yes=True)
    for labels in ((), (), "right=1"):
        one_round(labels=labels), ulpmap.purge(yes=True)
        assert rows("SELECT count(*) FROM lanes") == [(3,)]


@pytest.mark.slow
def test_purge_shows_first_and_then_deletes_just_what_it_showed(runs, cli, warehouse):
    ulpmap.retire(host="h1")
    before, sizes = contents(warehouse), {path: path.stat().st_size for path in data(warehouse)}
    shown = cli("purge", "--format=json")
    assert ("add --yes" in shown.err, contents(warehouse)) == (True, before)
    assert [row["files"] for row in shown.rows] == [1, 3]  # The first shares its reference.
    assert cli("purge", "--yes", "--format=json").rows == shown.rows
    gone = sizes.keys() - data(warehouse)
    assert sum(map(sizes.get, gone)) == sum(row["bytes"] for row in shown.rows)
    assert ulpmap.purge(yes=True) == []
    assert ulpmap.verify().is_whole
    assert rows("SELECT count(*) FROM errors") == [(1,)]
    assert rows("FROM rejects") == []
    assert rows("SELECT count(*) FILTER (purged) FROM all_runs") == [(2,)]
    assert runs[0].run_id not in (warehouse / "derived/kernel_stats/current.json").read_text()
    for words in (["restore", runs[0].run_id], ["stats", runs[0].run_id], ["purge", "latest"]):
        assert cli(*words).status == 2


@pytest.mark.slow
def test_a_purged_run_comes_back_through_neither_an_inbox_nor_a_sync(runs, warehouse):
    ulpmap.sync("warehouse", "backup")
    ulpmap.retire(host="h1"), ulpmap.purge(yes=True)
    left, backed_up = data(warehouse), contents(Path("backup/facts/data"))
    (warehouse / "derived" / "inbox.json").unlink()
    shutil.copytree("inbox/h1", "inbox/again/h1")
    assert [r.status for r in one_round()].count("purged") == 4
    assert ulpmap.sync("backup", "warehouse").data_files == 0
    assert (data(warehouse), ulpmap.runs()) == (left, [runs[1]])
    for target in ("backup", "fresh"):
        ulpmap.sync("warehouse", target)
        assert [run.run_id for run in ulpmap.runs(warehouse=target)] == [runs[1].run_id]
        assert ulpmap.verify(warehouse=target, older_than=0).findings == []
    assert contents(Path("backup/facts/data")) == backed_up
    assert ulpmap.stats(runs[0].run_id, warehouse="backup").rows["lanes"].to_list() == [1]
    assert len(ulpmap.purge(yes=True, warehouse="backup")) == 2


def test_a_run_that_is_restored_meanwhile_is_not_purged(runs, monkeypatch):
    ulpmap.retire(runs[0])
    mark = purging.mark_as_purged
    monkeypatch.setattr(
        purging, "mark_as_purged", lambda *given: (ulpmap.restore(runs[0]), mark(*given))
    )
    assert ulpmap.purge(yes=True) == []
    assert rows("SELECT count(*) FROM lanes") == [(3,)]


def test_a_query_that_began_before_the_purge_still_answers(runs, monkeypatch):
    execute, calls = user_sql.execute, []

    def after_a_purge(*arguments):
        if not calls:
            ulpmap.retire(host="h1"), ulpmap.purge(yes=True)
        calls.append(arguments)
        return execute(*arguments)

    monkeypatch.setattr(user_sql, "execute", after_a_purge)
    assert (rows("SELECT count(*) FROM errors"), len(calls)) == ([(1,)], 2)


@pytest.mark.slow
def test_a_purge_that_is_stopped_at_any_step_is_finished_by_the_next(runs, warehouse, monkeypatch):
    class Killed(BaseException):
        pass

    def counted(real):
        def call(*arguments, **keywords):
            if next(steps, None) is None:
                raise Killed
            return real(*arguments, **keywords)

        return call

    ulpmap.retire(host="h1")
    for allowed in range(1000):
        shutil.rmtree("copy", ignore_errors=True)
        shutil.copytree(warehouse, "copy")
        steps = iter(range(allowed))
        with monkeypatch.context() as patch:
            patch.setattr(files, "sync", counted(files.sync))
            patch.setattr(Path, "unlink", counted(Path.unlink))
            try:
                ulpmap.purge(yes=True, warehouse="copy")
                break
            except Killed:
                pass
        assert ulpmap.verify(warehouse="copy").is_whole
        assert Facts.of(Warehouse.at("copy")).run_ids() == [runs[1].run_id]
        ulpmap.purge(yes=True, warehouse="copy")
        assert len(data(Path("copy"))) == 2
    assert 10 < allowed < 999


def test_a_lost_manifest_that_may_have_restored_a_run_stops_a_purge(runs, warehouse, cli):
    ulpmap.retire(runs[0]), ulpmap.restore(runs[0])
    (warehouse / f"facts/log/retirement-{runs[0].run_id}-2.json").write_text("{")
    (warehouse / "derived/index.parquet").unlink()
    assert (cli("purge", "--yes").status, runs[0].path().exists()) == (3, True)
    with pytest.raises(InputError, match="found both"):
        ulpmap.retire("latest", host="h1")
