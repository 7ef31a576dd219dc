"""A tolerance matrix: a limit for each op. It is `strict`, `practical`, or a user's TOML file."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ...toml_files import TomlTable, convert, read_toml
from .interface import Interface, Limit

STRICT, PRACTICAL = "strict", "practical"

_FORMAT = 1


@dataclass(frozen=True)
class Tolerances:
    name: str
    #: Whether to run the cases in which plain float32 would overflow, or need subnormals.
    #: Without them, an output may also be a NaN where a float32 intermediate overflows.
    extremes: bool
    #: By the op's name. It is None for `strict` and `practical`, whose limits each op declares.
    limits: Mapping[str, Limit] | None = None

    def id_of(self, op: Interface) -> str:
        """A hash of what this op is allowed. Names, comments and other ops do not change it."""
        limit = self.limit(op)
        allowed = [limit.ulp, float(limit.factor), limit.bits, limit.statistics]
        text = json.dumps([self.extremes, op.name, allowed])
        return hashlib.sha256(text.encode()).hexdigest()[:20]

    def limit(self, op: Interface) -> Limit:
        if self.limits is None:
            return op.strict if self.name == STRICT else op.practical
        if op.name not in self.limits:
            raise InputError(
                f"the tolerance matrix {self.name} has no limit for {op.name}; "
                f"it has them for {', '.join(self.limits) or 'no op'}"
            )
        return self.limits[op.name]

    def is_strict_for(self, op: Interface) -> bool:
        return self.id_of(op) == load_tolerances(STRICT).id_of(op)


class _MatrixFile(TomlTable, frozen=True):
    ops: dict[str, Limit]
    format: int = _FORMAT
    name: str | None = None
    extremes: bool = True

    def __post_init__(self) -> None:
        if self.format != _FORMAT:
            raise ValueError(f"expected format {_FORMAT}; found {self.format}: upgrade ulpmap")


def load_tolerances(name: str | os.PathLike[str]) -> Tolerances:
    if name in (STRICT, PRACTICAL):
        return Tolerances(str(name), extremes=name == STRICT)
    if not os.path.lexists(name):
        raise InputError(
            f"expected the tolerance {STRICT}, {PRACTICAL}, or a TOML file; "
            f"found {str(name)!r}, and there is no such file"
        )
    table = read_toml(Path(name), dict[str, Any])
    try:
        file = convert(table, _MatrixFile)
    except InputError as error:
        raise InputError(f"the tolerance matrix {name} cannot be used: {error}") from None
    return Tolerances(Path(name).stem if file.name is None else file.name, file.extremes, file.ops)
