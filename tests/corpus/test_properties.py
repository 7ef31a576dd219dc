"""Seeded properties of the readers: round trips, and what damage may and may not do."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ulpmap.corpus
from support import CLEAN, CLEAN_TEXT, DEVICE, INF, SIGN, read
from ulpmap import InputError
from ulpmap.lanes import Lanes, Provenance

pytestmark = pytest.mark.slow

reusing_files = settings(
    max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

words = st.integers(0, 2**32 - 1)
any_lane = st.one_of(
    st.tuples(st.sampled_from(["sin", "cubeid", "=1+1", "'-x", "#a", 'a,"b"']), words, words),
    st.tuples(st.sampled_from(["powf", "../it's", "caf\u00e9"]), words, words, words),
    st.tuples(st.just("fmaf"), words, words, words, words),
)
any_provenance = st.builds(
    Provenance,
    backend=st.sampled_from([None, "opencl", "Vulkan"]),
    device=st.none() | st.text(max_size=8),
    options=st.sampled_from([None, "", "-O2; @x"]),
    width=st.none() | st.just(4),
    captured_at=st.none() | st.just(datetime(2026, 1, 2, 3, 4, 5, 6, UTC)),
    labels=st.sampled_from([(), (("build", "7|8"),)]),
    source=st.sampled_from([None, '#define A "x"\nOBS|gpu|sin|0|0x0|0x0\n']),
    subnormals=st.sampled_from([None, "supported", "unsupported"]),
    device_profile=st.sampled_from([None, "embedded"]),
    failures=st.sampled_from([(), (("tan", "no such function"),)]),
)


def write(path, provenance, lanes):
    batches = [
        Lanes.of(kernel, np.array([operands], np.uint32).T, np.array([out], np.uint32))
        for kernel, *operands, out in lanes
    ]
    ulpmap.corpus.write(path, path.name, provenance, [Lanes.concat(batches)])
    return path


@pytest.mark.parametrize("name", ["x.obs", "x.csv", "x.tsv.gz", "x.zst", "x.parquet"])
@reusing_files
@given(st.lists(any_lane, min_size=1), any_provenance)
def test_what_is_written_reads_back(tmp_path, name, lanes, provenance):
    assert read(write(tmp_path / name, provenance, lanes)) == ({provenance}, lanes, [])


@reusing_files
@given(st.lists(words.filter(lambda word: word & ~SIGN <= INF), min_size=1))
def test_every_notation_gives_the_same_bits(corpus, patterns):
    values = np.array(patterns, np.uint32).view(np.float32)
    texts = [
        (f"{b:#x}", str(v), f"{v:.8e}", float(v).hex())
        for b, v in zip(patterns, values, strict=True)
    ]
    rows = "".join(f"fmaf,{','.join(row)}\n" for row in texts)
    lanes = [("fmaf", *[pattern] * 4) for pattern in patterns]
    assert read(corpus("kernel,a,b,c,output\n" + rows))[1:] == (lanes, [])


NOISE = st.text('0123456789abcdefxXgop|,;+-.# \n"OBS\x00\u00e9', max_size=3)
CLEAN_CSV = (
    "kernel,lane,in0,in1,in2,out\nrcp,0,0x40400000,,,0x3eaaaaaa\nabsf,1,0x80000000,,,0x0\n"
    "fmaf,123456789,0x40000000,0x40400000,0x3f800000,0x40e00000\n"
)
CLEAN_JSON = (
    '{"kernel": "rcp", "x": 3.0, "out": 0.3333333}\n{"kernel": "absf", "x": -0.0, "out": 0.0}\n'
    '{"kernel": "fmaf", "inputs": [2.0, 3.0, 1.0], "out": 7.0}\n'
)


@pytest.mark.parametrize("clean", [CLEAN_TEXT, CLEAN_CSV], ids=["obs", "csv"])
@settings(reusing_files, max_examples=120)
@given(st.data(), NOISE)
def test_damaged_text_is_read_as_it_stands_or_set_aside(corpus, clean, data, noise):
    at = data.draw(st.integers(clean.index("\n") + 1, len(clean) - 2))
    text = clean[:at] + noise + clean[at + 1 :]
    # One damaged line never costs the file. Alone in its column, a bare value would be in doubt.
    _, lanes, rejects = read(corpus(text), values="hex")
    # A space at its end takes a line off the bulk path, and must change nothing.
    _, slowly, slow_rejects = read(corpus(text.replace("\n", " \n")), values="hex")
    assert (lanes, [r.line for r in rejects]) == (slowly, [r.line for r in slow_rejects])
    written = {int(digits, 16) for digits in re.findall(r"(?i)\b(?:0x)?([0-9a-f]+)\b", text)}
    for lane in set(lanes) - set(CLEAN):
        assert set(lane[1:]) <= written or re.search(r"[.p-]", noise)
    assert len(lanes) <= 3
    assert len(set(lanes) & set(CLEAN)) >= (1 if clean[at] == "\n" else 2)


@pytest.mark.parametrize(
    "clean",
    [CLEAN_TEXT, CLEAN_TEXT.replace("OBS", "[12:00] OBS"), CLEAN_CSV, CLEAN_JSON],
    ids=["obs", "log", "csv", "jsonl"],
)
def test_text_that_is_cut_anywhere_gives_its_whole_lanes_and_sets_the_rest_aside(corpus, clean):
    headers = clean.count("\n") - len(CLEAN)
    for end in range(clean.index("\n") + 1, len(clean)):
        _, lanes, rejects = read(corpus(clean[:end]))
        begun = len(clean[:end].splitlines()) - headers
        assert lanes == CLEAN[: len(lanes)], clean[:end]
        assert len(lanes) >= clean[:end].count("\n") - headers, clean[:end]
        assert len(lanes) + len(rejects) == begun, clean[:end]


@pytest.mark.parametrize("name", ["x.obs", "x.csv"])
def test_an_export_that_is_cut_anywhere_gives_all_its_lanes_or_none(tmp_path, corpus, name):
    text = write(tmp_path / name, DEVICE, CLEAN).read_text()
    assert read(corpus(text)) == ({DEVICE}, CLEAN, [])
    for end in range(text.index("\n") + 1, len(text)):
        assert lanes_or_none(corpus(text[:end])) in ([], CLEAN), text[:end]


@pytest.mark.parametrize("name", ["x.parquet", "x.obs.gz"])
@settings(reusing_files, max_examples=200)
@given(st.data(), st.integers(0, 7))
def test_a_flipped_bit_in_a_checked_file_is_refused_or_harmless(tmp_path, name, data, bit):
    path = write(tmp_path / name, DEVICE, CLEAN)
    assert read(path) == ({DEVICE}, CLEAN, [])
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(4, len(content) - 1))] ^= 1 << bit
    path.write_bytes(content)
    assert lanes_or_none(path) == [] or read(path) == ({DEVICE}, CLEAN, [])


def lanes_or_none(path):
    try:
        return read(path)[1]
    except InputError:
        return []
