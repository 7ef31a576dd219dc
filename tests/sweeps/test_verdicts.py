"""`sweep --profile` gives what judging every lane would."""

import numpy as np
import pytest

import ulpmap
from ulpmap.backends.sweep_device import DeviceSweeper
from ulpmap.sweeps import verdicts

FAST_MATH = "-cl-fast-relaxed-math -cl-denorms-are-zero"
ONE_WRONG = "as_float(as_uint(sin(x)) + 9 * (x == 0x1.00468ap+1f))"


def around(bits, steps_each_way=40_000):
    low, high = sorted([bits - steps_each_way, bits + steps_each_way], reverse=bits >= 2**31)
    return f"{low:#010x}:{high:#010x}"


@pytest.fixture
def rerun(monkeypatch):
    """How many lanes went to the host."""
    lanes, decide = [], verdicts.ProfileCheck.decide
    monkeypatch.setattr(
        verdicts.ProfileCheck,
        "decide",
        lambda check, *a: lanes.append(check.unproven_lanes) or decide(check, *a),
    )
    return lanes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "within", "profile", "variant", "verdict", "is_proven"),
    [
        ("sin", around(0x40000000), "opencl-full", {}, "pass", True),
        ("sin", around(0x40000000), "opencl-full", {"expr": ONE_WRONG}, "fail", False),
        ("sin", around(0x40000000), "cuda", {"width": 4}, "pass", True),
        ("sin", around(0x40490FDB), "vulkan", {}, "pass", False),
        ("sin", around(0x38000000), "vulkan", {"expr": "0.0f"}, "pass", True),
        ("sin", around(0x3A000000), "vulkan", {"expr": "0.0f"}, "fail", False),
        ("sin", around(0x60000000), "vulkan", {"expr": "log(x - 0x1p65f)"}, "unjudged", True),
        (
            "exp",
            around(0x41000000),
            "opencl-relaxed",
            {"expr": "exp(x) * 1.0000005f"},
            "pass",
            True,
        ),
        ("exp", around(0x42B17218), "opencl-full", {}, "pass", False),
        ("exp", around(0xC2AEAC50), "default", {"options": FAST_MATH}, "pass", False),
        ("ln", around(0xC0000000), "opencl-full", {}, "pass", True),
        ("ln", around(0xC0000000), "opencl-full", {"expr": "x"}, "fail", False),
        ("tanh", "0x7f7f0000:inf", "opencl-full", {}, "fail", False),
        ("tan", around(0x3F800000, 4000), "vulkan", {}, "pass", False),
        (
            "cospi",
            around(0x40200000),
            "opencl-full",
            {"expr": "x == 2.5f ? -0.0f : cospi(x)"},
            "fail",
            False,
        ),
        ("cvti", around(0x4F000000), "exact", {}, "pass", True),
    ],
)
def test_a_sweep_is_judged_as_its_lanes_would_be(
    pocl, rerun, kernel, within, profile, variant, verdict, is_proven
):
    chosen = {"device": pocl, "kernels": [kernel], **variant}
    swept = ulpmap.sweep(range=within, order="adjacent", profile=profile, **chosen)
    (expected,) = ulpmap.check(
        ulpmap.capture(every=within, **chosen), profile=profile
    ).rows.to_dicts()
    assert swept.verdicts.to_pylist() == [expected | {"coverage": "range"}]
    assert (expected["verdict"], rerun == [0]) == (verdict, is_proven)
    assert (
        ulpmap.check(swept.run.run_id, profile=profile).rows.to_dicts()
        == swept.verdicts.to_pylist()
    )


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


def test_a_device_that_answers_otherwise_the_second_time_fails(pocl, monkeypatch):
    outputs = DeviceSweeper.outputs
    monkeypatch.setattr(DeviceSweeper, "outputs", lambda *a: outputs(*a) ^ np.uint32(1))
    swept = ulpmap.sweep(device=pocl, kernels=["sin"], range="3:3.001", profile="vulkan")
    (row,) = swept.verdicts.to_pylist()
    assert (row["verdict"], row["violations"], "other bits" in row["note"]) == ("fail", 0, True)


def test_a_bad_profile_is_found_before_sweeping(cli, warehouse):
    assert cli("sweep", "--device=numpy", "--kernel=sin", "--profile=default").status == 2
    assert not warehouse.exists()
