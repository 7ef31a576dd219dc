"""The structure of made-up devices is found. They are in f16, so every input can be compared."""

import re

import numpy as np
import pytest

import made_up_units as units
import ulpmap
from support import ROOT
from ulpmap.floats import F16, FORMATS

BITS = np.arange(1 << 16)
X = F16.values(BITS)
IS_POSITIVE = (X > 0) & (np.inf > X)
FINITE_X = np.where(np.isfinite(X), X, 0)


def toward_zero(values):
    return np.where(np.abs(values) >= 2**16, values, F16.neighbours(values)[0])


def noise(fractions):
    """Up to 3 steps, the same for equal fractions."""
    return np.random.default_rng(0).integers(0, 4, 1025)[np.asarray(fractions).astype(int)]


def power(period, step, *, flushes):
    """Results that are rounded to 11 bits before they underflow, as from a table."""
    significand, exponent = np.frexp(np.abs(FINITE_X))
    periods, place = np.divmod(exponent - 1, period)
    first = F16.values(F16.round(np.ldexp(2 * significand, place) ** (step / period)))
    first = first + 2.0**-10 * noise(np.maximum(2048 * significand - 1024, 0))
    values = np.ldexp(F16.values(F16.round(first)), periods * step)
    return np.where(flushes & (values < 2**-14), 0, values)


def exponential(convert, factor=1.0):
    fixed = convert(np.clip(F16.values(F16.round(FINITE_X * factor)), -99, 99) * 1024)
    whole, fraction = np.divmod(fixed, 1024)
    return np.ldexp(np.floor(1024 * np.exp2(fraction / 1024)) / 1024, whole.astype(int))


def ones_complement(scaled):
    return np.trunc(scaled) - ((scaled < 0) & (np.trunc(scaled) % 1024 != 0))


def logarithm(*, is_ones_complement):
    significand, exponent = np.frexp(np.where(IS_POSITIVE, X, 1))
    t = 2 * significand - 1
    fixed = np.floor(2**18 * (1.34375 * t - 0.34765625 * t * t)) + 40 + (exponent - 1) * 2**18
    return only_if_positive(toward_zero((fixed + (fixed < 0) * is_ones_complement) / 2**18))


def wave(quadrants_ahead):
    turns = toward_zero(np.abs(FINITE_X) * F16.values(F16.round(0.5 / np.pi)))
    quadrant, index = np.divmod(np.floor(turns * 4096) + 1024 * quadrants_ahead, 1024)
    t = np.where(quadrant % 2, 1023 - index, index) / 1024
    sine = toward_zero(np.floor(2**16 * (1.75 * t - 0.75 * t * t)) / 2**16)
    return np.where(quadrant % 4 >= 2, -sine, sine) * (1 if quadrants_ahead else np.copysign(1, X))


def odd(magnitudes):
    return np.copysign(magnitudes, X)


def only_if_positive(values):
    return np.where(IS_POSITIVE, values, np.nan)


DEVICES = {
    "rcp, flushing": ("rcp", lambda: odd(power(1, -1, flushes=True)), "is flushed to zero", 600),
    "rcp, gradual": ("rcp", lambda: odd(power(1, -1, flushes=False)), "rounded to nearest", 600),
    "rsq": ("rsq", lambda: only_if_positive(power(2, -1, flushes=False)), "one of 2 tables", 1200),
    "cbrt": ("cbrt", lambda: odd(power(3, 1, flushes=False)), "one of 3 tables", 1800),
    "exp2, down": ("exp2", lambda: exponential(np.floor), "by rounding down", 200),
    "exp2, inverted": ("exp2", lambda: exponential(ones_complement), "ones' complement", 200),
    "exp": ("exp", lambda: exponential(np.trunc, 1.4423828125), "multiplied by 1.4424", 200),
    "log2, negated": ("log2", lambda: logarithm(is_ones_complement=False), "two's", 64),
    "log2, inverted": ("log2", lambda: logarithm(is_ones_complement=True), "ones'", 64),
    "sin": ("sin", lambda: wave(0), "first quadrant", 64),
    "cos": ("cos", lambda: wave(1), "first quadrant", 64),
}  # fmt: skip


def outputs_of(values):
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(X), F16.round(values()), 0x7FFF)


@pytest.mark.slow
@pytest.mark.parametrize("name", DEVICES)
def test_one_table_explains_every_binade(name, cc, tmp_path):
    kernel, values, finding, most_bytes = DEVICES[name]
    outputs = outputs_of(values)
    model = ulpmap.model(units.store_outputs(kernel, BITS, outputs, dtype="f16"))
    assert np.array_equal(units.built(model.source, model.function, tmp_path)(BITS), outputs)
    assert finding in " ".join(model.findings)
    assert model.exceptions <= 4
    assert model.data_bytes <= most_bytes
    assert (model.checked_inputs, model.unseen_inputs) == (2**16, 0)


def test_unseen_binades_are_guessed_and_declared(cc, tmp_path):
    outputs, seen = outputs_of(DEVICES["rcp, gradual"][1]), (X >= 4) & (X < 8)
    model = ulpmap.model(units.store_outputs("rcp", BITS[seen], outputs[seen], dtype="f16"))
    guessed = units.built(model.source, model.function, tmp_path)(BITS)
    is_ordinary = np.isfinite(X) & (X != 0)
    assert np.array_equal(guessed[is_ordinary], outputs[is_ordinary])
    assert guessed[[0, 0x8000, 0x7C00, 0xFC00, 0x7C01]].tolist() == [
        0x7C00,
        0xFC00,
        0,
        0x8000,
        0x7E00,
    ]
    assert "every input from 0x4400 to 0x47ff (4.0 to 7.9960938)" in model.source
    assert "64,512 inputs were NEVER SEEN" in model.source
    assert not re.search("subnormal|overflow", " ".join(model.findings))


def test_one_binade_of_a_sine_gives_part_of_the_table_and_no_guesses(cc, tmp_path):
    outputs, seen = outputs_of(DEVICES["sin"][1]), (X >= 1) & (X < 2)
    model = ulpmap.model(units.store_outputs("sin", BITS[seen], outputs[seen], dtype="f16"))
    function = units.built(model.source, model.function, tmp_path)
    assert np.array_equal(function(BITS[seen]), outputs[seen])
    assert function([0x3800, 0x4000]).tolist() == [F16.quiet_nan] * 2
    assert model.data_bytes <= 64


def test_a_sparse_run_adds_the_special_cases_to_a_dense_one(cc, tmp_path):
    outputs = outputs_of(DEVICES["rcp, flushing"][1])
    outputs[np.abs(X) < 2**-14] = F16.round(odd(np.inf))[np.abs(X) < 2**-14]
    dense, sparse = (X >= 1) & (X < 2), np.random.default_rng(0).random(len(BITS)) < 0.02
    runs = [units.store_outputs("rcp", BITS[s], outputs[s], dtype="f16") for s in (dense, sparse)]
    model = ulpmap.model(runs)
    assert model.checked_inputs == (dense | sparse).sum()
    guessed = units.built(model.source, model.function, tmp_path)(BITS)
    assert np.array_equal(guessed[~np.isinf(X)], outputs[~np.isinf(X)])


def test_binades_with_no_rule_are_said_to_be_unmodelled(cc, tmp_path, caplog):
    outputs, seen = outputs_of(DEVICES["rsq"][1]), (X >= 1) & (X < 1.5)
    model = ulpmap.model(units.store_outputs("rsq", BITS[seen], outputs[seen], dtype="f16"))
    function = units.built(model.source, model.function, tmp_path)
    assert np.array_equal(function(BITS[seen]), outputs[seen])
    assert function([0x3E00, 0x4000]).tolist() == [F16.quiet_nan] * 2
    assert "not modelled" in model.source
    assert "--every 1:4 may give them all" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [("rcp", "e4m3"), ("exp2", "e5m2"), ("log2", "e4m3"), ("sin", "e5m2"), ("tanh", "e4m3")],
)
def test_even_noise_is_modelled_exactly(kernel, dtype, cc, tmp_path):
    inputs = np.arange(2 * FORMATS[dtype].sign)
    outputs = np.random.default_rng(len(kernel)).integers(0, 256, len(inputs))
    model = ulpmap.model(units.store_outputs(kernel, inputs, outputs, dtype=dtype))
    assert np.array_equal(units.built(model.source, model.function, tmp_path)(inputs), outputs)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "kernel"), [("f16", "sigmoid"), ("bf16", "gelu")])
def test_pytorchs_16_bit_functions_are_a_small_part_of_a_plain_table(dtype, kernel, cc):
    model = ulpmap.model(ROOT / "tests" / "data" / f"h100-torch-{dtype}.parquet", kernel=kernel)
    assert model.checked_inputs == 2**16
    assert model.data_bytes < 2 * 2**16 / 20
