"""Each kind of bound, just inside its edge and just outside. The edges come from mpmath."""

from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest

from specifications import ANY_NUMBER_IN_C, SPECIFICATIONS, ordinary_operands
from support import INF, NAN, ONE, SIGN, bits, column, reference_of
from ulpmap import oracle
from ulpmap.analysis import check
from ulpmap.analysis.check import SHIPPED, load_profile
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.lanes import Provenance

mp = mpmath.MPContext()
mp.prec = 300

FLT_MAX, NORMAL = 0x7F7FFFFF, 0x00800000
PLAIN = Provenance(options="")
#: WGSL defines some results of these differently from the catalogue.
WGSL_REDEFINES = ("cvti", "cvtint", "packunorm", "packsnorm")


def value(pattern):
    return mp.mpf(float(column(pattern).view(np.float32)[0]))


def judge(profile, kernel, operands, outputs):
    return check.judge(profile, oracle.Sample.of(kernel, operands, outputs))


def outcome(profile, kernel, operands, output, **variant):
    found = judge(
        load_profile(profile, replace(PLAIN, **variant)),
        CATALOGUE[kernel],
        column(*operands)[:, None],
        column(output),
    )
    flags = {"fail": found.violates, "unjudged": found.unjudged, "flushed": found.flushed}
    return next((name for name, flag in flags.items() if flag[0]), "pass")


def floats_within(low, high):
    """The first float and the last in an interval of positive numbers."""
    first, last = bits(float(low)), bits(float(high))
    return first + (value(first) < low), last - (value(last) > high)


def assert_edges(profile, kernel, operands, first, last, **variant):
    found = [
        outcome(profile, kernel, operands, o, **variant) for o in (first - 1, first, last, last + 1)
    ]
    assert found == ["fail", "pass", "pass", "fail"]


def custom(kernels, rules=""):
    text = f'format = 1\nname = "own"\nversion = 1\nsource = "a test"\n[rules]\n{rules}\n'
    Path("own.toml").write_text(f"{text}[kernels]\n{kernels}\n")
    return "own.toml"


@pytest.mark.parametrize(
    ("profile", "kernel", "x", "exact", "limit"),
    [
        ("opencl-full", "ln", 7.0, mp.log, 3),
        ("opencl-full", "rcp", 7.0, lambda x: 1 / x, 2.5),
        ("opencl-full", "erfc", 0.75, mp.erfc, 16),
        ("opencl-embedded", "exp", 0.75, mp.exp, 4),
        ("metal-precise", "tan", 0.75, mp.tan, 6),
        ("opencl-relaxed", "atan", 0.75, mp.atan, 4096),
        ("opencl-relaxed", "exp", 10.375, mp.exp, 3 + 20),
        ("vulkan", "exp", 10.375, mp.exp, 3 + 20.75),
        ("vulkan", "ln", 2.5, mp.log, 3),
    ],
)
def test_a_fractional_error(profile, kernel, x, exact, limit):
    right = exact(mp.mpf(x))
    radius = limit * mp.ldexp(1, int(mp.floor(mp.log(right, 2))) - 23)
    assert_edges(profile, kernel, [x], *floats_within(right - radius, right + radius))


def test_at_a_power_of_two_the_smaller_gap_counts():
    assert_edges("opencl-full", "exp2", [1.0], bits(2.0) - 3, bits(2.0) + 1)


def test_a_hair_over_the_limit_fails():
    """An error of 3.009, where whole steps would say 3."""
    operands = np.arange(bits(7.0), bits(7.0) + 4096, dtype=np.uint32)
    right = oracle.reference(CATALOGUE["ln"], operands[None])
    for hair, expected in ((-0.009, "fail"), (0.009, "pass")):
        lane = np.abs(right.residual / 2**29 - hair).argmin()
        x, out = int(operands[lane]), int(right.bits[lane]) + 3
        assert abs((value(out) - mp.log(value(x))) * 2**23 - (3 - hair)) < 0.001
        assert outcome("opencl-full", "ln", [x], out) == expected


def test_a_lane_too_near_its_limit_for_the_residual_is_settled_exactly():
    # Both are 4 steps from the operand, which the result misses by 2^-60 of a gap.
    x = bits(1.5 * 2.0**-40)
    assert reference_of("sin", x).residual == 0
    assert [outcome("opencl-full", "sin", [x], x + step) for step in (-4, 4)] == ["pass", "fail"]
    assert [outcome("opencl-full", "sinh", [x], x + step) for step in (-4, 4)] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("kernel", "x", "variant", "steps"),
    [
        ("sin", 0.75, {}, 2),
        ("exp2", 1.0, {}, 2),
        ("sqrt", 3.0, {}, 0),
        ("sqrt", 3.0, {"options": "--prec-sqrt=false"}, 1),
        ("exp", 10.0, {"form": "native"}, 2 + 11),
        ("exp", 10.0, {"options": "--use_fast_math"}, 2 + 11),
    ],
)
def test_whole_steps_from_the_nearest_float(kernel, x, variant, steps):
    nearest = int(reference_of(kernel, x).bits[0])
    assert_edges("cuda", kernel, [x], nearest - steps, nearest + steps, **variant)


@pytest.mark.parametrize(
    ("profile", "kernel", "x", "exact", "radius"),
    [
        ("vulkan", "sin", 3.0, mp.sin, 2**-11),
        ("metal", "cos", 0.5, mp.cos, 2**-13),
        ("wgsl", "ln", 1.5, mp.log, 2**-21),
    ],
)
def test_an_absolute_bound(profile, kernel, x, exact, radius):
    assert_edges(profile, kernel, [x], *floats_within(exact(x) - radius, exact(x) + radius))


def test_only_vulkans_bound_on_a_logarithm_is_strict():
    assert [outcome(p, "log2", [1.0], 2.0**-21) for p in ("vulkan", "wgsl")] == ["fail", "pass"]
    assert outcome("vulkan", "log2", [1.0], bits(2.0**-21) - 1) == "pass"


def test_a_relative_bound():
    ends = (mp.tanh(0.75) * (1 + side * mp.mpf(2) ** -11) for side in (-1, 1))
    assert_edges("cuda", "tanh", [0.75], *floats_within(*ends), form="native")


@pytest.mark.parametrize(
    ("profile", "kernel", "inside", "outside"),
    [
        ("vulkan", "sin", [0x40490FDA], [0x40490FDB]),  # The floats around pi.
        ("opencl-relaxed", "divf", [1.0, 2.0**62], [1.0, bits(2.0**62) + 1]),
        ("vulkan", "rcp", [2.0**126], [bits(2.0**126) + 1]),
        ("opencl-full", "cvti", [bits(2.0**31) - 1], [2.0**31]),
    ],
)
def test_outside_its_domain_nothing_is_promised(profile, kernel, inside, outside):
    assert [outcome(profile, kernel, x, 5.0) for x in (inside, outside)] == ["fail", "unjudged"]


@pytest.mark.parametrize(
    ("profile", "addend", "first", "last"),
    [
        ("opencl-full", 0.75, ONE + 1, ONE + 1),
        ("opencl-embedded", 0.75, ONE, ONE + 1),
        ("opencl-embedded", 0.25, ONE, ONE),
        ("vulkan", 0.25, ONE, ONE + 1),
        ("vulkan", 2.0**-80, ONE, ONE + 1),
        ("vulkan", 1.0, ONE + 1, ONE + 1),
    ],
)
def test_what_correctly_rounded_means(profile, addend, first, last):
    assert_edges(profile, "add", [1.0, addend * 2.0**-23], first, last)


@pytest.mark.parametrize(
    ("kernel", "operands", "output", "expected"),
    [
        ("ftz", [NORMAL], 0x00400000, "pass"),
        ("ftz", [NORMAL], 0, "flushed"),
        ("ftz", [NORMAL], SIGN, "flushed"),
        ("ftz", [2 * NORMAL], 0, "fail"),
        ("add", [0x80800000, 0x807FFFFF], 0x80FFFFFF, "pass"),
        ("add", [0x80800000, 0x807FFFFF], 0x80800000, "flushed"),
        ("add", [0x80800000, 0x807FFFFF], 0x80800001, "fail"),
        ("add", [0x80800000, 0x807FFFFF], 0, "fail"),
        ("add", [0x00400000, 0x00600000], 0x00600000, "flushed"),  # Only one operand.
        ("fmaf", [0.5, NORMAL, 0x00600000], 0, "flushed"),  # An operand, and then the result.
        ("ln", [1], SIGN | INF, "flushed"),
        ("mul", [NORMAL, ONE - 1], 0, "flushed"),  # Subnormal only before rounding.
    ],
)
def test_the_four_outcomes_of_flushing(kernel, operands, output, expected):
    assert outcome("opencl-full", kernel, operands, output) == expected
    unflushed = "pass" if expected == "pass" else "fail"
    assert outcome("cuda", kernel, operands, output) == unflushed


def test_a_zero_operand_loses_its_sign_only_by_a_flush_or_by_leave():
    assert outcome("opencl-full", "rcp", [SIGN | 1], INF) == "flushed"
    assert outcome("opencl-full", "rcp", [SIGN], INF) == "fail"
    assert outcome("opencl-full", "rcp", [SIGN], INF, options="-cl-no-signed-zeros") == "pass"
    assert outcome("vulkan", "atan2", [SIGN, -1.0], 0x40490FDB) == "pass"


def test_a_limit_that_comes_out_infinite_promises_nothing():
    profile = custom('exp = { ulp = "(x > 0) + (x > 0) + 1 / (x - 1)" }')
    assert outcome(profile, "exp", [1.0], 5.0) == "unjudged"
    assert_edges(profile, "exp", [2.0], 0x40EC7323, 0x40EC7328)


def test_cuda_may_flush_only_when_told_to():
    assert outcome("cuda", "ftz", [NORMAL], 0, options="--ftz=true") == "flushed"
    assert outcome("cuda", "ftz", [NORMAL], 0, options="--use_fast_math --ftz=false") == "fail"
    assert outcome("cuda", "ftz", [NORMAL], 0, options="-DNO_use_fast_math") == "fail"


@pytest.mark.parametrize(
    ("kernel", "operands", "output", "opencl", "vulkan"),
    [
        ("sqrt", [-1.0], 0xFFC12345, "pass", "unjudged"),
        ("sqrt", [-1.0], 0, "fail", "unjudged"),
        ("exp", [1.0], NAN, "fail", "fail"),
        ("exp", [1.0], INF, "fail", "fail"),
        ("exp", [INF], FLT_MAX, "fail", "unjudged"),
        ("tanh", [INF], ONE - 1, "fail", "unjudged"),
        ("tanh", [46.0], NAN, "fail", "fail"),
        ("cos", [0], ONE - 1, "fail", "pass"),
        ("atan", [INF], 0x3FC90FDB + 4, "pass", "unjudged"),  # No float is pi/2.
        ("sin", [SIGN], 0, "fail", "pass"),
        ("sub", [1.0, 1.0], SIGN, "fail", "pass"),
        ("sin", [1e-7], 0, "fail", "pass"),
        ("roundeven", [2.5], 3.0, "fail", "fail"),
        ("round", [2.5], 3.0, "pass", "pass"),
        ("cvti", [-0.5], SIGN, "fail", "pass"),
        ("sin", [NORMAL], 0.0078, "fail", "fail"),
        ("fmaf", [0x3F7288D0, 0x34F91A50, 0xBE7916C0], 0xBE7916A3, "pass", "pass"),
        ("fmaf", [0x3F7288D0, 0x34F91A50, 0xBE7916C0], 0xBE7916A2, "fail", "pass"),
    ],
)
def test_special_values_and_faults_from_the_field(kernel, operands, output, opencl, vulkan):
    found = [outcome(profile, kernel, operands, output) for profile in ("opencl-full", "vulkan")]
    assert found == [opencl, vulkan]


def test_options_release_special_values():
    assert outcome("opencl-full", "sqrt", [-1.0], 0, options="-cl-finite-math-only") == "unjudged"
    assert outcome("opencl-full", "sin", [SIGN], 0, options="-cl-no-signed-zeros") == "pass"
    assert outcome("opencl-full", "sin", [1.0], 5.0, form="native") == "unjudged"


@pytest.mark.parametrize(("overflow", "last"), [("2^128", INF - 2), ("FLT_MAX", INF - 3)])
def test_an_infinity_passes_near_overflow(overflow, last):
    profile = custom("mul = { ulp = 2.5 }", f'overflow = "{overflow}"')
    assert [outcome(profile, "mul", [x, 1.0], INF) for x in (last, last - 1)] == ["pass", "fail"]


def test_a_result_far_past_overflow_must_be_infinite():
    assert outcome("opencl-full", "exp", [100.0], FLT_MAX) == "fail"
    assert outcome("opencl-full", "exp", [100.0], INF) == "pass"


def test_inherited_accuracy_is_the_range_of_the_expression():
    sin, cos, slack = mp.sin(1), mp.cos(1), mp.mpf(2) ** -11
    (least_sin, most_sin), (least_cos, most_cos) = (
        map(value, floats_within(v - slack, v + slack)) for v in (sin, cos)
    )
    low = least_sin / most_cos - 2.5 * mp.mpf(2) ** -23
    high = most_sin / least_cos + 2.5 * mp.mpf(2) ** -23
    first, last = floats_within(low, high)
    assert_edges("wgsl", "tan", [1.0], first, last)
    # Vulkan widens it about the exact value, by its worse end.
    mirrored, _ = floats_within(2 * mp.tan(1) - value(last), high)
    assert mirrored < first
    assert_edges("vulkan", "tan", [1.0], mirrored, last)


def test_an_inherited_fma_may_be_fused_or_not():
    x = ONE + 0x801  # Its square is just over a tie, and the subtraction leaves what was rounded.
    exact = value(x) ** 2
    first, last = (bits(float(value(b) - 1)) for b in floats_within(exact - 2**-23, exact + 2**-23))
    assert first < reference_of("fmaf", x, x, -1.0).bits[0] < last
    assert_edges("wgsl", "fmaf", [x, x, -1.0], first, last)


def test_an_inherited_root_and_power():
    quarter_gap = mp.mpf(2) ** -24
    least, most = map(value, floats_within(*(1 / mp.sqrt(3) + n * quarter_gap for n in (-2, 2))))
    ends = floats_within(1 / most - 5 * quarter_gap, 1 / least + 5 * quarter_gap)
    assert_edges("wgsl", "sqrt", [3.0], *ends)
    # log2(4) is 2 less 3 or plus 1 floats; times 3, either neighbour; exp2 then adds 3 + 2 * 6.
    low, high = (mp.power(2, value(bits(6.0) + steps)) for steps in (-3, 2))
    ends = floats_within(low - 15 * mp.mpf(2) ** -18 + 2**-36, high + 15 * mp.mpf(2) ** -17)
    assert_edges("wgsl", "powf", [4.0, 3.0], *ends)


@pytest.mark.parametrize(
    ("kernel", "operands"), [("tan", [0x3FC90FDB]), ("powf", [-2.0, 2.0]), ("tanh", [100.0])]
)
def test_an_expression_that_could_give_anything_promises_nothing(kernel, operands):
    assert outcome("vulkan", kernel, operands, NAN) == "unjudged"


@pytest.mark.parametrize(
    ("kernel", "operands", "output", "expected"),
    [
        ("round", [2.5], 3.0, "pass"),
        ("round", [2.25], 3.0, "fail"),
        ("minf", [NAN, 1.0], 1.0, "pass"),
        ("minf", [NAN, 1.0], 2.0, "fail"),
        ("minf", [0, SIGN], SIGN, "fail"),
        ("fmin", [0, SIGN], 0, "pass"),
        ("fmin", [0, 0], SIGN, "fail"),
        ("cvti", [1e20], -(2.0**31), "pass"),
        ("cvti", [1.5], 2.0, "fail"),
        ("half", [1.0007], 1.0, "pass"),
        ("half", [1.0007], 1 + 2.0**-9, "fail"),
        ("packhalf", [1.0007, 1e9], 0x7BFF3C00, "pass"),
        ("packhalf", [1.0007, 2.0], 0x40013C00, "fail"),
        ("add", [INF, SIGN | INF], 0x7FFFFFFF, "pass"),
        ("absf", [SIGN], SIGN, "fail"),
        ("ftz", [NORMAL], 0, "fail"),
        ("bitcount", [3], 3, "fail"),
        ("frexpexp", [INF], 7, "unjudged"),
        ("sin", [1.0], 5.0, "unjudged"),
    ],
)
def test_exact_leaves_to_the_device_only_what_the_catalogue_does(
    kernel, operands, output, expected
):
    assert outcome("exact", kernel, operands, output) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_right_answers_never_fail_and_wrong_ones_do(name):
    profile = load_profile(name, PLAIN)
    for kernel in map(CATALOGUE.get, SPECIFICATIONS[name].kernels):
        operands = np.hstack(list(sample(kernel, 600, 0)))
        right = oracle.reference(kernel, operands).bits
        found = judge(profile, kernel, operands, right)
        assert (~found.unjudged).sum() >= 30, kernel.name
        is_redefined = name == "wgsl" and kernel.name in WGSL_REDEFINES
        assert is_redefined or not found.violates.any(), kernel.name
        is_unbounded = name == "c" and kernel.name in ANY_NUMBER_IN_C
        spoilt = np.full_like(right, NAN) if is_unbounded else right ^ np.uint32(0x2000_0000)
        wrong = judge(profile, kernel, operands, spoilt)
        assert wrong.violates.sum() >= 30, kernel.name


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_nothing_but_a_nan_passes_for_the_nan_of_ordinary_operands(name):
    profile, tried = load_profile(name, PLAIN), 0
    requires_nans = name in ("opencl-full", "opencl-embedded", "cuda", "metal-precise", "c")
    for kernel in (k for k in map(CATALOGUE.get, SPECIFICATIONS[name].kernels) if k.is_float):
        operands = np.hstack(list(sample(kernel, 300, 0)))
        is_ordinary = ((operands & INF != 0) & (operands & INF != INF)).all(axis=0)
        operands = operands[:, is_ordinary & (oracle.reference(kernel, operands).bits == NAN)]
        for output in (0, 1, ONE, FLT_MAX, INF):
            found = judge(profile, kernel, operands, np.full_like(operands[0], output))
            rejected = found.violates if requires_nans else found.violates | found.unjudged
            assert rejected.all(), (kernel.name, output)
        tried += operands.shape[1]
        # Where NaNs are undefined, it must still be this kernel's numbers that are judged.
        ordinary = column(*ordinary_operands(kernel.name)[0])[:, None]
        assert judge(profile, kernel, ordinary, column(NAN)).violates.all(), kernel.name
    assert tried > 0


@pytest.mark.parametrize(("name", "limit"), [("exp", 3), ("divf", 2.5), ("powf", 16), ("tan", 5)])
def test_on_ordinary_lanes_the_verdict_is_the_error_against_the_limit(name, limit):
    kernel = CATALOGUE[name]
    operands = np.hstack(list(sample(kernel, 20_000, 1)))
    right = oracle.reference(kernel, operands).bits
    sizes = np.vstack([operands, right]) & INF
    ordinary = ((sizes > NORMAL) & (sizes < INF - NORMAL)).all(axis=0) & (operands[0] != ONE)
    steps = np.random.default_rng(0).integers(-2 * limit, 2 * limit, ordinary.sum())
    outputs = (right[ordinary] + steps).astype(np.uint32)
    found = judge(load_profile("opencl-full", PLAIN), kernel, operands[:, ordinary], outputs)
    clear = np.abs(found.error - limit) > 1e-5
    assert (found.violates == (found.error > limit))[clear].all()
    assert 0.3 < found.violates.mean() < 0.7


def test_the_hosts_mode_changes_no_verdict(changed_mode):
    with changed_mode():
        assert outcome("cuda", "ftz", [NORMAL], 0) == "fail"
        assert_edges("opencl-full", "add", [ONE, 0x33C00000], ONE + 1, ONE + 1)
