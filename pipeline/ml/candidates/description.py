"""Reading a candidate's TOML description, and the files that it names."""

import base64
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import corpus
from ...exceptions import InputError
from ...floats import format_named
from ..ops.cases import CONTIGUOUS, LAYOUTS
from ..ops.key import OPS, QUANTS, Sizes, parse_call
from . import environment
from .bundle import Bundle
from .candidate import Candidate
from .signature import BUFFERS, CONSTANTS, EPS, STRIDES, names_in

Table = Mapping[str, Any]

_BACKEND_OF = {".cl": "opencl", ".cu": "cuda", ".wgsl": "webgpu"}
_SHARED = ("name", "op", "backend", "dtype", "quant", "layouts", "parameters", "constraints")
_OF_KERNEL = ("source", "entry", "options", "arguments", "grid", "block")
_OF_CALLABLE = ("callable", "arrays", "files", "libraries")
_RESERVED = {*CONSTANTS, *Sizes._fields, *BUFFERS, *STRIDES, EPS, "axis", "form", "block"}
_MOST_CONFIGS = 100_000
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def read_candidate(path: Path) -> Candidate:
    table = corpus.read_toml(path)
    try:
        return _candidate(path, table)
    except (ValueError, InputError) as error:
        raise InputError(f"the candidate {path} cannot be used: {error}") from None


def _candidate(path: Path, table: Table) -> Candidate:
    is_callable = "callable" in table
    known = (*_SHARED, *(_OF_CALLABLE if is_callable else _OF_KERNEL))
    _require_among(table, known, "the fields")
    parameters = _parameters(table.get("parameters", {}))
    names = {*parameters, *CONSTANTS, *Sizes._fields}
    layouts = _texts(table, "layouts", [])
    _require_among(layouts, LAYOUTS, "layouts")
    layouts = [layout for layout in LAYOUTS if layout in (CONTIGUOUS, *layouts)]
    if is_callable:
        bundle = _callable(path.parent, table, layouts)
        backends = _texts(table, "backend", ["numpy"])
    else:
        bundle = _kernel(path.parent, table, layouts, names)
        implied = _BACKEND_OF.get(Path(bundle.files[-1][0]).suffix)
        backends = _texts(table, "backend", [implied] if implied else None)
        _require_among(backends, _BACKEND_OF.values(), "a kernel's backend")
        if not bundle.block and backends != ["webgpu"]:
            raise ValueError("expected `block`: the work-items in each group")
    ops, quants = _texts(table, "op"), _texts(table, "quant", ["none"])
    for op in ops:
        parse_call(op, OPS, "op")
    for quant in quants:
        parse_call(quant, QUANTS, "quant")
    constraints = _expressions(_texts(table, "constraints", []), names)
    on_sizes = [text for text in constraints if names_in(text) & set(Sizes._fields)]
    bundle = replace(bundle, size_constraints=on_sizes)
    return Candidate(
        _text(table, "name", path.stem), path, bundle, [name.lower() for name in backends], ops,
        [format_named(name).name for name in _texts(table, "dtype", ["f32"])], quants, parameters,
        constraints,
    )  # fmt: skip


def _kernel(folder: Path, table: Table, layouts: list[str], names: set[str]) -> Bundle:
    files = _files(folder, _texts(table, "source"))
    arguments = _texts(table, "arguments")
    _expressions([text for text in arguments if text not in (*BUFFERS, *STRIDES, EPS)], names)
    if "out" not in arguments:
        raise ValueError("expected `out` among the arguments")
    grid = _expressions(_texts(table, "grid"), names)
    block = _expressions(_texts(table, "block", []), names)
    if max(len(grid), len(block)) > 3:
        raise ValueError("expected 1 to 3 sizes in `grid` and in `block`")
    options = " ".join(_texts(table, "options", []))
    return Bundle(_text(table, "entry"), files, layouts, options, arguments, grid, block)


def _callable(folder: Path, table: Table, layouts: list[str]) -> Bundle:
    entry, arrays = _text(table, "callable"), _text(table, "arrays", "numpy")
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", entry):
        raise ValueError(f"expected the callable as module:function; found {entry!r}")
    module = entry.partition(":")[0].removesuffix(".py")
    own = [name for name in [f"{module.replace('.', '/')}.py"] if (folder / name).is_file()]
    names = sorted({*own, *_texts(table, "files", [])})
    binary = {name: encoded for name in names if (encoded := _if_binary(folder / name))}
    files = _files(folder, [name for name in names if name not in binary])
    named = {arrays, *([] if own else [module.partition(".")[0]])}
    named.update(*(environment.imports(text) for name, text in files if name.endswith(".py")))
    named -= {Path(name).parts[0].removesuffix(".py") for name, _ in files}
    libraries = {*environment.distributions(named), *_texts(table, "libraries", [])}
    return Bundle(
        f"{module}:{entry.partition(':')[2]}", files, layouts, arrays=arrays,
        libraries={name: environment.version(name) for name in sorted(libraries)},
        binary_files=binary,
    )  # fmt: skip


def _files(folder: Path, names: list[str]) -> list[list[str]]:
    """How a file was saved does not count, so a candidate is the same on every system."""
    return [[name, corpus.read_text(folder / name)] for name in names]


def _if_binary(path: Path) -> str | None:
    """Its bytes in base64, unless it is source or plain text."""
    with suppress(OSError):  # Reading it as text will say what is wrong.
        content = path.read_bytes()
        is_text = b"\0" not in content and content.decode(errors="replace").encode() == content
        if not is_text and path.suffix != ".py":
            return base64.b64encode(content).decode()
    return None


def _parameters(table: object) -> dict[str, list[Any]]:
    if not isinstance(table, dict):
        raise ValueError(f"expected a table of parameters; found {table!r}")
    parameters = {}
    for name, stated in table.items():
        if name in (*_SHARED, *_OF_KERNEL, *_OF_CALLABLE):
            raise ValueError(f"expected `{name}` above [parameters]; found it within")
        if name in _RESERVED or not _NAME.fullmatch(name):
            raise ValueError(f"a parameter cannot be named {name!r}")
        values = stated if isinstance(stated, list) else [stated]
        if not values or not all(map(_is_value, values)):
            raise ValueError(f"expected numbers or words for {name}; found {stated!r}")
        parameters[name] = list(dict.fromkeys(int(v) if type(v) is bool else v for v in values))
    if (count := math.prod(map(len, parameters.values()))) > _MOST_CONFIGS:
        raise ValueError(f"expected at most {_MOST_CONFIGS:,} configs; found {count:,}")
    return parameters


def _is_value(value: object) -> bool:
    if isinstance(value, str):
        return value.isprintable()
    return isinstance(value, int | float) and math.isfinite(value)


def _expressions(texts: list[str], names: set[str]) -> list[str]:
    for text in texts:
        if unknown := names_in(text) - names:
            known = ", ".join(sorted(names - CONSTANTS))
            raise ValueError(f"{text!r} names {min(unknown)}, which is no constant, nor {known}")
    return texts


def _texts(table: Table, field: str, default: list[str] | None = None) -> list[str]:
    """One word serves as a list of one."""
    stated = table.get(field, default)
    items = stated if isinstance(stated, list) else [stated]
    if all(type(item) in (str, int) for item in items) and (items or default == []):
        return [str(item) for item in items]
    found = "none" if stated is None else repr(stated)
    raise ValueError(f"expected text, or a list of it, for `{field}`; found {found}")


def _text(table: Table, field: str, default: str | None = None) -> str:
    stated = table.get(field, default)
    if not (isinstance(stated, str) and stated.strip()):
        raise ValueError(f"expected text for `{field}`; found {stated or 'none'}")
    return stated


def _require_among(found: Collection[str], known: Collection[str], what: str) -> None:
    if unknown := set(found).difference(known):
        raise ValueError(f"expected {what} to be among {', '.join(known)}; found {min(unknown)!r}")
