import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import INF, ONE, SIGN
from ulpmap import InputError
from ulpmap.floats.text import Range, decimal_text, parse_float


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1", ONE),
        ("-0", SIGN),
        ("+.5", 0x3F000000),
        ("1e-45", 1),
        ("1e39", INF),
        ("-inf", SIGN | INF),
        ("0x1.8p1", 0x40400000),
        ("-0X1P-149", SIGN | 1),
        ("0x1p-150", 0),
        ("0x3f800000", ONE),
        ("pi", 0x40490FDB),
        ("-pi/2", 0xBFC90FDB),
        ("2*pi", 0x40C90FDB),
        # Just above a tie that float64 would first round onto.
        ("1.00000005960464477539062500000001", ONE + 1),
    ],
)
def test_numbers_are_rounded_once(text, expected):
    assert parse_float(text) == expected


@given(st.integers(0, INF), st.sampled_from([0, SIGN]))
def test_decimals_read_back(magnitude, sign):
    assert parse_float(decimal_text(sign | magnitude)) == sign | magnitude


@pytest.mark.parametrize("text", ["1", "2:1", "a:b", "nan:1", "0x10:0x20", "0:0x7fc00000", "1:2:3"])
def test_bad_ranges_are_refused(text):
    with pytest.raises(InputError):
        Range.parse(text)


def test_a_range_holds_both_ends_and_both_zeros():
    assert Range.parse("0:1").ordinals == Range.parse("-0:1").ordinals == (0, ONE)


def test_an_open_end_is_infinite():
    assert Range.parse("1:") == Range(ONE, INF)
