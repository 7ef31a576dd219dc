"""The SQL macros give what NumPy gives, in every format."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from ulpmap.floats import E4M3, FORMATS, INCOMPARABLE, distance, rounding
from ulpmap.floats.distance import Class
from ulpmap.oracle import Reference
from ulpmap.warehouse import engine

pytestmark = pytest.mark.parametrize("dtype", FORMATS.values(), ids=FORMATS)


@pytest.fixture(scope="module")
def duck():
    with engine.connect() as connection:
        yield connection


def selected(duck, dtype, expressions, **columns):
    """The format may be a constant or a column, which DuckDB computes in different ways."""
    table = pa.table(columns)
    duck.register("given", table.append_column("name", pa.repeat(dtype.name, len(table))))
    by_constant, by_column = (
        duck.sql(f"SELECT {expressions.format(d=d)} FROM given").to_arrow_table().columns
        for d in (f"'{dtype.name}'", "name")
    )
    found = [column.to_numpy() for column in by_constant]
    np.testing.assert_equal(found, [column.to_numpy() for column in by_column])
    return found


def patterns(dtype):
    """Every pattern of a narrow format, or some of each binade's."""
    if dtype.width < 32:
        return np.arange(2 * dtype.sign, dtype=np.uint32)
    fractions = [0, 1, 0x400000, 0x7FFFFF, 0x123456]
    return (np.arange(512)[:, None] << 23 | fractions).astype(np.uint32).ravel()


def hard_values(dtype):
    """Floats, the midpoints between them, and the doubles and other values beside those."""
    floats = dtype.values(patterns(dtype))
    finite = floats[np.isfinite(floats)]
    midpoints = finite + np.copysign(dtype.gap(finite) / 2, finite)
    anywhere = finite + np.random.default_rng(0).uniform(-2, 2, len(finite)) * dtype.gap(finite)
    beside = [np.nextafter(midpoints, way) for way in (-np.inf, np.inf)]
    return np.concatenate([floats, midpoints, *beside, anywhere, [1e300, -np.inf, -1e-320]])


def test_each_pattern_is_read_alike(duck, dtype):
    bits = patterns(dtype)
    macros = ("is_nan", "ordinal", "canonical", "binade", "float_value")
    *found, values = selected(duck, dtype, ", ".join(f"{m}(a, {{d}})" for m in macros), a=bits)
    binades = dtype.binade(bits & dtype.magnitude_mask) - dtype.bias
    expected = [dtype.is_nan(bits), dtype.ordinal(bits), dtype.canonical(bits), binades]
    np.testing.assert_equal(found, expected)
    numbers = ~dtype.is_nan(bits)
    assert np.isnan(values[~numbers]).all()
    assert values[numbers].tobytes() == dtype.values(bits)[numbers].tobytes()


@pytest.mark.slow
def test_a_number_is_rounded_once(duck, dtype):
    values = hard_values(dtype)
    values = values[~np.isnan(values)]
    (found,) = selected(duck, dtype, "float_bits(x, {d})", x=values)
    np.testing.assert_equal(found, dtype.round(values))
    literals = ("0.1", "3", "'nan'::DOUBLE", "NULL")
    query = ", ".join(f"float_bits({text}, '{dtype.name}')" for text in literals)
    expected = (*dtype.round([0.1, 3, np.nan]).tolist(), None)
    assert duck.sql(f"SELECT {query}").fetchall() == [expected]


@pytest.mark.slow
def test_outputs_are_measured_alike(duck, dtype):
    random = np.random.default_rng(1)
    exact = random.permutation(np.tile(hard_values(dtype), 30 if dtype.width == 8 else 1))[:60_000]
    stored, residual = rounding.round_to(dtype, exact)
    near = (stored + random.integers(-2, 3, len(exact))) % (2 * dtype.sign)
    anywhere = random.choice([*patterns(dtype), *[dtype.quiet_nan] * 50], len(exact))
    out = np.where(random.random(len(exact)) < 0.5, near, anywhere).astype(np.uint32)
    ref = Reference(stored, residual, np.ones(len(out), bool)).beside(dtype, out).bits
    assert (ref != stored).any() == (dtype == E4M3)
    flushed = dtype.canonical(random.choice(np.array([0, 1, dtype.top], np.uint32), len(out)))

    beside, ulp, error, classes, grade = selected(
        duck,
        dtype,
        "reference_beside(a, stored, r, {d}) AS b, ulp(a, b, {d}), ulp_error(a, b, r, {d}), "
        "difference_class(a, b, [f], {d}), grade(a, b, true, {d})",
        a=out, stored=stored, r=residual, f=flushed,
    )  # fmt: skip
    steps = dtype.ulp(out, ref)
    places = distance.classify(dtype, out, ref, flushed[None], np.ones((1, len(out)), bool))
    np.testing.assert_equal(beside, ref)
    np.testing.assert_equal(ulp, np.where(steps == INCOMPARABLE, np.nan, steps))
    np.testing.assert_equal(error, distance.error(dtype, out, ref, residual))
    assert classes.tolist() == [list(Class)[place] for place in places]
    grades = np.where(steps == INCOMPARABLE, 2**32, np.maximum(steps, 0.5))
    np.testing.assert_equal(grade, grades * (out != ref))


@pytest.mark.slow
def test_an_unknown_format_is_an_error(duck, dtype):
    calls = (
        "ulp(1, 1", "ulp(1, 2", "ulp_error(1, 1, 0", "is_nan(1", "binade(1", "ordinal(1",
        "canonical(1", "difference_class(1, 1, []", "float_value(1", "float_bits(1.0",
        "grade(1, 1, true",
    )  # fmt: skip
    for call in calls:
        duck.sql(f"SELECT {call}, '{dtype.name}')").fetchall()
        with pytest.raises(duckdb.Error, match=f"expected the dtype f32, .* found {dtype.name}x"):
            duck.sql(f"SELECT {call}, '{dtype.name}x')").fetchall()
    if dtype.width < 32:
        with pytest.raises(duckdb.Error, match=f"expected the bits of one {dtype.name}"):
            duck.sql(f"SELECT float_value({2 * dtype.sign}, '{dtype.name}')").fetchall()
