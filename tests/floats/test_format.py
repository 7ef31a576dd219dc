import numpy as np
import pytest

from ulpmap import InputError
from ulpmap.floats import distance
from ulpmap.floats.format import BF16, F16, F32, dtype_named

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


def test_distances():
    left, right = np.random.default_rng(0).integers(2**32, size=(2, 9999), dtype=np.uint32)
    assert np.array_equal(F32.ulp(left, right), distance.ulp(left, right))
    left, right = np.array([[0, 1, 0x7E00, 0x7E00], [0x8000, 0x8001, 0xFC01, 0x7C00]], np.uint32)
    assert F16.ulp(left, right).tolist() == [0, 2, 0, distance.INCOMPARABLE]


def test_names():
    names = ["F32", np.float16, np.dtype("float32"), "torch.bfloat16"]
    assert list(map(dtype_named, names)) == [F32, F16, F32, BF16]
    with pytest.raises(InputError, match="f32, f16, bf16; found 'f64'"):
        dtype_named("f64")
