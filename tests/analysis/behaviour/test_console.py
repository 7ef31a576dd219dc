"""A stand-in console is probed with each of its quirks, alone and together."""

import functools
import itertools
import subprocess
from pathlib import Path

import pytest

import ulpmap
from ulpmap import corpus, oracle
from ulpmap.analysis import behaviour
from ulpmap.catalogue import CATALOGUE

KERNELS = ["ftz", "add", "sub", "mul", "divf", "fmaf", "rcp", "sqrt", "round", "minf", "cvti"]
ARITHMETIC = ["add", "sub", "mul", "divf", "fmaf"]
UNKNOWN = "not determined"


@pytest.fixture(scope="module")
def console(cc, tmp_path_factory):
    """Gives the file that the console writes with some quirks."""
    folder = tmp_path_factory.mktemp("console")
    ulpmap.probe(folder / "probe.c", kernels=KERNELS, lanes=8000, binary=True)
    header = f'-DPROBE_HEADER="{Path(__file__).with_name("console.c")}"'
    options = ["-frounding-math", "-ffp-contract=off", "-fno-builtin", header]
    subprocess.run([cc, *options, "probe.c", "-o", "probe", "-lm"], cwd=folder, check=True)

    @functools.cache
    def run(quirks):
        path = folder / f"{run.cache_info().currsize}.dump"
        path.write_bytes(subprocess.check_output([folder / "probe"], env={"QUIRKS": quirks}))
        return path

    return run


@functools.cache
def findings(path):
    with corpus.opened(path) as content:
        samples = [
            oracle.Sample.of(CATALOGUE[lanes.kernels[0].name], lanes.operand_bits, lanes.out_bits)
            for _, lanes in corpus.read(content, corpus.Reading())
        ]
    return {(f.trait, f.kernel): f.finding for f in behaviour.findings(samples, KERNELS)}


def found_for(path, trait, kernels):
    return {findings(path)[trait, kernel] for kernel in kernels}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quirks", "rounding", "accuracy", "overflow"),
    [
        ("", "nearest", "exact", "infinity"),
        ("z", "toward zero", "exact toward zero", "largest float"),
        ("u", "up", "exact upward", "infinity if positive"),
        ("d", "down", "exact downward", "infinity if negative"),
        ("S", "nearest", "exact but for special cases", "largest float"),
        ("FDPz", "toward zero", "exact toward zero but for flushing", "largest float"),
        ("FDSu", "up", "exact upward but for special cases", "largest float"),
    ],
)
def test_rounding_and_overflow(console, quirks, rounding, accuracy, overflow):
    path = console(quirks)
    assert found_for(path, "rounding", [*ARITHMETIC, "rcp", "round"]) == {rounding}
    assert found_for(path, "accuracy", [*ARITHMETIC, "rcp"]) == {accuracy}
    assert found_for(path, "overflow", ARITHMETIC) == {overflow}
    assert findings(path)["rounding", "sqrt"] == rounding.replace("down", "toward zero")
    assert findings(path)["fma", "fmaf"] == "fused"


@pytest.mark.slow
def test_saturation_is_open_only_if_the_rounding_could_explain_it(console):
    found = {q: findings(console(q))["out_of_range", "cvti"] for q in ("", "u", "z", "d")}
    assert found == {"": "saturates", "u": "saturates", "z": UNKNOWN, "d": UNKNOWN}
    row = ulpmap.behaviour(console("z"), kernels=["cvti"]).rows.filter(trait="out_of_range")
    assert row["note"].item() == "one of: saturates; saturates at 2^31 - 128"


@pytest.mark.parametrize(
    ("quirks", "sign"), [("", UNKNOWN), ("F", "kept"), ("FP", "+0"), ("D", "kept"), ("DP", "+0")]
)
def test_the_sign_of_a_flushed_zero(console, quirks, sign):
    assert found_for(console(quirks), "flushed_zero_sign", [*ARITHMETIC, "rcp", "minf"]) == {sign}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quirks", "mul", "fmaf"),
    [
        ("LFD", "kept", "kept"),
        ("LFDP", "+0", "+0"),
        ("LF", "kept", "kept"),
        ("LDd", UNKNOWN, "kept"),
    ],
)
def test_an_unsigned_zero_product_is_not_taken_for_a_flushed_zero(console, quirks, mul, fmaf):
    found = findings(console(quirks))
    assert [found["flushed_zero_sign", kernel] for kernel in ("mul", "fmaf")] == [mul, fmaf]


@pytest.mark.slow
@pytest.mark.parametrize(("quirks", "bits"), [("e", 12), ("c", 8)])
def test_a_short_result_has_its_bits_counted(console, quirks, bits):
    found = ulpmap.behaviour(console(quirks), kernels=["rcp", "sqrt"]).rows
    counted = found.filter(found["trait"].str.ends_with("_bits"))
    assert counted["trait", "kernel", "finding"].rows() == [
        ("significant_bits", "rcp", str(bits)),
        ("accurate_bits", "rcp", str(bits - 1)),
    ]
    assert found["note"][0] == f"rcp keeps {bits} bits, and is accurate to {bits - 1} bits at worst"


def expected(quirks):
    """What each switch sets, whatever the others are."""
    rounding = {"z": "toward zero", "u": "up", "d": "down"}.get(quirks[:1], "nearest")
    overflow = {"nearest": "infinity", "up": "infinity if positive", "down": "infinity if negative"}
    zero = "+0" if "P" in quirks else "kept"
    for_all = {
        "rounding": rounding,
        "overflow": "largest float" if "S" in quirks else overflow.get(rounding, "largest float"),
        "subnormal_operands": "flushed" if "D" in quirks else "kept",
        "flushed_zero_sign": zero if {"F", "D"} & {*quirks} else UNKNOWN,
    }
    for_products = {
        "subnormal_results": "flushed" if "F" in quirks else "kept",
        "zero_times_infinity": "zero" if "Z" in quirks else "NaN",
    }
    return {
        **{(trait, k): finding for trait, finding in for_all.items() for k in ARITHMETIC},
        **{(trait, k): finding for trait, finding in for_products.items() for k in ("mul", "fmaf")},
        ("subnormal_operands", "rcp"): for_all["subnormal_operands"],
        ("subnormal_results", "rcp"): for_products["subnormal_results"],
        ("fma", "fmaf"): "unfused" if "m" in quirks else "fused",
        ("quiet_nan_operand", "minf"): "second operand",
        ("signed_zeros", "minf"): "second operand",
        ("nan_payload", "sqrt"): "replaced" if "N" in quirks else "kept",
        ("nan_to_integer", "cvti"): "0",
    }


EVERY_MIX = [
    "".join(switches)
    for switches in itertools.product(
        ["", "z", "u", "d"], ["", "F", "D", "FD", "FP", "DP", "FDP"], ["", "S"], ["", "Z"],
        ["", "m"], ["", "Nc"],
    )
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize(
    "mixes", [["zFDPSZmNc", "dFm", "uDZ"], pytest.param(EVERY_MIX[::7], marks=pytest.mark.slow)]
)
def test_no_quirk_spoils_the_finding_for_another(console, mixes):
    for quirks in mixes:
        found, right = findings(console(quirks)), expected(quirks)
        assert {key: found[key] for key in right} == right, quirks
        is_inexact = {"fmaf": "m" in quirks, "rcp": "c" in quirks}
        for kernel in KERNELS:
            is_exact = found["accuracy", kernel].startswith("exact")
            assert is_exact != is_inexact.get(kernel, False), (quirks, kernel)


@pytest.mark.slow
def test_two_runs_show_only_what_differs(console, cli):
    done = cli("behaviour", console("FP"), console("F"), "--format=json")
    assert done.status == 0
    assert {(row["trait"], row["left"], row["right"]) for row in done.rows} == {
        ("flushed_zero_sign", "+0", "kept")
    }
    outputs = [done.by_kernel["mul"][f"{side}_witnesses"][0]["output"] for side in behaviour.SIDES]
    assert outputs == ["0x00000000", "0x80000000"]
    table = cli("behaviour", console("FP"), console("F"), "--kernel=mul").out
    assert "flushed_zero_sign" in table
    assert "rounding" not in table
    assert table.splitlines()[-1] == "1 difference; 8 traits alike"


def test_equal_runs_have_no_differences(console, cli):
    done = cli("behaviour", console("z"), console("z"), "--kernel=sqrt")
    assert done.out.splitlines()[2:] == ["0 differences; 5 traits alike"]


def test_different_bits_are_reported_though_the_traits_are_alike(cli):
    lanes = "OBS|gpu|rcp|0|0x40400000|0x3eaaa001\nOBS|gpu|rcp|1|0x40a00000|0x3e4ccc{}\n"
    Path("left.obs").write_text(lanes.format("01") + "OBS|gpu|rcp|2|0x40000000|0x3f000000\n")
    Path("right.obs").write_text(lanes.format("03"))
    found = ulpmap.behaviour("left.obs", "right.obs")
    assert (len(found.rows), found.unexplained) == (0, {"rcp": 1})
    assert (
        "The bits differ, though no trait does: rcp"
        in cli("behaviour", "left.obs", "right.obs").out
    )


def test_an_open_trait_differs_only_if_its_lanes_rule_out_the_other_finding(console):
    found = ulpmap.behaviour(console("zF"), console(""), kernels=["cvti", "minf"])
    assert found.rows.filter(left=UNKNOWN)["trait", "right"].rows() == [
        ("subnormal_operands", "kept"),
        ("subnormal_results", "kept"),
    ]
    assert found.undecided == 2  # The saturation, and the sign of a zero that is never flushed.
