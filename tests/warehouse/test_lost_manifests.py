"""A lost manifest stops what needs its facts. The rest goes on, with a warning."""

import shutil
from pathlib import Path

import pytest

import made_up_candidates
import ulpmap
from support import ONE, contents, flip_a_byte, rows
from ulpmap import SystemFailure


@pytest.fixture
def runs(corpus):
    return [ulpmap.ingest(corpus([("sqrt", 1.0, ONE + off)]))[0].run for off in (2, 1, 0)]


def manifest_of(warehouse, run):
    return next(p for p in sorted(warehouse.glob("facts/log/*")) if run.run_id in p.read_text())


@pytest.fixture(params=["deleted", "damaged", "damaged, and not in the index"])
def lose(request, warehouse):
    def lost(path):
        path.unlink() if request.param == "deleted" else flip_a_byte(path)
        if "index" in request.param:
            (warehouse / "derived" / "index.parquet").unlink()
        return path.name

    lost.is_indexed = "index" not in request.param
    return lost


@pytest.mark.slow
def test_only_what_needs_the_run_stops(runs, warehouse, lose, cli, corpus):
    name, other, lost = lose(manifest_of(warehouse, runs[2])), runs[0].run_id, runs[2].run_id
    for status, commands in {
        0: [
            ["runs"], ["stats", other], ["diff", other, other], ["report", other],
            ["sql", f"FROM errors WHERE run_id = '{other}'"], ["sql", "FROM runs"],
        ],
        3: [
            ["stats", lost], ["stats", "latest"], ["sql", "SELECT count(*) FROM lanes"],
            ["sql", f"FROM errors WHERE run_id = '{lost}'"], ["history", "regressions"],
            ["explain", "sqrt", "1"], ["report"],
        ],
    }.items():  # fmt: skip
        for words in commands:
            result = cli(*words)
            assert (words, result.status, name in result.err) == (words, status, True)
    assert cli("ingest", corpus([("sin", 0, 0)])).status == 0
    assert cli("verify").status == 1


def test_latest_is_given_only_if_it_is_certain(runs, warehouse, lose, cli):
    lose(manifest_of(warehouse, runs[0]))
    result = cli("export", "latest")
    assert (result.status, runs[2].run_id in result.err) == (
        (0, True) if lose.is_indexed else (3, False)
    )


@pytest.mark.parametrize("job", ["capture", "retire"])
def test_a_manifest_is_missed_though_nothing_has_read_it(runs, warehouse, job):
    ulpmap.capture(
        device="numpy", kernels=["sin"], lanes=50
    ) if job == "capture" else ulpmap.retire("latest")
    next(warehouse.glob("facts/log/r*")).unlink()
    assert not ulpmap.verify().is_whole


@pytest.mark.slow
def test_a_lost_retirement_never_brings_its_run_back(runs, warehouse, lose, cli):
    ulpmap.retire(runs[2])
    lose(next(warehouse.glob("facts/log/retirement-*")))
    if not lose.is_indexed:
        for words in (["stats", "latest"], ["sql", "FROM lanes"], ["history", "regressions"]):
            assert cli(*words).status == 3
        ulpmap.retire(runs[2])
    assert runs[1].run_id in cli("stats", "latest").err
    assert rows("SELECT count(*) FROM lanes") == [(2,)]
    assert len(ulpmap.history("regressions")) == 1


def test_ingesting_the_file_again_repairs_its_manifest_and_keeps_the_order(runs, warehouse, lose):
    (file,) = rows(f"SELECT file FROM arrivals WHERE run_id = '{runs[0].run_id}'")[0]
    lose(manifest_of(warehouse, runs[0]))
    ulpmap.ingest(file)
    assert ulpmap.verify().is_whole
    assert [run.run_id for run in ulpmap.runs()] == [run.run_id for run in runs]


def test_verify_repairs_a_manifest_from_the_index(runs, warehouse, lose, cli):
    before = contents(warehouse / "facts")
    lose(manifest_of(warehouse, runs[1]))
    assert cli("verify", "--repair").status == 1
    assert (contents(warehouse / "facts") == before) == lose.is_indexed
    assert ulpmap.verify().is_whole == lose.is_indexed


def test_a_run_that_a_merged_manifest_also_holds_is_not_lost(runs, warehouse, corpus):
    path = manifest_of(warehouse, runs[0])
    ulpmap.ingest(corpus([("sqrt", 1.0, ONE + 2)]), warehouse="other")
    shutil.copytree("other/facts", warehouse / "facts", dirs_exist_ok=True)
    path.unlink()
    assert rows("SELECT count(*) FROM lanes") == [(3,)]


@pytest.mark.slow
def test_the_cache_answers_only_if_every_trial_is_there(runs, warehouse, lose):
    made_up_candidates.admit([made_up_candidates.python("good")])
    path = manifest_of(warehouse, runs[0])
    lose(path)
    assert made_up_candidates.lookup()
    name = lose(min(warehouse.glob("facts/log/tuning-*")))
    for job in (
        made_up_candidates.lookup,
        lambda: rows("FROM trials"),
        lambda: rows("FROM autotune_cache"),
    ):
        with pytest.raises(SystemFailure, match=name):
            job()
    assert ulpmap.report(runs[1].run_id, "page.html").exists()


def test_a_stray_file_in_the_log_stops_nothing(runs, warehouse, cli):
    Path(warehouse, "facts", "log", "notes.json").write_text("{}")
    for words in (["stats", "latest"], ["sql", "FROM lanes"], ["refresh"]):
        result = cli(*words)
        assert (result.status, "notes.json" in result.err) == (0, True)
