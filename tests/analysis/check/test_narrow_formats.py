"""Profiles in the narrow formats. Each limit is tried at its edge, with wrong outputs."""

import math
from pathlib import Path

import gmpy2
import numpy as np
import pytest

from ulpmap import InputError
from ulpmap.analysis.check import SHIPPED, judge, limits, load_profile, unjudged_note
from ulpmap.analysis.check.judging.lane_verdicts import unjudged_if_right
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.catalogue.inputs.sample import sample
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32, FORMATS
from ulpmap.lanes import Provenance
from ulpmap.oracle import Sample, reference

HEAD = 'format = 1\nname = "own"\nversion = 1\nsource = "a test"\n'
NARROW = [F16, BF16, E4M3, E5M2]
INF, NAN = math.inf, math.nan


def profile_for(name, dtype=F32, define=None, **stated):
    """A shipped profile, or else the text of a user's."""
    if name not in SHIPPED:
        Path("own.toml").write_text(HEAD + name)
        name = "own.toml"
    return load_profile(name, Provenance(**stated).with_catalogue(Catalogue.of(dtype, define)))


def outcome(profile, name, operands, out):
    kernel = profile.catalogue.named(name)
    rows = [kernel.operand_dtype.round([x]) for x in operands]
    if kernel.ends_with_integer:
        rows[-1] = np.array([operands[-1]]).astype(np.uint32)
    judged = judge(profile, Sample.of(kernel, np.array(rows), kernel.dtype.round([out])))
    states = {"fail": judged.violates, "unjudged": judged.unjudged, "flushed": judged.flushed}
    return next((state for state, holds in states.items() if holds[0]), "pass")


PI = gmpy2.const_pi(200)
MPFR = {
    "divf": lambda a, b: a / b, "rcp": lambda a: 1 / a, "rsq": gmpy2.rec_sqrt, "ln": gmpy2.log,
    "powf": lambda a, b: a**b, "tgamma": gmpy2.gamma,
    "sinpi": lambda a: gmpy2.sin(PI * a), "cospi": lambda a: gmpy2.cos(PI * a),
    "tanpi": lambda a: gmpy2.tan(PI * a),
}  # fmt: skip
TRIG = "tanpi asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
LOGS = "exp exp2 exp10 ln log2 log10"
#: The specifications' figures, written out again: the error allowed, in gaps or as an `abs`.
FIGURES = [
    ("opencl-full opencl-relaxed", F16, "divf rcp rsq", 1),
    ("opencl-full opencl-embedded", F16, "sqrt", 1.5),
    ("opencl-full opencl-relaxed", F16, f"sin cos sinpi cospi {TRIG} {LOGS} expm1 log1p hypot", 2),
    ("opencl-full", F16, "tan", 2.5),
    ("opencl-full opencl-relaxed", F16, "powf erf erfc tgamma", 4),
    ("opencl-embedded opencl-embedded-relaxed", F16, "divf rcp rsq", 1),
    ("opencl-embedded opencl-embedded-relaxed", F16, "sin cos sinpi cospi cbrt", 2),
    ("opencl-embedded opencl-embedded-relaxed", F16, f"tan {TRIG} {LOGS} expm1 log1p hypot", 3),
    ("opencl-embedded opencl-embedded-relaxed", F16, "powf", 5),
    ("metal metal-precise", F16, f"sin cos tan sinpi cospi {TRIG} {LOGS}", 1),
    ("metal", BF16, "divf rcp", 0.6),
    ("vulkan wgsl", F16, "divf rcp", 2.5),
    ("vulkan wgsl", F16, "rsq", 2),
    ("vulkan wgsl", F16, "atan atan2", 5),
    ("vulkan wgsl", F16, "exp exp2", lambda x, gap: 1 + 2 * x),
    ("vulkan wgsl", F16, "sin cos", lambda x, gap: 2**-7 / gap),
    ("vulkan wgsl", F16, "ln log2", lambda x, gap: 2**-7 / gap if x >= 0.5 else 3),
    ("opencl-full opencl-embedded opencl-relaxed", F32, "tgamma", 16),
]


def assert_edges(profile, name, figure):
    """Every output near the limit passes just if MPFR's value is within the figure."""
    kernel, dtype = profile.catalogue.named(name), profile.catalogue.dtype
    random = np.random.default_rng(1)
    operand_bits = dtype.round(random.uniform(0.05, 0.95, (kernel.arity, 40)) + (name == "acosh"))
    outputs, expected = [], []
    for operands in dtype.values(operand_bits).T.tolist():
        with gmpy2.context(precision=200):
            exact = float((MPFR.get(name) or getattr(gmpy2, name))(*map(gmpy2.mpfr, operands)))
        gap = float(dtype.gap(np.array(np.nextafter(exact, 0))))
        radius = gap * (figure(operands[0], gap) if callable(figure) else figure)
        ends = dtype.round([exact - radius, exact + radius]).astype(np.int64)
        outputs.append((ends[:, None] + [-1, 0, 1]).ravel().clip(0).astype(np.uint32))
        expected.append(np.abs(dtype.values(outputs[-1]) - exact) > radius)
    lanes = Sample.of(kernel, operand_bits.repeat(6, axis=1), np.concatenate(outputs))
    judged = judge(profile, lanes)
    assert not judged.unjudged.any(), name
    assert judged.violates.tolist() == np.concatenate(expected).tolist(), (profile.name, name)


@pytest.mark.slow
@pytest.mark.parametrize(("profiles", "dtype", "names", "figure"), FIGURES)
def test_a_figure_is_the_edge_of_what_passes(profiles, dtype, names, figure):
    for profile in profiles.split():
        for name in names.split():
            assert_edges(profile_for(profile, dtype), name, figure)


@pytest.mark.parametrize(("dtype", "bound"), [(F16, 2**-10.987), (BF16, 2**-8)])
def test_cudas_tanh_has_a_bound_only_in_its_native_form(dtype, bound):
    assert_edges(profile_for("cuda", dtype, form="native"), "tanh", lambda x, gap: bound / gap)
    profile = profile_for("cuda", dtype, options="--use_fast_math")
    for name in ("tanh", "sin", "exp"):
        assert outcome(profile, name, [0.5], 42) == "unjudged"
        assert "CUDA states no error bound" in unjudged_note(profile, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("profile", "dtype", "name", "operands", "out", "expected"),
    [
        # Correct rounding, as each specification means it.
        ("cuda", F16, "add", [1, 0.75 * 2**-10], 1, "fail"),
        ("cuda", BF16, "add", [1, 0.75 * 2**-7], 1, "fail"),
        ("opencl-full", F16, "add", [1, 0.75 * 2**-10], 1, "pass"),
        ("opencl-full", F16, "add", [1, 0.25 * 2**-10], 1 + 2**-10, "fail"),
        ("vulkan", BF16, "add", [1, 0.25 * 2**-7], 1 + 2**-7, "pass"),
        ("vulkan", BF16, "add", [1, 0.25 * 2**-7], 1 + 2**-6, "fail"),
        ("wgsl", BF16, "add", [1, 1], 3, "unjudged"),
        ("metal-precise", F16, "sqrt", [4], 2 + 2**-9, "fail"),
        ("cuda", F16, "mul", [2**-14, 0.5], 0, "fail"),
        ("opencl-full", F16, "mul", [2**-14, 0.5], 0, "flushed"),
        ("opencl-full", F16, "cos", [0], 1 - 2**-11, "fail"),
        ("opencl-full", F16, "exp", [100], 65504, "fail"),
        ("opencl-full", F16, "fract", [-(2**-14)], 1 - 2**-11, "pass"),
        ("vulkan", F16, "divf", [1, 2**15], 42, "unjudged"),
        ("vulkan", F16, "sqrt", [4], 2 + 2**-9, "pass"),
        ("vulkan", F16, "sqrt", [4], 2 + 2**-6, "fail"),
        ("vulkan", F16, "tanh", [12], NAN, "unjudged"),  # exp(12) overflows in f16.
        ("vulkan", F32, "tanh", [12], NAN, "fail"),
        ("wgsl", F16, "asin", [2**-10], 2**-10 + 3.9e-3, "pass"),
        ("wgsl", F16, "asin", [2**-10], 2**-10 + 4e-3, "fail"),
        # Casts.
        ("exact", F16, "cast", [1 + 2**-11], 1, "pass"),
        ("exact", F16, "cast", [1 + 2**-11], 1 + 2**-10, "fail"),
        ("exact", E4M3, "cast", [464], 448, "pass"),
        ("exact", E4M3, "cast", [464], NAN, "fail"),
        ("exact", E4M3, "cast", [465], 448, "fail"),
        ("exact", E4M3, "cast_sat", [465], NAN, "fail"),
        ("exact", E5M2, "cast_sat", [INF], INF, "fail"),
        ("opencl-full", F16, "cast", [1 + 0.75 * 2**-10], 1, "fail"),
        ("opencl-full", F16, "cast", [2**-20], 0, "fail"),
        ("opencl-embedded", F16, "cast", [2**-20], 0, "flushed"),
        ("metal", F16, "cast", [2**-20], 0, "fail"),
        ("vulkan", F16, "cast", [1 + 0.75 * 2**-10], 1, "pass"),
        ("wgsl", F16, "cast", [65505], 0, "unjudged"),
        # An overflow in e4m3 has two right results, and nothing else has.
        ("exact", E4M3, "mul", [448, 2], 448, "pass"),
        ("exact", E4M3, "mul", [448, 2], NAN, "pass"),
        ("exact", E4M3, "mul", [448, 2], -448, "fail"),
        ("exact", E4M3, "mul", [448, 2], 416, "fail"),
        ("exact", E4M3, "add", [448, 16], NAN, "fail"),
        ("exact", E4M3, "add", [NAN, 16], 448, "fail"),
        ("kernels.exp.ulp = 2", E4M3, "exp", [10], 416, "fail"),
        ("kernels.exp.steps = 2", E4M3, "exp", [10], 416, "fail"),
        ("kernels.exp.ulp = 2", E4M3, "exp", [10], NAN, "pass"),
        ("kernels.add.ulp = 1", E4M3, "add", [448, 8], 416, "fail"),
        ("kernels.add.ulp = 1.25", E4M3, "add", [448, 8], 416, "pass"),
        ('kernels.exp.specials = "undefined"', E4M3, "exp", [10], 1, "unjudged"),
        ('kernels.add.rounding = "either neighbour"', E4M3, "add", [448, 8], NAN, "fail"),
        ('kernels.add.rounding = "either neighbour"', E4M3, "add", [448, -8], 416, "pass"),
        # The exponent of ldexp is no float: it is not flushed, and it is no signalling NaN.
        ("opencl-full", F32, "ldexp", [1, 3], 1, "fail"),
        ("opencl-full", F32, "ldexp", [1, -(2**22) - 1], 1, "fail"),
        ("metal", F16, "ldexp", [1, 3], 1, "fail"),
        ("cuda", F32, "ldexp", [1, -149], 0, "fail"),
        ("vulkan", F32, "ldexp", [2**100, -127], 0, "pass"),
        ("vulkan", F32, "ldexp", [2**100, -126], 0, "fail"),
        ("wgsl", F16, "ldexp", [2**-10, 16], 0, "fail"),
        ("wgsl", F16, "ldexp", [2**-10, 17], 0, "unjudged"),
        ("cuda", F32, "tgamma", [4], 6 + 5 * 2**-21, "pass"),
        ("cuda", F32, "tgamma", [4], 6 + 6 * 2**-21, "fail"),
        ("cuda", F32, "lgamma", [3], math.log(2) + 6 * 2**-24, "pass"),
        ("cuda", F32, "lgamma", [3], math.log(2) + 7 * 2**-24, "fail"),
        ("cuda", F32, "lgamma", [1], 2**-149, "fail"),
        ("cuda", F32, "lgamma", [-2.5], 42, "unjudged"),
        ("opencl-full", F32, "lgamma", [3], 42, "unjudged"),
        # No list prescribes an activation's result.
        ("kernels.sigmoid.ulp = 1", BF16, "sigmoid", [0], 0.5 - 2**-9, "pass"),
        # The exact value is above 65504, by less than 10^-28000.
        ("kernels.softplus.ulp = 1", F16, "softplus", [65504], 65472, "fail"),
        ("kernels.softplus.ulp = 1.01", F16, "softplus", [65504], 65472, "pass"),
    ],
)
def test_one_lane(profile, dtype, name, operands, out, expected):
    assert outcome(profile_for(profile, dtype), name, operands, out) == expected


@pytest.mark.slow
@pytest.mark.parametrize("dtype", NARROW, ids=lambda each: each.name)
@pytest.mark.parametrize("name", SHIPPED)
def test_the_reference_passes_and_a_far_output_does_not(name, dtype):
    profile = profile_for(name, dtype)
    for kernel in map(profile.catalogue.named, profile.clauses):
        operands = next(sample(kernel, 2000, 1))[:, :2000]
        right = Sample.of(kernel, operands, reference(kernel, operands).bits)
        judged = judge(profile, right)
        assert not judged.violates.any(), kernel.name
        assert np.array_equal(unjudged_if_right(profile, right), judged.unjudged), kernel.name
        wrong = Sample.of(kernel, operands, right.out_bits ^ dtype.sign >> 1)
        assert judge(profile, wrong).violates.any() or judged.unjudged.all(), kernel.name
        assert limits.by_binade(profile, kernel).shape == (kernel.operand_dtype.binades,)


def test_a_shipped_row_is_for_its_own_format_and_its_own_function():
    for name in set(SHIPPED) - {"exact", "c"}:
        assert not profile_for(name, E4M3).clauses
        assert not profile_for(name, E5M2, options="--use_fast_math", form="native").clauses
    assert profile_for("c", E4M3).clauses.keys() == profile_for("exact", E4M3).clauses.keys()
    assert not profile_for("opencl-full", BF16).clauses
    assert "powf" not in profile_for("metal", F16).clauses
    stored = Provenance(definitions=(("tgamma", "x + 1"),))
    assert "tgamma" not in load_profile("cuda", stored).clauses


def test_lanes_are_not_judged_by_the_profile_of_another_format():
    lanes = Sample.of(CATALOGUE["sin"].in_format(F16), *np.zeros((2, 1, 1), np.uint32))
    with pytest.raises(ValueError, match="not loaded for sin"):
        judge(profile_for("opencl-full"), lanes)


def test_a_users_sections_follow_their_dtype():
    text = """
        extends = "vulkan"
        [kernels]
        "sin bitcount" = "rounded"
        [[when]]
        dtype = ["bf16", "e5m2"]
        kernels = { sin = { ulp = 3 } }
        [[when]]
        dtype = "bfloat16"
        flags = ["-fast"]
        kernels = { sin = { ulp = 9 } }
        """

    def ulp(dtype, options=""):
        (clause,) = profile_for(text, dtype, options=options).clauses["sin"]
        return clause.rules.ulp

    assert [ulp(each) for each in FORMATS.values()] == [None, None, 3, None, 3]
    assert (ulp(BF16, "-fast"), ulp(E5M2, "-fast")) == (9, 3)
    text = 'dtype = "f16"\nkernels.sin.ulp = 1\n[[when]]\nform = "native"\nkernels.cos.ulp = 1'
    assert not profile_for(text, form="native").clauses
    assert profile_for(text, F16, form="native").clauses.keys() == {"sin", "cos"}


def test_a_users_profile_names_the_runs_own_kernels():
    row, define = "kernels.cube.ulp = 1", "cube=x**3"
    assert outcome(profile_for(row, BF16, define), "cube", [2], 8.125) == "fail"
    assert not profile_for(f'defined = ["cube"]\n{row}', BF16).clauses
    with pytest.raises(InputError, match=r'unknown kernel .* defined = \["cube"\]'):
        profile_for(row, BF16)
    with pytest.raises(InputError, match="unknown kernel 'cueb'"):
        profile_for('defined = ["cube"]\nkernels.cueb.ulp = 1', BF16, define)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('dtype = "f64"', "expected the dtype"),
        ("[[when]]\ndtype = []", "empty list"),
        ('dtype = "f16"\nkernels.bitcount = "rounded"', "f32 only"),
        ('dtype = "f32"\nkernels.cast = "rounded"', "narrow format"),
        ('kernels.cast.either = "x"', "not for casts"),
        ('kernels.ldexp.inherited = "x * exp2(y)"', "found 'y'"),
        ('defined = ["cube"]\nkernels.cube.ulps = 1', "found 'ulps'"),
    ],
)
def test_a_mistake_is_refused_whatever_the_runs_format(text, complaint):
    with pytest.raises(InputError, match=complaint):
        profile_for(text)


def test_rules_ids_tell_formats_and_definitions_apart():
    defines = (None, "gelu=x", "gelu=2*x")
    profiles = [profile_for("kernels.gelu.ulp = 1", f, d) for f in FORMATS for d in defines]
    assert len({profile.rules_id("gelu") for profile in profiles}) == len(profiles)
    beside = profile_for("vulkan", F32, "cube=x**3")
    assert (
        beside.rules_id("tan")
        == profile_for("vulkan").rules_id("tan")
        == "r2-aea8b113598552f9b36a:cos.1,divf.1,sin.1,tan.1"
    )
