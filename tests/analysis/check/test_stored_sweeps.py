"""A sweep's verdicts: what its statistics prove, and what becomes of them when the rules change."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import DATA, rows
from ulpmap import oracle
from ulpmap.analysis.check import OLDER_RULES, binades, rules_ids
from ulpmap.catalogue import CATALOGUE


def around(bits, reach=300):
    low, high = sorted([bits - reach, bits + reach], reverse=bits >= 2**31)
    return f"{low:#010x}:{high:#010x}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "within", "profile", "verdict", "some_are_unjudged"),
    [
        (
            "cvti",
            around(0x4F000000),
            "wgsl",
            "fail",
            False,
        ),  # All of them have the reference's bits.
        ("cvtint", around(0x4F000000), "vulkan", "pass", True),
        ("exp", around(0x42B17000), "wgsl", "pass", False),
        ("exp", "0x42b17000:0x42b17217", "wgsl", "pass", True),
        ("half", around(0x477FE000), "wgsl", "pass", True),
        ("half", around(0x38800000), "opencl-full", "pass", False),
        ("frexpmant", around(0x00800000), "wgsl", "pass", True),
        ("sinh", around(0x3A800000), "opencl-relaxed", "pass", False),
        ("tanh", "0x7f7fff00:inf", "cuda", "pass", False),
    ],
)
def test_a_sweep_has_the_verdict_of_its_lanes(kernel, within, profile, verdict, some_are_unjudged):
    chosen = {"device": "numpy", "kernels": [kernel]}
    (swept,) = ulpmap.sweep(range=within, profile=profile, **chosen).verdicts.to_pylist()
    lanes = ulpmap.capture(every=within, **chosen)
    (expected,) = ulpmap.check(lanes, profile=profile).rows.to_dicts()
    assert swept == expected | {"coverage": "range"}
    assert (swept["verdict"], swept["unjudged"] > 0) == (verdict, some_are_unjudged)


@pytest.fixture(params=["rules", "oracle", "tan", "cos"])
def upgrade(request, monkeypatch):
    """A function that makes all that was judged so far the work of an older release.

    The sweeps are of tan, which inherits its bound from cos.
    """

    def raise_version():
        if request.param == "rules":
            monkeypatch.setattr(rules_ids, "JUDGE_VERSION", rules_ids.JUDGE_VERSION + 1)
        elif request.param == "oracle":
            monkeypatch.setattr(oracle, "VERSION", oracle.VERSION + 1)
        else:
            kernel = CATALOGUE[request.param]
            monkeypatch.setitem(CATALOGUE, kernel.name, replace(kernel, version=kernel.version + 1))

    return raise_version


def swept(profile, device="numpy"):
    """tan's bound is inherited under `vulkan`, so no statistics can prove it."""
    return ulpmap.sweep(device=device, kernels=["tan"], range="1:1.001", profile=profile).run


def in_view(profile):
    query = f"SELECT verdict, coverage, judged, note FROM verdicts WHERE profile = '{profile}'"
    return rows(query)


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["vulkan", "own.toml"])
def test_a_pass_that_needs_the_device_stays_visible_but_passes_no_gate(upgrade, profile):
    head = 'format = 1\nname = "own"\nversion = 1\nsource = "a test"\n'
    Path("own.toml").write_text(f'{head}extends = "vulkan"')
    run, name = swept(profile), profile.removesuffix(".toml")
    assert ulpmap.check(run, profile=profile).passed
    ulpmap.refresh()
    assert in_view(name) == [("pass", "range", 8390, None)]

    upgrade()
    checked = ulpmap.check(run, profile=profile)
    shown = checked.rows["verdict", "coverage", "judged", "note"].row(0)
    assert shown[:3] == ("pass", "partial", 8390)
    assert shown[3].startswith(OLDER_RULES)
    assert not checked.passed
    assert "verdicts" in [built.table for built in ulpmap.refresh().built]
    assert in_view(name) == [shown]


@pytest.mark.slow
def test_a_violation_among_the_kept_lanes_fails_under_the_new_rules_too(upgrade):
    run = swept("vulkan", device="python:numpy:sinh")  # sinh(1) is 1.18, and tan(1) is 1.56.
    upgrade()
    (row,) = ulpmap.check(run, profile="vulkan").rows.to_dicts()
    assert (row["verdict"], row["coverage"], row["violations"] > 0) == ("fail", "partial", True)
    assert "under older rules it was fail" in row["note"]
    assert np.uint32(row["worst_output"]).view(np.float32) < 1.2


def test_the_first_releases_verdict_is_proven_again_from_its_statistics(warehouse):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)
    ((verdict, coverage, judged, note),) = in_view("opencl-full")
    assert (verdict, coverage, judged) == ("pass", "range", 8390)
    assert "under older rules it was pass" in note
    assert ulpmap.check("latest", profile="opencl-full").passed


def test_the_first_releases_verdict_passes_no_gate_if_only_the_device_could_renew_it(
    warehouse, monkeypatch
):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)
    monkeypatch.setattr(binades, "_proven", lambda *_: None)
    checked = ulpmap.check("latest", profile="opencl-full")
    verdict, coverage, note = checked.rows["verdict", "coverage", "note"].row(0)
    assert (verdict, coverage, checked.passed) == ("pass", "partial", False)
    assert note.startswith(OLDER_RULES)


def test_statistics_prove_nothing_once_their_kernels_reference_has_changed(monkeypatch):
    run = ulpmap.sweep(device="numpy", kernels=["floor", "ceil"], range="1:1.001").run
    assert ulpmap.check(run, profile="exact").passed
    floor = CATALOGUE["floor"]
    monkeypatch.setitem(CATALOGUE, "floor", replace(floor, version=floor.version + 1))
    checked = ulpmap.check(run, profile="exact")
    assert checked.rows["kernel", "verdict", "coverage"].rows() == [
        ("ceil", "pass", "range"),
        ("floor", "unjudged", "partial"),
    ]
    assert not checked.passed
