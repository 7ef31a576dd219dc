"""Telling the text formats apart."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from ..exceptions import InputError
from ..records import Lanes, Provenance
from . import delimited, lines, obs
from .rejects import Rejects


def read(
    file: io.BufferedReader, path: Path, rejects: Rejects
) -> Iterator[tuple[Provenance, Lanes]]:
    blocks = lines.blocks(file)
    try:
        first = next(blocks, None)
        if first is None:
            raise InputError("the file is empty")
        header = None if obs.is_obs(first) else delimited.find_header(first)
        blocks = itertools.chain([first], blocks)
        yield from delimited.read(blocks, header, rejects) if header else obs.read(blocks, rejects)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
