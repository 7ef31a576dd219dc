from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import INF, NAN, ONE, SIGN, column, reference_of
from ulpmap.floats import F32, INCOMPARABLE, distance
from ulpmap.floats.distance import Class
from ulpmap.warehouse import engine

LARGEST = 0x7F7FFFFF

patterns = st.one_of(
    st.integers(0, 2**32 - 1),
    st.builds(
        lambda sign, exponent, fraction: sign | exponent << 23 | fraction,
        st.sampled_from([0, SIGN]),
        st.sampled_from([0, 1, 2, 126, 127, 128, 254, 255]),
        st.sampled_from([0, 1, 2, 0x400000, 0x7FFFFE, 0x7FFFFF]),
    ),
)


@st.composite
def lanes(draw):
    """An output, a reference, a residual that the reference could have, and a flushed output."""
    ref = draw(patterns)
    out = draw(patterns | st.integers(-3, 3).map(lambda step: (ref + step) % 2**32))
    lowest, highest = (-(2**28) if ref % SIGN else 0), (2**28 if ref % SIGN < INF else 0)
    residual = draw(st.integers(lowest, highest)) if ref % SIGN <= INF else 0
    return out, ref, residual, draw(st.none() | st.just(out) | patterns)


@pytest.fixture(scope="module")
def duck():
    with engine.connect() as connection:
        yield connection


@pytest.mark.parametrize(
    ("left", "right", "steps"),
    [
        (0, SIGN, 0),
        (NAN, 0xFFC12345, 0),
        (1, SIGN | 1, 2),
        (ONE, ONE - 1, 1),
        (LARGEST, INF, 1),
        (INF, SIGN | INF, 2 * INF),
        (NAN, INF, INCOMPARABLE),
        (0, 0x7F800001, INCOMPARABLE),
    ],
)
def test_distance_counts_whole_steps(left, right, steps):
    assert F32.ulp(column(left), column(right)).tolist() == [steps]


@pytest.mark.parametrize(
    ("kernel", "operand", "out", "error"),
    [
        ("exp", 1e-30, ONE + 1, 1),  # Just above 1, so the larger gap counts.
        ("exp", -1e-30, ONE + 1, 2),
        ("exp", 0.0, ONE + 1, 2),  # Exactly 1: the smaller gap.
        ("exp", 0.0, ONE - 1, 1),
        ("tanh", 1e30, ONE + 1, 2),
        ("cosh", 1e-30, ONE - 1, 0.5),
        ("exp", 100.0, LARGEST, 1),  # Past 2^128 counts as 2^128.
        ("exp", 100.0, INF, 0),
        ("exp", -1e30, 3, 3),
        ("ftz", 1, 1, 0.5),
        ("absf", 1.0, -1.0, 2**25),
    ],
)
def test_error_uses_the_gap_around_the_exact_value(kernel, operand, out, error):
    right = reference_of(kernel, operand)
    assert distance.error(F32, column(out), right.bits, right.residual) == pytest.approx(
        [error], 1e-7
    )


def exact_error(out, ref, residual):
    """The definition, in rational arithmetic."""

    def value(bits):
        is_infinite = bits % SIGN == INF
        magnitude = 2**128 if is_infinite else Fraction(float(column(bits % SIGN).view("f4")[0]))
        return -magnitude if bits & SIGN else magnitude

    magnitude = ref % SIGN
    upper = magnitude + 1 if residual > 0 or magnitude == 0 else magnitude
    gap = Fraction(value(upper) - value(upper - 1))
    exact = value(ref) + (-1 if ref & SIGN else 1) * Fraction(residual, 2**29) * gap
    return float(abs(value(out) - exact) / gap)


@given(lanes())
def test_error_meets_its_definition(lane):
    out, ref, residual, _ = lane
    (found,) = distance.error(F32, column(out), column(ref), np.array([residual], np.int32))
    nans = (out % SIGN > INF) + (ref % SIGN > INF)
    expected = exact_error(out, ref, residual) if nans == 0 else [None, np.nan, 0][nans]
    assert found == pytest.approx(expected, rel=1e-12, nan_ok=True)


@pytest.mark.slow
@given(st.lists(lanes(), min_size=30, max_size=60))
def test_numpy_and_sql_agree(duck, drawn):
    outs, refs, residuals, maybe_flushed = zip(*drawn, strict=True)
    out, ref, residual = column(*outs), column(*refs), np.array(residuals, np.int32)
    applies = np.array([bits is not None for bits in maybe_flushed])
    flushed = F32.canonical(column(*(bits or 0 for bits in maybe_flushed)))
    lists = [[bits] * used for bits, used in zip(flushed.tolist(), applies.tolist(), strict=True)]
    table = pa.table(
        {"a": out, "b": ref, "r": residual, "f": pa.array(lists, pa.list_(pa.uint32()))}
    )

    steps = [None if n == INCOMPARABLE else n for n in F32.ulp(out, ref).tolist()]
    errors = [None if np.isnan(e) else e for e in distance.error(F32, out, ref, residual).tolist()]
    classes = [
        list(Class)[i] for i in distance.classify(F32, out, ref, flushed[None], applies[None])
    ]

    duck.register("pairs", table)
    query = "SELECT ulp(a, b), ulp_error(a, b, r), difference_class(a, b, f) FROM pairs"
    assert duck.execute(query).fetchall() == list(zip(steps, errors, classes, strict=True))


def test_sql_lists_the_classes_in_the_same_order(duck):
    assert duck.execute("SELECT classes()").fetchall() == [(list(Class)[:-2],)]
