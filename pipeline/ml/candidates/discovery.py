"""The candidates for a key: those that are named, or else the shipped ones."""

import logging
import os
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from ...exceptions import InputError
from ..ops.key import Key
from .candidate import Candidate
from .description import read_candidate

log = logging.getLogger(__name__)

#: Descriptions, or folders of them.
Named = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SHIPPED = Path(str(resources.files("ulpmap._kernels") / "ops"))


def shipped(key: Key, *, is_strict: bool) -> list[Candidate]:
    """Under the strict matrix, those that are not meant to meet it are a last resort."""
    accurate, fast = (
        [each for each in map(read_candidate, _files(folder)) if not each.unfit(key)]
        for folder in (SHIPPED, SHIPPED / "practical")
    )
    if not (accurate or fast):
        raise InputError(f"no shipped candidate is for {key}: name one of your own")
    return (accurate or fast) if is_strict else accurate + fast


def named(names: Named, key: Key) -> list[Candidate]:
    """A folder may hold candidates for other keys, but a file that is named must fit."""
    found: dict[str, Candidate] = {}
    for path in map(Path, [names] if isinstance(names, str | os.PathLike) else names):
        for candidate in _fitting(path, key):
            first = found.setdefault(candidate.name, candidate)
            if first.path.resolve() != candidate.path.resolve():
                raise InputError(
                    f"{first.path} and {candidate.path} are both named {first.name}: "
                    f"give one another `name`"
                )
    return list(found.values())


def _fitting(path: Path, key: Key) -> list[Candidate]:
    if not path.is_dir():
        if path.suffix != ".toml":
            raise InputError(f"expected a candidate's .toml description, or a folder; found {path}")
        candidate = read_candidate(path)
        if reason := candidate.unfit(key):
            raise InputError(f"{path} is not for this key: {reason}")
        return [candidate]
    candidates = list(map(read_candidate, _files(path)))
    fitting = [candidate for candidate in candidates if not candidate.unfit(key)]
    if not fitting:
        raise InputError(f"none of the {len(candidates)} candidates in {path} is for {key}")
    if others := len(candidates) - len(fitting):
        log.info("skipped %d of the candidates in %s, which are for other keys", others, path)
    return fitting


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.glob("*.toml")) if path.name != "pyproject.toml")
