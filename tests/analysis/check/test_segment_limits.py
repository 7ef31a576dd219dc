"""The proven limits, as kernels/judge/verdict.cl applies them, agree with `judge` on every lane."""

import zlib
from pathlib import Path

import numpy as np
import pytest

from ulpmap.analysis.check import SHIPPED, judge, load_profile
from ulpmap.analysis.check.segments.limits import segment_limits
from ulpmap.backends import sources
from ulpmap.backends.sweep_sources import Geometry, JudgeParts, judge_source
from ulpmap.backends.verdict_protocol import KINDS, Status
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.floats import F16, F32
from ulpmap.floats.rounding import RESIDUAL_UNITS
from ulpmap.lanes import Provenance
from ulpmap.oracle import Sample, reference
from ulpmap.oracle.estimate import ERROR_BOUND_STEPS

UNARY = [kernel for kernel in CATALOGUE.values() if kernel.arity == 1]
PASSES, FLUSHED, UNJUDGED, VIOLATES, DOUBTFUL = range(5)
LANES = 6000

VARIANTS = {
    **{name: (name, Provenance(options="")) for name in SHIPPED},
    "cuda with fast math": ("cuda", Provenance(options="--use_fast_math")),
    "opencl with subnormals": ("opencl-full", Provenance(options="", subnormals="supported")),
    "opencl with finite math": ("opencl-full", Provenance(options="-cl-finite-math-only")),
    "metal toward zero": ("metal-precise", Provenance(options="-fmetal-rtz-fp-conversion")),
}
OWN = {
    "limits": """
        [rules]
        overflow = "FLT_MAX"
        flushing = "allowed"
        [kernels]
        "exp sinh tanpi rcp atanh double" = { relative = 1e-3, steps = "abs(x) % 7" }
        "cosh exp2 cbrt ftz" = [{ where = "x > 3", abs = "x**2" }, { relative = 1.5 }]
        "ln erfc sinpi" = { ulp = "4 - log2(abs(x))" }
        "sin floor half" = { abs_below = "2**-10", either = ["x / 2", "ln(x)"] }
        "cos expm1" = [{ where = "1 / x < -3 or x != x", outcome = "observed" }, { ulp = 1e9 }]
        "sqrt log2 unpackunorm" = { ulp = 0 }
        ceil = { either = ["floor(x)", "fmax(ceil(x), -2.5)"] }
        log10 = { either = ["fmin(log10(x), 1)", "trunc(x)"], zero_sign = "free" }
        cvtint = [{ where = "abs(x) < 1", result = -7 }, "rounded"]
        """,
    "roundings": """
        [rules]
        rounding = "either neighbour"
        flushing = "allowed"
        [kernels]
        "exp sin cos tanh tanpi ln rcp sqrt fract double half unpackunorm" = "rounded"
        "exp2 tan asinh sinh cospi ftz" = { rounding = "nearest or toward zero" }
        "cosh expm1 absf" = { overflow = "undefined", ulp = 100 }
        """,
    "inheritance": """
        extends = "opencl-full"
        [kernels]
        tan = { inherited = "sin(x) * rcp(cos(x))" }
        sinh = { inherited = "(exp(x) - 1 / exp(x)) / 2", inheritance = "symmetric" }
        tanh = { inherited = "sinh(x) / cosh(x)" }
        rsq = { inherited = "1 / sqrt(x)" }
        log1p = { inherited = "ln(1 + x)" }
        log10 = { inherited = "ln(x) * 0.4343" }
        cospi = { inherited = "cos(pi * x)" }
        cbrt = { inherited = "powf(x, 1 / 3)" }
        erf = { inherited = "tanh(x)", ulp = 2 }
        asin = { inherited = "x" }
        """,
}
ENTRY = """
kernel void rule_on_lanes(ARGUMENTS)
{
    local uint *totals = 0;
    global const uint *given = specs + 6u * get_global_id(0);
    global uint *found = (global uint *)results + 4u * get_global_id(0);
    Item item = ZERO(Item);
    item.is_integer = given[5] != 0u;
    Exact exact = {given[2], as_int(given[3]), given[4], true, true};
    Piece piece = ZERO(Piece);
    Limits stretch = limits_at(buffers, &item, piece, given[0]);
    Lane lane = measured(&item, given[0], given[1], exact);
    Ruling ruling = proven_ruling(buffers, &item, stretch, lane);
    found[0] = ruling.verdict;
    found[1] = ordinary_limit(buffers, stretch, given[4]);
    found[2] = wide_low(ruling.beyond);
    found[3] = wide_high(ruling.beyond);
}
"""


@pytest.fixture(scope="module")
def rule_on_lanes(pocl):
    """A function that gives each lane's verdict, its steps out of range and its ordinary limit."""
    import pyopencl as cl

    (device,) = [d for p in cl.get_platforms() for d in p.get_devices() if "PoCL 3.0" in p.version]
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    judge_text = judge_source(Geometry(1, group=1), JudgeParts(False, True, has_screen=False))
    entry = cl.Program(context, sources.vectors(1) + judge_text + ENTRY).build().rule_on_lanes

    def run(limits, sample):
        kernel, right = sample.kernel, sample.right
        margin = ERROR_BOUND_STEPS if kernel.is_estimated else 1 if kernel.unrounded else 0
        columns = sample.operand_bits[0], sample.out_bits, right.bits, right.residual, margin
        lanes = np.stack(np.broadcast_arrays(*columns, not kernel.is_float), 1).astype(np.uint32)
        words = limits.as_words()
        found = np.zeros((len(sample), 4), np.uint32)
        specs, words, results = (
            cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in (lanes, words, found)
        )
        entry(queue, (len(sample),), (1,), specs, None, words, None, None, results, None)
        cl.enqueue_copy(queue, found, results)
        return found[:, 0], found.view(np.int64)[:, 1], found[:, 1]

    return run


def operands_for(kernel, limits, random):
    """Patterns from everywhere, from the kernel's domain, and from both ends of its segments."""
    count, starts = LANES // 6, limits.segments["start"].astype(np.int64)
    statuses = np.array([limits.segments[kind] for kind in KINDS])
    changes = starts[1:][np.diff(statuses).any(axis=0)]
    marks = F32.cast([0, F32.smallest_normal, 1, np.inf, *kernel.thresholds]).astype(np.int64)
    around = (random.choice([-1, 1], count) * 2 ** random.uniform(0, 23, count)).astype(np.int64)
    signs = random.integers(0, 2, count) * F32.sign
    whole_quarters = np.rint(2 ** random.uniform(0, 26, count // 2)) / 4
    parts = [
        random.integers(0, 2**32, count),
        F32.cast(random.uniform(*kernel.domain_of(0), count)),
        random.choice(starts, count) - random.integers(0, 2, count),
        random.choice([0, *changes], count) + around // random.choice([1, 2**12, 2**24], count),
        (random.choice(marks, count) + around) ^ signs,
        F32.cast(whole_quarters) ^ signs[: count // 2],
        random.integers(0, F32.smallest_normal_bits, count // 2) ^ signs[: count // 2],
    ]
    operands = np.concatenate(parts).astype(np.uint32)[None]
    return operands[:, reference(kernel, operands).defined]


def outputs_for(profile, kernel, operands, random):
    """Outputs at the ends of each allowed range, near the reference, far from it, and special."""
    ref, count = reference(kernel, operands).bits, operands.shape[1]
    right = judge(profile, Sample.of(kernel, operands, ref))
    at_zero = reference(kernel, operands & np.uint32(F32.sign)).bits
    largest, half = F32.infinity - 1, F16.neighbours(np.nan_to_num(F32.values(operands[0])))
    specials = [0, F32.sign, F32.quiet_nan, 0xFFFF_FFFF, F32.infinity, largest, F32.sign + largest]
    ends = np.where(random.random(count) < 0.5, right.low_bits, right.high_bits).astype(np.int64)
    nudge = random.integers(-2, 3, count)
    choices = [
        ref,
        ref + nudge,
        ends,
        ends + nudge,
        ends + np.sign(ends - ref),
        ref + ((ends - ref) * 2 ** random.normal(0, 0.2, count)).astype(np.int64),
        ref + (random.normal(size=count) * 2 ** random.uniform(0, 31, count)).astype(np.int64),
        ref ^ F32.sign,
        F32.cast(np.floor(F32.values(operands[0])) + random.integers(0, 2, count)),
        ref & F32.sign,
        random.choice(specials, count),
        at_zero + nudge * (random.random(count) < 0.5),
        F32.cast(np.where(nudge < 0, *half)) if kernel.name == "half" else operands[0],
    ]
    return np.choose(random.integers(0, len(choices), count), choices).astype(np.uint32)


def assert_agreement(rule_on_lanes, profile, kernel, seed, most_doubtful):
    random, limits = np.random.default_rng(seed), segment_limits(profile, kernel)
    operands = operands_for(kernel, limits, random)
    with np.errstate(all="ignore"):
        sample = Sample.of(kernel, operands, outputs_for(profile, kernel, operands, random))
    judged = judge(profile, sample)
    expected = np.select(
        [judged.violates, judged.unjudged, judged.flushed], [VIOLATES, UNJUDGED, FLUSHED], PASSES
    )
    verdict, beyond, ordinary_limit = rule_on_lanes(limits, sample)

    def assert_none(is_wrong, what):
        lanes = np.flatnonzero(is_wrong)[:5]
        shown = [operands[0], sample.out_bits, sample.right.bits, expected, verdict]
        rows = [[hex(column[lane]) for column in shown] for lane in lanes]
        assert not rows, f"{kernel.name}: {what} (operand, output, reference, expected, found)"

    assert_none((verdict != expected) & (verdict != DOUBTFUL), "the verdict is wrong")
    is_in_binade = (sample.out_bits ^ sample.right.bits) < F32.smallest_normal_bits
    is_in_binade &= (sample.right.bits & F32.fraction_mask != 0) & kernel.is_float
    is_in_binade &= ~F32.is_nan(sample.out_bits) & ~F32.is_subnormal(sample.out_bits)
    is_in_binade &= ~F32.is_zero(sample.out_bits) & ~F32.is_nan(sample.right.bits)
    is_in_binade &= (judged.error > 0.5) & ~F32.is_subnormal(operands[0])
    may_be_ordinary = (sample.is_right | is_in_binade) & (judged.error <= 2)
    is_ordinary = may_be_ordinary & (judged.error * RESIDUAL_UNITS < ordinary_limit)
    counted_as = np.where(ordinary_limit == 2**32 - 1, UNJUDGED, PASSES)
    assert_none(is_ordinary & (counted_as != expected), "an ordinary lane is counted wrongly")
    plain = limits.plain_statuses(sample)
    assert_none((plain != Status.UNDECIDED) & (expected != plain * UNJUDGED), "a lane is not plain")
    if kernel.is_float:
        out, low, high = map(F32.ordinal, (sample.out_bits, judged.low_bits, judged.high_bits))
        is_ranked = (verdict == VIOLATES) & ~np.isnan(judged.error)
        steps = np.maximum(low - out, out - high)
        assert_none(is_ranked & (beyond < steps), "a violation is ranked too low")
    assert np.mean(verdict == DOUBTFUL) < most_doubtful, kernel.name


def cases():
    """Each kernel once for each distinct set of rules that a shipped profile has for it."""
    seen = set()
    for variant, (name, stated) in VARIANTS.items():
        profile = load_profile(name, stated)
        ids = {profile.rules_id(kernel.name): kernel for kernel in UNARY}
        yield pytest.param(profile, [ids[key] for key in ids if key not in seen], id=variant)
        seen |= ids.keys()


@pytest.mark.slow
@pytest.mark.parametrize(("profile", "kernels"), [*cases()])
def test_a_shipped_profile_gives_the_verdicts_of_judge(rule_on_lanes, profile, kernels):
    for kernel in kernels:
        assert_agreement(rule_on_lanes, profile, kernel, zlib.crc32(kernel.name.encode()), 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("name", OWN)
def test_a_users_profile_gives_the_verdicts_of_judge(rule_on_lanes, name):
    Path("own.toml").write_text(
        f'format = 1\nname = "own"\nversion = 1\nsource = "us"\n{OWN[name]}'
    )
    profile = load_profile("own.toml", Provenance(options=""))
    for kernel in UNARY:
        if kernel.name in OWN[name].replace('"', " ").split():
            assert_agreement(rule_on_lanes, profile, kernel, 1, 0.95)


DEFINED = Catalogue.of(
    define={
        "mish": "x * tanh(log1p(exp(x)))",
        "sinc": "sin(x) / x",
        "logit": "log(x / (1 - x))",
        "gelu": "exp(x * x) - 3",
    }
)
DEFINED_NAMES = [*dict(DEFINED.definitions), "sigmoid", "lgamma", "tgamma"]


def profile_of_definitions(row):
    rows = f'[kernels]\n"{" ".join(DEFINED_NAMES)}" = {row}' if row else ""
    Path("own.toml").write_text(f'format = 1\nname = "own"\nversion = 1\nsource = "us"\n{rows}')
    return load_profile("own.toml", Provenance().with_catalogue(DEFINED))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "most_doubtful"),
    [
        (None, 0.2),
        ("{ ulp = 4 }", 0.2),
        ('{ steps = 2, abs = 1e-6, flushing = "allowed", overflow = "FLT_MAX" }', 0.6),
        ('{ rounding = "either neighbour", specials = "undefined", where = "x < 9" }', 0.6),
    ],
)
def test_a_defined_kernel_gets_the_verdicts_of_judge(rule_on_lanes, row, most_doubtful):
    profile = profile_of_definitions(row)
    for kernel in map(DEFINED.named, DEFINED_NAMES):
        assert_agreement(rule_on_lanes, profile, kernel, 1, most_doubtful)


@pytest.mark.parametrize("name", ["mish", "sinc", "lgamma"])
def test_few_inputs_of_a_defined_kernel_are_undecided(name):
    limits = segment_limits(profile_of_definitions("{ ulp = 4 }"), DEFINED.named(name))
    assert limits.sizes[limits.segments["status"] == Status.UNDECIDED].sum() <= 8192


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("vulkan", "tan"),
        ("vulkan", "sqrt"),
        ("wgsl", "exp"),
        ("opencl-full", "sinpi"),
        ("exact", "round"),
    ],
)
def test_few_inputs_are_undecided(name, kernel):
    limits = segment_limits(load_profile(name, Provenance(options="")), CATALOGUE[kernel])
    is_undecided = np.any([limits.segments[kind] == Status.UNDECIDED for kind in KINDS], axis=0)
    assert limits.sizes[is_undecided].sum() <= 8192


def test_cached_limits_are_not_used_once_their_rules_change():
    def allowed_gaps(ulp):
        head = 'format = 1\nname = "own"\nversion = 1\nsource = "us"\n'
        Path("own.toml").write_text(f"{head}[kernels]\nsin = {{ ulp = {ulp} }}")
        limits = segment_limits(load_profile("own.toml", Provenance()), CATALOGUE["sin"])
        return limits.segments["outer"]["gaps"].max()

    assert [allowed_gaps(ulp) for ulp in (9, 2, 9)] == [9, 2, 9]
