"""Tables that could be taken for something else, in every format that can hold them."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import ulpmap.corpus
from support import CLEAN, NAN, ONE, SIGN, bits, read
from ulpmap import InputError
from ulpmap.lanes import Provenance


def write_json_lines(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))


def write_stream(table, path):
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table)


def write_npz(table, path):
    arrays = {
        name: np.array(column.to_pylist()) if column.type == pa.string() else column.to_numpy()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


WRITERS = {
    "csv": pyarrow.csv.write_csv,
    "jsonl": write_json_lines,
    "parquet": pq.write_table,
    "feather": pyarrow.feather.write_feather,
    "stream": write_stream,
    "npz": write_npz,
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    def save(**columns):
        WRITERS[request.param](pa.table(columns), tmp_path / "table")
        return tmp_path / "table"

    return save


def skipped_in(path):
    reading = ulpmap.corpus.Reading()
    with ulpmap.corpus.opened(path) as content:
        lanes = sum(len(lanes) for _, lanes in ulpmap.corpus.read(content, reading))
    return lanes, dict(reading.skipped), reading.rejects.count


def test_every_format_gives_the_same_lanes_and_provenance(saved):
    path = saved(
        kernel=["rcp", "fabs"], input=np.float32([3, -0.0]), output=np.float32([0.3333333, 0]),
        device=["A", "A"], width=[4.0, 4.0], subnormals=[True, True],
        device_profile=["FULL_PROFILE"] * 2,
    )  # fmt: skip
    stated = Provenance(device="A", width=4, subnormals="supported", device_profile="full")
    assert read(path, kernel="sin") == ({stated}, CLEAN[:2], [])


def test_signed_integers_are_bits_only_if_that_is_said(saved):
    values = np.float32([1.5, -2.25]).view(np.int32)
    lanes = [("ftz", bits(1.5), bits(1.5)), ("ftz", bits(-2.25), bits(-2.25))]
    path = saved(input=values, output=values)
    with pytest.raises(InputError, match=r"ambiguous.*--values uint"):
        read(path, kernel="ftz")
    assert read(path, kernel="ftz", values="uint")[1:] == (lanes, [])
    assert read(saved(input_bits=values, output_bits=values), kernel="ftz")[1:] == (lanes, [])


def test_bits_that_are_all_negative_are_no_decimals_either(saved):
    values = np.float32([-1, -2]).view(np.int32)
    with pytest.raises(InputError, match="--values uint"):
        read(saved(input=values, output=values), kernel="ftz")


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32])
def test_an_integer_result_is_its_value_in_any_column(saved, kind):
    path = saved(input=np.float32([1.5, 0.25]), output=kind([1, -1]))
    lanes = [("frexpexp", bits(1.5), 1), ("frexpexp", bits(0.25), 0xFFFFFFFF)]
    assert read(path, kernel="frexpexp")[1:] == (lanes, [])


def test_doubles_are_read_only_if_they_are_float32s(saved):
    path = saved(input=[0.5], output=[np.exp(0.5)])
    with pytest.raises(InputError, match="float64 data"):
        read(path, kernel="exp")
    lanes = [("exp", bits(0.5), bits(np.exp(0.5)))]
    assert read(path, kernel="exp", round_float64=True)[1] == lanes
    assert (
        read(saved(input=[0.5], output=[float(np.float32(np.exp(0.5)))]), kernel="exp")[1] == lanes
    )


@pytest.mark.slow
@pytest.mark.parametrize("saved", [name for name in WRITERS if name != "npz"], indirect=True)
def test_an_empty_cell_is_a_nan_only_on_request(saved):
    one = "0x3f800000"
    path = saved(
        kernel=["sin", "sin", "add", "cos"], a=[one, None, one, "0x0"], b=[None] * 4,
        output=[None, None, one, one],
    )  # fmt: skip
    _, lanes, rejects = read(path)
    assert lanes == [("cos", 0, ONE)]
    assert ["--empty-is-nan" in reject.reason for reject in rejects] == [True] * 3
    with_nans = [("sin", ONE, NAN), ("sin", NAN, NAN), ("add", ONE, NAN, ONE), *lanes]
    assert read(path, empty_is_nan=True)[1:] == (with_nans, [])


@pytest.mark.parametrize(
    "text",
    [
        "kernel,a,b,output\nadd,0x1,,0x2\nsin,0x1,,0x2\n",
        "kernel,a,b,output\nadd,0x1,NA,0x2\nsin,0x1,nan,0x2\n",
    ],
)
def test_an_operand_that_is_not_needed_is_no_nan(corpus, text):
    assert read(corpus(text), empty_is_nan=True)[1:] == ([("add", 1, NAN, 2), ("sin", 1, 2)], [])


@pytest.mark.parametrize(
    "text",
    [
        "kernel,input,output\nsin,1.0\n",
        "kernel,input,output\nsin,1.0,",
        "kernel,output,a,b\nadd,1.0,1.0\n",
        "kernel,input,output\nfrexpexp,1.0,\n",
        '{"kernel": "add", "a": 1.0, "output": 1.0}\n',
    ],
)
def test_a_cell_that_is_not_there_is_never_a_nan(corpus, text):
    _, lanes, rejects = read(corpus(text), empty_is_nan=True)
    assert (lanes, len(rejects)) == ([], 1)


def test_rows_of_other_rounding_modes_are_skipped_and_counted(saved):
    path = saved(kernel=["sqrt"] * 2, mode=["RN", "RU"], input=[2.5] * 2, output=[1.5, 0.1 + 0.2])
    assert skipped_in(path) == (1, {"of rounding mode RU": 1}, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("heading", "nearest", "other"),
    [
        ("Rounding Mode", "FE_TONEAREST", "FE_TOWARDZERO"), ("rm", "rne", "rdn"),
        ("rounding", "_rte", "_rtn"), ("rnd", "MPFR_RNDN", "MPFR_RNDU"), ("mode", "", "up"),
        ("round", "near_even", "minMag"), ("fp_mode", "roundTiesToEven", "roundTiesToAway"),
        ("direction", "to nearest", "toward +inf"), ("rmode", "N", "Z"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("value", ["0x1", "1.5"])
def test_rounding_modes_go_by_many_names(corpus, heading, nearest, other, value):
    rows = "".join(f"sin,{mode},{value},{value}\n" for mode in (nearest, other))
    found = skipped_in(corpus(f"kernel,{heading},input,output\n{rows}"))
    assert found == (1, {f"of rounding mode {other}": 1}, 0)


@pytest.mark.parametrize(
    ("heading", "cells", "found"),
    [
        ("mode", ["random", "max"], (2, {}, 0)),
        ("round", ["1", "2"], (2, {}, 0)),
        ("rounding_error", ["0.25", "1e-3"], (2, {}, 0)),
        ("type", ["edge", "random"], (2, {}, 0)),
        ("precision", ["single", "double"], (1, {"of type double": 1}, 0)),
        ("rounding", ["RN", "stochastic"], (1, {}, 1)),
        ("mode", ["RN", "sr"], (1, {}, 1)),
        ("mode", ["0", "1"], (0, {}, 2)),
    ],
)
def test_the_cells_say_whether_a_column_gives_modes_or_types(corpus, heading, cells, found):
    rows = "".join(f"sin,{cell},0x1,0x1\n" for cell in cells)
    assert skipped_in(corpus(f"kernel,{heading},input,output\n{rows}")) == found


def test_integers_under_cvti_point_to_cvtint(corpus):
    path = corpus("input,output,flags\n40600000,00000003,01\nC0F00000,FFFFFFF9,01\n")
    with pytest.raises(InputError, match=r"converted back to a float.*--kernel cvtint"):
        read(path, kernel="cvti")
    lanes = [("cvtint", bits(3.5), 3), ("cvtint", bits(-7.5), 2**32 - 7)]
    assert read(path, kernel="cvtint")[1:] == (lanes, [])


@pytest.mark.parametrize("outputs", [[bits(3.0), 7, bits(1.0)], [0, SIGN, NAN]])
def test_a_wrong_cvti_is_left_to_be_judged(corpus, outputs):
    lanes = [("cvti", bits(x), out) for x, out in zip([3.5, 7.5, 1.5], outputs, strict=True)]
    text = "".join(f"OBS|gpu|cvti|0|{x:#x}|{out:#x}\n" for _, x, out in lanes)
    assert read(corpus(text))[1:] == (lanes, [])


def test_the_headings_that_were_found_are_named(saved):
    with pytest.raises(InputError, match="found the headings 'kernel', 'x', 'y'"):
        read(saved(kernel=["sin"], x=[1.5], y=[0.5]))


def test_a_time_for_each_row_is_refused_and_a_date_for_each_is_not(corpus):
    def table(time):
        rows = (f"sin,0x{n},0x{n},2026-03-{time.format(n)}\n" for n in range(1, 5))
        return corpus("kernel,input,output,captured_at\n" + "".join(rows))

    with pytest.raises(InputError, match="captured_at differs by row"):
        read(table("04 00:00:00.00{}"))
    assert len(read(table("0{}"))[0]) == 4


@pytest.mark.parametrize(
    "text",
    [
        "# input output\n3.000000000000000000e+00 3.333333134651184082e-01\n",
        "x result flags\n40400000 3EAAAAAA 01\n",
        "  kernel  input     output\n0    rcp    3.0  0.3333333\n",
    ],
)
def test_columns_may_be_parted_by_spaces(corpus, text):
    assert read(corpus(text), kernel="rcp", values="hex")[1:] == (CLEAN[:1], [])


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04" + bytes(26) + b"docProps/app.xml", "Save it as CSV"),
        (b"\x93NUMPY\x01\x00", "numpy.savez"),
        (b"\x80\x05\x95", "pickle"),
        (b"\x7fELF\x02\x01\0OBS|ulpmap|\0", "this is a program"),
        (b'PDUMP\r\n\x1a\n\x01\x09\0\0\0\0\0\0\0{"device": "d"}\n', "lost its first bytes"),
        (b"\x03\x01\x03\x03\x01" * 9, "lost its first bytes"),
        (b"1.5 0.99749494\n2.5 0.5984721\n", "expected a header"),
        (b'[{"kernel": "sin", "x": 1.0, "out": 1.0}]', "one object like"),
        (b'{\n  "kernel": ["sin"]\n}\n', "one object like"),
    ],
)
def test_a_file_of_another_kind_is_told_what_to_become(corpus, content, advice):
    with pytest.raises(InputError, match=advice):
        read(corpus(content))


def test_a_probes_source_is_not_taken_for_its_output(corpus):
    with pytest.raises(InputError, match="this is a probe's source"):
        read(corpus(ulpmap.probe(kernels=["rcp"], lanes=8).source))


def test_columns_that_are_not_read_are_named(cli, corpus):
    result = cli("stats", corpus(",kernel,input,output,expected\n0,sin,0x0,0x0,0x1\n"))
    assert (result.status, "columns that were not read: 'expected'\n" in result.err) == (0, True)


@pytest.mark.parametrize("row", ["sqrt;1.024;32", "Total;4258,2573022;1,5"])
def test_a_spreadsheets_thousands_and_totals_are_set_aside(corpus, row):
    _, lanes, (reject,) = read(corpus(f"kernel;input;output\nsqrt;2,25;1,5\n{row}\n```\n"))
    assert (lanes, reject.line) == ([("sqrt", bits(2.25), bits(1.5))], 3)


@pytest.mark.parametrize("time", ["1772582400000", "1772582400", '"2026-03-04T00:00:00.000"'])
def test_times_are_read_as_pandas_writes_them_in_json(corpus, time):
    (stated,), _, _ = read(corpus(f'{{"op":"sin","x":0.0,"out":0.0,"captured_at":{time}}}\n'))
    assert stated.captured_at.isoformat() == "2026-03-04T00:00:00+00:00"
