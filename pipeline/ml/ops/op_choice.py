"""What `--op` names: a shipped op, or a user's, which is `FILE.py:NAME` or an `Op` in Python."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from ...exceptions import InputError
from ...lanes.identity import content_id
from . import OPS
from .derived.declaration import as_it_is_now, blamed_on
from .derived.identity import parse_file, source_id
from .interface import Interface
from .op import Op
from .spelling import ChosenOp, name_in, parse_op

#: An `Op` has its default settings. Calling it, as in `geglu(alpha=2)`, chooses others.
NamedOp = str | Op | ChosenOp

_IN_FILE = re.compile(r"(.+\.py):\s*(\w+)(.*)", re.DOTALL)


@dataclass(frozen=True)
class UnknownDefinition(Exception):
    """The certificates do not have exactly one definition of the user's op that was named."""

    reason: str


def file_and_call(text: str) -> tuple[Path | None, str]:
    """Split `ops.py:name(a=1)`. A shipped op has no file."""
    match = _IN_FILE.fullmatch(text.strip())
    return (Path(match[1]).expanduser(), match[2] + match[3]) if match else (None, text)


def load_op(named: NamedOp, folder: Path = Path()) -> ChosenOp:
    """Find the op, and run its file if it has one. A relative path starts at `folder`."""
    if not isinstance(named, str):
        return _given(named)
    path, call = file_and_call(named)
    if path is None:
        return parse_op(named)
    name, path = re.split(r"\W", call)[0], folder / path
    found = {each: value for each, value in _run(path).items() if isinstance(value, Op)}
    found = {each: op for each, op in found.items() if op.name == each}
    if name not in found:
        raise InputError(
            f"expected {path} to declare {name} with @ulpmap.ops.op(...); "
            f"it declares {', '.join(found) or 'no op'}"
        )
    return _given(ChosenOp.of(found[name].interface, call, found[name]))


def find_op(named: NamedOp, known: Iterable[Interface]) -> ChosenOp:
    """Find the op among the shipped ones and the `known` definitions. No code is run."""
    if not isinstance(named, str):
        return _given(named)
    path, call = file_and_call(named)
    name = name_in(call)
    by_label = {each.label: each for each in known}
    matching = {label: each for label, each in by_label.items() if name in (each.name, label)}
    if path is None and (name in OPS or not by_label):
        return parse_op(named)
    if path is None and not matching:
        names = ", ".join([*OPS, *sorted({each.name for each in by_label.values()})])
        raise InputError(f"expected the op to be one of {names}; found {named!r}")
    if path is not None:
        if (source := source_id(path, re.split(r"\W", call)[0])) is None:
            raise InputError(f"expected {path} to declare {name} with @ulpmap.ops.op(...)")
        others = " and ".join(sorted(matching))
        matching = {label: each for label, each in matching.items() if each.source_id == source}
        if not matching:
            has = f"has only {others}, which is defined otherwise" if others else "has none"
            raise UnknownDefinition(f"op differs: of the {name} in {path}, the cache {has}")
    if len(matching) > 1:
        raise UnknownDefinition(
            f"op is ambiguous: the cache has {' and '.join(sorted(matching))}. Name one of those"
            + ("" if path else ", or give FILE.py:NAME")
        )
    return ChosenOp.of(next(iter(matching.values())), call)


def _given(named: object) -> ChosenOp:
    chosen = ChosenOp(named.interface, {}, named) if isinstance(named, Op) else named
    if not (isinstance(chosen, ChosenOp) and chosen.op):
        raise InputError(f"expected an op's name, or what @ulpmap.ops.op made; found {named!r}")
    current = as_it_is_now(chosen.op)
    return ChosenOp(current.interface, chosen.stated, current)


def _run(path: Path) -> dict[str, object]:
    """Run the file as it is now. It may import the modules that are beside it."""
    module = ModuleType(f"op_file_{content_id(str(path.resolve()))}")
    module.__file__, folder = str(path), path.resolve().parent
    code, before = compile(parse_file(path), str(path), "exec"), set(sys.modules)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    try:
        with blamed_on(f"running {path}"):
            exec(code, vars(module))
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - before:  # They too must be read again next time.
            stem = folder / name.partition(".")[0]
            if getattr(sys.modules[name], "__file__", None) and (
                stem.with_suffix(".py").is_file() or (stem / "__init__.py").is_file()
            ):
                del sys.modules[name]
    return vars(module)
