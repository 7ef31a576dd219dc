import gzip
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import DATA
from ulpmap import InputError, formats
from ulpmap.formats import lines
from ulpmap.records import Lanes, Provenance

INPUTS = DATA / "inputs"
CLEAN_TEXT = (INPUTS / "clean.obs").read_text()
DEVICE = Provenance("vulkan", "Example GPU", "integrated")
CLEAN = [
    ("rcp", 0x40400000, 0x3EAAAAAA),
    ("absf", 0x80000000, 0),
    ("fmaf", 0x40000000, 0x40400000, 0x3F800000, 0x40E00000),
]
reusing_files = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def listed(lanes):
    rows = zip(lanes.codes, lanes.operand_bits.T.tolist(), lanes.out_bits.tolist(), strict=True)
    kernels = lanes.kernels
    return [(kernels[code].name, *bits[: kernels[code].arity], out) for code, bits, out in rows]


def read(path):
    rejects = formats.Rejects()
    batches = list(formats.read(path, rejects))
    return {p for p, _ in batches}, [lane for _, b in batches for lane in listed(b)], rejects.first


@pytest.mark.parametrize("name", ["clean.obs", "powershell-utf16.txt", "transcript.log"])
def test_real_transcripts_read_as_the_clean_file(name):
    assert read(INPUTS / name) == ({DEVICE}, CLEAN, [])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_TEXT.encode("utf-8-sig"),
        CLEAN_TEXT.encode("utf-16-be"),
        CLEAN_TEXT.encode("utf-32"),
        gzip.compress(CLEAN_TEXT.encode("utf-16"), mtime=0),
        CLEAN_TEXT.replace("\n", "\r"),
        CLEAN_TEXT.replace("|", " | "),
        CLEAN_TEXT.replace("\n", "|\n"),
        CLEAN_TEXT.replace("OBS", "12:00 | INFO | \x1b[32mobs").replace("\n", "\x1b[0m\n"),
        CLEAN_TEXT.replace("rcp", "Reciprocal").replace("0x", "0X"),
        CLEAN_TEXT + "# OBS|gpu|sin|0|0x0|0x0\n",
        CLEAN_TEXT.replace("OBS", "startingOBS"),
        CLEAN_TEXT.replace("OBS", "OBS|info|x OBS"),
        CLEAN_TEXT.replace("OBS", "#12 0.5 OBS"),
        CLEAN_TEXT.replace("|0x0\n", "|0\n").replace("0x", ""),
        CLEAN_TEXT.rstrip(),
    ],
    ids=lambda content: repr(content[:24]),
)
def test_so_do_files_saved_in_other_ways(corpus, content):
    assert read(corpus(content)) == ({DEVICE}, CLEAN, [])


def test_blocks_may_end_anywhere(monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", 7)
    assert read(INPUTS / "transcript.log") == ({DEVICE}, CLEAN, [])
    assert read(INPUTS / "cut-off.obs")[2][0].line == 5


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("OBS|gpu|sin|0|0x3f800000|[warn] queue stalled\n", "the output"),
        ("OBS|gpu|sin|0|0x3f800000|0x3f57", "cut short"),
        ("OBS|gpu|sin|0|0x13f800000|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|-0x1|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|1.5|0x0\n", "an operand"),
        ("OBS|gpu|sin|0||0x0\n", "an operand"),
        ("OBS|gpu|sin|0|1e10|0x0\n", "an operand"),
        ("OBS|gpuOBS|gpu|sin|0|0x1\n", "OBS|gpu|kernel"),
        ("OBS|gpu|sin|x|0x1|0x0\n", "lane number"),
        ("OBS|gpu||0|0x1|0x0\n", "kernel's name"),
        ("OBS|gpu|sin|0|0x1\n", "OBS|gpu|kernel"),
        ("OBS|gpu|sin|0|0x1|0x3fOBS|gpu|sin|1|0x2|0x2\n", "OBS|gpu|kernel"),
        ("OBS|gpu|powf|0|0x1|0x0\n", "powf takes 2 operand(s), found 1"),
        ("OBS|gpuop|sin|0|0x1|0x0|0x0\n", "sin takes 1 operand(s), found 2"),
    ],
)
def test_a_bad_line_is_set_aside_with_its_reason(corpus, line, reason):
    _, lanes, (reject,) = read(corpus(CLEAN_TEXT + line))
    assert (lanes, reject.line, reject.text) == (CLEAN, 5, line.strip())
    assert reason in reject.reason


def test_a_spreadsheet_has_no_device():
    assert read(INPUTS / "spreadsheet.csv") == ({Provenance()}, CLEAN[:2], [])


def test_csv_may_be_quoted_and_name_devices(corpus):
    text = 'Device,Kernel,in0,in1,Out,note\n"A, B",add,0x1,0x2,0x3,\nC,"sin",0x4,,0x5,fine\n,,,,,\n'
    devices, lanes, rejects = read(corpus(text))
    assert {provenance.device for provenance in devices} == {"A, B", "C"}
    assert (lanes, rejects) == ([("add", 1, 2, 3), ("sin", 4, 5)], [])


def test_bare_digits_in_csv_are_not_guessed_to_be_hex(corpus):
    _, lanes, (reject,) = read(corpus("kernel,input,output\nsin,40400000,0x0\n"))
    assert lanes == []
    assert "with 0x" in reject.reason


@pytest.mark.parametrize(
    "columns",
    [
        {"kernel": ["sin"], "in0_bits": [1.0], "out_bits": [1]},
        {"kernel": ["sin"], "in0_bits": [-1], "out_bits": [1]},
        {"kernel": ["sin", "sin"], "in0_bits": [1, None], "out_bits": [1, 1]},
        {"kernel": ["add"], "in0_bits": [1], "out_bits": [1]},
        {"kernel": ["sin"], "in0_bits": [1], "in1_bits": [1], "out_bits": [1]},
        {"kernel": ["sin"], "out_bits": [1]},
        {"kernel": ["a|b"], "in0_bits": [1], "out_bits": [1]},
        {"kernel": ["sin"], "in0_bits": pa.array([1], pa.uint16()), "out_bits": [1]},
        {"kernel": ["sin"] * 2, "in0_bits": [1, 1], "out_bits": [1, 1], "device": ["A", "B"]},
    ],
)
def test_parquet_that_does_not_hold_lanes_is_refused(tmp_path, columns):
    pq.write_table(pa.table(columns), tmp_path / "other.parquet")
    with pytest.raises(InputError):
        read(tmp_path / "other.parquet")


@pytest.mark.parametrize("stated", ["{}", '{"format": 2}', '{"format": 1, "dtype": "f16"}'])
def test_so_is_parquet_whose_metadata_is_not_ours(tmp_path, stated):
    table = pa.table({"kernel": ["sin"], "in0_bits": [1], "out_bits": [1]})
    pq.write_table(table.replace_schema_metadata({"ulpmap": stated}), tmp_path / "other.parquet")
    with pytest.raises(InputError):
        read(tmp_path / "other.parquet")


def test_a_csv_header_may_repeat_but_not_change(corpus):
    part = "kernel,input,output\nsin,0x1,0x2\n"
    assert read(corpus(part + part.upper()))[1:] == ([("sin", 1, 2)] * 2, [])
    with pytest.raises(InputError, match="line 3 is a header with other columns"):
        read(corpus(part + "kernel,output,input\nsin,0x1,0x2\n"))


words = st.integers(0, 2**32 - 1)
any_lane = st.one_of(
    st.tuples(st.sampled_from(["sin", "cubeid"]), words, words),
    st.tuples(st.sampled_from(["powf", "../it's"]), words, words, words),
    st.tuples(st.just("fmaf"), words, words, words, words),
)
any_provenance = st.builds(
    Provenance,
    backend=st.sampled_from([None, "opencl", "Vulkan"]),
    device=st.none() | st.text(min_size=1, max_size=8),
    width=st.none() | st.just(4),
    captured_at=st.none() | st.just(datetime(2026, 1, 2, 3, 4, 5, 6, UTC)),
    labels=st.sampled_from([(), (("build", "7|8"),)]),
)


@reusing_files
@given(st.lists(any_lane, min_size=1), any_provenance, st.sampled_from(["x.obs", "x.parquet"]))
def test_what_is_written_reads_back(tmp_path, lanes, provenance, name):
    batches = [
        Lanes.of(kernel, np.array([operands], np.uint32).T, np.array([out], np.uint32))
        for kernel, *operands, out in lanes
    ]
    formats.write(tmp_path / name, name, provenance, [Lanes.concat(batches)])
    assert read(tmp_path / name) == ({provenance}, lanes, [])


@reusing_files
@given(
    st.sampled_from(["clean.obs", "spreadsheet.csv"]), st.integers(0, 170), st.binary(max_size=3)
)
def test_damage_never_gives_a_traceback_or_more_lanes(corpus, name, position, noise):
    clean = (INPUTS / name).read_bytes()
    with suppress(InputError):
        assert len(read(corpus(clean[:position] + noise + clean[position + 1 :]))[1]) <= 3
