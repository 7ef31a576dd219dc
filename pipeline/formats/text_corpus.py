"""Telling the text formats apart."""

import io
import itertools
from collections.abc import Iterator

from ..exceptions import InputError
from ..records import Lanes, Provenance
from . import delimited, lines, obs
from .reading import Reading


def read(file: io.BufferedReader, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    blocks = lines.blocks(file)
    first = next(blocks, None)
    if first is None:
        raise InputError("the file is empty")
    blocks = itertools.chain([first], blocks)
    header = delimited.find_header(first)
    if header and not obs.is_obs(first):
        yield from delimited.read(blocks, header, reading)
    else:
        yield from obs.read(blocks, reading)
