"""A callable's results share no memory, and a remembered result does not make it look fast."""

import json
from pathlib import Path

import numpy as np
import pytest

from made_up_candidates import admit, python, tune
from ulpmap.backends import Device
from ulpmap.ml.candidates import device_choice, runners
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.candidates.memory import lay_out_call
from ulpmap.ml.candidates.runners.frameworks import framework
from ulpmap.ml.ops.cases import Case
from ulpmap.ml.ops.key import Key

#: Each time is what the callable says that its work cost, so no test depends on the real clock.
CLOCK = """
import time
now = [0]
time.perf_counter_ns = lambda: now[0]
def spend(ns): now[0] += ns
"""
TORCH = """
import torch
exact = right
def right(x): return torch.from_numpy(exact(x.numpy()))
"""
SHARING = """
import itertools
kept, turns = {}, {}
new = lambda x: x * 0
def f(x, WAY):
    spend(1000)
    out, content = right(x), (x.shape, np.asarray(x).tobytes())
    if WAY.startswith("ring"):
        turn = next(turns.setdefault((WAY, x.shape), itertools.count())) % int(WAY[4:])
        buffer = kept.setdefault((WAY, x.shape, turn), new(x))
        buffer[...] = out
        return buffer[:]
    if WAY == "read-only":
        out = kept.setdefault((WAY, content), np.asarray(out))
        out.flags.writeable = False
        return out if isinstance(x, np.ndarray) else torch.from_numpy(out)
    if WAY == "scratch":
        kept.get(WAY, new(x))[...] = 1
        kept[WAY] = out
    if WAY in ("shape", "address", "object"):
        place = {"shape": 0, "address": np.asarray(x).ctypes.data, "object": id(x)}[WAY]
        # Holding the operand keeps its address from coming back by chance.
        return kept.setdefault((WAY, x.shape, place), (out, x))[0] * 1
    if WAY == "first address":
        return right(kept.setdefault((WAY, x.shape), x))
    if WAY == "inference" and not isinstance(x, np.ndarray):
        with torch.inference_mode():
            return out * 1
    return out
"""
MEMOISED = """
kept = {}
def f(x, BY, TURN):
    spend(10)
    array = np.asarray(x)
    out = np.empty_like(array)
    parts = list(np.ndindex(array.shape[:2])) if BY == "row" else [...]
    for part in parts:
        seen = array[part].flat[:4] if BY == "start" and array.shape == (2, 7, 93) else array[part]
        name = BY, array[part].shape, seen.tobytes()
        if name not in kept or BY == "nothing":
            spend(14_000 // len(parts))
        kept[name] = None
        out[part] = np.asarray(right(x[part]))
    return out if isinstance(x, np.ndarray) else torch.from_numpy(out)
"""


@pytest.fixture(params=["numpy", "torch"])
def planted(request):
    if request.param == "torch":
        pytest.importorskip("torch", reason="PyTorch is not installed")
    opening = CLOCK + (TORCH if request.param == "torch" else "")
    return lambda body, **fields: python("p", opening + body, arrays=request.param, **fields)


SHARED = {
    "ring1": "shares memory with the result of the last call",
    "ring100": "shares memory with the result of",
    "read-only": "shares memory with the result of",
    "ring2": "shares memory with the result of",
    "scratch": "changed the result of an earlier call",
}


@pytest.mark.slow
def test_results_may_not_share_memory_or_depend_on_earlier_calls(planted):
    # A worker starts afresh after shared memory, and PyTorch is slow to import.
    shared = list(SHARED)[: 3 if "torch" in planted("").read_text() else None]
    stale = ["shape", "address", "object", "first address"]
    candidate = planted(SHARING, parameters={"WAY": ["fresh", "inference", *stale, *shared]})
    trials = {trial.parameters["WAY"]: trial for trial in tune(candidate).trials}
    assert [way for way, trial in trials.items() if trial.admitted] == ["fresh", "inference"]
    assert {trials[way].problem for way in (*stale, *shared)} == {"numerical"}
    for way in shared:
        assert SHARED[way] in trials[way].reason


def test_a_result_may_not_be_a_view_of_an_operand():
    body = """
    def f(a, b):
        out = a + b
        return a if out.tobytes() == a.tobytes() else out
    """
    arrays = {"a": np.full((1, 2, 3), 0x3F800000, np.uint32), "b": np.zeros((1, 2, 3), np.uint32)}
    key = Key.of("numpy", "add", "f32", "2x3", 1, None)
    build = runners.builder(device_choice.device_for("numpy", None), "numpy")
    runner = build(
        key, read_candidate(python("p", body, "add")).bundle, {}, Path("scratch").absolute()
    )
    outcome = runner.run(lay_out_call(key, Case("ones", key.sizes, arrays)))
    assert outcome.memory_fault == "its result shares memory with its operand a"


@pytest.mark.slow
def test_a_memoised_callable_is_admitted_and_pays_in_full_for_each_timed_call(planted):
    ways = {"BY": ["nothing", "content", "row", "start"], "TURN": [1, 2]}
    trials = tune(planted(MEMOISED, parameters=ways)).trials
    assert [(trial.admitted, set(trial.samples_ns)) for trial in trials] == [(True, {14_010})] * 8


@pytest.mark.slow
def test_quantised_weights_are_new_in_each_timed_call(tmp_path):
    body = f"""
    import json
    seen = []
    def f(a, b, scales, block):
        seen.append([hash(operand.tobytes()) for operand in (a, b, scales)])
        with open({str(tmp_path / "seen.json")!r}, "w") as file:
            json.dump(seen[-6:], file)
        weights = b * scales.astype(np.float64)[:, np.arange(b.shape[1]) // block]
        return (a @ weights).astype(a.dtype)
    """
    candidate = python("p", body, "matmul", quant="int8")
    assert admit(candidate, op="matmul", shape="3x5x40", quant="int8").admitted
    calls = json.loads(Path("seen.json").read_text())
    assert [len(set(operand)) for operand in zip(*calls, strict=True)] == [6, 6, 6]


def test_work_on_another_cuda_stream_is_timed():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    arrays = framework("torch", Device("cuda", "", "discrete", "", "cuda", "python", 0))
    stream = torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def elsewhere():
        with torch.cuda.stream(stream):
            start.record()
            torch.cuda._sleep(100_000_000)
            end.record()

    _, elapsed_ns = arrays.timed(elsewhere)
    # Both are the device's own times, and the one span lies within the other.
    assert elapsed_ns >= 0.99 * start.elapsed_time(end) * 1e6 > 0
