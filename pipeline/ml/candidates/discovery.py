"""The candidates for a key: those that are named, or else the shipped ones."""

import logging
import os
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from ...exceptions import InputError
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .candidate import Candidate
from .description import read_candidate

log = logging.getLogger(__name__)

#: Descriptions, or folders of them.
Named = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SHIPPED = Path(str(resources.files("ulpmap._kernels") / "ops"))


def named_or_shipped(names: Named, key: Key, matrix: Tolerances) -> list[Candidate]:
    if names:
        return named(names, key)
    if found := shipped(key, is_strict=matrix.is_strict_for(key.op_name)):
        return found
    raise InputError(f"no shipped candidate is for {key}: name one of your own")


def shipped(key: Key, *, is_strict: bool) -> list[Candidate]:
    """With `is_strict`, those that meet only `practical` are left out, if there are any others."""
    accurate, fast = (
        [each for each in map(read_candidate, _files(folder)) if not each.key_mismatch(key)]
        for folder in (SHIPPED, SHIPPED / "practical")
    )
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
        if reason := candidate.key_mismatch(key):
            raise InputError(f"{path} is not for this key: {reason}")
        return [candidate]
    candidates = list(map(read_candidate, _files(path)))
    fitting = [candidate for candidate in candidates if not candidate.key_mismatch(key)]
    if not fitting:
        raise InputError(f"none of the {len(candidates)} candidates in {path} is for {key}")
    if others := len(candidates) - len(fitting):
        log.info("skipped %d of the candidates in %s, which are for other keys", others, path)
    return fitting


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.glob("*.toml")) if path.name != "pyproject.toml")
