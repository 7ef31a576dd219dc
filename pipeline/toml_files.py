"""Reading a user's TOML file into typed tables, with errors that say where the mistake is."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from .exceptions import InputError
from .text_files import name_of, read_text

T = TypeVar("T")

MAX_BYTES = 1 << 22
MAX_DEPTH = 32

_TOO_DEEP = f"expected tables and lists nested at most {MAX_DEPTH} deep; found more"
# tomllib's time and memory grow with the square of a dotted key's length, so look for one first.
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?m)(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}")
_CURLY_QUOTES = re.compile("[\u2018\u2019\u201c\u201d\u201e]")
_CHARACTERS_SHOWN = 80
#: msgspec's names for types, in the words of someone who writes TOML.
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "object": "a table",
    "array": "a list",
}


class TomlTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every table's schema. `__post_init__` may raise ValueError or InputError."""


def read_toml(path: Path, schema: type[T]) -> T:
    """Read a file as `schema`. Any mistake in it is a one-line InputError that names the file."""
    text = read_text(path, MAX_BYTES)
    try:
        return convert(_parse(text), schema)
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error}") from None


def convert(value: object, schema: type[T], place: str = "") -> T:
    """Check parsed TOML against `schema`. `place` is its position, such as `failure[2].when`."""
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, InputError) as error:
        # msgspec's message omits the keys of a dict, so find the innermost value that is wrong.
        inner = _matching_type(schema, value)
        for step, item, item_schema in _items(value, inner):
            convert(item, item_schema, (place + step).removeprefix("."))
        problem = _problem(value, inner, error)
        raise InputError(f"in {place}, {problem}" if place else problem) from None


def _matching_type(schema: Any, value: object) -> Any:
    """`schema` without its constraints. Of a union, the member that describes `value`."""
    origin, members = get_origin(schema), get_args(schema)
    if origin is Annotated:
        return _matching_type(members[0], value)
    if origin in (Union, UnionType):
        for member in (_matching_type(member, value) for member in members):
            kind = dict if _is_table(member) else get_origin(member)
            if {tuple: list, Literal: str}.get(kind, kind) is type(value):
                return member
    return schema


def _is_table(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, msgspec.Struct)


def _items(value: object, schema: Any) -> Iterator[tuple[str, object, Any]]:
    """The position, value and type of each thing in a table or list. Lists count from 1."""
    origin, members = get_origin(schema), get_args(schema)
    if isinstance(value, dict) and _is_table(schema):
        for field in msgspec.structs.fields(schema):
            if field.encode_name in value:
                yield f".{field.encode_name}", value[field.encode_name], field.type
    elif isinstance(value, dict) and origin is dict:
        for key, item in value.items():
            yield "", key, members[0]
            yield f".{key if key.isprintable() else repr(key)}", item, members[1]
    elif isinstance(value, list) and (origin is list or members[1:] == (...,)):
        yield from ((f"[{number}]", item, members[0]) for number, item in enumerate(value, 1))


def _problem(value: object, schema: Any, error: Exception) -> str:
    """What was expected and what was found, for a value whose own items are all valid."""
    if isinstance(error, InputError) or error.__cause__:  # From a `__post_init__`.
        return str(error.__cause__ or error)
    if isinstance(value, dict) and _is_table(schema):
        required = {f.encode_name: f.required for f in msgspec.structs.fields(schema)}
        if unknown := [repr(key) for key in value if key not in required]:
            return f"expected only the keys {', '.join(required)}; found {', '.join(unknown)}"
        if missing := [key for key in required if required[key] and key not in value]:
            return f"expected a value for {' and '.join(missing)}; found none"
    if get_origin(schema) is Literal:
        expected = f"expected {' or '.join(map(repr, get_args(schema)))}"
    else:
        expected = re.sub(r", got `?\w+`?| \| null", "", str(error))
        expected = re.sub(r"`([\w |]+)`", _in_words, expected[0].lower() + expected[1:])
    return f"{expected}; found {repr(value)[:_CHARACTERS_SHOWN]}"


def _in_words(types: re.Match[str]) -> str:
    return " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | "))


def _parse(text: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise InputError(f"expected TOML: {error}{_faulty_line(text, error)}") from None
    _require_within_limits(table, MAX_DEPTH)
    return table


def _faulty_line(text: str, error: ValueError) -> str:
    """The line that the error names, with advice if the mistake is hard to see."""
    place = re.search(r"at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    shown = f": {line.strip(' ')[:_CHARACTERS_SHOWN]!r}"
    if _CURLY_QUOTES.search(line):
        return f"{shown}. Replace its curly quotes with straight ones."
    if "\u00a0" in line:
        return f"{shown}. Replace its no-break spaces with ordinary ones."
    if "\\" in line:
        return f"{shown}. Put text that holds a backslash in single quotes."
    return shown


def _require_within_limits(value: object, depth: int) -> None:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise InputError("expected whole numbers of at most 64 bits, which is TOML's limit")
    if isinstance(value, dict | list):
        if not depth:
            raise InputError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _require_within_limits(item, depth - 1)
