"""The integer float arithmetic agrees with the host's, with its own C, and with its inverses."""

import numpy as np
import pytest

import made_up_units as units
from ulpmap.emulation.model.c_file import CFile
from ulpmap.emulation.model.float_steps import Multiplier, Rounding, bit_length
from ulpmap.floats import BF16, E4M3, F16, F32


def magnitudes(dtype, count=20_000):
    drawn = np.random.default_rng(0).integers(0, dtype.largest_bits + 1, count)
    return np.concatenate([drawn, drawn >> dtype.width // 2, [0, dtype.largest_bits]])


def rounded_by_the_host(rounding, exact):
    dtype = rounding.dtype
    values = exact if rounding.to_nearest else dtype.neighbours(exact)[0]
    bits = np.where(exact > dtype.overflow * 2, dtype.largest_bits + 1, dtype.round(values))
    if not rounding.to_nearest:  # The rules of overflow are separate from the direction.
        is_beyond = exact >= dtype.largest + dtype.gap(np.array(dtype.largest))
        bits = np.where(is_beyond, dtype.largest_bits + 1, bits)
    bits = np.minimum(bits, dtype.largest_bits + (not rounding.saturates))
    return np.where(rounding.flushes & (exact < dtype.smallest_normal), 0, bits)


@pytest.mark.parametrize("dtype", [F32, F16, BF16, E4M3], ids=lambda dtype: dtype.name)
def test_rescaling_rounds_as_the_host_does(dtype):
    bits = magnitudes(dtype)
    binades = np.random.default_rng(1).integers(-2 * dtype.bias - 40, 2 * dtype.bias, len(bits))
    for rounding in Rounding.variants(dtype):
        expected = rounded_by_the_host(rounding, np.ldexp(dtype.values(bits), binades))
        assert np.array_equal(rounding.rescaled(bits, binades), expected), rounding


@pytest.mark.parametrize("rounding", Rounding.variants(F16))
def test_the_c_rescales_every_float_as_numpy_does(rounding, cc, tmp_path):
    c = CFile("test_")
    c.define("#include <stdint.h>")
    call = rounding.rescaled_call(c, "both & 0xffffu", "(int)(both >> 16) - 100")
    c.function("", "static uint32_t $entry(uint32_t both)", [f"return {call};"])
    bits, binades = (each.ravel() for each in np.mgrid[: F16.infinity, -100:101:9])
    found = units.built(c.text(), "test_entry", tmp_path)(binades + 100 << 16 | bits)
    assert np.array_equal(found, rounding.rescaled(bits, binades))


@pytest.mark.parametrize("multiplier", Multiplier.variants(F32, 0.6931471805599453), ids=str)
def test_a_product_is_rounded_once_and_can_be_traced_back(multiplier):
    bits = magnitudes(F32)
    exact = F32.values(bits) * F32.values(np.array(multiplier.constant_bits))
    products = multiplier(bits)
    assert np.array_equal(products, rounded_by_the_host(multiplier.rounding, exact))
    is_ordinary = (bits > 2 * F32.smallest_normal_bits) & (bits < F32.largest_bits - 4)
    bits, products = bits[is_ordinary], products[is_ordinary]
    origins = multiplier.origins(products)
    assert ((origins.low <= bits) & (bits <= origins.high)).all()
    assert (multiplier(origins.low - 1) < products).all()
    assert (multiplier(origins.high + 1) > products).all()


@pytest.mark.parametrize("to_nearest", [False, True])
def test_the_origins_of_a_float_are_exactly_the_numbers_that_round_to_it(to_nearest):
    rounding, numbers = Rounding(F16, to_nearest), np.arange(1 << 15)
    bits = rounding(numbers, -20)
    origins = rounding.origins(bits, -20)
    assert np.array_equal(origins.low, np.searchsorted(bits, bits))
    is_complete = bits < bits[-1]
    assert np.array_equal(
        origins.high[is_complete], np.searchsorted(bits, bits + 1)[is_complete] - 1
    )


def test_bit_lengths_are_exact_where_float64_would_round_up():
    values = [0, 1, 2**53 - 1, 2**54 - 1, 2**54, 2**62 - 1]
    assert bit_length(np.array(values)).tolist() == [value.bit_length() for value in values]
