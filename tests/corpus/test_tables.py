from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ulpmap.corpus
from support import CLEAN, INPUTS, NAN, ONE, SIGN, bits, read
from ulpmap import InputError
from ulpmap.corpus.readers import lines
from ulpmap.lanes import Provenance

TABLE = "kernel,input,output\nrcp,0x40400000,0x3eaaaaaa\nabsf,0x80000000,0x0\n"
NUMPY_SETS = Path(np.__file__).parent / "_core" / "tests" / "data"


def test_a_spreadsheet_has_no_device():
    assert read(INPUTS / "spreadsheet.csv") == ({Provenance()}, CLEAN[:2], [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        *(TABLE.replace(",", separator) for separator in ("\t", "|", " ; ", "   ")),
        "sep=,\nThe input and output of a bench\n\n" + TABLE + ",,\n\n",
        "# " + TABLE.replace("\nabsf", "\n# sin,0x0,0x0\nabsf"),
        TABLE.replace(",", '","').replace("\n", '"\n"').join(['"', '"']),
        "".join(f"[12:00:0{n}] {line}\n" for n, line in enumerate(TABLE.split())),
        "".join(f"[12:00:0{n}] INFO {line}\n" for n, line in enumerate(TABLE.split())),
        "| kernel | x | result |\n|-|--:|---|\n| rcp | 3.0 | 0x1.555554p-2 |\n| absf | -0 | 0 |\n",
        "Out (hex),Function,In_Hex\n3eaaaaaa,rcp,40400000\n0,absf,80000000\n",
        "kernel,input,output\nrcp,40400000,3EAAAAAA\nabsf,80000000,00000000\n",
        "kernel,input,output\nrcp,3,0.3333333135\nabsf,-0.0,0\n",
        "kernel;input;output\nrcp;3,000;3,333333135E-01\nabsf;\u22120;0\n",
        "kernel,inputs,output\nrcp,[0x40400000],0x3eaaaaaa\nabsf,0x80000000,0x0\n",
        "kernel,in0,in1,in2,out\nrcp,0x40400000,0x0,0x0,0x3eaaaaaa\nabsf,0x80000000,,,0x0\n",
        TABLE + TABLE.upper().partition("\n")[0],
    ],
    ids=lambda text: repr(text[:30]),
)
def test_tables_saved_in_other_ways_read_the_same(corpus, text):
    assert read(corpus(text)) == ({Provenance()}, CLEAN[:2], [])


@pytest.mark.parametrize("headings", ["a,b,c", "x,y,z", "input1,input2,input3", "in0,in1,in2"])
def test_operands_go_by_many_names(corpus, headings):
    assert read(corpus(f"op,{headings},result\nfma,2,3,1,7\n"))[1] == CLEAN[2:]


def test_columns_may_state_several_runs(corpus):
    text = (
        "Device,Kernel,in0,in1,Out,Captured at,label:Build,note\n"
        '"A, ""B""",add,0x1,0x2,0x3,2026-01-02,7,\nC,"sin",0x4,,0x5,,,fine\nC,sin,0x6,,0x7,,,\n'
    )
    dated = Provenance(
        device='A, "B"', captured_at=datetime(2026, 1, 2, tzinfo=UTC), labels=(("Build", "7"),)
    )
    lanes = [("add", 1, 2, 3), ("sin", 4, 5), ("sin", 6, 7)]
    assert read(corpus(text)) == ({dated, Provenance(device="C")}, lanes, [])


@pytest.mark.parametrize(
    ("values", "operand"), [("hex", 0x40400000), ("decimal", bits(40400000.0)), ("uint", 40400000)]
)
def test_bare_digits_are_never_guessed(corpus, values, operand):
    path = corpus("kernel,input,output\nsin,40400000,0x0\n")
    with pytest.raises(InputError, match="line 2: 40400000 is ambiguous: give --values hex"):
        read(path)
    assert read(path, values=values)[1] == [("sin", operand, 0)]


@pytest.mark.parametrize(
    "text",
    [
        "kernel,input,output\nrcp,40400000,0.33333334\n",
        "kernel,input,output\nrcp,3,3eaaaaab\n",
        "kernel,input,output\nrcp,1e10,1.0\n",
        "kernel,in0_bits,out_bits\nabsf,1,1\n",
    ],
)
def test_another_columns_notation_settles_nothing(corpus, text):
    with pytest.raises(InputError, match="ambiguous"):
        read(corpus(text))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("sin,40400000,0x0", "--values"),
        ('sin,"1,234",0x0', "an operand"),
        ("sin,0x1,0x2,0x3", "at most 3 cells"),
        ('"sin,0x1,0x2', "quote"),
        ("sin,0x1,", "missing"),
        (",0x1,0x2", "kernel's name"),
        ("add,0x1,0x2", "add takes 2 operand(s), found 1"),
        ("bitcount,1.5,0x1", "whole number"),
    ],
)
def test_a_bad_row_is_set_aside(corpus, row, reason):
    _, lanes, (reject,) = read(corpus(f"{TABLE}{row}\n"))
    assert (lanes, reject.line, reject.text) == (CLEAN[:2], 4, row)
    assert reason in reject.reason


def test_decimals_keep_their_specials_and_integer_kernels_their_numbers(corpus):
    rows = "sin,-nan,NaN\nexp,-Infinity,0\nbitcount,255,8\nfrexpexp,0.25,-1\ncvti,1.5f,1\n"
    assert read(corpus("kernel,input,output\n" + rows))[1] == [
        ("sin", SIGN | NAN, NAN),
        ("exp", 0xFF800000, 0),
        ("bitcount", 255, 8),
        ("frexpexp", bits(0.25), 0xFFFFFFFF),
        ("cvti", bits(1.5), ONE),
    ]


def test_a_decimal_is_rounded_once(corpus):
    """Through float64 it would land on the midpoint, and go to the even neighbour."""
    text = "kernel,input,output\nsin,1.000000059604644775390625000001,1e-45\n"
    assert read(corpus(text), round_float64=True)[1] == [("sin", ONE + 1, 1)]


@pytest.mark.parametrize("last", ["3f800000", "0x3f800000"])
def test_a_late_value_that_overturns_the_early_ones_refuses_the_file(corpus, monkeypatch, last):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 30)
    with pytest.raises(InputError, match="look like decimal at first"):
        read(corpus("kernel,input,output\n" + "absf,1,1\n" * 9 + f"absf,{last},{last}\n"))


@pytest.mark.parametrize(
    ("heading", "value", "values"),
    [("in_hex", "4.04E+07", None), ("in_bits", "1065353216.0", None), ("x", "4.04E+07", "hex")],
)
def test_bits_that_a_spreadsheet_has_made_a_decimal_are_set_aside(corpus, heading, value, values):
    _, lanes, (reject,) = read(corpus(f"op,{heading},out\nabsf,{value},0x0\n"), values=values)
    assert (lanes, "found a decimal" in reject.reason) == ([], True)


def test_y_before_x_is_not_guessed_at(corpus):
    with pytest.raises(InputError, match="in0 and in1"):
        read(corpus("kernel,y,x,output\natan2,1.0,2.0,0.463647604\n"))


def test_a_header_may_not_change(corpus):
    with pytest.raises(InputError, match="line 4 is a header with other columns"):
        read(corpus(TABLE + "kernel,output,input\nsin,0x1,0x2\n"))


def test_a_table_of_one_kernel_must_be_told_which(corpus):
    path = corpus("input,output\n0x1,0x2\n")
    with pytest.raises(InputError, match="--kernel"):
        read(path)
    assert read(path, kernel="log")[1] == [("ln", 1, 2)]


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(NUMPY_SETS.glob("umath-*.csv")), ids=lambda path: path.stem)
def test_numpys_validation_sets_give_their_float32_rows(path):
    rows = [line.split(",") for line in path.read_text().splitlines() if line.startswith("np.")]
    expected = [(int(x, 16), int(y, 16)) for kind, x, y, _ in rows if kind == "np.float32"]
    reading = ulpmap.corpus.Reading(path.name)
    with ulpmap.corpus.opened(path) as content:
        list(ulpmap.corpus.read(content, reading))
    _, lanes, rejects = read(path)
    assert expected
    assert ([lane[1:] for lane in lanes], rejects) == (expected, [])
    assert reading.skipped.total() == len(rows) - len(expected)


@pytest.mark.parametrize(
    "columns",
    [
        {"in0_bits": [0x40400000, SIGN], "in1_bits": [0, 0], "out_bits": [0x3EAAAAAA, 0]},
        {"in0_bits": np.array([0x40400000, -SIGN], np.int32), "out": ["0x3eaaaaaa", "0x0"]},
        {"input": np.float32([3, -0.0]), "Output": np.uint32([0x3EAAAAAA, 0])},
        {"inputs": [[3.0], [-0.0]], "result": [0.3333333134651184, 0.0]},
    ],
)
def test_other_programs_parquet_is_read(tmp_path, columns):
    pq.write_table(pa.table({"kernel": ["rcp", "fabs"]} | columns), tmp_path / "other")
    assert read(tmp_path / "other") == ({Provenance()}, CLEAN[:2], [])


@pytest.mark.parametrize(
    "columns",
    [
        {"in0_bits": [2**32]},
        {"in0_bits": pa.array([None], pa.uint32())},
        {"in1_bits": [1]},
        {"kernel": ["add"]},
        {"kernel": ["a|b"]},
    ],
)
def test_its_bad_rows_are_set_aside(tmp_path, columns):
    good = {"kernel": ["sin"], "in0_bits": [1], "out_bits": [1]}
    pq.write_table(pa.table(good | columns), tmp_path / "other")
    _, lanes, (reject,) = read(tmp_path / "other")
    assert (lanes, reject.line) == ([], 1)


@pytest.mark.parametrize(
    "columns",
    [{}, {"in0_bits": np.uint16([1])}, {"input": np.float16([1])}, {"input": [1077936128]}],
)
def test_parquet_that_does_not_plainly_hold_lanes_is_refused(tmp_path, columns):
    pq.write_table(pa.table({"kernel": ["sin"], "out_bits": [1]} | columns), tmp_path / "other")
    with pytest.raises(InputError, match=r"expected (columns|32-bit|float32)|is ambiguous"):
        read(tmp_path / "other")


@pytest.mark.parametrize("stated", ["{}", "[]", '{"format": 2}', '{"format": 1, "dtype": "f16"}'])
def test_so_is_parquet_whose_metadata_is_not_ours(tmp_path, stated):
    table = pa.table({"kernel": ["sin"], "in0_bits": [1], "out_bits": [1]})
    pq.write_table(table.replace_schema_metadata({"ulpmap": stated}), tmp_path / "other")
    with pytest.raises(InputError, match="cannot be read as a Parquet corpus"):
        read(tmp_path / "other")


def test_a_separator_in_a_quoted_heading_does_not_shift_the_columns(corpus):
    text = 'kernel,"note, if any",input,output,flags\nsin,,0x1,0x2,0x3\n'
    assert read(corpus(text))[1:] == ([("sin", 1, 2)], [])


def test_rows_keep_their_order_and_line_numbers_however_each_is_quoted(corpus):
    rows = [
        "sin,0x1,0x1,A", '"sin","0x2",0x2,"A"', 'sin, "0x3" ,0x3, "A"', 'sin,"0x4"4,0x4,A',
        'sin",0x5,0x5,"A', "sin,0x6,0x6,A,", "sin,0X7,0x7,A", '"sin",0x8,0x8,A',
    ]  # fmt: skip
    _, lanes, rejects = read(corpus("\n".join(["kernel,x,out,note", *rows, ""])))
    assert [lane[1] for lane in lanes] == [1, 2, 3, 5, 6, 7, 8]
    assert [reject.line for reject in rejects] == [5]


@pytest.mark.parametrize("value", ["1,234.5", "1.234,5", "1\u00a0234,5", "1.234.567"])
def test_thousands_marks_are_named_as_the_fault(corpus, value):
    _, lanes, (reject,) = read(corpus(f"kernel;x;out\nabs;{value};1,5\n"))
    assert lanes == []
    assert "thousands" in reject.reason


def test_nul_padding_is_not_part_of_a_device_name(corpus):
    text = "device,kernel,x,out\nA\0\0,sin,0x0,0x0\nA,sin,0x0,0x0\n"
    assert read(corpus(text))[0] == {Provenance(device="A")}
