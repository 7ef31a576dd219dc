"""Files of f16, bf16, e4m3 and e5m2 lanes."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import read
from ulpmap import corpus as files
from ulpmap.corpus.readers import lines
from ulpmap.exceptions import InputError
from ulpmap.floats import FORMATS
from ulpmap.lanes import Provenance

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
F16_LANES = [("exp", 0x3C00, 0x4170), ("add", 0xC000, 0x3800, 0xBE00)]
HEADER = "kernel,in0,in1,output\n"


def every_float(name):
    width = FORMATS[name].width
    return np.arange(1 << width).astype(f"u{width // 8}").view(TYPES[name])


def bits_of(array):
    return array.view(f"u{array.itemsize}").tolist()


def parquet(**columns):
    pq.write_table(pa.table(columns), "lanes.parquet")
    return Path("lanes.parquet")


def reading_of(path, **told):
    reading = files.Reading(path.name, **told)
    with files.opened(path) as content:
        list(files.read(content, reading))
    return reading


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("FP16", "f16"), ("half", "f16"), ("<f2", "f16"), ("<class 'numpy.float16'>", "f16"),
        ("torch.bfloat16", "bf16"), ("__nv_bfloat16", "bf16"), ("ml_dtypes.bfloat16", "bf16"),
        ("torch.float8_e4m3fn", "e4m3"), ("FP8-E4M3", "e4m3"), ("float8_e5m2", "e5m2"),
        ("np.float32", None), ("dtype('float32')", None),
    ],
)  # fmt: skip
def test_a_dtype_has_many_spellings(corpus, spelling, name):
    path = corpus(f"kernel,dtype,input,output\nabs,{spelling},-1.5,1.5\n")
    bits = FORMATS[name or "f32"].round([-1.5, 1.5]).tolist()
    assert read(path) == ({Provenance(dtype=name)}, [("absf", *bits)], [])


@pytest.mark.parametrize("other", ["float64", "fp8", "float8_e4m3", "torch.float8_e5m2fnuz"])
def test_other_types_are_skipped_by_name(corpus, other):
    reading = reading_of(corpus(f"kernel,dtype,input,output\nabs,{other},-1.5,1.5\n"))
    assert reading.skipped == {f"of type {other}": 1}


def test_a_row_whose_two_type_columns_disagree_is_skipped(corpus):
    reading = reading_of(corpus("kernel,dtype,precision,input,output\nabs,f32,half,-1.5,1.5\n"))
    assert reading.skipped == {"of type f32 and f16": 1}


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "exp,0x3c00,,0x4170\nadd,0xc000,0x3800,0xbe00\n",
        HEADER + "exp,0x3c00,,0x4170\nadd,0xc000,0x3800,0xbe00",
        HEADER + "exp,3c00,,4170\nadd,c000,3800,be00\n",
        HEADER + "exp,1.0,,2.719\nadd,-2,0.5,-1.5\n",
        HEADER + "exp,0x1p0,nan,0x1.5cp1\nadd,-0x1p1,0x1p-1,-0x1.8p0\n",
        "kernel,in0_bits,in1_bits,out_bits\nexp,15360,,16752\nadd,-16384,14336,48640\n",
        "OBS|gpu|exp|0|3c00|4170\nOBS|gpuop|add|1|0xbe00|0xc000|0x3800\n",
        '{"op": "exp", "x": 1.0, "out": 2.71875}\n{"op": "add", "inputs": [-2, 0.5], "out": -1.5}',
    ],
)
def test_the_option_gives_the_format_of_a_file_that_states_none(corpus, text):
    assert read(corpus(text), dtype="f16") == ({Provenance(dtype="f16")}, F16_LANES, [])


@pytest.mark.parametrize(
    "header",
    ["OBS|gpudev|cuda|H100|gpu|dtype=half", 'OBS|ulpmap|{"device": "H100", "dtype": "float16"}'],
)
def test_obs_text_states_the_dtype_of_the_lanes_after_a_device(corpus, header):
    lanes = "OBS|gpu|exp|0|0x3c00|0x4170\nOBS|gpu|exp|0|1.0|2.71875\n"
    wide = "OBS|gpudev|cuda|H100|gpu\nOBS|gpu|exp|0|1.0|2.71875\n"
    stated, found, _ = read(corpus(f"{header}\n{lanes}{wide}"))
    assert {provenance.dtype for provenance in stated} == {"f16", None}
    assert found == [F16_LANES[0], F16_LANES[0], ("exp", 0x3F800000, 0x402E0000)]


def test_obs_text_of_float64_is_refused_by_name(corpus):
    with pytest.raises(InputError, match="found 'float64'"):
        read(corpus("OBS|gpudev|cuda|H100|gpu|dtype=float64\nOBS|gpu|exp|0|0x0|0x1\n"))


@pytest.mark.slow
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    "printed",
    [str, lambda x: repr(float(x)), lambda x: str(np.float32(x)), lambda x: f"{float(x):g}"],
)
def test_every_float_reads_back_as_libraries_print_it(corpus, name, printed):
    floats = every_float(name)[~FORMATS[name].is_nan(np.array(bits_of(every_float(name))))]
    rows = "".join(f"novel,{text},{text}\n" for text in map(printed, floats))
    _, lanes, rejects = read(corpus(f"kernel,input,output\n{rows}"), dtype=name)
    assert (lanes, rejects) == ([("novel", bits, bits) for bits in bits_of(floats)], [])


@pytest.mark.parametrize(
    ("text", "rounded"),
    [
        ("2.7182817", 0x4170), ("0x1.5bf0a8p1", 0x4170), ("1e-10", 0),
        ("1.00048828125", 0x3C00), ("1.00048828125000000000001", 0x3C01),
    ],
)  # fmt: skip
def test_a_value_that_is_not_of_the_format_is_rounded_once_and_only_if_asked(corpus, text, rounded):
    path = corpus(f"kernel,input,output\nexp,1.0,{text}\n")
    with pytest.raises(InputError, match="is not a value of f16"):
        read(path, dtype="f16")
    assert read(path, dtype="f16", round_float64=True)[1] == [("exp", 0x3C00, rounded)]


@pytest.mark.parametrize("text", ["inf", "500.0", "0x1p10"])
def test_e4m3_has_nothing_past_448(corpus, text):
    _, lanes, (reject,) = read(corpus(f"op,x,out\nexp,8.0,{text}\nexp,8.0,nan\n"), dtype="e4m3")
    assert lanes == [("exp", 0x50, 0x7F)]
    assert "too large for e4m3" in reject.reason


def test_decimals_with_too_few_digits_are_noticed(corpus):
    x = np.linspace(0.001, 0.05, 200).astype(np.float16)
    rows = "".join(f"sin,{a:.4f},{b:.4f}\n" for a, b in zip(x, np.sin(x), strict=True))
    with pytest.raises(InputError, match=r"too few digits to tell f16s apart.*%\.5g"):
        read(corpus(f"kernel,input,output\n{rows}"), dtype="f16")


@pytest.mark.parametrize("name", TYPES)
def test_wrong_outputs_in_full_are_not_taken_for_short_decimals(corpus, name):
    x = np.random.default_rng(0).uniform(-3, 3, 500).astype(TYPES[name])
    wrong = (np.tanh(x.astype(float)) * 1.01 * (x > -2.5)).astype(TYPES[name])
    rows = "".join(f"tanh,{a!s},{b!s}\n" for a, b in zip(x, wrong, strict=True))
    _, lanes, rejects = read(corpus(f"kernel,input,output\n{rows}"), dtype=name)
    assert (len(lanes), rejects) == (500, [])


@pytest.mark.parametrize("cells", ["15360,16752", "1.0,16752"])
def test_whole_numbers_that_could_be_bits_are_not_guessed_at(corpus, cells):
    with pytest.raises(InputError, match="is ambiguous"):
        read(corpus(f"kernel,input,output\nexp,{cells}\n"), dtype="f16")


@pytest.mark.parametrize("cells", ["0x13c00,0x4170", "0x3c00,0xffffc170", "65536,1", "-32769,1"])
def test_bits_that_do_not_fit_are_never_masked(corpus, cells):
    bad = f"exp,{cells}\n"
    path = corpus(f"kernel,input,output\nexp,0x3c00,0x4170\n{bad}")
    _, lanes, (reject,) = read(path, dtype="f16", values="uint")
    assert (lanes, reject.line) == (F16_LANES[:1], 3)
    with pytest.raises(InputError, match="2 of 3 have values of more than 16 bits"):
        read(corpus(path.read_text() + bad), dtype="f16", values="uint")


@pytest.mark.parametrize("last", ["0x3c00,0x417", "0x00003c00,0x0000", "0x00003c00,0x000041"])
def test_a_last_value_that_lacks_digits_is_set_aside(corpus, last):
    path = corpus(f"kernel,input,output\nexp,0x3c00,0x4170\nexp,{last}")
    _, lanes, (reject,) = read(path, dtype="f16")
    assert lanes == F16_LANES[:1]
    assert "cut short" in reject.reason


def test_a_cast_has_a_float32_operand_and_ldexp_an_int32(corpus):
    rows = "cast,0.33333334,,0.3333\nldexp,1.5,-2,0.375\nexp,1.0,,2.719\ncast_sat,1e9,,65504.0\n"
    assert read(corpus(HEADER + rows), dtype="f16")[1] == [
        ("cast", 0x3EAAAAAB, 0x3555),
        ("ldexp", 0x3E00, 0xFFFFFFFE, 0x3600),
        F16_LANES[0],
        ("cast_sat", 0x4E6E6B28, 0x7BFF),
    ]
    wide = read(corpus(HEADER + "ldexp,1.5,-2.0,0.375\n"))[1]
    assert wide == [("ldexp", 0x3FC00000, 0xFFFFFFFE, 0x3EC00000)]


@pytest.mark.slow
@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("stored", ["own", "unsigned", "signed", "float32", "float64"])
def test_arrays_hold_floats_or_their_bits(name, stored):
    floats = every_float(name)[::5]
    views = {
        "own": floats.dtype,
        "unsigned": f"u{floats.itemsize}",
        "signed": f"i{floats.itemsize}",
    }
    if stored not in views:
        floats = floats[~FORMATS[name].is_nan(np.array(bits_of(floats)))]
    array = floats.view(views[stored]) if stored in views else floats.astype(stored)
    np.savez("lanes.npz", kernel="novel", input=array, output=array)
    is_plain = stored == "own" and name != "e4m3"
    stated, lanes, _ = read(Path("lanes.npz"), dtype=None if is_plain else name)
    assert stated == {Provenance(dtype=name)}
    assert lanes == [("novel", bits, bits) for bits in bits_of(floats)]


def test_an_array_of_one_byte_items_needs_its_format():
    np.savez("lanes.npz", kernel="abs", input=every_float("e4m3"), output=every_float("e4m3"))
    for told in (None, "f16"):
        with pytest.raises(InputError, match="--dtype"):
            read(Path("lanes.npz"), dtype=told)


def test_float16_lists_and_widened_nans_keep_their_bits():
    halves = np.uint16([0x7D01, 0xFE00]).view(np.float16)
    inputs = pa.FixedSizeListArray.from_arrays(pa.array(halves), 2)
    lane = ("add", 0x7D01, 0xFE00, 0x7D01)
    assert read(parquet(kernel=["add"], inputs=inputs, output=halves[:1]))[1] == [lane]
    wide = np.uint32([0x7FFF0000, 0xFFC00000, 0x7F800001]).view(np.float32)
    path = parquet(kernel=["add"], a=wide[:1], b=wide[1:2], output=wide[2:])
    assert read(path, dtype="bf16")[1] == [("add", 0x7FFF, 0xFFC0, 0x7FC0)]


def test_a_float32_column_must_hold_values_of_the_format():
    path = parquet(kernel=["exp"], input=np.float32([1]), output=np.float32([np.e]))
    with pytest.raises(InputError, match="is not a value of f16"):
        read(path, dtype="f16")
    assert read(path, dtype="f16", round_float64=True)[1] == F16_LANES[:1]


def test_narrow_integers_with_no_dtype_are_not_read_silently():
    bits = {"in0_bits": np.uint16([0x3C00]), "out_bits": np.uint16([0x4170])}
    with pytest.raises(InputError, match="--dtype"):
        read(parquet(kernel=["exp"], **bits))
    path = parquet(kernel=["exp"], input=bits["in0_bits"], output=bits["out_bits"])
    assert "--dtype" in reading_of(path).warnings[0]


@pytest.mark.parametrize("name", TYPES)
def test_narrow_bits_with_no_dtype_are_refused_with_their_likely_format(name):
    x = np.linspace(-2, 2, 40).astype(TYPES[name])
    y = np.exp(x.astype(float)).astype(TYPES[name])
    path = parquet(kernel=["exp"] * 40, input=np.uint32(bits_of(x)), output=np.uint32(bits_of(y)))
    with pytest.raises(InputError, match=f"states no dtype.* seem to be .*{name}"):
        read(path)
    assert not reading_of(path, dtype="f32").warnings


@pytest.mark.parametrize("lane", [("novel", 0x3C00, 0x4170), ("add", 0x4000, 0x4000, 0x8000)])
def test_bits_that_may_be_float32_subnormals_get_a_warning(corpus, lane):
    assert "read as float32 subnormals" in reading_of(corpus([lane])).warnings[0]


def test_each_format_of_a_long_file_keeps_its_order(corpus, monkeypatch):
    monkeypatch.setattr(lines, "_MAX_BLOCK_LINES", 7)
    rows = [
        {"kernel": "neg", "dtype": name, "input": f"{bits:#x}", "output": "0x1"}
        for bits in range(9)
        for name in ("bf16", "e4m3")
    ]
    for text in (pl.DataFrame(rows).write_csv(), "".join(f"{json.dumps(r)}\n" for r in rows)):
        path = corpus(text)
        assert [lane[1] for lane in read(path, dtype="e4m3")[1]] == list(range(9))
        assert reading_of(path, dtype="e4m3").skipped == {"of type bf16": 9}
