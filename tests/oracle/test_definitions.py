"""The oracle for definitions: beside MPFR, beside the built-in kernels, and where formulas fail."""

import math
import random
import re
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
from gmpy2 import mpfr

from mpfr_peer import ACTIVATIONS, MPFR, bits_in, context_of
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.catalogue.defined import BUILT_IN, FUNCTIONS
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import BF16, F16, F32, FORMATS
from ulpmap.floats.mode import default_mode
from ulpmap.floats.rounding import round_to
from ulpmap.oracle.definitions import intervals, lanes, ranges

every_format = pytest.mark.parametrize("dtype", FORMATS.values(), ids=FORMATS)


def defined(text, dtype=F32):
    return Catalogue.of(dtype, {"mine": text}).named("mine")


def result(text, *operands, dtype=F32):
    """The reference's value, or None if there is none."""
    right = oracle.reference(defined(text, dtype), dtype.round(operands)[:, None])
    return dtype.values(right.bits).item() if right.defined[0] else None


def operands_for(kernel, count, seed=0):
    return next(sample(kernel, count, seed))[:, :count]


def assert_same(kernel, operand_bits, found, expected):
    """Equal references, on the same side of every power of two, with residuals that agree."""
    dtype = kernel.dtype
    size = expected.bits & dtype.magnitude_mask
    is_power = (size & dtype.fraction_mask == 0) & (size > dtype.smallest_normal_bits)
    is_wrong = (found.bits != expected.bits) | (np.abs(found.residual - expected.residual) > 1024)
    is_wrong |= is_power & ((found.residual > 0) != (expected.residual > 0))
    is_wrong &= found.defined & expected.defined
    assert not is_wrong.any(), (kernel.definition, kernel.operand_values(operand_bits[:, is_wrong]))


def in_mpfr(text, operands, precision):
    """None if a step overflows, underflows or is not a number, where MPFR is no judge."""
    functions = {name: MPFR.get(function.name) for name, function in FUNCTIONS.items()}
    code = re.sub(r"(?<![\w.])(\d+\.?\d*)", r"mpfr('\1')", text)
    with gmpy2.context(precision=precision) as context:
        names = dict(zip("xyz", map(mpfr, operands), strict=False))
        value = eval(code, functions | names | {"mpfr": mpfr, "pi": gmpy2.const_pi()})
        is_judge = not (context.overflow or context.underflow or context.divzero or context.invalid)
    return value if is_judge and value else None


def check_against_mpfr(kernel, text, operand_bits):
    """Returns how many lanes MPFR could judge: those on which two precisions agree."""
    right, dtype, judged = oracle.reference(kernel, operand_bits), kernel.dtype, 0
    for lane, operands in enumerate(kernel.operand_values(operand_bits).T.tolist()):
        if not all(map(math.isfinite, operands)):
            continue
        rough, fine = (in_mpfr(text, operands, precision) for precision in (700, 1400))
        if rough is None or fine is None:
            continue
        with gmpy2.context(precision=1400):
            nearby = [fine * (1 + sign * mpfr(2) ** -500) for sign in (-1, 1)]
        with context_of(dtype):
            expected = {bits_in(dtype, each * 1) for each in (rough, *nearby)}
        if len(expected) == 1:
            assert right.defined[lane], (text, operands)
            assert right.bits[lane] == expected.pop(), (text, operands)
            judged += 1
    return judged


@pytest.mark.slow
@every_format
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_the_activations_equal_mpfr(name, dtype):
    kernel = CATALOGUE[name].in_format(dtype)
    operand_bits = operands_for(kernel, 300)
    assert check_against_mpfr(kernel, ACTIVATIONS[name], operand_bits) > 100


def random_formula(draw, depth, operands):
    if not depth:
        return draw.choice([*operands, *operands, "0.1", "2", "0.5", "3", "pi"])
    a, b, c = (random_formula(draw, draw.randrange(depth), operands) for _ in range(3))
    unary = "exp tanh erf erfc sin cos atan log1p expm1 sqrt ln abs asinh cbrt exp2 cosh log2 floor"
    return draw.choice(
        [
            *(f"({a} {sign} {b})" for sign in "+-*/"),
            *(
                f"{draw.choice(unary.split())}({each})"
                for each in (a, b, c, f"{a} * {operands[0]}")
            ),
            f"(-{a}) ** {draw.choice(['2', '3', '-1'])}",
            f"abs({a}) ** {draw.choice(['0.5', '1.5', b])}",
            f"({a} if {operands[-1]} < {draw.choice(['0.5', '2'])} else {c})",
            f"hypot({a}, {b})",
            f"(1 {draw.choice('+-')} {draw.choice(['erf', 'tanh', 'cos', 'exp'])}({a}))",
            draw.choice([f"(exp({a}) - 1)", f"ln({a} + 1)"]),
        ]
    )


@pytest.mark.slow
@every_format
def test_random_definitions_equal_mpfr(dtype):
    draw, judged = random.Random(dtype.name), 0
    for seed in range(40):
        operands = "xyz"[: draw.choice([1, 1, 2, 3])]
        text = f"{random_formula(draw, 3, operands)} {draw.choice('+-*/')} {operands[-1]}"
        kernel = defined(text, dtype)
        judged += check_against_mpfr(kernel, text, operands_for(kernel, 4000, seed)[:, :25])
    assert judged > 400


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [F32, BF16], ids=["f32", "bf16"])
@pytest.mark.parametrize(
    "name", [name for name, k in BUILT_IN.items() if name in FUNCTIONS and not k.ends_with_integer]
)
def test_each_function_means_what_its_kernel_does(name, dtype):
    """Both in float64 and lane by lane. Only a form such as 0 / 0 may lack a reference."""
    built_in = BUILT_IN[name].in_format(dtype)
    kernel = defined(f"{name}({', '.join('xyz'[: built_in.arity])})", dtype)
    operand_bits = operands_for(built_in, 3000)[:, :1000]
    expected, found = (oracle.reference(each, operand_bits) for each in (built_in, kernel))
    assert (found.defined | ~expected.defined | dtype.is_nan(expected.bits)).all()
    assert_same(kernel, operand_bits, found, expected)
    assert_same(
        kernel, operand_bits[:, :200], by_lane(kernel, operand_bits[:, :200]), expected[:200]
    )


def by_lane(kernel, operand_bits):
    operands = kernel.operand_values(operand_bits).T.tolist()
    values = [lanes.settled(kernel.expression, kernel.dtype, lane) for lane in operands]
    return reference_from(kernel, np.array(values, float), [v is not None for v in values])


def reference_from(kernel, values, is_settled):
    with default_mode():
        return oracle.Reference(*round_to(kernel.dtype, values), np.array(is_settled))


NAIVE = {
    "gelu": "0.5 * x * (1 + erf(x / sqrt(2)))",
    "gelu_tanh": "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))",
    "sigmoid": "exp(x) / (1 + exp(x))",
    "silu": "x * (1 + tanh(x / 2)) / 2",
    "softplus": "log(1 + exp(x))",
    "tanh": "(exp(x) - exp(-x)) / (exp(x) + exp(-x))",
    "expm1": "e ** x - 1",
    "erfc": "1 - erf(x)",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"), [*NAIVE.items(), ("gelu", "x / 2 + x / 2 * erf(x / sqrt(2))")]
)
def test_a_formula_that_cancels_or_overflows_has_the_same_references(name, text):
    kernel, every_input = defined(text, BF16), np.arange(2**16, dtype=np.uint32)[None]
    found = oracle.reference(kernel, every_input)
    assert found.defined[BF16.is_finite(every_input[0])].all()
    expected = oracle.reference(CATALOGUE[name].in_format(BF16), every_input)
    is_number = ~BF16.is_zero(every_input[0])  # e ** -0 - 1 is +0, where expm1(-0) is -0.
    assert_same(kernel, every_input[:, is_number], found[is_number], expected[is_number])


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", [*NAIVE.values(), "x - tanh(x)", "sin(x) / x", "1.5 * silu(x)", "exp(x * x) - x"]
)
def test_the_three_ways_to_settle_a_lane_agree(text):
    kernel = defined(text)
    firsts = F32.cast([1e-44, 1e-39, 2e-20, 1e-14, 1e-5, 0.5, 3, 12, 40, 90, 1e9, 2.0**100])
    operand_bits = (firsts[:, None] + np.arange(8, dtype=np.uint32)).ravel()
    operand_bits = np.append(operand_bits, operand_bits | F32.sign)[None]
    operands, expected = kernel.operand_values(operand_bits), by_lane(kernel, operand_bits)
    assert expected.defined.all()
    with default_mode():
        ways = [
            intervals.at_points(kernel.expression, operands),
            ranges.bounds(kernel.expression, operands[0], least_lanes=4),
        ]
        found = [reference_from(kernel, *bounds.settled(F32)) for bounds in ways]
    for each in found:
        assert each.defined.sum() > 20
        assert_same(kernel, operand_bits, each, expected)


@pytest.mark.parametrize(
    ("text", "operand", "expected"),
    [
        ("-x ** 2", 3, -9),
        ("2 ** -x", 3, 0.125),
        ("2 ** x ** 2", 3, 512),
        ("1 / 2 * x", 3, 1.5),
        ("(0.1 + 0.2 - 0.3) * 1e60 + x", 1, 1),
        ("(x + 1e400 - 1e400) * 0x1.8p1", 2, 6),
        ("(x + 2 ** -24) / 3 * 3", 1, 1),  # A tie, which goes to the even float.
        ("x + 2 ** -24 + exp(-1e30)", 1, 1 + 2**-23),
        ("(1 - cos(x)) / x ** 2", 1e-45, 0.5),
        ("log(1 + exp(x)) - x", 100, float(np.float32(math.exp(-100)))),
        ("log(exp(x) + exp(2 * x)) / x", 3e38, 2),
        ("exp(-exp(x))", 1e38, 0.0),
        ("1 + erf(x)", -1e38, 0.0),
        ("x * (1 + erf(x))", -1e38, -0.0),
        ("sin(pi * x)", -3, -0.0),
        ("x - x", 5, 0.0),
        ("exp(x) - 1", -0.0, 0.0),
        ("log(1 + x)", -0.0, 0.0),
        ("1 - exp(x)", 0.0, 0.0),
        ("1 - tanh(x)", math.inf, 0.0),
        ("1 - cos(x)", math.inf, math.nan),
        ("-0 * x", 5, -0.0),
        ("1 / x", -0.0, -math.inf),
        ("sqrt(x)", -1, math.nan),
        ("atan(x) / pi", math.inf, 0.5),
        ("(x > 0) * x + 2 * (1 < x <= 3)", 3, 5),
        ("where(isnan(x), 7, x)", math.nan, 7),
        ("1 if x == 0 else sin(x) / x", 0, 1),
        ("1 if tanh(x) < 1 else 0", 1e30, 1),
        # Mathematics gives these no value, or no precision can find it.
        ("sin(x) / x", 0, None),
        ("x * tanh(log1p(exp(x)))", -math.inf, None),
        ("x - x", math.inf, None),
        ("sin(x) ** 2 + cos(x) ** 2 - 1", 1, None),
        ("(x + 2 ** -24) * sqrt(2) * sqrt(2) / 2", 1, None),
        ("1 if sin(x) ** 2 + cos(x) ** 2 < 1 else 0", 1, None),
    ],
)
def test_a_definition_is_mathematics(text, operand, expected):
    assert repr(result(text, operand)) == repr(expected if expected is None else float(expected))


def test_a_result_is_rounded_once_and_not_through_float32():
    assert result("x + 2 ** -11 + 2 ** -40", 1, dtype=F16) == 1 + 2**-10
    assert result("x + 2 ** -11", 1, dtype=F16) == 1


def test_the_exact_value_can_be_shown_and_compared():
    sigmoid, one = CATALOGUE["sigmoid"], F32.cast([1.0])
    assert oracle.digits(sigmoid, one, 20) == "0.73105857863000487925..."
    assert oracle.compare(sigmoid, F32.cast([1e30]), Fraction(1)) == -1
    assert oracle.compare(sigmoid, F32.cast([0.0]), Fraction(1, 2)) == 0
    assert oracle.unrounded(defined("exp(x)"), F32.cast([[1e30]])) > 2.0**130


def test_a_range_of_operands_is_enclosed():
    lows, highs = np.array([[-1.0, 2.0, -1.0], [3.0, 4.0, 4.0]])
    low, high = intervals.enclose(CATALOGUE["sigmoid"].expression, [(lows, highs)])
    assert np.allclose([low, high], 1 / (1 + np.exp([-lows, -highs])))
    assert (low < 1 / (1 + np.exp(-lows))).all()
    assert np.isnan(intervals.enclose(defined("ln(x)").expression, [(lows, highs)])[0][0])
