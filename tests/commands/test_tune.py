import shutil
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import ulpmap
from made_up_candidates import flags, lookup, python, tune
from support import command, flip_a_byte, rows
from ulpmap.ml.ops import OPS
from ulpmap.ml.stored_trials import StoredTrials
from ulpmap.warehouse import Warehouse

pytestmark = pytest.mark.slow

PACED = """
import time
def f(x, MS):
    time.sleep(abs(MS) / 1000)
    return right(x) * np.float32(1 if MS > 0 else 1.001)
"""


def test_the_fastest_admitted_wins_and_every_trial_is_stored(cli):
    done = cli("tune", python("p", PACED, parameters={"MS": [30, 0, 2]}), *flags(oracle=4))
    assert (done.status, done.out.splitlines()[-1][:14]) == (0, "winner: p MS=2")
    trials = ulpmap.sql("FROM trials ORDER BY warm_ns").rows(named=True)
    assert [(row["admitted"], row["max_ulp"] > 1000) for row in trials] == [
        (False, True), (True, False), (True, False)
    ]  # fmt: skip
    assert all(row["warm_ns"] == round(statistics.median(row["samples_ns"])) for row in trials)
    assert rows("SELECT config, inherited FROM autotune_cache") == [('{"MS":2}', False)]
    assert cli("tune", python("p", PACED, parameters={"MS": [0]}), *flags()).status == 1


def test_with_no_winner_the_reason_is_shown_and_no_tier_is_claimed(cli):
    done = cli("tune", python("p", "def f(x): raise ValueError('out of tiles')"), *flags())
    assert done.status == 1
    assert "out of tiles" in done.out.split("no winner. p")[1]
    (row,) = (line.split() for line in done.out.splitlines() if "rejected" in line)
    assert "4" not in row


def test_only_what_has_no_verdict_is_run():
    def ran(values, **keywords):
        tuned = tune(python("p", parameters={"N": values}), **keywords)
        return [trial.parameters["N"] for trial in tuned.trials if trial.trial_id in tuned.ran]

    assert ran([1, 2]) == [1, 2]
    assert ran([1, 2]) == []
    assert ran([1, 3, 2]) == [3]
    assert ran([1], again=True) == ran([1], batch=3) == ran([1], tolerance="practical") == [1]
    assert (ran([1], latency="1ns"), ran([1], latency="1ns"), ran([1])) == ([1], [], [])
    assert rows("SELECT count(*), count(problem) FROM trials") == [(7, 1)]
    assert lookup(python("p", parameters={"N": [1]})), "a missed budget took an earlier pass away"


def test_a_budget_leaves_the_rest_for_later():
    candidate = python("p", parameters={"N": [1, 2, 3, 4, 5]})
    assert tune(candidate, max_trials=2).untried == 3
    assert tune(candidate, budget="0s").untried == 2
    last = tune(candidate, workers=2)
    assert (len(last.ran), len(last.trials), last.untried) == (2, 5, 0)


def test_an_interrupt_keeps_what_is_done_and_rejects_no_candidate(tmp_path):
    mark = tmp_path / "stuck"
    body = f"""
    import time
    def f(x, N):
        if N == 2:
            open({str(mark)!r}, "w").close(), time.sleep(99)
        return right(x)
    """
    candidate = python("p", body, parameters={"N": [1, 2, 3]})
    tuner = subprocess.Popen(command("tune", candidate, *flags(oracle=4)))
    while not mark.exists() and tuner.poll() is None:
        time.sleep(0.05)
    tuner.send_signal(signal.SIGINT)
    assert tuner.wait(30) == 130
    assert rows("SELECT config, admitted FROM trials") == [('{"N":1}', True)]


def test_a_kill_during_a_hanging_config_keeps_those_that_finished(warehouse):
    body = """
    import threading
    def f(x, N):
        if N == 3:
            threading.Event().wait()
        return right(x)
    """
    candidate = python("p", body, parameters={"N": [1, 2, 3]})
    tuner = subprocess.Popen(command("tune", candidate, *flags(oracle=4, timeout=120)))
    try:
        while len(StoredTrials(Warehouse(warehouse)).trials()) < 2 and tuner.poll() is None:
            time.sleep(0.1)
    finally:
        tuner.kill()
        tuner.wait()
    assert rows("SELECT config, admitted FROM trials ORDER BY config") == [
        ('{"N":1}', True),
        ('{"N":2}', True),
    ]


def test_eight_tuners_at_once_lose_no_trial():
    candidates = [python(f"p{n}", parameters={"N": [2 * n, 2 * n + 1]}) for n in range(8)]
    tuners = [
        subprocess.Popen(command("tune", each, *flags(oracle=4)), stdout=subprocess.DEVNULL)
        for each in candidates
    ]
    assert [tuner.wait() for tuner in tuners] == [0] * 8
    assert rows("SELECT count(*), count(DISTINCT config), bool_and(admitted) FROM trials") == [
        (16, 16, True)
    ]
    assert rows("SELECT warm_ns FROM autotune_cache") == rows("SELECT min(warm_ns) FROM trials")


def test_trials_are_facts_like_any_other(warehouse, tmp_path, monkeypatch):
    tune(python("p"))
    tune(python("p"), batch=3, warehouse="other")
    shutil.copytree(tmp_path / "other" / "facts", warehouse / "facts", dirs_exist_ok=True)
    cached = rows("FROM autotune_cache")
    assert len(cached) == 2
    shutil.rmtree(warehouse / "derived")
    assert [built.table for built in ulpmap.refresh().built] == ["contenders"]
    assert rows("FROM autotune_cache") == cached
    assert ulpmap.verify().is_whole

    monkeypatch.setitem(OPS, "silu", replace(OPS["silu"], version=OPS["silu"].version + 1))
    assert rows("SELECT is_current FROM autotune_cache") == [(False,), (False,)]
    assert lookup().parts == ("oracle_version",)
    flip_a_byte(next(warehouse.glob("facts/data/*.trials.parquet")))
    assert not ulpmap.verify().is_whole


def test_a_bare_machine_can_tune_and_deploy():
    script = f"""
import sys
sys.modules.update(duckdb=None, polars=None, pyopencl=None)
import ulpmap
key = dict(backend="numpy", op="silu", dtype="f32", shape=(2, 3))
ulpmap.tune({str(python("p"))!r}, **key, oracle=4)
ulpmap.cache_export("cache.json")
assert ulpmap.load_cache("cache.json").lookup(**key).candidate == "p"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
