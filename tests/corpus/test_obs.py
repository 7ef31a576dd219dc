import gzip
import shutil

import pyarrow as pa
import pytest

from support import CLEAN, CLEAN_TEXT, DEVICE, INPUTS, read
from ulpmap import InputError
from ulpmap.corpus import streams
from ulpmap.corpus.readers import lines


@pytest.mark.parametrize("name", ["clean.obs", "powershell-utf16.txt", "transcript.log"])
def test_real_transcripts_read_as_the_clean_file(name):
    assert read(INPUTS / name) == ({DEVICE}, CLEAN, [])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_TEXT.encode("utf-8-sig"),
        ("\ufeff" + CLEAN_TEXT).encode("utf-16-be"),
        b"\0" * 3 + CLEAN_TEXT.encode(),
        ("# caf\u00e9\n" + CLEAN_TEXT).encode("cp1252"),
        gzip.compress(CLEAN_TEXT.encode("utf-16"), mtime=0),
        pa.compress(CLEAN_TEXT.encode(), "zstd", asbytes=True),
        b"".join(gzip.compress(line.encode(), mtime=0) for line in CLEAN_TEXT.splitlines(True)),
        CLEAN_TEXT.replace("\n", "\r"),
        CLEAN_TEXT.replace("0x40400000", "3.0").replace("0x80000000", "-0x0p+0"),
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
        *(CLEAN_TEXT.replace("|", mark).replace("\n", f"{mark * 2}\n") for mark in ";,\t"),
        "".join(f'"{line}"\n' for line in CLEAN_TEXT.splitlines()),
    ],
    ids=lambda content: repr(content[:24]),
)
def test_so_do_files_saved_in_other_ways(corpus, content):
    assert read(corpus(content)) == ({DEVICE}, CLEAN, [])


@pytest.mark.parametrize(("limit", "size"), [("_BLOCK_BYTES", 7), ("_MAX_BLOCK_LINES", 2)])
def test_blocks_may_end_anywhere(monkeypatch, limit, size):
    monkeypatch.setattr(lines, limit, size)
    assert read(INPUTS / "transcript.log") == ({DEVICE}, CLEAN, [])
    assert read(INPUTS / "cut-off.obs")[2][0].line == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("OBS|gpu|sin|0|0x3f800000|[warn] queue stalled\n", "the output"),
        ("OBS|gpu|sin|0|0x3f800000|0x3f57", "cut short"),
        ("OBS|gpu|sin|0|0x13f800000|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|-0x1|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|1.5.2|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|0x+1|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|0x|0x0\n", "an operand"),
        ("OBS|gpu|sin|0|3|0x0\n", "--values"),
        ("OBS|gpu|sin|0|1.0e39|0x0\n", "too large"),
        ("OBS|gpu|sin|-1|0x1|0x0\n", "lane number"),
        ("OBS|gpu|s\x07n|0|0x1|0x0\n", "kernel's name"),
        ("OBS|gpu|sin|0||0x0\n", "an operand"),
        ("OBS|gpu|sin|0|1e10|0x0\n", "an operand"),
        ("OBS|gpuOBS|gpu|sin|0|0x1\n", "OBS|gpu|kernel"),
        ("BS|gpu|absf|1|0x3|0x3\n", "OBS|gpu|kernel"),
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


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_compressed_file_that_is_cut_short_is_refused(corpus, codec):
    packed = pa.compress(CLEAN_TEXT.encode() * 50, codec, asbytes=True)
    with pytest.raises(InputError, match="damaged"):
        read(corpus(packed[:-9]))


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_bomb_is_refused_before_it_is_all_read(corpus, monkeypatch, codec):
    monkeypatch.setattr(streams, "EXPANSION_ALLOWANCE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands to over 250 times"):
        read(corpus(pa.compress(b"\n" * (1 << 25), codec, asbytes=True)))


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_in_two_encodings_is_refused(corpus, order):
    parts = [CLEAN_TEXT.encode() * 9, CLEAN_TEXT.encode("utf-16")]
    with pytest.raises(InputError, match="part of it is UTF-16"):
        read(corpus(b"".join(parts[::order])))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_so_is_an_archive(tmp_path, kind):
    with pytest.raises(InputError, match="unpack it"):
        read(tmp_path / shutil.make_archive("inputs", kind, INPUTS))


def test_the_longest_line_is_read_and_a_longer_one_refused(corpus):
    longest = "#" * lines.MAX_LINE_BYTES
    assert read(corpus(f"{longest}\n{CLEAN_TEXT}"))[1] == CLEAN
    with pytest.raises(InputError, match="line 5 is longer than 4,194,304 bytes"):
        read(corpus(f"{CLEAN_TEXT}#{longest}\n{CLEAN_TEXT}"))


def test_a_file_may_name_4096_kernels(corpus):
    text = "".join(f"OBS|gpu|k{number}|0|0x0|0x0\n" for number in range(4096))
    assert len(read(corpus(text))[1]) == 4096
    with pytest.raises(InputError, match="at most 4,096 kernels"):
        read(corpus(text + CLEAN_TEXT))
