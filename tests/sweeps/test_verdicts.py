"""`sweep --profile` gives what judging every lane would."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import ulpmap
from ulpmap.backends.sweep_device import DeviceSweeper
from ulpmap.backends.verdict_protocol import HEAD, SEGMENT
from ulpmap.sweeps import checkpoint, shards, witnesses
from ulpmap.sweeps.tally import SweepTally

FAST_MATH = "-cl-fast-relaxed-math -cl-denorms-are-zero"
WRONG_ZERO = "x == 2.5f ? -0.0f : cospi(x)"
ONE_WRONG = "as_float(as_uint(sin(x)) + 9 * (x == 0x1.00468ap+1f))"


def around(bits, steps_each_way=40_000):
    low, high = sorted([bits - steps_each_way, bits + steps_each_way], reverse=bits >= 2**31)
    return f"{low:#010x}:{high:#010x}"


def shaken(call, spread_bits, language="c"):
    """An expression whose bits are off by a pseudo-random number of up to so many bits."""
    noise = f"((BITS(x) * 2654435761u) >> {32 - spread_bits}u) - {2**spread_bits // 2}u"
    text = f"FLOAT(BITS({call}) + {noise})"
    casts = ("bitcast<f32>", "bitcast<u32>") if language == "wgsl" else ("as_float", "as_uint")
    return text.replace("FLOAT", casts[0]).replace("BITS", casts[1])


@pytest.fixture
def on_host(monkeypatch):
    """The numbers of lanes whose verdicts the host has counted."""
    lanes, judge_pending = [], SweepTally.judge_pending
    monkeypatch.setattr(
        SweepTally,
        "judge_pending",
        lambda tally, *rest: lanes.append(len(tally.pending)) or judge_pending(tally, *rest),
    )
    return lanes


def assert_judged_as_its_lanes(within, profile, order="adjacent", **chosen):
    swept = ulpmap.sweep(range=within, order=order, profile=profile, **chosen)
    lanes = ulpmap.capture(every=within, **chosen)
    (expected,) = ulpmap.check(lanes, profile=profile).rows.to_dicts()
    assert swept.verdicts.to_pylist() == [expected | {"coverage": "range"}]
    stored = ulpmap.check(swept.run.run_id, profile=profile).rows.to_dicts()
    assert stored == swept.verdicts.to_pylist()
    return expected


def judged_on():
    return set(ulpmap.sql("SELECT judged_on FROM stored_sweep_stats")["judged_on"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "within", "profile", "variant", "verdict"),
    [
        ("sin", around(0x40000000), "opencl-full", {}, "pass"),
        ("sin", around(0x40000000), "opencl-full", {"expr": ONE_WRONG}, "fail"),
        ("sin", around(0x40000000), "cuda", {"width": 4}, "pass"),
        ("sin", around(0x40490FDB), "vulkan", {}, "pass"),
        ("sin", around(0x38000000), "vulkan", {"expr": "0.0f"}, "pass"),
        ("sin", around(0x3A000000), "vulkan", {"expr": "0.0f"}, "fail"),
        ("sin", around(0x60000000), "vulkan", {"expr": "log(x - 0x1p65f)"}, "unjudged"),
        ("exp", around(0x41000000), "opencl-relaxed", {"expr": "exp(x) * 1.0000005f"}, "pass"),
        ("exp", around(0x42B17218), "opencl-full", {}, "pass"),
        ("exp", around(0xC2AEAC50), "default", {"options": FAST_MATH}, "pass"),
        ("ln", around(0xC0000000), "opencl-full", {}, "pass"),
        ("ln", around(0xC0000000), "opencl-full", {"expr": "x"}, "fail"),
        ("tanh", "0x7f7f0000:inf", "opencl-full", {}, "fail"),
        ("tan", around(0x3F800000), "vulkan", {}, "pass"),
        ("tan", around(0x3F800000), "vulkan", {"expr": "-x"}, "fail"),
        ("cospi", around(0x40200000), "opencl-full", {"expr": WRONG_ZERO}, "fail"),
        ("round", around(0x4A000000), "vulkan", {"expr": "x"}, "fail"),
        ("tan", "0x3f8fd000:0x3f903000", "vulkan", {"width": 4, "order": "mixed"}, "pass"),
        ("cvti", around(0x4F000000), "exact", {}, "pass"),
        ("half", around(0x38800000), "exact", {"expr": "x"}, "fail"),
    ],
)  # fmt: skip
def test_a_sweep_is_judged_as_its_lanes_would_be_and_mostly_on_the_device(
    pocl, on_host, kernel, within, profile, variant, verdict
):
    row = assert_judged_as_its_lanes(within, profile, device=pocl, kernels=[kernel], **variant)
    assert (row["verdict"], judged_on()) == (verdict, {"device"})
    assert sum(on_host) < 4000


#: A kernel, a range, a profile, and the call and the spread of a function with planted errors.
HARD_RANGES = [
    ("exp", around(0x42B17218, 9000), "wgsl", "exp(x)", 10),  # Overflow.
    ("exp", around(0xC2AEAC50, 9000), "vulkan", "exp(x)", 10),  # Subnormal results.
    ("sin", "-0x1p-136:0x1p-136", "opencl-full", "sin(x)", 4),  # Subnormal operands, and zeros.
    ("sin", around(0x6F79BE45, 9000), "cuda", "sin(x)", 3),  # Huge arguments.
    ("ln", around(0x3F800000, 9000), "vulkan", "log(x)", 24),  # A zero of the function.
    ("tan", around(0x3FC90FDB, 12_000), "vulkan", "tan(x)", 24),  # A pole, with inherited bounds.
    ("sqrt", around(0x00800000, 9000), "vulkan", "sqrt(x)", 4),
]


def hard_cases(language, fast_math=None):
    for kernel, within, profile, call, spread_bits in HARD_RANGES:
        variants = [{}, {"expr": shaken(call, spread_bits, language)}]
        variants += [{"options": fast_math}] if fast_math else []
        yield from (
            {"kernels": [kernel], "within": within, "profile": profile} | v for v in variants
        )


def named(case):
    return "-".join([*case["kernels"], case["within"], *case.keys() & {"expr", "options"}])


@pytest.mark.slow
@pytest.mark.parametrize("case", [*hard_cases("c", FAST_MATH)], ids=named)
def test_hard_ranges_on_pocl(pocl, case):
    row = assert_judged_as_its_lanes(device=pocl, **case)
    assert judged_on() == {"device"}
    assert "expr" not in case or 0 < row["violations"] < row["judged"]


@pytest.mark.slow
@pytest.mark.parametrize("case", [*hard_cases("wgsl")], ids=named)
def test_hard_ranges_on_llvmpipe(llvmpipe, case):
    row = assert_judged_as_its_lanes(device=llvmpipe, **case)
    assert judged_on() == {"device"}
    assert "expr" not in case or 0 < row["violations"] < row["judged"]


BOTH_WAYS = """
import json, sys, ulpmap
case = json.loads(sys.argv[1])
within, profile = case.pop("within"), case.pop("profile")
swept = ulpmap.sweep(range=within, profile=profile, **case).verdicts.to_pylist()
checked = ulpmap.check(ulpmap.capture(every=within, **case), profile=profile).rows.to_dicts()
print(json.dumps([*swept, *checked]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("case", [*hard_cases("c", FAST_MATH)], ids=named)
def test_hard_ranges_on_rusticl(rusticl, case):
    words = [sys.executable, "-c", BOTH_WAYS, json.dumps(case | {"device": rusticl})]
    swept, expected = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    assert swept == expected | {"coverage": "range"}
    assert judged_on() == {"device"}


def test_a_device_with_no_judge_is_run_once_and_only_its_doubtful_lanes_are_judged_in_full(on_host):
    calls = []

    def tan(x):
        calls.append(x.size)
        return np.where(x == 1.001953125, -x, np.tan(x))

    chosen = {"device": tan, "kernels": ["tan"], "range": "1:1.004"}
    ulpmap.sweep(**chosen)
    without_profile = sum(calls)
    (row,) = ulpmap.sweep(profile="vulkan", **chosen).verdicts.to_pylist()
    assert (row["violations"], row["worst_inputs"]) == (1, [0x3F804000])
    assert (sum(calls), sum(on_host)) == (2 * without_profile, 1)


@pytest.mark.slow
def test_a_resumed_sweep_has_the_same_verdict_and_ignores_another_profiles_progress(
    pocl, monkeypatch, caplog
):
    asked = {"device": pocl, "kernels": ["exp"], "expr": shaken("exp(x)", 5), "range": "1:8"}
    expected = ulpmap.sweep(**asked, profile="vulkan", warehouse="elsewhere").verdicts

    @contextmanager
    def interrupting(total):
        def advance(label, lanes):
            raise KeyboardInterrupt

        steps = iter([lambda *_: None, advance])
        yield lambda *step: next(steps)(*step)

    with monkeypatch.context() as patched:
        patched.setattr(checkpoint, "_INTERVAL_S", 0)
        patched.setattr(shards, "progress", interrupting)
        with pytest.raises(KeyboardInterrupt):
            ulpmap.sweep(**asked, profile="vulkan")
    caplog.set_level("INFO", "ulpmap")
    ulpmap.sweep(**asked)
    ulpmap.sweep(**asked, profile="cuda")
    assert "resuming" not in caplog.text
    assert ulpmap.sweep(**asked, profile="vulkan").verdicts == expected
    assert "resuming exp" in caplog.text
    assert expected["violations"][0].as_py() > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gaps", "expr", "verdict"),
    [(100.0, shaken("sin(x)", 5), "fail"), (0.0, shaken("sin(x)", 2), "pass")],
)
def test_planted_wrong_limits_are_caught(pocl, monkeypatch, gaps, expr, verdict):
    launch_with = DeviceSweeper.judge

    def judge_with_wrong_limits(sweeper, table, limits):
        limits = limits.copy()
        segments = limits[HEAD.itemsize // 4 :].view(SEGMENT)
        segments["inner"]["gaps"] = segments["outer"]["gaps"] = gaps
        segments["sure_error"] = 1
        return launch_with(sweeper, table, limits)

    monkeypatch.setattr(DeviceSweeper, "judge", judge_with_wrong_limits)
    row = assert_judged_as_its_lanes(
        "2:2.01", "opencl-full", device=pocl, kernels=["sin"], expr=expr
    )
    assert (row["verdict"], judged_on()) == (verdict, {"host"})


@pytest.mark.slow
def test_the_search_for_a_witness_has_a_budget_that_changes_no_count(pocl, monkeypatch, caplog):
    asked = {"device": pocl, "kernels": ["tan"], "expr": "tan(x) * 1.01f", "range": "1:1.004"}
    (expected,) = ulpmap.sweep(profile="vulkan", **asked).verdicts.to_pylist()
    caplog.set_level("INFO", "ulpmap")
    monkeypatch.setattr(witnesses, "MOST_LANES_JUDGED", 1)
    (row,) = ulpmap.sweep(profile="vulkan", **asked).verdicts.to_pylist()
    assert row["violations"] == expected["violations"] == row["lanes"]
    assert row["worst_output"] > row["allowed_high"]
    assert "too many nearly equal failing lanes" in caplog.text


@pytest.mark.slow
def test_a_search_and_a_unary_kernel_are_judged_in_one_sweep(pocl):
    def row(*kernels, lanes=None):
        swept = ulpmap.sweep(device=pocl, kernels=kernels, lanes=lanes, profile="exact")
        return {row["kernel"]: row for row in swept.verdicts.to_pylist()}

    assert row("add", "absf", lanes=2**18) == row("add", lanes=2**18) | row("absf")


@pytest.mark.slow
def test_a_search_is_judged_too(cli, pocl):
    result = cli("sweep", "--device", pocl, "--kernel=divf", "--lanes=20000", "--expr=x*(1/y)",
                 "--profile=exact", "--format=json")  # fmt: skip
    (row,) = result.rows
    assert (result.status, row["verdict"], row["coverage"], row["lanes"]) == (
        1,
        "fail",
        "search",
        20000,
    )


@pytest.mark.slow
def test_a_stored_sweep_says_what_it_cannot_prove(pocl):
    chosen = {"device": pocl, "kernels": ["sin"], "range": around(0x40000000)}
    right, wrong = ulpmap.sweep(**chosen).run, ulpmap.sweep(expr=ONE_WRONG, **chosen).run

    def judged(run, profile):
        return ulpmap.check(run, profile=profile).rows["verdict", "coverage", "unjudged"].row(0)

    assert judged(right, "opencl-full") == ("pass", "range", 0)
    assert judged(wrong, "opencl-full") == ("fail", "partial", 40_000)
    assert judged(right, "vulkan")[:2] == ("unjudged", "partial")
    assert "sweep --profile" in ulpmap.check(right, profile="vulkan").objections[0]
    short = ulpmap.sweep(**chosen | {"range": "2:2.001"}).run
    assert [ulpmap.check(run, expect=right).passed for run in (right, short)] == [True, False]


@pytest.mark.slow
def test_a_device_that_answers_otherwise_in_a_searchs_second_pass_fails(pocl, monkeypatch):
    outputs = DeviceSweeper.outputs
    monkeypatch.setattr(DeviceSweeper, "outputs", lambda *a: outputs(*a) ^ np.uint32(1))
    swept = ulpmap.sweep(device=pocl, kernels=["atan2"], lanes=100_000, profile="vulkan")
    (row,) = swept.verdicts.to_pylist()
    assert (row["verdict"], row["violations"], "other bits" in row["note"]) == ("fail", 0, True)


def test_a_bad_profile_is_found_before_sweeping(cli, warehouse):
    assert cli("sweep", "--device=numpy", "--kernel=sin", "--profile=default").status == 2
    assert not warehouse.exists()
