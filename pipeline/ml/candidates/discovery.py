"""The candidates for a key: those that are named, or else the shipped ones."""

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ...toml_files import read_toml
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .candidate import Candidate
from .description import read_candidate

log = logging.getLogger(__name__)

#: Descriptions, or folders of them.
Named = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

SHIPPED = Path(str(resources.files("ulpmap._kernels") / "ops"))


def for_keys(names: Named, keys: Sequence[Key], matrix: Tolerances) -> dict[Key, list[Candidate]]:
    """Each key's candidates. It is an error if a key has none."""
    if names:
        return named(names, keys)
    found = {key: shipped(key, is_strict=matrix.is_strict_for(key.interface)) for key in keys}
    if lacking := [key for key in keys if not found[key]]:
        raise InputError(f"no shipped candidate is for {lacking[0]}: name one of your own")
    return found


def shipped(key: Key, *, is_strict: bool) -> list[Candidate]:
    """With `is_strict`, those that meet only `practical` are left out, if there are any others."""
    accurate, fast = (
        [each for each in _shipped_in(folder) if not each.key_mismatch(key)]
        for folder in (SHIPPED, SHIPPED / "practical")
    )
    return (accurate or fast) if is_strict else accurate + fast


@functools.cache
def _shipped_in(folder: Path) -> list[Candidate]:
    return list(map(read_candidate, sorted(folder.glob("*.toml"))))


def named(names: Named, keys: Sequence[Key]) -> dict[Key, list[Candidate]]:
    """A folder may hold candidates for other keys, but a file that is named must fit one."""
    found: dict[str, Candidate] = {}
    for path in map(Path, [names] if isinstance(names, str | os.PathLike) else names):
        for candidate in _fitting(path, keys):
            first = found.setdefault(candidate.name, candidate)
            if first.path.resolve() != candidate.path.resolve():
                raise InputError(
                    f"{first.path} and {candidate.path} are both named {first.name}: "
                    f"give one another `name`"
                )
    by_key = {key: [c for c in found.values() if not c.key_mismatch(key)] for key in keys}
    if lacking := [key for key in keys if not by_key[key]]:
        raise InputError(f"none of the candidates {', '.join(found)} is for {lacking[0]}")
    return by_key


def _fitting(path: Path, keys: Sequence[Key]) -> list[Candidate]:
    if not path.is_dir():
        if path.suffix != ".toml":
            raise InputError(f"expected a candidate's .toml description, or a folder; found {path}")
        candidate = read_candidate(path)
        if all(reasons := [candidate.key_mismatch(key) for key in keys]):
            which = "this key" if len(keys) == 1 else "any of the keys, such as the first"
            raise InputError(f"{path} is not for {which}: {reasons[0]}")
        return [candidate]
    candidates = list(map(read_candidate, _files(path)))
    fitting = [each for each in candidates if not all(map(each.key_mismatch, keys))]
    if not fitting:
        which = str(keys[0]) if len(keys) == 1 else "any of the keys"
        raise InputError(f"none of the {len(candidates)} candidates in {path} is for {which}")
    if others := len(candidates) - len(fitting):
        log.info("skipped %d of the candidates in %s, which are for other keys", others, path)
    return fitting


def _files(folder: Path) -> Iterator[Path]:
    """A folder may also hold a project's settings, or a model's file of keys."""
    paths = (path for path in sorted(folder.glob("*.toml")) if path.name != "pyproject.toml")
    return (path for path in paths if "key" not in read_toml(path, dict[str, Any]))
