"""Several keys in one command, ranges of shapes, and keys that are too large to compute whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from made_up_candidates import admit, describe, lookup, python, tune
from support import rows
from ulpmap import InputError
from ulpmap.ml.candidates.worker import Worker
from ulpmap.ml.ops import ranges
from ulpmap.ml.ops.cases import CaseMaker
from ulpmap.ml.ops.key import Key

RANGE = {"shape": "1..100x8", "batch": 1}


def at(rows):
    return {"shape": (rows, 8), "batch": 1}


@pytest.mark.slow
def test_several_shapes_share_one_build(monkeypatch, pocl):
    built, build = [], Worker._build
    monkeypatch.setattr(Worker, "_build", lambda *given: built.append(given[3]) or build(*given))
    shapes = ["3x5", (4, 9), "1..3x7", "3 x 5"]
    tuned = ulpmap.tune(backend="opencl", device=pocl, op="add", shapes=shapes, oracle=4)
    assert [key.shape for key in tuned.winners] == ["3x5", "4x9", "1..3x7"]
    assert (len(tuned.trials), tuned.admitted, len(built)) == (12, True, 4)
    with pytest.raises(InputError, match="3 keys: use `winners`"):
        _ = tuned.winner


@pytest.mark.slow
def test_a_file_of_keys_ends_in_one_table_and_one_cache(cli):
    python("k")
    python("plus", "def f(a, b): return a + b", "add", dtype=["f32", "f16"])
    tune("k.toml", shape="2x2")
    Path("model.toml").write_text("""
        backend = "numpy"
        [[key]]
        op = "silu"
        shape = ["1..9x8", "64"]
        [[key]]
        op = "add"
        shape = "3x8"
        dtype = "f16"
    """)
    done = cli("tune", ".", "--keys=model.toml", "-o", "model.json")
    assert (done.status, done.out.count("allowance used")) == (0, 1)
    assert all(text in done.out for text in ("2..8x8", "1x64", "add f16", "3 of 3 keys"))
    keys = ulpmap.load_cache("model.json").keys()
    assert [(key.op, key.shape) for key in keys] == [
        ("add", "3x8"), ("silu", "1..9x8"), ("silu", "1x64")
    ]  # fmt: skip
    python("plus", "def f(a, b): return a - b", "add", dtype="f16")
    done = cli("tune", ".", "--keys=model.toml", "-o", "other.json")
    assert (done.status, Path("other.json").exists()) == (1, False)
    assert "no winner for numpy add f16" in done.out


@pytest.mark.slow
def test_each_shape_option_is_a_whole_shape(cli):
    options = ["--backend=numpy", "--op=silu", "--shape=4", "--shape=9", "--format=json"]
    done = cli("admit", python("k"), *options)
    assert [row["shape"] for row in json.loads(done.out)] == ["1x4", "1x9"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('[[key]]\nop = "silu"\nshape = "2x3"', {}, "expected --backend"),
        ('backend = "numpy"', {}, "a value for key"),
        ('[[key]]\nop = "silu"\nshapes = "2"', {"backend": "numpy"}, "found 'shapes'"),
        ('[[key]]\nop = "rope"\nshape = "2x3"', {"backend": "numpy"}, r"in key\[1\], .*MxHEADSxD"),
        ('[[key]]\nop = "add"\nshape = "2x3"', {"backend": "numpy"}, "not for this key"),
        ('[[key]]\nop = "silu"\nshape = "2x3"', {"op": "silu"}, "found both"),
    ],
)
def test_a_bad_file_of_keys_is_explained(text, options, message):
    Path("model.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        ulpmap.tune(python("k"), keys="model.toml", **options)


def test_a_range_is_tried_at_its_ends_at_tile_edges_and_on_a_sample():
    key = Key.of("numpy", "silu", "f32", "3..2000x8", 1, None)
    cases = CaseMaker(key, extremes=False).cases(tiles=[96])
    tried = {case.sizes.m for case in (cases.plain, *cases.shapes) if key.contains(case.sizes)}
    edges = {edge + step for edge in (96, *2 ** np.arange(2, 11)) for step in (-1, 0, 1)}
    assert {3, 2000, *edges} < tried
    assert {3, 2000} <= {case.sizes.m for case in cases.directed if case.name == "tails"}
    assert {last: case.sizes.m for last, case in cases.buckets.items()} == {
        8: 8, 64: 64, 512: 512, 2000: 2000
    }  # fmt: skip


def test_two_ranges_are_tried_together_and_apart_within_the_ops_constraints():
    key = Key.of("numpy", "attention:causal=true", "f32", "1..40x1..70x2x1x8", 1, None)
    tried = {(s.m, s.n) for s in ranges.sample(key, lambda s: not key.broken_constraint(s))}
    assert {(1, 1), (17, 17), (40, 40)} < tried
    assert {(1, 63), (1, 65), (1, 70), (3, 70), (33, 70)} < tried
    directed = CaseMaker(key, extremes=False).cases().directed
    rising = {(case.sizes.m, case.sizes.n) for case in directed if case.name == "rising scores"}
    assert rising == {(40, 70), (40, 40), (1, 70), (1, 1), (8, 70)}
    assert all(m <= n for m, n in tried)


@pytest.mark.slow
def test_a_look_up_inside_a_range_hits_and_says_so(cli):
    trial = admit(python("k"), **RANGE).winner
    assert {"1x8 batch 1", "33x8 batch 1", "100x8 batch 1"} < set(trial.shapes)
    for shape in ("1x8", "17x8", "100x8", "5..20x8", "1..100x8"):
        assert lookup(shape=shape, batch=1).range == "1..100x8"
    for shape, batch in (("101x8", 1), ("17x9", 1), ("50..101x8", 1), ("17x8", 2)):
        assert not lookup(shape=shape, batch=batch)
    done = cli("cache", "lookup", "--backend=numpy", "--op=silu", "--shape=17x8")
    assert "a range's certificate" in done.out
    assert rows("SELECT len(buckets) FROM trials") == [(4,)]

    kernel = lookup(**at(17)).load()
    assert kernel(np.zeros((99, 8), np.float32)).shape == (99, 8)
    with pytest.raises(InputError, match=r"a shape in 1\.\.100x8, as certified; found 101x8"):
        kernel(np.zeros((101, 8), np.float32))
    admit("k.toml", **at(17))
    assert lookup(**at(17)).range is None


@pytest.mark.slow
def test_a_plain_key_still_needs_its_exact_shape():
    admit(python("k"), **at(17))
    assert [lookup(shape=s, batch=1).parts for s in ("16x8", "16..17x8")] == [("shape",)] * 2


@pytest.mark.slow
def test_a_fault_at_one_size_rejects_the_range_even_if_it_is_found_later():
    tried = {
        sizes.m
        for sizes in ranges.sample(Key.of("numpy", "silu", "f32", "1..100x8", 1, None), bool)
    }
    untried = min(set(range(40, 60)) - tried)
    body = "def f(x, ROWS): return right(x) * (1 + (f'm{x.shape[1]}' == ROWS))"
    candidate = python("k", body, parameters={"ROWS": ["m33", f"m{untried}"]})
    assert [trial.admitted for trial in tune(candidate, **RANGE).trials] == [False, True]
    assert lookup(**at(70))
    assert not admit(candidate, config={"ROWS": f"m{untried}"}, **at(untried)).admitted
    ulpmap.cache_export("cache.json")
    for file in (None, "cache.json"):
        assert [lookup(**at(m), file=file).parts for m in (70, untried)] == [("verdict",)] * 2
    assert tune(candidate, **RANGE).winner is None


@pytest.mark.slow
def test_a_range_holds_only_where_the_candidates_constraints_do():
    body = "def f(x): assert x.shape[1] % 8 == 0; return right(x)"
    assert admit(python("k", body, constraints="m % 8 == 0"), **RANGE).admitted
    assert [bool(lookup(**at(m))) for m in (8, 17, 96, 100)] == [True, False, True, False]
    with pytest.raises(InputError, match="needs m % 8 == 0; found 17x8"):
        lookup(**at(8)).load()(np.zeros((17, 8), np.float32))


@pytest.mark.slow
def test_a_kernel_for_decoding_is_tried_at_the_ends_of_its_own_part_of_a_range():
    tuned = tune(python("k", constraints="2 <= m <= 12"), shape="1..100000x8", batch=1)
    assert tuned.winner.shapes[0] == "12x8 batch 1"
    assert [(bucket.last, bucket.shape) for bucket in tuned.winner.buckets] == [
        (8, "8x8"), (64, "12x8")
    ]  # fmt: skip
    assert list(tuned.gaps.values()) == ["1x8"]


@pytest.mark.slow
def test_each_bucket_has_its_own_winner_here_and_in_an_export(monkeypatch):
    def time(worker, case):
        is_small = case.sizes.m <= 8
        return [100 if is_small == (worker._built[0][2]["FOR"] == "decode") else 900]

    monkeypatch.setattr(Worker, "time", time)
    tuned = tune(python("k", parameters={"FOR": ["decode", "prefill"]}), **RANGE, output="c.json")
    winners = {last: t.parameters["FOR"] for last, t in tuned.bucket_winners(tuned.key).items()}
    assert winners == {1: "decode", 8: "decode", 64: "prefill", 100: "prefill"}
    for file in (None, "c.json"):
        assert [lookup(**at(m), file=file).config["FOR"] for m in (8, 9)] == ["decode", "prefill"]
    assert 'warm_ns": 100' not in Path("c.json").read_text()
    assert not admit("k.toml", **RANGE, latency="500ns").admitted


LARGE = {"op": "matmul", "shape": "70x20000x64", "batch": 1, "tolerance": "practical"}
FAULTS = {
    "none": "",
    "one element": "y[0, -3, 19_000 % y.shape[2]] += y.size > 10**6",
    "a column is read twice": "y[..., 1234:1235] = y[..., 1233:1234][..., : y.shape[2] > 1234]",
    "the columns wrap": "y[..., 2**14 :] = y[..., : max(y.shape[2] - 2**14, 0)]",
    "late columns lose digits": "y.view(np.uint32)[..., 9999:] &= 0xFFFFFF00",
}


@pytest.mark.slow
def test_every_element_of_a_large_case_is_judged_against_a_small_reference():
    branches = "".join(f"    if FAULT == {n!r}: {code or 'pass'}\n" for n, code in FAULTS.items())
    Path("k.py").write_text(
        f"import numpy as np\ndef f(a, b, FAULT):\n    y = a @ b\n{branches}    return y"
    )
    tuned = tune(describe("k", {"FAULT": list(FAULTS)}, op="matmul", callable="k:f"), **LARGE)
    assert [trial.problem for trial in tuned.trials] == [None, *["numerical"] * 4]
    assert "out[0, 67, 19000]" in tuned.trials[1].reason
    assert tuned.winner.elements > 10 * 70 * 20_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "shape", "batch"), [("matmul", "1x128256x4096", 1), ("softmax", "2048x2048", 32)]
)
def test_a_real_models_largest_keys_hold_little_memory(op, shape, batch):
    key = Key.of("numpy", op, "bf16", shape, batch, None)
    cases = CaseMaker(key, extremes=False).cases()
    every = [cases.plain, *cases.directed, *cases.shapes]
    assert sum(case.sizes == key.sizes for case in every) >= 8
    assert max(array.size for case in every for array in case.operands.values()) <= 2**20


@pytest.mark.parametrize(
    ("op", "shape", "message"),
    [("matmul", "1x300000x4096", "at most 1,073,741,824"), ("softmax", "1x99999999", "few slices")],
)
def test_a_key_past_the_limit_is_refused(op, shape, message):
    with pytest.raises(InputError, match=message):
        ulpmap.admit(backend="numpy", op=op, shape=shape)
