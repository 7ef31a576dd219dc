from fractions import Fraction

import duckdb
import numpy as np
import pytest

from ulpmap import InputError
from ulpmap.floats import BF16, F16, F32, INCOMPARABLE, format_named

NARROW = pytest.mark.parametrize("dtype", [F16, BF16], ids=lambda dtype: dtype.name)


@NARROW
def test_every_pattern_rounds_to_itself(dtype):
    bits = np.arange(1 << 16, dtype=np.uint32)
    expected = np.where(dtype.is_nan(bits), dtype.quiet_nan, bits)
    assert np.array_equal(dtype.is_nan(bits), np.isnan(dtype.values(bits)))
    assert np.array_equal(dtype.round(dtype.values(bits)), expected)


@NARROW
def test_every_midpoint_ties_to_even_and_a_hair_decides(dtype):
    below = np.arange(dtype.infinity, dtype=np.uint32)
    above = np.minimum(dtype.values(below + 1), 2.0 ** (dtype.max_exponent + 1))
    middle = (dtype.values(below) + above) / 2
    assert np.array_equal(dtype.round(middle), below + below % 2)
    assert np.array_equal(dtype.round(np.nextafter(middle, 0)), below)
    assert np.array_equal(dtype.round(-np.nextafter(middle, np.inf)), below + 1 | dtype.sign)


def test_known_patterns():
    values = [1.0, -2.0, 1e300, -1e-300, np.nan]
    assert F16.round(values).tolist() == [0x3C00, 0xC000, 0x7C00, 0x8000, 0x7E00]
    assert BF16.round(values).tolist() == [0x3F80, 0xC000, 0x7F80, 0x8000, 0x7FC0]
    assert F32.round(-np.nan) == 0x7FC00000
    assert F16.shown(0x3E00) == "1.5 (0x3e00)"


def test_a_changed_host_mode_changes_nothing(changed_mode):
    with changed_mode():
        found = [F32.round(2.0**-149), F16.round(1 + 2.0**-11), BF16.values(np.uint32(1))]
    assert found == [1, 0x3C00, 2.0**-133]


@pytest.mark.parametrize(("dtype", "numpy_type"), [(F32, np.float32), (F16, np.float16)])
def test_the_constants_are_those_of_numpy(dtype, numpy_type):
    info = np.finfo(numpy_type)
    assert (dtype.epsilon, dtype.largest) == (info.eps, info.max)
    assert dtype.smallest_normal == info.smallest_normal
    assert dtype.smallest_subnormal == info.smallest_subnormal
    assert (dtype.min_exponent, dtype.max_exponent + 1) == (info.minexp, info.maxexp)


def test_sql_and_device_code_are_given_the_constants():
    assert "#define F32_INFINITY 0x7f800000u\n" in F32.c_defines()
    assert "#define F16_MIN_EXPONENT (-14)\n" in F16.c_defines()
    with duckdb.connect() as connection:
        connection.execute("".join(BF16.sql_macros().values()))
        found = connection.sql("SELECT bf16_quiet_nan(), bf16_subnormal_exponent()").fetchall()[0]
    assert found == (0x7FC0, -133)


@NARROW
def test_a_fraction_rounds_as_the_float64_that_equals_it(dtype):
    values = np.random.default_rng(0).integers(1, 2**14, 2000) * 2.0 ** np.arange(
        -150, 150, 0.15
    ).astype(int)
    assert [dtype.round_fraction(Fraction(value)) for value in values] == dtype.round(
        values
    ).tolist()


def test_neighbours_lie_on_each_side():
    inward, outward = F16.neighbours(np.array([1 + 2.0**-11, -(2.0**-30), 7e4, 0.5]))
    assert inward.tolist() == [1, 0, 65504, 0.5]
    assert outward.tolist() == [1 + 2.0**-10, -(2.0**-24), np.inf, 0.5]


def test_distances():
    left, right = np.array([[0, 1, 0x7E00, 0x7E00], [0x8000, 0x8001, 0xFC01, 0x7C00]], np.uint32)
    assert F16.ulp(left, right).tolist() == [0, 2, 0, INCOMPARABLE]


def test_names():
    names = ["F32", np.float16, np.dtype("float32"), "torch.bfloat16"]
    assert list(map(format_named, names)) == [F32, F16, F32, BF16]
    with pytest.raises(InputError, match="f32, f16, bf16, e4m3, e5m2; found 'f64'"):
        format_named("f64")
