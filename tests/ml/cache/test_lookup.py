"""Hits, misses, and exported certificates."""

import json
import platform
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import ulpmap
from made_up_candidates import SILU, admit, describe, flags, lookup, python, tune
from support import flip_a_byte, rows
from ulpmap import InputError
from ulpmap.ml.cache import cache_file, ranking
from ulpmap.ml.candidates import device_choice, environment
from ulpmap.ml.stored_trials import Source, store
from ulpmap.warehouse import Warehouse

# No identity covers a variable of pytest's, so it can stand for a fault of the device.
UNRELIABLE = """
import os
def f(x, N):
    fault = os.environ.get(f"PYTEST_FAULT{N}")
    if fault == "short of memory":
        raise MemoryError
    return right(x) * np.float32(2 if fault == "wrong" else 1)
"""


@pytest.fixture
def on(monkeypatch):
    """Be another machine."""
    return lambda name: monkeypatch.setattr(device_choice, "processor_name", lambda: name)


@pytest.fixture
def exported(on):
    on("maker")
    tune(python("p", UNRELIABLE, parameters={"N": [1]}), warehouse="maker")
    ulpmap.cache_export("cache.json", warehouse="maker")
    on("user")
    return Path("cache.json")


@pytest.mark.slow
def test_a_miss_says_which_part_differed(cli, monkeypatch):
    assert lookup().parts == ("key",)
    candidate = python("p", parameters={"N": [1]}, layouts=["strided"])
    tune(candidate)
    assert lookup(candidate, dtype="float32", shape=(7, 93), layout="strided", oracle=4).timed_here
    for part, value in {
        "backend": "onednn", "op": "gelu", "dtype": "f16", "shape": "7x94", "batch": 1,
        "tolerance": "practical", "layout": "transposed",
    }.items():  # fmt: skip
        assert lookup(**{part: value}).parts == (part,)
    assert lookup(oracle=2).parts == ("tier",)
    done = cli("cache", "lookup", *flags(shape="8x93"))
    assert (done.status, done.out) == (
        1,
        "miss: shape differs: the nearest key has 7x93, not 8x93\n",
    )
    with monkeypatch.context() as patch:
        patch.setenv("NVIDIA_TF32_OVERRIDE", "1")
        assert "NVIDIA_TF32_OVERRIDE is set now, and was not" in lookup().reason
    with monkeypatch.context() as patch:
        patch.setattr(environment, "version", lambda name: "9.9")
        assert "numpy is 9.9" in lookup().reason
    assert "configs" in lookup(python("p", parameters={"N": [2]}, layouts=["strided"])).reason
    edited = python("p", "f = right", parameters={"N": [1]}, layouts=["strided"])
    assert lookup(edited).reason == "candidate differs: p has changed in its source"
    assert "has since changed in its source" in cli("cache", "lookup", *flags()).err


def test_a_quant_and_its_block_are_in_the_key():
    body = """
    def f(a, b, scales, block):
        weights = b * scales.astype(np.float64)[:, np.arange(b.shape[1]) // block]
        return (a @ weights).astype(a.dtype)
    """
    key = {"op": "matmul", "shape": "3x5x40"}
    assert admit(python("p", body, "matmul", quant="int8"), **key, quant="int8").admitted
    assert lookup(**key, quant="int8:block=32")
    assert lookup(**key, quant="int8:block=16").parts == lookup(**key).parts == ("quant",)


@pytest.mark.slow
def test_a_certificate_is_exported_without_its_time(cli, exported, on):
    assert not re.search("warm|cold|samples", exported.read_text())
    assert [ulpmap.cache_import(exported).new for _ in range(2)] == [1, 0]
    (row,) = cli("cache", "lookup", *flags(format="json")).rows
    assert (row["device"], row["timed_here"], row["warm_ns"]) == ("maker", False, None)
    assert rows("SELECT device, inherited, warm_ns FROM autotune_cache") == [("maker", True, None)]
    assert lookup(same_device=True).parts == ("device",)
    inherited = admit("p.toml")
    assert (inherited.admitted, inherited.ran, rows("FROM trials")) == (True, set(), [])
    on("maker")
    assert not lookup(same_device=True).timed_here
    on("user")
    assert admit("p.toml", same_device=True).ran
    assert lookup().certificate.device == "user"


@pytest.mark.slow
def test_a_new_driver_inherits_and_is_timed_afresh(monkeypatch):
    tune(python("p"))
    monkeypatch.setattr(platform, "system", lambda: "Newer")
    assert not lookup().timed_here
    assert "(Newer " in lookup(same_device=True).reason
    assert tune("p.toml").ran
    assert lookup(same_device=True).timed_here


@pytest.mark.slow
def test_a_devices_own_trials_come_first_however_slow(on):
    on("fast")
    tune(python("quick"))
    on("slow")
    tune(python("own", "import time\ndef f(x): return time.sleep(0.01) or right(x)"))
    assert lookup().candidate == "own"
    assert rows("SELECT device, candidate FROM autotune_cache") == [
        ("fast", "quick"),
        ("slow", "own"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "elsewhere"), [("wrong", False), ("short of memory", True)])
def test_only_a_numerical_rejection_counts_elsewhere(exported, on, monkeypatch, fault, elsewhere):
    monkeypatch.setenv("PYTEST_FAULT1", fault)
    ulpmap.cache_import(exported)
    assert not tune("p.toml").admitted
    assert lookup().parts == ("verdict",)
    ulpmap.cache_export("both.json")
    on("third")
    assert (
        bool(lookup())
        == bool(ulpmap.load_cache("both.json").lookup(**SILU, dtype="f32"))
        == elsewhere
    )
    ulpmap.cache_import("both.json", warehouse="maker")
    on("maker")
    assert lookup(warehouse="maker").timed_here


@pytest.mark.slow
def test_a_device_that_was_once_wrong_is_not_cleared_by_a_pass(monkeypatch):
    candidate = python("p", UNRELIABLE, parameters={"N": [1]})
    monkeypatch.setenv("PYTEST_FAULT1", "wrong")
    tune(candidate)
    monkeypatch.delenv("PYTEST_FAULT1")
    assert tune(candidate, again=True).winner is None
    assert not lookup()


def with_new_checksum(path, change):
    whole = json.loads(path.read_text())
    change(whole)
    content = {name: whole[name] for name in ("certificates", "candidates")}
    path.write_text(json.dumps(whole | {"sha256": cache_file._checksum(content)}))


@pytest.mark.slow
def test_a_damaged_file_is_refused_whole(cli, exported, warehouse):
    def bundle(whole):
        return next(iter(whole["candidates"].values()))

    intact = exported.read_bytes()
    damages = [
        flip_a_byte,
        lambda path: path.write_bytes(intact[:-20]),
        lambda path: path.write_bytes(intact.replace(b"7x93", b"7x94")),
        lambda path: path.write_text("[]"),
        Path.unlink,
    ]
    changes = [
        lambda whole: whole.update(format=3),
        lambda whole: whole["certificates"][0].update(violations=1),
        lambda whole: whole["certificates"][0].update(batch="2"),
        lambda whole: whole["certificates"][0].update(elements=2**63),
        lambda whole: whole["certificates"][0].update(worst_bits=2**32),
        lambda whole: whole["certificates"][0].update(max_ulp=-1),
        lambda whole: whole["certificates"][0].update(tried_at="2026-01-01T00:00:00"),
        lambda whole: whole["certificates"][0].update(op="conv"),
        lambda whole: whole["certificates"][0].update(unknown=1),
        lambda whole: whole["certificates"][0].pop("admitted"),
        lambda whole: whole["certificates"][0]["gates"].pop(),
        lambda whole: bundle(whole).update(entry="p:right"),
        lambda whole: bundle(whole).update(files=[["../p.py", ""]]),
    ]
    for damage in damages + [
        lambda path, c=change: with_new_checksum(path, c) for change in changes
    ]:
        exported.write_bytes(intact)
        damage(exported)
        assert cli("cache", "import", exported).status == 2
    assert not warehouse.exists()


def test_only_loading_a_hit_runs_its_code(tmp_path):
    mark = tmp_path / "ran"
    tune(python("p", f"open({str(mark)!r}, 'w').close()\nf = right"), warehouse="maker")
    ulpmap.cache_export("cache.json", warehouse="maker")
    mark.unlink(), Path("p.py").unlink()
    ulpmap.cache_import("cache.json")
    cache = ulpmap.load_cache("cache.json")
    hit = cache.lookup("numpy", "silu", np.float32, [7, 93], 2)
    assert hit is cache.lookup("numpy", "silu", np.float32, (7, 93), 2)
    assert lookup() and lookup(file="cache.json") and not mark.exists()  # noqa: PT018
    kernel, x = hit.load(), np.ones((2, 7, 93), np.float32)
    assert kernel(x) == pytest.approx(x * 0.7310586)
    for other in (x[:1], x.astype(np.float64)):
        with pytest.raises(InputError, match="as it was certified"):
            kernel(other)
    with pytest.raises(InputError, match="batch differs"):
        cache.lookup("numpy", "silu", "f32", "7x93").load()


@pytest.mark.slow
def test_a_callable_is_not_served_under_other_precision_switches():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    admit(
        python("p", "def f(a, b): return a + b", "add", arrays="torch", dtype="bf16"),
        op="add",
        dtype="bf16",
    )
    kernel, x = lookup(op="add", dtype="bf16").load(), torch.ones(2, 7, 93, dtype=torch.bfloat16)
    assert torch.equal(kernel(x, x), 2 * x)
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    try:
        assert "reduced_precision_reduction is False" in lookup(op="add", dtype="bf16").reason
        with pytest.raises(InputError, match="not certified while"):
            kernel(x, x)
    finally:
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = True


def test_a_jax_callable_is_admitted_and_called():
    jax = pytest.importorskip("jax", reason="JAX is not installed")
    key = {"op": "softmax", "tolerance": "practical"}
    assert admit(
        describe("j", op="softmax", callable="jax.nn:softmax", arrays="jax"), **key
    ).admitted
    assert float(lookup(**key).load()(jax.numpy.ones((2, 7, 93))).sum()) == pytest.approx(14, 1e-5)


@pytest.mark.slow
def test_sql_and_python_choose_alike(exported, warehouse):
    contents, random = cache_file.read(exported), np.random.default_rng(0)
    start, trials = datetime(2026, 1, 1, tzinfo=UTC), []
    for number in range(3000):
        problem = random.choice([None] * 9 + ["numerical", "timeout", "timeout", "latency"])
        trial = replace(
            contents.certificates[0], trial_id=f"{number:020}", batch=int(random.integers(1, 300)),
            device=str(random.choice(["a", "b"])), config=f'{{"N":{random.integers(3)}}}',
            tier=int(random.integers(3, 5)), problem=problem, admitted=problem is None,
            tried_at=start + timedelta(int(random.integers(20))), imported_from=None, rank=None,
            warm_ns=int(random.integers(1, 9)),
        )  # fmt: skip
        for _ in range(random.integers(1, 3)):
            if problem in (None, "numerical") and random.random() < 0.4:
                rank = int(random.integers(1, 5))
                trials.append(replace(trial, imported_from="file", warm_ns=None, rank=rank))
            else:
                trials.append(trial)
    store(Warehouse(warehouse), trials, {n: Source(b, None) for n, b in contents.bundles.items()})
    chosen = [
        best[0].trial_id
        for of_key in ranking.grouped(trials, lambda trial: trial.key).values()
        for device in {trial.device_id for trial in of_key}
        if (best := ranking.valid_passes(of_key, device)) and best[0].device_id == device
    ]
    assert len(chosen) > 400
    assert sorted(chosen) == sorted(ulpmap.sql("FROM autotune_cache")["trial_id"])


@pytest.mark.slow
def test_sql_and_python_agree_on_rejections_inside_a_range(exported, warehouse):
    contents, random = cache_file.read(exported), np.random.default_rng(0)
    shapes = ["1..8x4", "2..4x4", "4x4", "9x4", "4x5", "1..8x4x3..4", "1..8x4x1..2", "2x4x3", "2x4"]
    trials = []
    for number in range(900):
        problem = random.choice([None] * 4 + ["numerical"] * 2 + ["timeout"])
        is_imported = problem != "timeout" and random.random() < 0.3
        trial = replace(
            contents.certificates[0], trial_id=f"{number:020}", batch=int(random.integers(1, 40)),
            op=f"concat(axis={random.choice([-1, -2])})", shape=str(random.choice(shapes)),
            device=str(random.choice(["a", "b"])), problem=problem, admitted=problem is None,
            imported_from="file" if is_imported else None, rank=1 if is_imported else None,
            warm_ns=None if is_imported else 1,
        )  # fmt: skip
        trials.append(replace(trial, oracle_version=trial.current_version))
    store(Warehouse(warehouse), trials, {n: Source(b, None) for n, b in contents.bundles.items()})

    def chosen(others):
        return sorted(
            best[0].trial_id
            for key, own in ranking.grouped(trials, lambda trial: trial.key).items()
            for against in [ranking.wrong_inside(key, [t for t in others if t.batch == key.batch])]
            for device in {trial.device_id for trial in own}
            if (best := ranking.valid_passes(own + against, device)) and best[0].device_id == device
        )

    assert len(chosen([])) - 30 > len(chosen(trials)) > 100
    assert chosen(trials) == sorted(ulpmap.sql("FROM autotune_cache")["trial_id"])
