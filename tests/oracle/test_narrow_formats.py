"""The narrow formats and their casts, beside ml_dtypes and gfloat."""

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats

from ulpmap import oracle
from ulpmap.catalogue import Catalogue
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32, INCOMPARABLE
from ulpmap.floats.distance import Class
from ulpmap.floats.text import Range, parse_float
from ulpmap.oracle.grading import grades

PEERS = {
    F16: (np.float16, formats.format_info_binary16),
    BF16: (ml_dtypes.bfloat16, formats.format_info_bfloat16),
    E4M3: (ml_dtypes.float8_e4m3fn, formats.format_info_ocp_e4m3),
    E5M2: (ml_dtypes.float8_e5m2, formats.format_info_ocp_e5m2),
}
narrow = pytest.mark.parametrize("dtype", PEERS, ids=lambda dtype: dtype.name)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def same_floats(found, expected):
    is_nan = np.isnan(expected)
    return np.array_equal(found, expected, equal_nan=True) and np.array_equal(
        np.signbit(found[~is_nan]), np.signbit(expected[~is_nan])
    )


def float32s_for(dtype):
    """Every value of the format, every midpoint, the float32s beside those, and random ones."""
    values = dtype.values(np.arange(dtype.largest_bits + 1))
    points = F32.cast(np.append(values, values + dtype.gap(values) / 2))
    near = (points[:, None] + np.array([0, 1, 2**32 - 1], np.uint32)).ravel()
    anywhere = np.random.default_rng(0).integers(2**32, size=100_000, dtype=np.uint32)
    return np.concatenate([near, near ^ F32.sign, anywhere, F32.cast([np.inf, -np.inf])])


@narrow
def test_every_pattern_has_the_value_that_ml_dtypes_gives_it(dtype):
    patterns = np.arange(2**dtype.width, dtype=f"uint{dtype.width}")
    expected = patterns.view(PEERS[dtype][0]).astype(np.float64)
    assert same_floats(dtype.values(patterns), expected)
    assert (dtype.is_nan(patterns) == np.isnan(expected)).all()
    assert (dtype.is_finite(patterns) == np.isfinite(expected)).all()
    assert dtype.largest == expected[np.isfinite(expected)].max()


@narrow
def test_a_cast_equals_that_of_ml_dtypes(dtype):
    operands = float32s_for(dtype)
    found = oracle.reference(Catalogue(dtype).named("cast"), operands[None])
    expected = operands.view(np.float32).astype(PEERS[dtype][0]).astype(np.float64)
    assert same_floats(dtype.values(found.bits), expected)


@narrow
@pytest.mark.parametrize("saturates", [False, True])
def test_a_cast_equals_that_of_gfloat(dtype, saturates):
    operands = float32s_for(dtype)
    kernel = Catalogue(dtype).named("cast_sat" if saturates else "cast")
    expected = gfloat.round_ndarray(PEERS[dtype][1], F32.values(operands), sat=saturates)
    assert same_floats(dtype.values(oracle.reference(kernel, operands[None]).bits), expected)


NAN, LARGEST = 0x7F, 0x7E


@pytest.mark.parametrize(
    ("name", "operands", "out", "ulp", "error"),
    [
        ("exp", [8], NAN, 0, 0),
        ("exp", [8], LARGEST, 0, 0),
        ("exp", [8], LARGEST - 1, 1, 1),
        ("exp", [8], LARGEST | 0x80, 252, 28),
        ("rcp", [-0.0], NAN, 0, 0),
        ("rcp", [-0.0], LARGEST | 0x80, 0, 0),
        ("add", [448, 16], LARGEST, 0, 0),  # 464 is a tie, which goes to 448.
        ("add", [448, 16], NAN, INCOMPARABLE, np.nan),
        ("add", [448, 18], NAN, 0, 0),
        ("sqrt", [-1], LARGEST, INCOMPARABLE, np.nan),
        ("cast", [500], LARGEST, INCOMPARABLE, np.nan),
        ("cast_sat", [500], NAN, INCOMPARABLE, np.nan),
    ],
)
def test_in_e4m3_both_a_nan_and_the_largest_value_are_right_on_overflow(
    name, operands, out, ulp, error
):
    kernel = Catalogue(E4M3).named(name)
    operand_bits = kernel.operand_dtype.round(operands)[:, None]
    found = grades(oracle.Sample.of(kernel, operand_bits, np.array([out], np.uint32)))
    assert found.ulp[0] == ulp
    assert found.error[0] == pytest.approx(error, nan_ok=True, abs=0)
    assert ulp or list(Class)[found.classes[0]] in (Class.SAME, Class.NAN_BITS)


def test_a_sum_just_above_a_power_of_two_has_the_larger_gap():
    kernel, operands = Catalogue(BF16).named("add"), BF16.round([[1, 1], [1e-30, -1e-30]])
    found = grades(oracle.Sample.of(kernel, operands, BF16.round([1, 1]) + 1))
    assert found.error == pytest.approx([1, 2])


def test_text_and_ranges_in_a_narrow_format():
    assert [parse_float(text, E5M2) for text in ("9", "0x3c", "-inf")] == [0x48, 0x3C, 0xFC]
    assert Range.parse("1.01:1.3").ordinals_in(E4M3) == (0x39, 0x3A)
    assert Range.parse("-inf:inf").ordinals_in(E4M3) == (-LARGEST, LARGEST)
    assert Range.parse("1e6:inf").ordinals_in(F16) == (F16.infinity, F16.infinity)
