"""A tolerance matrix: each op's limit, from a TOML file."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from ... import corpus
from ...exceptions import InputError
from .key import OPS

STRICT, PRACTICAL = "strict", "practical"
SHIPPED = (STRICT, PRACTICAL)

_FORMAT = 1


@dataclass(frozen=True)
class Limit:
    """An element passes within `ulp` steps, or within `factor` times its op's error bound."""

    ulp: int
    factor: float = 0.0
    #: Whether the sign of a zero counts too.
    bits: bool = False
    #: Whether the size and the bias of the errors over many elements are limited too.
    statistics: bool = True


@dataclass(frozen=True)
class Tolerances:
    name: str
    #: Whether to run the cases in which plain float32 would overflow, or need subnormals.
    #: Without them, an output may also be a NaN where float32 arithmetic overflows on the way.
    extremes: bool
    limits: Mapping[str, Limit]

    def id_of(self, op: str) -> str:
        """Changes with what this op is allowed, and not with names, comments or other ops."""
        text = json.dumps([self.extremes, op, astuple(self.limit(op))])
        return hashlib.sha256(text.encode()).hexdigest()[:20]

    def limit(self, op: str) -> Limit:
        if op not in self.limits:
            raise InputError(f"the tolerance matrix {self.name} has no limit for {op}")
        return self.limits[op]


def load_tolerances(name: str | os.PathLike[str]) -> Tolerances:
    path = Path(__file__).parent / f"matrices/{name}.toml" if name in SHIPPED else Path(name)
    if not os.path.lexists(path):
        raise InputError(
            f"expected the tolerance {', '.join(SHIPPED)}, or a TOML file; "
            f"found {str(name)!r}, and there is no such file"
        )
    table = corpus.read_toml(path)
    try:
        return _tolerances(table, path.stem)
    except ValueError as error:
        raise InputError(f"the tolerance matrix {name} cannot be used: {error}") from None


def _tolerances(table: dict[str, Any], stem: str) -> Tolerances:
    stated = {"format": _FORMAT, "name": stem, "extremes": True} | table
    _require("the file", stated, {"format": int, "name": str, "extremes": bool, "ops": dict})
    if stated["format"] != _FORMAT:
        raise ValueError(f"expected format {_FORMAT}; found {stated['format']}: upgrade ulpmap")
    ops: Any = stated["ops"]
    _require("[ops]", dict.fromkeys(OPS, {}) | ops, dict.fromkeys(OPS, dict))  # noqa: RUF024
    limits = {op: _limit(op, limit) for op, limit in ops.items()}
    return Tolerances(str(stated["name"]), bool(stated["extremes"]), limits)


def _limit(op: str, table: dict[str, Any]) -> Limit:
    stated: dict[str, Any] = {"factor": 0.0, "bits": False, "statistics": True} | table
    if type(stated["factor"]) is int:
        stated["factor"] = float(stated["factor"])
    _require(op, stated, {"ulp": int, "factor": float, "bits": bool, "statistics": bool})
    limit = Limit(**stated)
    if not (0 <= limit.ulp <= 2**32 and 0 <= limit.factor < math.inf):
        raise ValueError(f"expected finite limits for {op}, 0 or more; found {table}")
    if limit.bits and (limit.ulp or limit.factor):
        raise ValueError(f"expected `bits` only with a limit of 0; found {table} for {op}")
    return limit


def _require(where: str, table: Mapping[str, Any], types: Mapping[str, type]) -> None:
    if unknown := table.keys() - types.keys():
        raise ValueError(f"expected only {', '.join(types)} in {where}; found {min(unknown)!r}")
    for name, kind in types.items():
        if type(table.get(name)) is not kind:
            found = repr(table[name]) if name in table else "none"
            raise ValueError(f"expected {name} ({kind.__name__}) in {where}; found {found}")
