"""Where the specifications differ from each other: flushing, special values and conversions."""

from pathlib import Path

import pytest

import ulpmap
from support import INF, NAN, ONE, SIGN, column, obs
from ulpmap import oracle
from ulpmap.analysis.check import judge, load_profile
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Provenance

FLT_MAX, NORMAL, SIGNALLING = 0x7F7FFFFF, 0x00800000, 0x7F800001
HALF_TINY = 2.0**-20  # The float16 subnormal 0x0010.


def judged(profile, kernel, operands, output, **stated):
    lane = oracle.Sample.of(CATALOGUE[kernel], column(*operands)[:, None], column(output))
    return judge(load_profile(profile, Provenance(**stated)), lane)


def outcome(*lane, **stated):
    found = judged(*lane, **stated)
    flags = {"fail": found.violates, "unjudged": found.unjudged, "flushed": found.flushed}
    return next((name for name, flag in flags.items() if flag[0]), "pass")


@pytest.mark.parametrize("profile", ["opencl-relaxed", "opencl-embedded-relaxed"])
@pytest.mark.parametrize(
    ("kernel", "operands", "output", "expected"),
    [
        ("fmaf", [0x3F800800, 0x3F800800, 0xBF801000], 0, "fail"),  # Not fused.
        ("fmaf", [0x3F800800, 0x3F800800, 0xBF801000], 2.0**-24, "pass"),
        *((kernel, [1e-8], 0, "fail") for kernel in ("sinh", "tanh", "atanh")),
        *((kernel, [1e-20], -1e-7, "fail") for kernel in ("sinh", "tanh", "atanh")),
        *((kernel, [2.0**-10], 2.0**-10, "pass") for kernel in ("sinh", "tanh", "atanh")),
        ("powf", [0.0, 2.5], 0, "pass"),
        ("powf", [0.0, 2.5], 1.0, "fail"),
        ("powf", [0.0, 0.0], 7.0, "unjudged"),
    ],
)
def test_opencls_relaxed_table(profile, kernel, operands, output, expected):
    assert outcome(profile, kernel, operands, output) == expected


def test_unsafe_math_overrides_correctly_rounded_division():
    exact = "-cl-fp32-correctly-rounded-divide-sqrt"
    lane = ("opencl-relaxed", "divf", [1.0, 3.0], 0x3EAAAAAC)
    assert outcome(*lane, options=exact) == "fail"
    assert outcome(*lane, options=f"{exact} -cl-fast-relaxed-math") == "pass"


@pytest.mark.parametrize(
    ("kernel", "operands", "flushed"),
    [
        *((kernel, [SIGN | 1], 0) for kernel in ("ceil", "trunc", "roundeven", "roundaway")),
        ("ln", [SIGN | 1], SIGN | INF),
        ("powf", [0, 1], ONE),
        ("atan2", [0, SIGN | 1], 0),
        ("fmod", [0, 1], NAN),
    ],
)
def test_opencl_allows_no_flushing_where_it_prescribes_the_result(kernel, operands, flushed):
    assert outcome("opencl-full", kernel, operands, flushed) == "fail"
    assert outcome("opencl-embedded", kernel, operands, flushed) == "fail"
    assert outcome("metal-precise", kernel, operands, flushed) in ("flushed", "unjudged")


@pytest.mark.parametrize(
    ("kernel", "operands", "output"),
    [("ceil", [1], 0), ("floor", [SIGN | 1], 0), ("fmod", [1, INF], 0), ("mul", [INF, 1], NAN)],
)
def test_opencl_allows_flushing_beside_its_prescribed_results(kernel, operands, output):
    assert outcome("opencl-full", kernel, operands, output) == "flushed"


@pytest.mark.parametrize("profile", ["opencl-full", "opencl-embedded"])
@pytest.mark.parametrize(
    "lane",
    [
        ("ftz", [NORMAL], 0),
        ("add", [1, 1], 0),
        ("powf", [-14.715557, -33.0], SIGN),
        ("frexpexp", [1], 0),
        ("minf", [1, 2], 2),
    ],
)
def test_a_device_that_declares_subnormals_may_not_flush(profile, lane):
    assert outcome(profile, *lane, subnormals="supported") == "fail"
    assert outcome(profile, *lane, subnormals="supported", options="-DX=-cl-denorms-are-zero") == (
        "fail"
    )
    for stated in (
        {},
        {"subnormals": "unsupported"},
        {"subnormals": "supported", "options": "-cl-denorms-are-zero"},
        {"subnormals": "supported", "options": "-w -cl-fast-relaxed-math"},
        {"subnormals": "supported", "options": "-cl-unsafe-math-optimizations"},
    ):
        assert outcome(profile, *lane, **stated) in ("flushed", "pass"), stated


@pytest.mark.parametrize("profile", ["opencl-relaxed", "vulkan", "wgsl", "metal-precise"])
def test_other_profiles_allow_flushing_whatever_is_declared(profile):
    assert outcome(profile, "ftz", [NORMAL], 0, subnormals="supported") == "flushed"


@pytest.mark.parametrize(
    ("kernel", "operands", "output", "opencl", "cuda", "metal"),
    [
        ("cos", [0], ONE - 1, "fail", "fail", "pass"),
        ("exp", [0], ONE - 1, "fail", "fail", "pass"),
        ("exp10", [0], ONE - 1, "pass", "fail", "pass"),
        ("exp10", [0], ONE - 5, "fail", "fail", "fail"),
        ("exp10", [SIGN | INF], 1, "fail", "fail", "pass"),
        ("rsq", [INF], 1, "pass", "fail", "fail"),
        ("tanh", [INF], ONE - 1, "fail", "fail", "pass"),
        ("tanh", [INF], ONE - 6, "fail", "fail", "fail"),
        ("tanpi", [1.0], 0, "fail", "unjudged", "pass"),
        ("tanpi", [0.5], SIGN | INF, "fail", "unjudged", "unjudged"),
        ("sinpi", [1.0], SIGN, "fail", "pass", "pass"),
        ("sin", [SIGN], 0, "fail", "fail", "pass"),
        ("sin", [INF], 0, "fail", "fail", "fail"),
        ("exp", [100.0], FLT_MAX, "fail", "fail", "fail"),
        ("powf", [1.0, 5.0], ONE - 1, "fail", "fail", "pass"),
        ("powf", [NAN, 0.0], NAN, "fail", "fail", "unjudged"),
        ("powf", [0.0, 0.0], NAN, "fail", "fail", "unjudged"),
        ("powf", [NAN, 2.0], 1.0, "fail", "fail", "fail"),
        ("atan2", [0.0, 0.0], NAN, "fail", "fail", "unjudged"),
        ("fmod", [-4.0, 2.0], 0, "fail", "fail", "pass"),
        ("fmin", [NAN, 1.0], NAN, "fail", "fail", "fail"),
        ("fmin", [2, 1], 2, "fail", "fail", "pass"),
        ("fmax", [SIGN | 2, SIGN | 1], SIGN | 2, "fail", "fail", "pass"),
        ("cvti", [NAN], 0, "unjudged", "unjudged", "pass"),
        ("cvtint", [NAN], SIGN, "unjudged", "unjudged", "fail"),
    ],
)
def test_each_specification_has_its_own_special_values(
    kernel, operands, output, opencl, cuda, metal
):
    profiles = ("opencl-full", "cuda", "metal-precise")
    assert [outcome(p, kernel, operands, output) for p in profiles] == [opencl, cuda, metal]


@pytest.mark.parametrize("profile", ["metal", "metal-precise", "wgsl"])
@pytest.mark.parametrize("kernel", ["minf", "fmin", "maxf", "fmax"])
def test_of_two_subnormals_either_may_be_chosen(profile, kernel):
    assert [outcome(profile, kernel, [2, 1], out) for out in (1, 2, 3)] == ["pass", "pass", "fail"]


@pytest.mark.parametrize("profile", ["opencl-full", "metal-precise"])
@pytest.mark.parametrize(
    ("kernel", "other"), [("fmin", ONE), ("fmax", ONE), ("powf", 0), ("hypot", INF), ("add", ONE)]
)
def test_a_signalling_nan_is_never_a_violation(profile, kernel, other):
    for operands in ([SIGNALLING, other], [other, SIGN | SIGNALLING]):
        assert {outcome(profile, kernel, operands, out) for out in (NAN, ONE, INF)} <= {
            "pass",
            "unjudged",
        }
        assert outcome(profile, kernel, operands, 42.0) == "unjudged"
    assert outcome(profile, "fmin", [NAN, ONE], NAN) == "fail"


@pytest.mark.parametrize(
    ("kernel", "operands", "output", "vulkan", "wgsl"),
    [
        ("rcprelaxed", [3.0], 0x3EAAA000, "unjudged", "unjudged"),
        ("divrelaxed", [1.0, 3.0], 0x3EAAA000, "unjudged", "unjudged"),
        ("sqrtrelaxed", [2.0], 0x3FB50000, "unjudged", "unjudged"),
        ("atan2", [0, 0], NAN, "unjudged", "unjudged"),
        ("atan2", [SIGN, 0], 0x3FC90FDB, "unjudged", "unjudged"),
        ("atan2", [1, 1], NAN, "unjudged", "unjudged"),  # Both may be flushed.
        ("atan2", [0, 1.0], NAN, "fail", "unjudged"),
        ("exp", [0x42B17217], 0, "fail", "unjudged"),  # Its bound reaches past FLT_MAX.
        ("exp", [0x42B17217], INF, "pass", "unjudged"),
        ("exp", [88.7], 0, "fail", "fail"),
        ("add", [FLT_MAX, 1.0], 0, "fail", "unjudged"),
        ("add", [FLT_MAX, -1.0], 0, "fail", "fail"),
        ("frexpmant", [1], 7.0, "fail", "unjudged"),
        ("cvti", [3e9], -(2.0**31), "unjudged", "fail"),
        ("cvti", [2.0**31], 2147483520.0, "unjudged", "pass"),
        ("cvti", [-1e20], -(2.0**31), "unjudged", "pass"),
        ("cvti", [NAN], 7.0, "unjudged", "unjudged"),
        ("half", [65505.0], 7.0, "unjudged", "unjudged"),
        ("packhalf", [1.0, 1e9], 0x7BFF3C00, "pass", "unjudged"),
        ("packhalf", [SIGN, 1.0], 0x3C000000, "pass", "pass"),
        ("unpacksnorm", [0x8000], SIGN | ONE + 1, "fail", "pass"),
    ],
)
def test_vulkan_and_wgsl(kernel, operands, output, vulkan, wgsl):
    assert [outcome(p, kernel, operands, output) for p in ("vulkan", "wgsl")] == [vulkan, wgsl]


@pytest.mark.parametrize(
    "lane",
    [
        ("half", [HALF_TINY], 0),
        ("unpackhalf", [0x10], 0),
        ("packhalf", [HALF_TINY, 1.0], 0x3C000000),
    ],
)
def test_float16_subnormals_are_flushed_only_where_that_is_allowed(lane):
    for profile in ("vulkan", "wgsl", "opencl-embedded", "opencl-embedded-relaxed"):
        assert outcome(profile, *lane) == "flushed", profile
    for profile in ("exact", "opencl-full", "opencl-relaxed", "cuda", "metal", "metal-precise"):
        assert outcome(profile, *lane) == "fail", profile
    assert outcome("vulkan", "half", [2.0**-14], 0) == "fail"


def test_any_float16_nan_stands_for_a_nan():
    codes = (0x3C007FFF, 0x3C00FE00, 0x3C007C00)
    assert [outcome("cuda", "packhalf", [NAN, 1.0], c) for c in codes] == ["pass", "pass", "fail"]


def test_metal_can_be_told_to_convert_toward_zero():
    lanes = [("metal", "half", [-1.0007], out) for out in (-1.0, -1 - 2.0**-10)]
    assert [outcome(*lane) for lane in lanes] == ["fail", "pass"]
    assert [outcome(*x, options="-fmetal-rtz-fp-conversion") for x in lanes] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("options", "sin", "division", "nan", "zero"),
    [
        ("", "pass", "pass", "unjudged", "pass"),
        ("-fno-fast-math", "fail", "fail", "fail", "fail"),
        ("-fmetal-math-mode=safe -fmetal-math-fp32-functions=precise", *["fail"] * 4),
        ("-fno-fast-math -ffast-math", "pass", "pass", "unjudged", "pass"),
        ("-fmetal-math-fp32-functions=precise", "fail", "pass", "unjudged", "pass"),
        ("-fno-fast-math -fmetal-math-mode=relaxed", "fail", "pass", "fail", "pass"),
        ("-fmetal-math-mode=relaxed", "pass", "pass", "fail", "pass"),
        ("-fmetal-math-mode=safe", "pass", "fail", "fail", "fail"),
    ],
)
def test_metals_functions_and_operators_follow_their_own_flags(options, sin, division, nan, zero):
    lanes = [
        ("sin", [1.0], 0x3F576E8C),
        ("divf", [1.0, 3.0], 0x3EAAAAAC),
        ("add", [NAN, 1.0], 1.0),
        ("mul", [SIGN, 1.0], 0),
    ]
    found = [outcome("default", *lane, backend="metal", options=options) for lane in lanes]
    assert found == [sin, division, nan, zero]


@pytest.mark.parametrize(
    ("options", "flush", "division"),
    [
        ("--use_fast_math", "flushed", "pass"),
        ("--ftz=false --prec-div=true -use_fast_math", "fail", "fail"),
        ("--use_fast_math --prec-div=true", "flushed", "fail"),
        ("-ftz true --prec-div false", "flushed", "pass"),
        ("--ftz=true -ftz=false", "fail", "fail"),
        ("-D --use_fast_math -I '/a --ftz=true'", "fail", "fail"),
        ("-I/home/o'brien --ftz=true", "flushed", "fail"),
    ],
)
def test_cudas_flags_are_read_as_nvrtc_reads_them(options, flush, division):
    assert outcome("cuda", "ftz", [NORMAL], 0, options=options) == flush
    assert outcome("cuda", "divf", [1.0, 3.0], 0x3EAAAAAC, options=options) == division


def test_a_violation_shows_the_result_that_the_specification_requires():
    found = judged("wgsl", "cvtint", [1e20], 0x7FFFFFFF)
    assert (found.violates[0], found.low_bits[0], found.high_bits[0]) == (True, *[0x7FFFFF80] * 2)
    found = judged("exact", "packsnorm", [-0.5, 1.0], 0)
    assert (found.low_bits[0], found.high_bits[0]) == (0x7FFFC000, 0x7FFFC001)


def checked(lanes, profile, **stated):
    Path("lanes.obs").write_text(obs(lanes).replace("vulkan", "opencl"))
    run = ulpmap.ingest("lanes.obs", **stated)[0].run if stated else "lanes.obs"
    return {row["kernel"]: row for row in ulpmap.check(run, profile=profile).rows.to_dicts()}


def test_the_references_own_bits_fail_where_the_specification_differs():
    rows = checked([("cvti", 1e20, 2.0**31), ("cvti", 1.5, 1.0)], "wgsl")
    assert (rows["cvti"]["judged"], rows["cvti"]["violations"]) == (2, 1)


def test_a_tie_in_packing_is_an_observation():
    lanes = [("packsnorm", -0.5, 0.0, 0xC001), ("packunorm", 0x382000A0, 0.0, 3)]
    for profile in ("exact", "wgsl"):
        rows = checked(lanes, profile).values()
        assert [(row["verdict"], row["observations"]) for row in rows] == [("pass", 1)] * 2


@pytest.mark.parametrize(
    "profile", ["opencl-full", "opencl-relaxed", "vulkan", "wgsl", "cuda", "metal"]
)
def test_garbage_from_a_conversion_fails_the_check(profile):
    lanes = [
        ("half", 1.0, 42.0), ("packhalf", 1.0, 2.0, 0x12345678), ("unpackhalf", 0x3C00, 42.0),
        ("frexpmant", 8.0, 42.0), ("frexpexp", 8.0, 99), ("unpackunorm", 0xFFFF, 42.0),
        ("unpacksnorm", 0x7FFF, 42.0), ("packunorm", 1.0, 0.0, 0x12345678),
        ("packsnorm", 1.0, 0.0, 0x12345678), ("cvti", 1.5, 42.0), ("cvtint", 1.5, 42),
    ]  # fmt: skip
    assert [row["verdict"] for row in checked(lanes, profile).values()] == ["fail"] * len(lanes)


def test_an_ingested_run_is_held_to_what_it_declares():
    lanes = [("ftz", NORMAL, 0), ("rcp", 3.0, 0x3EAAAAA8)]  # 2.67 ULP.
    stated = {"options": ""}
    rows = checked(lanes, None, **stated, subnormals="supported", device_profile="full")
    assert (rows["ftz"]["verdict"], rows["rcp"]["verdict"]) == ("fail", "fail")
    rows = checked(lanes, None, **stated, subnormals="unsupported", device_profile="embedded")
    assert (rows["ftz"]["verdict"], rows["rcp"]["verdict"]) == ("pass", "pass")
