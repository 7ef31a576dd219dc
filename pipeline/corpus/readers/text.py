"""Deciding which format a text file has, and reading it."""

import io
import itertools
import re
from collections.abc import Iterator

from ...exceptions import InputError
from ...lanes import Lanes, Provenance
from ..reading import Reading
from . import delimited, json_lines, lines, obs

_UTF16_WORD = re.compile(rb"(?:[A-Za-z|]\0){4}")
_CONTROL_BYTE = re.compile(rb"[\0-\6]")


def read(file: io.BufferedReader, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    blocks = lines.blocks(file, reading.encoding)
    first = next(blocks, None)
    if first is None:
        raise InputError("the file is empty")
    blocks = itertools.chain([first], blocks)
    if first.data.startswith(b"OBS|gpu"):  # The usual case needs no search.
        yield from obs.read(blocks, reading)
    elif json_lines.is_json(first) and not obs.is_obs(first):
        yield from json_lines.read(blocks, reading)
    elif (header := delimited.find_header(first)) and not obs.is_obs(first):
        yield from delimited.read(blocks, header, reading)
    else:
        has_lanes = False
        for batch in obs.read(blocks, reading):
            has_lanes = True
            yield batch
        if has_lanes or obs.is_obs(first):
            return
        if _UTF16_WORD.search(first.data):
            raise InputError(
                "expected text; found NUL bytes and no lanes. If the file is UTF-16 with no "
                "byte-order mark, give --encoding utf-16le or utf-16be."
            )
        if _CONTROL_BYTE.search(first.data):
            raise InputError(
                "expected text or a known format; found binary data and no lanes. If it is a "
                "probe's dump, it has lost its first bytes: copy it again, or run the probe again."
            )
        delimited.explain_missing_header(first)
