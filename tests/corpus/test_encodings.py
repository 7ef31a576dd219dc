"""An encoding is never guessed. Undecodable bytes are an error only where they matter."""

import numpy as np
import pytest

import ulpmap.corpus
from support import CLEAN, CLEAN_TEXT, DEVICE, read
from ulpmap import InputError
from ulpmap.corpus.readers import lines
from ulpmap.lanes import Lanes, Provenance

LANE = "OBS|gpu|sin|0|0x0|0x0\n"
JSON = '{"kernel": "sin", "x": 0.0, "out": 0.0, %s}\n'


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("log\nOBS|gpudev|cl|Caf\u00e9|gpu\n" + LANE, 2),
        ('OBS|ulpmap|{"host": "caf\u00e9"}\n' + LANE, 1),
        ("kernel,x,out,device\nsin,0x0,0x0,A\nsin,0x0,0x0,Caf\u00e9\n", 3),
        ("kernel,x,out,label:site\nsin,0.0,0.0,caf\u00e9\n", 2),
        ('kernel,x,out,provenance\nsin,0x0,0x0,"{""host"": ""caf\u00e9""}"\n', 2),
        ("title\nkernel,x,out,label:caf\u00e9\nsin,0x0,0x0,1\n", 2),
        (JSON % '"device": "Caf\u00e9"', 1),
        (JSON % '"label:caf\u00e9": 1', 1),
        (JSON % '"provenance": {"host": "caf\u00e9"}', 1),
    ],
)
def test_text_that_identifies_a_run_needs_its_encoding(corpus, text, line):
    path = corpus(text.encode("cp1252"))
    with pytest.raises(InputError, match=rf"line {line}: .* cannot be decoded.*--encoding"):
        read(path)
    assert read(path, encoding="windows-1252") == read(corpus(text.encode()))


def test_so_do_headings_that_were_not_understood(corpus):
    with pytest.raises(InputError, match=r"line 1: a heading .*--encoding"):
        read(corpus("kernel,input,r\u00e9sultat\nsin,0.0,0.0\n".encode("cp1252")))


@pytest.mark.parametrize(
    "text",
    [
        "d\u00e9but\n" + CLEAN_TEXT.replace("OBS", "[d\u00e9c 1] OBS"),
        CLEAN_TEXT.replace("OBS|gpudev|", "OBS\u00a0|\u00a0gpudev\u00a0|"),
    ],
)
def test_stray_bytes_elsewhere_in_a_transcript_are_harmless(corpus, text):
    assert read(corpus(text.encode("cp1252"))) == ({DEVICE}, CLEAN, [])


def test_so_are_those_in_a_title_or_an_unread_column(corpus):
    text = "R\u00e9sultats\nkernel,x,out,note\nsin,0x0,0x0,caf\u00e9\n"
    assert read(corpus(text.encode("cp1252")))[1:] == ([("sin", 0, 0)], [])


@pytest.mark.parametrize(
    "content",
    [
        b"OBS|gpu|caf\xe9|0|0x0|0x0\n",
        b"OBS|gpu|sin|0|0x0|\xa00x0\n",
        b"kernel,rounding,x,out\nsin,\xe9\xe9,0x0,0x0\n",
    ],
)
def test_a_lane_with_stray_bytes_is_set_aside(corpus, content):
    _, lanes, (reject,) = read(corpus(content))
    assert lanes == []
    assert "--encoding" in reject.reason
    assert "\ufffd" in reject.text


@pytest.mark.parametrize("block_bytes", [1, 7, 1000])
@pytest.mark.parametrize(
    ("codec", "named"), [("utf-16-be", "utf-16be"), ("utf-16-le", "UTF-16LE"), ("cp932", "sjis")]
)
def test_a_named_encoding_is_read_in_any_blocks(corpus, monkeypatch, block_bytes, codec, named):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", block_bytes)
    text = CLEAN_TEXT.replace("Example", "\u30dd\u4e0a")  # Its bytes include | and a newline.
    content = text.replace("\n", "\r\n").encode(codec)
    assert read(corpus(content), encoding=named) == read(corpus(text.encode()))


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_overrides_the_option(corpus, codec):
    assert read(corpus(CLEAN_TEXT.encode(codec)), encoding="latin1") == ({DEVICE}, CLEAN, [])


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", [CLEAN_TEXT, "kernel,x,out\nsin,0x0,0x0\n"], ids=["obs", "csv"])
def test_unmarked_utf16_and_utf32_are_refused_with_advice(corpus, codec, text):
    with pytest.raises(InputError, match="--encoding utf-16le"):
        read(corpus(text.encode(codec)))


@pytest.mark.parametrize("name", ["klingon", "iso-2022-kr", "", "\udcff"], ids=ascii)
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="expected --encoding to name"):
        ulpmap.corpus.Reading(encoding=name)


@pytest.mark.parametrize("name", ["x.obs", "x.csv"])
def test_a_stored_name_with_replacement_characters_still_reads_back(tmp_path, name):
    stated = Provenance(device="A\ufffd\uffff")
    lanes = Lanes.of("sin", np.uint32([[0]]), np.uint32([0]))
    ulpmap.corpus.write(tmp_path / name, name, stated, [lanes])
    assert read(tmp_path / name)[0] == {stated}
