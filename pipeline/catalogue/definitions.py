"""Reading what `--define` gives: `NAME=EXPR`, or a TOML file of several definitions."""

import keyword
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..exceptions import InputError
from .casts import NAMES as CAST_NAMES
from .defined import BUILT_IN, FUNCTIONS, users_kernel
from .expression import CONSTANTS, OPERANDS, PREDICATES, Expression

_Source = str | os.PathLike[str]
#: One or several of `NAME=EXPR` and paths of TOML files, or a mapping from names to expressions.
Define = _Source | Iterable[_Source] | Mapping[str, str] | None
#: Each kernel's name and the text of its `Expression`, in the order in which they were given.
Definitions = tuple[tuple[str, str], ...]

MOST_DEFINITIONS = 256

_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
# A definition could not tell these from the functions and words that it uses itself.
_RESERVED = {
    *(name for kernel in BUILT_IN.values() for name in (kernel.name, *kernel.aliases)),
    *CAST_NAMES, *OPERANDS, *CONSTANTS, *PREDICATES, *keyword.kwlist, "e", "where",
}  # fmt: skip


def read(define: Define) -> Definitions:
    """Check the definitions, and write out those that one calls in another."""
    texts: dict[str, str] = {}
    for written, text in _written(define):
        name = written.strip().lower()
        if "".join(texts.setdefault(name, text).split()) != "".join(text.split()):
            raise InputError(f"expected one definition of {name}; found two that differ")
        if len(texts) > MOST_DEFINITIONS:
            raise InputError(f"expected at most {MOST_DEFINITIONS} definitions; found more")
    parsed: dict[str, Expression] = {}
    begun: list[str] = []

    def helper(name: str) -> Expression | None:
        """A definition that calls its own name means the shipped kernel of that name."""
        if name not in texts or (begun[-1:] == [name] and name in FUNCTIONS):
            return None
        if name in begun:
            raise ValueError(f"it calls itself: {' calls '.join([*begun, name])}")
        if name not in parsed:
            begun.append(name)
            try:
                parsed[name] = Expression.parse(texts[name], FUNCTIONS, helper)
            except ValueError as error:
                raise InputError(f"the definition of {name} cannot be used: {error}") from None
            begun.pop()
        return parsed[name]

    for name in texts:
        _require_name(name)
    for name in texts:
        helper(name)
    return checked((name, parsed[name].text) for name in texts)


def checked(definitions: Iterable[tuple[str, str]]) -> Definitions:
    """Definitions that are written out already, as a run or a file stores them."""
    found = []
    for name, text in definitions:
        if not _NAME.fullmatch(name):
            _require_name(name)
        try:
            found.append((name, users_kernel(name, text).definition))
        except ValueError as error:
            raise InputError(f"the definition of {name} cannot be used: {error}") from None
    return tuple(found)


def _require_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            "expected a kernel's name to be a letter and then at most 39 letters, digits or "
            f"underscores, as in --define 'cube=x**3'; found {name[:60]!r}"
        )
    if name in _RESERVED or name.removesuffix("f") in _RESERVED - {*OPERANDS, "e"}:
        raise InputError(f"{name} is the name of a built-in function: choose another, as my_{name}")


def _written(define: Define) -> Iterator[tuple[str, str]]:
    if isinstance(define, Mapping):
        for name, text in define.items():
            if not isinstance(text, str):
                raise InputError(
                    f"expected the definition of {name} to be text; found {type(text).__name__}. "
                    "State a special result with a condition, as in '1 if x == 0 else sin(x)/x'."
                )
            yield str(name), text
        return
    for each in [define] if isinstance(define, str | os.PathLike) else define or ():
        if not isinstance(each, str) or each.lower().endswith(".toml"):
            from .definition_files import read_file  # Most commands need no TOML parser.

            yield from read_file(Path(each))
        elif "=" in each:
            name, _, text = each.partition("=")
            yield name, text
        else:
            raise InputError(
                f"expected --define NAME=EXPR, such as 'cube=x**3', or a .toml file; found {each!r}"
            )
