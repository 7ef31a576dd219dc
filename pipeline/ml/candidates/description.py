"""Reading a candidate's TOML description, and the files that it names."""

import base64
import math
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field, structs

from ...exceptions import InputError
from ...text_files import read_text
from ...toml_files import TomlTable, convert, read_toml
from ..ops import OPS
from ..ops.cases import CONTIGUOUS, LAYOUTS
from ..ops.dtypes import op_format
from ..ops.op_choice import file_and_call
from ..ops.spelling import name_in, parse_op, parse_quant
from ..ops.whole_numbers import names_in
from . import environment
from .bundle import Bundle
from .candidate import Candidate

_BACKEND_OF = {".cl": "opencl", ".cu": "cuda", ".wgsl": "webgpu"}
_MOST_CONFIGS = 100_000

#: Wherever a list is wanted, one item will do. A whole number stands for its text.
_Texts = str | int | tuple[str | int, ...]
_OneOrMore = str | int | Annotated[tuple[str | int, ...], Meta(min_length=1)]


class _Description(TomlTable, frozen=True, kw_only=True):
    op: _OneOrMore
    name: str | None = None
    backend: _OneOrMore | None = None
    dtype: _OneOrMore = "f32"
    quant: _OneOrMore = "none"
    layouts: _Texts = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    constraints: _Texts = ()


class _KernelDescription(_Description, frozen=True, kw_only=True):
    source: _OneOrMore
    entry: str
    options: _Texts = ()
    arguments: _OneOrMore
    grid: _OneOrMore
    block: _Texts = ()


class _CallableDescription(_Description, frozen=True, kw_only=True):
    callable: str
    arrays: str = "numpy"
    files: _Texts = ()
    libraries: _Texts = ()


def read_candidate(path: Path) -> Candidate:
    table = read_toml(path, dict[str, Any])
    try:
        if "callable" in table:
            return _candidate(path, convert(table, _CallableDescription))
        return _candidate(path, convert(table, _KernelDescription))
    except (ValueError, InputError) as error:
        raise InputError(f"the candidate {path} cannot be used: {error}") from None


def _candidate(path: Path, stated: _KernelDescription | _CallableDescription) -> Candidate:
    parameters = _parameters(stated.parameters)
    _require_among(_listed(stated.layouts), LAYOUTS, "layouts")
    layouts = [layout for layout in LAYOUTS if layout in (CONTIGUOUS, *_listed(stated.layouts))]
    if isinstance(stated, _CallableDescription):
        bundle = _callable(path.parent, stated, layouts)
        backends = _listed("numpy" if stated.backend is None else stated.backend)
    else:
        bundle = _kernel(path.parent, stated, layouts)
        backends = _kernel_backends(stated, bundle)
    # A user's op is known only by its name here, until a key brings its definition.
    ops, quants = [file_and_call(op)[1] for op in _listed(stated.op)], _listed(stated.quant)
    shipped = [parse_op(op) for op in ops if name_in(op) in (None, *OPS)]
    for quant in quants:
        parse_quant(quant)
    constraints = _listed(stated.constraints)
    # Every constant is in capitals, and every size is in lower case.
    on_sizes = [t for t in constraints if any(map(str.islower, names_in(t) - parameters.keys()))]
    candidate = Candidate(
        path.stem if stated.name is None else _not_blank(stated.name, "name"), path,
        structs.replace(bundle, size_constraints=on_sizes), [name.lower() for name in backends],
        ops, [op_format(name).name for name in _listed(stated.dtype)], quants, parameters,
        constraints,
    )  # fmt: skip
    if len(shipped) == len(ops):
        candidate.require_known_names()
    return candidate


def _kernel(folder: Path, stated: _KernelDescription, layouts: list[str]) -> Bundle:
    files, arguments = _read_files(folder, _listed(stated.source)), _listed(stated.arguments)
    if "out" not in arguments:
        raise ValueError("expected `out` among the arguments")
    grid, block = _listed(stated.grid), _listed(stated.block)
    if max(len(grid), len(block)) > 3:
        raise ValueError("expected 1 to 3 sizes in `grid` and in `block`")
    entry, options = _not_blank(stated.entry, "entry"), " ".join(_listed(stated.options))
    return Bundle(entry, files, layouts, options, arguments, grid, block)


def _kernel_backends(stated: _KernelDescription, bundle: Bundle) -> list[str]:
    implied = _BACKEND_OF.get(Path(bundle.files[-1][0]).suffix, ())
    backends = _listed(implied if stated.backend is None else stated.backend)
    if not backends:
        raise ValueError(f"expected `backend`, or a source ending in {', '.join(_BACKEND_OF)}")
    _require_among(backends, _BACKEND_OF.values(), "a kernel's backend")
    if not bundle.block and backends != ["webgpu"]:
        raise ValueError("expected `block`: the work-items in each group")
    return backends


def _callable(folder: Path, stated: _CallableDescription, layouts: list[str]) -> Bundle:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", stated.callable):
        raise ValueError(f"expected the callable as module:function; found {stated.callable!r}")
    module, _, function = stated.callable.partition(":")
    module = module.removesuffix(".py")
    own = [name for name in [f"{module.replace('.', '/')}.py"] if (folder / name).is_file()]
    names = sorted({*own, *_listed(stated.files)})
    binary = {name: encoded for name in names if (encoded := _base64_if_binary(folder / name))}
    files = _read_files(folder, [name for name in names if name not in binary])
    modules = {stated.arrays, *([] if own else [module.partition(".")[0]])}
    modules = (modules | environment.imports(files)) - environment.own_modules(files)
    libraries = {*environment.distributions(modules), *_listed(stated.libraries)}
    return Bundle(
        f"{module}:{function}", files, layouts, arrays=stated.arrays, binary_files=binary,
        libraries={name: environment.version(name) for name in sorted(libraries)},
    )  # fmt: skip


def _read_files(folder: Path, names: list[str]) -> list[list[str]]:
    """Encodings and line endings are normalised, so a candidate has one id on every system."""
    return [[name, read_text(folder / name)] for name in names]


def _base64_if_binary(path: Path) -> str | None:
    with suppress(OSError):  # The file is then read as text, which reports the error.
        content = path.read_bytes()
        is_text = b"\0" not in content and content.decode(errors="replace").encode() == content
        if not is_text and path.suffix != ".py":
            return base64.b64encode(content).decode()
    return None


def _parameters(table: dict[str, Any]) -> dict[str, list[Any]]:
    parameters = {}
    for name, stated in table.items():
        if name in (*_KernelDescription.__struct_fields__, *_CallableDescription.__struct_fields__):
            raise ValueError(f"expected `{name}` above [parameters]; found it within")
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"a parameter cannot be named {name!r}")
        values = stated if isinstance(stated, list) else [stated]
        if not values or not all(map(_is_parameter_value, values)):
            raise ValueError(f"expected numbers or words for {name}; found {stated!r}")
        parameters[name] = list(dict.fromkeys(int(v) if type(v) is bool else v for v in values))
    if (count := math.prod(map(len, parameters.values()))) > _MOST_CONFIGS:
        raise ValueError(f"expected at most {_MOST_CONFIGS:,} configs; found {count:,}")
    return parameters


def _is_parameter_value(value: object) -> bool:
    if isinstance(value, str):
        return value.isprintable()
    return isinstance(value, int | float) and math.isfinite(value)


def _listed(stated: object) -> list[str]:
    return [str(item) for item in (stated if isinstance(stated, tuple) else [stated])]


def _not_blank(text: str, key: str) -> str:
    if not text.strip():
        raise ValueError(f"expected text for `{key}`; found {text!r}")
    return text


def _require_among(found: Collection[str], known: Collection[str], what: str) -> None:
    if unknown := set(found).difference(known):
        raise ValueError(f"expected {what} to be among {', '.join(known)}; found {min(unknown)!r}")
