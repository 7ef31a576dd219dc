"""Tables and sentences fit the terminal, and no value or command is cut."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulpmap.cli.layout import Narrowing, laid_out
from ulpmap.cli.wrapping import UNLIMITED, wrapped

HEADINGS = ("kernel", "device", "lanes", "inputs", "note")
ROWS = [
    (name, "A device with a long name", f"{lanes:,}", f"0x{lanes:08x} 0x3f800000", f"About {name}.")
    for name, lanes in [("sin", 1), ("cos", 2_000), ("powf", 3_000_000), ("atan2", 4)]
]


def shown(width, **hints):
    lines = laid_out(HEADINGS, ROWS, ["lanes"], Narrowing(**hints), width)
    return "\n".join(line.plain for line in lines).splitlines()


def test_a_file_or_a_pipe_gets_one_line_for_each_row():
    lines = shown(UNLIMITED, prose=["note"], spare=["lanes"], is_grouped=True)
    assert [tuple(re.split("  +", line)) for line in lines[2:]] == ROWS


def test_an_empty_line_of_a_cell_is_left_out_under_its_row():
    hints = Narrowing(below=["inputs"])
    lines = laid_out(["kernel", "inputs"], [["exp", "0x1\n\n0x2"]], [], hints, 13)
    assert " ".join(line.plain for line in lines).split()[-3:] == ["inputs:", "0x1,", "0x2"]


@pytest.mark.slow
@given(
    st.integers(36, 100),
    st.fixed_dictionaries(
        dict.fromkeys(
            ["prose", "below", "wrapping"], st.lists(st.sampled_from(HEADINGS), unique=True)
        )
        | {"is_grouped": st.booleans()}
    ),
)
def test_a_narrow_table_fits_and_has_every_word_whole(width, hints):
    lines = shown(width, **hints)
    assert max(map(len, lines)) <= width
    assert {*" ".join(map(" ".join, ROWS)).split()} <= {*" ".join(lines).replace(";", "").split()}


def test_what_leaves_the_rows_is_named_under_them():
    assert shown(52, spare=["inputs"])[-2:] == [
        "In each row above: device: A device with a long name",
        "Too wide to show: inputs. See --format csv.",
    ]


@pytest.mark.parametrize("whole", ["0x3f800000 1.0", "`ulpmap runs --host=h8`"])
@pytest.mark.parametrize("width", range(26, 40, 3))
def test_a_sentence_is_not_broken_in_a_value_or_a_quoted_command(whole, width):
    lines = wrapped(f"Some words come first, {whole} and then some more.", width).splitlines()
    assert max(map(len, lines)) <= width
    assert any(whole in line for line in lines)


def test_a_command_stays_on_one_line():
    command = "    ulpmap fixtures --library tiny_blas.so --routine saxpy --case n=1,alpha=0"
    assert wrapped(command, 40) == command


def test_in_a_pipe_columns_narrows_the_table_but_leaves_sentences_whole(cli, corpus, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    result = cli("stats", corpus([("absf", 1.0, 1.0), ("bitcount", 1, 1)]))
    assert 0 < result.out.count("─") <= 50
    assert "That ignores the sign of a zero and the bits of a NaN, which `diff`" in result.out
    assert result.err.count("\n") == 1
