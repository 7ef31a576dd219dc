"""The adaptive search, and ranges of several operands."""

import itertools
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import ulpmap
from report_pages import changes_in
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.catalogue.inputs import blocks
from ulpmap.exceptions import InputError
from ulpmap.sweeps import boxes, search
from ulpmap.sweeps.boxes import Side
from ulpmap.sweeps.domain import Domain, parse_ranges
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.runners import LocalRunner
from ulpmap.warehouse import sweep_facts

LANES = 1 << 16
PEAK = 0x3FA51234, 0x3FD04321
NEAR_ONE = {"x": "1:2", "y": "1:2"}


def distance(x, y):
    steps = (np.abs(v.view(np.uint32).astype(np.int64) - at) for v, at in zip((x, y), PEAK))  # noqa: B905
    return np.maximum(*steps)


def spoiled(x, y, steps):
    return ((x * y).view(np.uint32) + steps.astype(np.uint32)).view(np.float32)


def peaked(x, y):
    """The product, with one more ulp of error each time that the distance to the peak halves."""
    return spoiled(x, y, np.maximum(22 - np.frexp(distance(x, y))[1], 0))


def peaked_beside_overflows(x, y):
    return np.where(x > 1.6, np.where(y > 1.5, np.inf, np.nan), peaked(x, y)).astype(np.float32)


def needle(x, y):
    """Wrong only within four steps of the peak, so nothing leads there."""
    return spoiled(x, y, 10 * np.maximum(5 - distance(x, y), 0))


def searched(function, **asked):
    asked = {"kernels": ["mul"], "lanes": LANES, "range": NEAR_ONE} | asked
    return ulpmap.sweep(device=function, **asked)


def row_of(swept):
    (row,) = swept.rows.to_pylist()
    return row


def store_a_lane_beside_the_peak(**asked):
    x, y = PEAK[0] + 3, PEAK[1] - 2
    return searched(needle, range=[f"x={x:#x}:{x:#x}", f"y={y:#x}:{y:#x}"], **asked).run


@pytest.fixture
def library(monkeypatch, tmp_path):
    """A device that keeps its name while `current`, the function that it calls, changes."""
    (tmp_path / "library.py").write_text("def mul(x, y):\n    return current(x, y)\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "library", raising=False)
    return __import__("library")


def lanes_of(chosen, arity):
    offsets = [np.arange(block["last"] + 1, dtype=np.uint32) for block in chosen]
    return blocks.operands(np.repeat(chosen, blocks.sizes(chosen)), np.concatenate(offsets), arity)


@pytest.mark.slow
def test_a_search_climbs_a_narrow_peak_that_a_random_pass_misses():
    adaptive = row_of(searched(peaked, lanes=4 * LANES))
    assert (adaptive["max_ulp"], adaptive["worst_inputs"]) == (22, list(PEAK))
    assert (adaptive["lanes"], adaptive["coverage"]) == (4 * LANES, "search")
    assert row_of(searched(peaked, lanes=4 * LANES, search="random"))["max_ulp"] < 12


@pytest.mark.slow
def test_overflows_and_nans_do_not_swallow_the_budget():
    chosen = sweep_facts.read(
        searched(peaked_beside_overflows, lanes=4 * LANES).run, "sweep_blocks"
    )
    firsts = np.array([row["first_bits"] for row in chosen.to_pylist() if row["stage"] == "own"])
    assert (np.abs(firsts - PEAK[0]) < 1 << 16).mean() > 0.25


@pytest.mark.slow
def test_a_seed_fixes_a_search():
    first, again, other = (searched(peaked, search="fresh", seed=seed).run for seed in (1, 1, 2))
    checksums = [sweep_facts.read(run, "sweep_blocks") for run in (first, again, other)]
    assert checksums[0] == checksums[1] != checksums[2]


@pytest.mark.slow
def test_a_search_starts_from_stored_lanes_unless_it_is_fresh():
    stored = store_a_lane_beside_the_peak()
    fresh, started = searched(needle, search="fresh"), searched(needle)
    assert (row_of(fresh)["max_ulp"], fresh.run.sweep.started_from) == (0, ())
    assert (row_of(started)["max_ulp"], row_of(started)["worst_inputs"]) == (50, list(PEAK))
    assert stored.run_id in started.run.sweep.started_from
    listed = ulpmap.sql("SELECT unnest(sweep_started_from) AS id FROM runs WHERE sweep_adaptive")
    assert stored.run_id in listed["id"]


def test_lanes_of_another_definition_or_outside_the_ranges_are_not_used():
    store_a_lane_beside_the_peak(kernels=["f"], define={"f": "x*y"})
    for text, ranges in (("x*y+1", NEAR_ONE), ("x*y", {"x": "3:4"})):
        swept = searched(needle, kernels=["f"], define={"f": text}, range=ranges, lanes=20_000)
        assert swept.run.sweep.started_from == ()


@pytest.mark.slow
def test_finding_a_worse_input_is_no_regression_but_a_change_is(cli, library):
    library.current = needle
    golden = searched(library.mul)
    store_a_lane_beside_the_peak()
    luckier = searched(library.mul)
    assert (row_of(golden)["max_ulp"], row_of(luckier)["max_ulp"]) == (0, 50)
    assert cli("diff", golden.run.run_id, luckier.run.run_id).status == 0
    assert ulpmap.sql("FROM regressions").is_empty()
    assert "regressed" not in cli("status", "--format=json").out
    assert changes_in(ulpmap.report()) == []

    library.current = peaked
    changed = searched(library.mul)
    assert cli("diff", luckier.run.run_id, changed.run.run_id).status == 1
    assert ulpmap.sql("SELECT verdict FROM regressions")["verdict"].to_list() == ["regression"]
    assert "regressed" in cli("status", "--format=json").out
    assert changes_in(ulpmap.report()) == [("regression", "mul")]


@pytest.mark.slow
def test_a_fault_that_returns_on_a_stored_lane_is_a_regression(cli, library):
    store_a_lane_beside_the_peak()
    for current in (np.multiply, needle):
        library.current = current
        searched(library.mul)
    found = ulpmap.sql("SELECT verdict, max_ulp_before, max_ulp_after FROM regressions")
    assert found.rows() == [("regression", 0, 50)]
    assert "is 50 ulp, against 0" in cli("status", "--format=json").out


@pytest.mark.slow
def test_stored_lanes_do_not_decide_which_search_is_better():
    first = searched(needle).run
    store_a_lane_beside_the_peak()
    luckier = ulpmap.stats(first, searched(needle).run)
    assert (luckier.rows["right_max_ulp"].item(), luckier.better) == (50, {"mul": None})
    assert "different stored lanes" in luckier.conclusion
    assert ulpmap.stats(first, searched(peaked).run).better == {"mul": "left"}


@pytest.mark.slow
def test_diff_sees_a_change_on_the_worst_input_alone():
    store_a_lane_beside_the_peak()
    golden = searched(needle)
    mended = searched(lambda x, y: np.where(distance(x, y) == 0, x * y, needle(x, y)))
    assert ulpmap.diff(golden.run, mended.run).differences


@pytest.mark.slow
def test_lanes_that_leak_across_a_vector_do_not_make_two_searches_differ(pocl):
    leaking = "as_float2(as_uint2(x * y) ^ (as_uint2(x).yx & 3u))"
    asked = {"device": pocl, "kernels": ["mul"], "expr": leaking, "width": 2, "range": NEAR_ONE}
    golden, fresh = (ulpmap.sweep(**asked, lanes=LANES).run for _ in range(2))
    assert fresh.sweep.started_from == (golden.run_id,)
    assert not ulpmap.diff(golden, fresh).differences


@pytest.mark.slow
def test_an_interrupted_search_carries_on_to_the_same_result(monkeypatch, caplog, warehouse):
    asked = {"kernels": ["atan2"], "lanes": LANES, "range": NEAR_ONE, "device": "numpy"}
    expected = ulpmap.sweep(**asked, warehouse="elsewhere").run
    steps = itertools.count()

    @contextmanager
    def interrupting(total):
        def advance(label, lanes):
            if next(steps) == 25:
                raise KeyboardInterrupt

        yield advance

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(search, "progress", interrupting)
        ulpmap.sweep(**asked)
    with caplog.at_level("INFO"):
        resumed = ulpmap.sweep(**asked).run
    assert caplog.text.count("resuming atan2") > 1
    for role in ("sweep_blocks", "sweep_stats"):
        assert sweep_facts.read(resumed, role) == sweep_facts.read(expected, role)
    assert not list(warehouse.glob("unfinished/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [
        {"kernels": ["divf"], "expr": "x*(1/y)", "width": 3, "profile": "exact"},
        {"kernels": ["ldexp"], "range": "y=-5:200"},
    ],
    ids=str,
)
def test_shards_of_rounds_give_what_one_device_does(pocl, monkeypatch, asked):
    """The host judges the listed lanes and the verdicts, so the device made the host's operands."""
    asked = asked | {"device": pocl, "lanes": LANES, "search": "fresh", "worst": 3}
    alone = ulpmap.sweep(**asked)
    monkeypatch.setattr(LocalRunner, "workers", 2)
    monkeypatch.setattr(search, "_LEAST_SHARD_LANES", 1)
    shared = ulpmap.sweep(**asked)
    assert (row_of(alone)["judged_on"], row_of(alone)["lanes"], len(alone.worst)) == (
        "device",
        LANES,
        3,
    )
    assert (shared.rows, shared.verdicts) == (alone.rows, alone.verdicts)
    assert sweep_facts.read(shared.run, "sweep_blocks") == sweep_facts.read(
        alone.run, "sweep_blocks"
    )
    if alone.verdicts:
        (verdict,) = alone.verdicts.to_pylist()
        assert (verdict["lanes"], verdict["note"]) == (LANES, None)


@pytest.mark.slow
def test_a_judge_that_fails_in_a_round_is_not_believed_for_any(pocl, monkeypatch):
    judge = KernelSweeper.judge
    monkeypatch.setattr(
        KernelSweeper, "judge", lambda self: None if self._plan.stages else judge(self)
    )
    row = row_of(ulpmap.sweep(device=pocl, kernels=["mul"], lanes=20_000, range=NEAR_ONE))
    assert (row["judged_on"], row["lanes"]) == ("host", 20_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "dtype", "ranges"),
    [
        ("powf", "f32", {"x": "0.99:1.01", "y": "1e3:1e6"}),
        ("fmaf", "bf16", {"x": "-3:0", "z": "-1:1e9"}),
        ("ldexp", "f32", {"y": "-7:9"}),
    ],
)
def test_every_lane_of_a_search_lies_in_its_ranges(kernel, dtype, ranges):
    seen = []

    def record(*operands):
        seen.append(np.array([np.asarray(each, np.float64) for each in operands]))
        return operands[0]

    swept = searched(
        record, kernels=[kernel], dtype=dtype, range=ranges, lanes=30_000, via_f32=dtype != "f32"
    )
    assert (row_of(swept)["lanes"], row_of(swept)["coverage"]) == (30_000, "search")
    assert swept.run.sweep.range.count("=") == len(ranges)
    operands = np.hstack([each for each in seen if each.shape[1]])
    for name, text in ranges.items():
        low, high = np.float32(text.split(":"))
        values = operands["xyz".index(name)]
        assert low <= values.min() <= values.max() <= high


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "kernel", "dtype", "ranges", "inputs"),
    [
        ("numpy", "powf", "f32", ["x=1:1.00001", "y=-1e-44:1e-44"], 85 * 16),
        ("numpy", "ldexp", "f16", ["x=1:2", "y=-3:3"], 1025 * 7),
        ("numpy", "add", "f16", ["y=1:1"], 1 << 16),
        ("numpy", "add", "e4m3", ["y=1:2"], 256 * 9),
        ("pocl", "fmaf", "f32", ["x=-2:-1.999999", "y=3:3", "z=5:5.001"], 9 * 2098),
    ],
)
def test_ranges_with_few_inputs_are_run_whole(request, device, kernel, dtype, ranges, inputs):
    device = request.getfixturevalue(device) if device == "pocl" else device
    swept = ulpmap.sweep(device=device, kernels=[kernel], dtype=dtype, range=ranges)
    assert (row_of(swept)["lanes"], row_of(swept)["coverage"]) == (inputs, "range")
    assert not swept.run.sweep.adaptive


def test_unlike_ranges_of_a_second_operand_are_not_taken_for_the_same_inputs():
    def sweep(y):
        return ulpmap.sweep(device="numpy", kernels=["add"], range={"x": "1:1.0001", "y": y}).run

    assert not ulpmap.diff(sweep("1:1"), sweep("1:1")).differences
    with pytest.raises(InputError, match="no block in common"):
        ulpmap.diff(sweep("1:1"), sweep("2:2"))


@pytest.mark.parametrize("most_lanes", [1, 7, 100, 1000, 5 * 37 * 11])
def test_a_block_has_no_lane_twice_and_none_outside_its_box(most_lanes):
    box = Side(0x3F800000, 5), Side(0xFFFF_FFFF - 36, 37), Side(0, 11)
    block = boxes.block_in(CATALOGUE["fmaf"], box, most_lanes, seed=1)
    lanes = list(map(tuple, lanes_of(block, 3).T.tolist()))
    every = set(itertools.product(*(range(side.low, side.high + 1) for side in box)))
    assert lanes == sorted(set(lanes) & every)
    assert len(lanes) == len(every) if most_lanes == len(every) else len(lanes) <= most_lanes


@pytest.mark.slow
def test_the_blocks_of_ranges_hold_each_input_once():
    kernel = Catalogue.of("f16", None).named("mul")
    domain = Domain.of(kernel, parse_ranges(["x=-1e-7:1.01e-4", "y=-7:-3"], [kernel]))
    words = blocks.checksum_keys(kernel, lanes_of(domain.every_input(), 2))
    assert len(words) == domain.inputs == 1 + np.count_nonzero(np.diff(np.sort(words)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kernel=powf", "--range=1:2"], "as in --range x=1:2"),
        (["--kernel=powf", "--range=z=1:2"], "powf does not have"),
        (["--kernel=powf", "--range=w=1:2"], "expected x, y or z"),
        (["--kernel=powf", "--range=x=1:2", "--range=x=3:4"], "one --range for x"),
        (["--kernel=powf", "--range=x=1:2,y=3:4"], "one --range for each operand"),
        (["--kernel=exp", "--range=1e50:1e60"], "beyond the largest float32"),
        (["--kernel=exp", "--range=:-1e50"], "beyond the largest float32"),
        (["--kernel=powf", "--range=y=2:1"], "is empty"),
        (["--kernel=ldexp", "--range=y=0.2:0.8"], "nothing to sweep"),
        (["--kernel=sin", "--search=random"], "over 2^32 inputs"),
    ],
)
def test_bad_ranges_are_refused(cli, arguments, message):
    result = cli("sweep", "--device=numpy", *arguments)
    assert (result.status, message in " ".join(result.err.split())) == (2, True)


def test_a_unary_range_is_stored_without_its_name():
    swept = ulpmap.sweep(device="numpy", kernels=["sin"], range={"x": "1:1.001"})
    assert swept.run.sweep.range == "1.0:1.001"
