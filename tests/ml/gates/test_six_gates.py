"""Each gate has a candidate that only it stops, and no candidate can stop the others."""

from pathlib import Path

import pytest

from made_up_candidates import admit, describe, failed_gates, flags, python, tune

FAULTS = """
import itertools, time
calls = itertools.count()

def f(x, out, FAULT):
    out[...] = right(x)
    if FAULT == "oracle":
        out[x < -80] = 0
    if FAULT == "layout":
        out[...] = right(np.lib.stride_tricks.as_strided(x, strides=out.strides))
    if FAULT == "shapes" and x.shape[1:] == (9, 95):
        out[:, -1, -1] = 0
    if FAULT == "timing":
        time.sleep(0.03)
    if FAULT == "replay" and x.shape == (2, 7, 93) and next(calls) % 2:
        out.view(np.uint32)[1, 0, 0] ^= 1
"""


@pytest.mark.slow
def test_each_gate_stops_its_own_fault():
    gates = ["oracle", "layout", "shapes", "timing", "replay"]
    candidate = python("p", FAULTS, layouts=["transposed"], parameters={"FAULT": ["no", *gates]})
    tuned = tune(candidate, latency="20ms")
    assert [failed_gates(trial) for trial in tuned.trials] == [[], *([gate] for gate in gates)]
    assert [trial.admitted for trial in tuned.trials] == [True] + [False] * 5
    assert tuned.winner.parameters == {"FAULT": "no"}


def test_the_key_gate_stops_a_setting_that_is_not_the_deployments():
    """The two epsilons are neighbours, so the outputs are within the limit."""
    body = """
    def f(x):
        wide, eps = x.astype(np.float64), float(np.float32(1.0000001e-5))
        return (wide / np.sqrt((wide**2).mean(-1, keepdims=True) + eps)).astype(x.dtype)
    """
    (trial,) = admit(python("p", body, "rms_norm(eps=1.0000001e-5)"), op="rms_norm").trials
    assert failed_gates(trial) == ["cache_key"]
    assert "the key has rms_norm(axis=-1,eps=1e-5)" in trial.reason


@pytest.mark.slow
def test_the_key_gate_stops_code_that_the_entry_would_not_hold(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("undeclared.py").write_text("")
    stray = python("stray", "import undeclared\nf = right")
    edited = python(
        "edited",
        f"def f(x):\n open({str(tmp_path / 'edited.py')!r}, 'w').close()\n return right(x)",
    )
    first, second = admit([stray, edited]).trials
    assert failed_gates(first) == failed_gates(second) == ["cache_key"]
    assert "imports undeclared" in first.reason
    assert "changed while it was judged" in second.reason


@pytest.mark.slow
def test_two_that_each_write_half_the_output_both_fail():
    body = "def f(x, out, HALF): out[HALF::2] = right(x)[HALF::2]"
    for trial in tune(python("p", body, parameters={"HALF": [0, 1]})).trials:
        assert trial.problem == "numerical"
        assert "was not written" in trial.worst


@pytest.mark.slow
def test_a_returned_output_cannot_rely_on_an_earlier_answer():
    body = """
    kept = {}
    def f(x, LAZY):
        if not LAZY:
            kept[x.tobytes()] = right(x)
        return kept[x.tobytes()]
    """
    assert [t.admitted for t in tune(python("p", body, parameters={"LAZY": [0, 1]})).trials] == [
        True,
        False,
    ]


@pytest.mark.slow
def test_an_operand_that_is_overwritten_is_caught_and_restored():
    body = """
    def f(x, OVERWRITE):
        out = right(x)
        if OVERWRITE:
            x[...] = 0
        return out
    """
    writer, other = tune(python("p", body, parameters={"OVERWRITE": [1, 0]})).trials
    assert "wrote to an operand" in writer.reason
    assert other.admitted


@pytest.mark.slow
def test_a_candidate_that_exits_forks_or_prints_affects_no_other(capfd):
    body = """
    import ctypes, os, sys, time
    def f(x, WAY):
        if WAY == "exit":
            sys.exit(0)
        if WAY == "_exit":
            os._exit(0)
        if WAY == "orphan":
            os.abort() if os.fork() else time.sleep(600)
        if WAY == "fork":
            if not (pid := os.fork()):
                return x  # The copy's wrong answer comes first.
            os.waitpid(pid, 0)
        if WAY == "print":
            print("chatter", ctypes.CDLL(None).puts(b"chatter"))
        return right(x).astype(x.dtype)
    """
    ways = {"WAY": ["exit", "_exit", "orphan", "fork", "print"]}
    trials = tune([python("p", body, parameters=ways)]).trials
    assert [trial.problem for trial in trials] == ["error", "crash", "crash", None, None]
    assert "chatter" not in capfd.readouterr().out


@pytest.mark.slow
def test_what_fails_to_build_crashes_or_hangs_is_recorded_and_the_rest_go_on():
    body = """
    import os, time
    def f(x, WAY):
        {"crash": os.abort, "hang": lambda: time.sleep(99), "raise": lambda: 1 / 0}.get(WAY, int)()
        return right(x).astype(np.float64 if WAY == "wide" else x.dtype)
    """
    ways = {"WAY": ["crash", "hang", "raise", "wide", "well"]}
    candidates = [python("broken", "def f(:"), python("p", body, parameters=ways)]
    trials = tune(candidates, timeout=3).trials
    assert [t.problem for t in trials] == ["build", "crash", "timeout", "error", "error", None]
    assert "SIGABRT" in trials[1].reason
    assert "ZeroDivisionError" in trials[3].reason
    assert not tune(candidates, timeout=3).ran


@pytest.mark.slow
def test_a_missing_library_rejects_only_its_candidate(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("jax.py").write_text("raise ImportError('not here')")
    lacking, other = admit([python("lacking", arrays="jax"), python("other")]).trials
    assert (lacking.problem, other.admitted) == ("build", True)


@pytest.mark.slow
def test_a_kernel_may_not_write_outside_its_output_or_include_a_file(pocl, tmp_path):
    Path("k.cl").write_text(f"""
    #include "{tmp_path}/empty.h"
    __kernel void k(__global const float *a, __global const float *b, __global float *out, int n) {{
        int i = get_global_id(0);
        if (i < n) out[i] = a[i] + b[i];
        if (i == 0 && STRAY) out[STRAY < 0 ? -1 : n] = 0;
    }}""")
    Path("empty.h").touch()
    candidate = describe(
        "k", {"STRAY": [0, 1, -1, "?"]}, op="add", source="k.cl", entry="k", block=[8],
        arguments=["a", "b", "out", "batch * m * n"], grid=["cdiv(batch * m * n, 8)"],
    )  # fmt: skip
    including, after, before, broken = tune(
        candidate, backend="opencl", op="add", device=pocl
    ).trials
    assert failed_gates(including) == ["cache_key"]
    assert "outside its output: offset 1302" in after.reason
    assert "outside its output: offset -1" in before.reason
    assert broken.problem == "build"
    assert "k.cl" in broken.reason


@pytest.mark.slow
def test_admit_prints_each_gate_and_the_worst_element(cli):
    lossy = python("lossy", "def f(x): return np.where(x == -88, np.float32(0), right(x))")
    done = cli("admit", lossy, *flags(oracle=4))
    assert done.status == 1
    assert "lossy: REJECTED (numerical)" in done.out
    assert "out[0, 0, 22] is 0 (0x00000000), golden -5.32804" in done.out
    (row,) = cli("admit", lossy, *flags(format="json")).rows
    assert (row["origin"], row["oracle_gate"], row["replay_gate"]) == ("cached", "fail", "pass")
    assert (row["violations"], row["worst_bits"]) == (1, "0x00000000")
    assert cli("admit", *flags(oracle=4)).status == 0


@pytest.mark.parametrize(
    "stated",
    [
        {"oracle": 5}, {"timeout": 0}, {"timeout": "nan"}, {"latency": 5}, {"tolerance": "loose"},
        {"config": "TILE"}, {"config": "TILE=8"}, {"device": "opencl"}, {"backend": "onednn"},
        {"shape": "99999x99999"},
    ],
    ids=str,
)  # fmt: skip
def test_bad_usage_runs_and_stores_nothing(cli, warehouse, stated):
    assert cli("admit", *flags(**stated)).status == 2
    assert not warehouse.exists()
