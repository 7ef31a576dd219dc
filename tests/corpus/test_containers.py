"""What is particular to JSON Lines, Parquet, Feather and .npz files."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from support import CLEAN, INF, NAN, ONE, read
from ulpmap import InputError
from ulpmap.corpus import streams
from ulpmap.corpus.readers import arrow_table, lines
from ulpmap.lanes import Provenance

ROWS = 1 << 12


@pytest.mark.parametrize("block_bytes", [10, 1000])
def test_each_json_object_may_name_its_keys_its_own_way(corpus, monkeypatch, block_bytes):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block_bytes)
    text = (
        '{"kernel": "rcp", "input": "0x40400000", "output": 0.3333333, "more": {"a": [1]}}\n\n'
        '{"result": 0.0, "op": "abs", "x": -0.0}\n'
        '{"kernel": "fma", "inputs": [2.0, 3.0, 1.0], "out": 7.0}\n'
        '{"kernel": "sin", "x": Infinity, "out": NaN, "device": "\\ud800"}\n'
    )
    lanes = [*CLEAN, ("sin", INF, NAN)]
    assert read(corpus(text)) == ({Provenance(), Provenance(device="?")}, lanes, [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("queue stalled", "expected JSON Lines"),
        ("[" * 5000, "nested too deep"),
        ('{"kernel": "sin", "x": 1.0, "x": 2.0, "out": 1.0}', "same meaning"),
        ('{"kernel": "sin", "x": 1.0}', "found the headings 'kernel', 'x'"),
        ('{"kernel": "sin", "x": true, "out": 1.0}', "an operand"),
        ('{"kernel": "sin", "x": 1.0, "out": [1.0]}', "a list or an object"),
        ('{"kernel": "k", "inputs": [1.0, 1.0, 1.0, 1.0], "out": 1.0}', "one to three"),
        ('{"kernel": "sin", "x_bits": 1065353216, "out": 1.0}', "as in the lines before"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_json_line_is_set_aside(corpus, line, reason):
    _, lanes, (reject,) = read(corpus(f'{{"kernel": "cos", "x": 0.0, "out": 1.0}}\n{line}\n'))
    assert (lanes, reject.line) == ([("cos", 0, ONE)], 2)
    assert reason in reject.reason


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream", "write_parquet"])
@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_what_polars_writes_is_read(tmp_path, writer, compression):
    frame = pl.DataFrame(
        {"kernel": ["rcp", "fmaf"], "inputs": [[3.0], [2.0, 3.0, 1.0]], "out": [0.3333333, 7.0]},
        {"kernel": pl.Categorical, "inputs": pl.List(pl.Float32), "out": pl.Float32},
    )
    getattr(frame, writer)(tmp_path / "table", compression=compression)
    assert read(tmp_path / "table")[1:] == ([CLEAN[0], CLEAN[2]], [])
    (tmp_path / "table").write_bytes((tmp_path / "table").read_bytes()[:-8])
    with pytest.raises(InputError, match="cannot be read as"):
        read(tmp_path / "table")


def test_arrays_may_have_any_shape_order_and_byte_order(tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    outputs = np.asfortranarray(values).astype(">f4")
    np.savez(tmp_path / "a.npz", x=values, out=outputs, kernel="abs", device="A", seed=[1, 2])
    lanes = [("absf", word, word) for word in values.view(np.uint32).ravel().tolist()]
    assert read(tmp_path / "a.npz") == ({Provenance(device="A")}, lanes, [])
    np.savez(tmp_path / "a.npz", inputs=np.float32([[2, 3, 1]]), out=np.float32([7]))
    assert read(tmp_path / "a.npz", kernel="fma")[1] == CLEAN[2:]


@pytest.mark.parametrize(
    ("operands", "fault"),
    [
        (np.array([1.0, 2.0], object), "never loaded"),
        (np.float32([1, 2, 3]), r"shape of output, \(2,\)"),
        (np.float16([1, 2]), "float16"),
    ],
)
def test_arrays_that_are_not_lanes_are_refused(tmp_path, operands, fault):
    np.savez(tmp_path / "a.npz", input=operands, output=np.float32([1, 2]))
    with pytest.raises(InputError, match=fault):
        read(tmp_path / "a.npz", kernel="sin")


def long_names():
    names = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int32), ["k" * 10_000])
    return pa.table({"kernel": names, "x": np.ones(ROWS, "f4"), "out": np.ones(ROWS, "f4")})


def plain_long_names(path, **options):
    table = long_names()
    pq.write_table(
        table.set_column(0, "kernel", table["kernel"].cast(pa.string())), path, **options
    )


def zeros():
    return {"x": np.zeros(1 << 20, "f4"), "out": np.zeros(1 << 20, "f4")}


BOMBS = {
    "dictionary": lambda path: plain_long_names(path, compression="zstd"),
    "prefixes": lambda path: plain_long_names(
        path, use_dictionary=False, column_encoding={"kernel": "DELTA_BYTE_ARRAY"}
    ),
    "list": lambda path: pq.write_table(pa.table({"inputs": [zeros()["x"]], "out": [1.0]}), path),
    "feather dictionary": lambda path: pyarrow.feather.write_feather(long_names(), path),
    "feather zeros": lambda path: pyarrow.feather.write_feather(
        pa.table(zeros() | {"other": zeros()["x"]}), path, compression="zstd", chunksize=1 << 20
    ),
    "npz zeros": lambda path: np.savez_compressed(path, **zeros()),
    "npz name": lambda path: np.savez_compressed(
        path, kernel="k" * 10_000, x=np.ones(ROWS, "f4"), out=np.ones(ROWS, "f4")
    ),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_before_any_cell_becomes_text(tmp_path, monkeypatch, kind):
    BOMBS[kind](tmp_path / "bomb.npz")
    monkeypatch.setattr(streams, "EXPANSION_ALLOWANCE_BYTES", 1 << 20)
    monkeypatch.setattr(arrow_table, "_text", None)
    if kind == "feather zeros":
        monkeypatch.setattr(arrow_table, "read", None)
    with pytest.raises(InputError, match="expands to over 250 times"):
        read(tmp_path / "bomb.npz", kernel="sin")
