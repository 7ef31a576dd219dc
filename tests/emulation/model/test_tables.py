"""Tables meet every target, their C agrees with them, and made-up hardware is recovered."""

import numpy as np
import pytest

import made_up_units as units
from ulpmap.emulation.model.c_file import CFile
from ulpmap.emulation.model.tables import Corrections, Table, Targets


@pytest.fixture
def in_c(cc, tmp_path):
    """The low 32 bits of what the C of a table, or of corrections, gives."""

    def call(owner, indices):
        c = CFile("test_")
        c.define("#include <stdint.h>")
        value = owner.call(c, "index")
        c.function("", "static uint32_t $entry(uint32_t index)", [f"return (uint32_t){value};"])
        return units.built(c.text(), "test_entry", tmp_path)(indices)

    return call


@pytest.fixture
def fitted(in_c):
    def fit(low, high=None):
        high, indices = low if high is None else high, np.arange(len(low))
        table = Table.fit(Targets(low, high))
        values = table(indices)
        assert ((low <= values) & (values <= high)).all()
        assert np.array_equal(in_c(table, indices), values % 2**32)
        return table

    return fit


@pytest.mark.parametrize("make", [units.table, units.lines])
def test_a_table_or_lines_take_no_more_than_the_hardwares(make, fitted):
    unit = make(1, index_bits=17)
    assert fitted(unit.values).size <= unit.true_bytes + 16


@pytest.mark.slow
@pytest.mark.parametrize("arithmetic", units.ARITHMETIC)
def test_quadratics_are_recovered_with_their_arithmetic(arithmetic, fitted):
    unit = units.quadratics(1, 19, arithmetic)
    table = fitted(unit.values)
    assert (len(table.pieces.c0), table.corrected) == (64, 0)
    assert table.size < 1.5 * unit.true_bytes


@pytest.mark.slow
def test_a_few_outliers_cost_only_their_own_corrections(fitted):
    unit = units.quadratics(3, 18, "exact")
    unit.values[[0, 70_000, 200_001]] += [5, -1, 2]
    table = fitted(unit.values)
    assert table.corrected == 3
    assert table.size < 2 * unit.true_bytes


def test_an_exact_first_entry_does_not_hide_that_low_bits_are_ignored(fitted):
    values = units.lines(1, index_bits=20).values
    values[0] = 2**24
    table = fitted(values)
    assert (table.ignored_bits, table.corrected, len(table.pieces.c0)) == (5, 1, 32)


def test_a_correctly_rounded_function_is_exact_through_its_corrections(fitted):
    table = fitted(np.rint(2**20 * np.sqrt(1 + np.arange(2**15) / 2**15)).astype(np.int64))
    assert table.corrected
    assert table.size < 2**15 // 16


@pytest.mark.parametrize("count", [1, 2, 8, 1024])
def test_noise_takes_no_more_than_its_own_bits(count, fitted):
    values = np.random.default_rng(count).integers(-(2**19), 2**19, count)
    assert fitted(values).size <= count * 20 / 8 + 16


def test_values_that_are_seen_rounded_or_not_at_all_are_still_recovered(fitted):
    unit = units.quadratics(4, 17, "exact")
    low, high = unit.values & ~3, unit.values | 3
    unseen = np.random.default_rng(0).random(len(low)) < 0.3
    unknown = Targets.unknown(len(low))
    table = fitted(np.where(unseen, unknown.low, low), np.where(unseen, unknown.high, high))
    assert (len(table.pieces.c0), table.corrected) == (64, 0)


@pytest.mark.parametrize(("count", "span"), [(1, 99), (2, 2**32), (500, 2**31), (700, 1000)])
def test_corrections_give_their_amounts_and_otherwise_zero(count, span, in_c):
    random = np.random.default_rng(count)
    keys = np.sort(random.choice(span, count, replace=False)) + (2**32 - span) // 2
    amounts = random.integers(1, 9, count) * random.choice([-1, 1], count)
    asked = np.concatenate([keys, keys - 1, keys + 1, [0, 2**32 - 1]])
    by_key = dict(zip(keys.tolist(), amounts.tolist(), strict=True))
    expected = np.array([by_key.get(key, 0) for key in asked.tolist()])
    corrections = Corrections(keys, amounts)
    assert np.array_equal(corrections.at(asked), expected)
    assert np.array_equal(in_c(corrections, asked), expected % 2**32)
    assert corrections.size <= min(5 * count, span) + 32
