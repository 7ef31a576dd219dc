"""A line that holds a lane is read or counted, wherever it stands."""

import pytest

from support import read
from ulpmap import InputError

TABLE = "kernel,input,output\nsqrt,4.0,2.0\n"
RECORD = "OBS|gpu|sqrt|0|0x40800000|0x40000000\n"
RIGHT = [("sqrt", 0x40800000, 0x40000000)]


@pytest.mark.parametrize("rows", ["cos,0.0,42.0\n", "cos,0x0,0x42280000\n"])
def test_a_row_above_the_header_is_set_aside(corpus, rows):
    _, lanes, (reject,) = read(corpus(f"Results, 3 of 4, today\n{rows}{TABLE}"))
    assert (lanes, reject.line) == (RIGHT, 2)
    assert "move line 3 to the top" in reject.reason


@pytest.mark.parametrize("text", [TABLE + RECORD, RECORD + TABLE, f"{RECORD}x\tout\n4\t2\n"])
def test_a_table_among_records_is_refused(corpus, text):
    with pytest.raises(InputError, match="OBS records, and also a table"):
        read(corpus(text))


def test_a_comment_may_name_the_fields_of_a_record(corpus):
    comment = "# from OBS|gpu|kernel|lane|input|output\n"
    for text in (comment + TABLE, comment + RECORD, f"kernel,input,output\n{RECORD}"):
        assert read(corpus(text))[1:] == (RIGHT, [])


@pytest.mark.parametrize(
    "line",
    [
        f"OBS|gpudev|opencl|X|cpu{RECORD}",
        f"OBS|meta|1{RECORD}",
        "OBS gpu sqrt 1 0x41100000 0x42280000\n",
    ],
)
def test_a_lane_that_lost_its_line_break_or_its_bars_is_set_aside(corpus, line):
    _, lanes, (reject,) = read(corpus(RECORD + line))
    assert (lanes, reject.line) == (RIGHT, 2)


def test_padding_shows_that_even_a_few_values_were_printed_with_fixed_places(corpus):
    rows = "sqrt,2.000000,1.414214\nsqrt,3.000000,1.732051\nsqrt,4.000000,2.000000\n"
    with pytest.raises(InputError, match="too few digits"):
        read(corpus(f"kernel,input,output\n{rows}"))


def test_numpys_and_an_integer_kernels_type_names_are_read(corpus):
    rows = "sqrt,<f4,4.0,2.0\nfrexpexp,int32,4.0,3\nsqrt,<f8,4.0,2.5\n"
    assert read(corpus(f"kernel,dtype,input,output\n{rows}"))[1:] == (
        [*RIGHT, ("frexpexp", 0x40800000, 3)],
        [],
    )
