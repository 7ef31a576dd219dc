"""Telling the text formats apart."""

import io
import itertools
from collections.abc import Iterator

from ..exceptions import InputError
from ..lanes import Lanes, Provenance
from . import delimited, json_lines, lines, obs
from .obs_records import is_obs
from .reading import Reading


def read(file: io.BufferedReader, reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    blocks = lines.blocks(file)
    first = next(blocks, None)
    if first is None:
        raise InputError("the file is empty")
    blocks = itertools.chain([first], blocks)
    if first.data.startswith(b"OBS|gpu", first.starts[0]):  # The usual case needs no search.
        yield from obs.read(blocks, reading)
    elif json_lines.is_json(first) and not is_obs(first):
        yield from json_lines.read(blocks, reading)
    elif (header := delimited.find_header(first)) and not is_obs(first):
        yield from delimited.read(blocks, header, reading)
    else:
        has_lanes = False
        for batch in obs.read(blocks, reading):
            has_lanes = True
            yield batch
        if not (has_lanes or is_obs(first)) and (fault := delimited.lacking_header(first)):
            raise InputError(fault)
