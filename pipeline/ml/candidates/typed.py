"""Reading a dataclass from JSON that came from elsewhere, with every type checked."""

import dataclasses
import functools
from datetime import datetime
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

Record = TypeVar("Record")

_hints = functools.cache(get_type_hints)


def from_json(kind: type[Record], value: object) -> Record:
    """Raises ValueError on a field that is unknown, of another type, or missing with no default."""
    return cast(Record, _read(kind, value, kind.__name__))


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING)


def _read(hint: Any, value: Any, where: str) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:  # Always `T | None`.
        return None if value is None else _read(parts[0], value, where)
    if origin is list and type(value) is list:
        return [_read(parts[0], item, where) for item in value]
    if origin is dict and type(value) is dict:
        return {name: _read(parts[1], item, where) for name, item in value.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and type(value) is dict:
        hints = _hints(hint)
        optional = {field.name for field in dataclasses.fields(hint) if _has_default(field)}
        if odd := (hints.keys() - optional - value.keys()) | (value.keys() - hints.keys()):
            raise ValueError(f"the field {min(odd)!r} of {where} is missing or unknown")
        return hint(**{name: _read(hints[name], item, name) for name, item in value.items()})
    if hint is datetime and type(value) is str and datetime.fromisoformat(value).tzinfo:
        return datetime.fromisoformat(value)
    if type(value) is hint:
        return value
    raise ValueError(f"{where} cannot be {value!r:.60}")
