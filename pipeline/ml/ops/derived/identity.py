"""The two hashes that identify a user's op: of its source, and of the values that it uses."""

import ast
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ....exceptions import InputError
from ....lanes.identity import content_id
from ....text_files import read_text

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
#: The attributes through which a wrapper, such as a method or a `partial`, holds its parts.
_WRAPPED = ("__func__", "__self__", "__wrapped__", "fget", "func", "args", "keywords")


def parse_file(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path), str(path))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def source_id(path: Path, name: str) -> str | None:
    """Hash a file's statements, without running them. None means that no op has the name.

    A statement is left out only if all that it does is to define names that the op does not need,
    as the file's other ops do. The modules that it imports from its own folder count whole.
    """
    statements = [each for each in parse_file(path).body if not _never_runs(each)]
    if not any(_is_op(each) and _only_defines(each) == {name} for each in statements):
        return None
    needed, used = {name}, list[ast.stmt]()

    def is_needed(statement: ast.stmt) -> bool:
        names = _only_defines(statement)
        return names is None or bool(names & {*needed, "*"})

    while used != (found := list(filter(is_needed, statements))):
        used = found
        needed |= {n.id for each in used for n in ast.walk(each) if isinstance(n, ast.Name)}
    # A module may change what the op uses merely by being imported, so every one counts.
    modules = list(_local_modules(statements, path, path.parent, {path.resolve()}))
    return content_id([_text(_only_needed(each, needed)) for each in used], modules)


def _never_runs(statement: ast.stmt) -> bool:
    """A docstring, or the block that runs only when the file is the main script."""
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) == "__name__ == '__main__'" and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_op(statement: ast.stmt) -> bool:
    decorators = statement.decorator_list if isinstance(statement, ast.FunctionDef) else []
    calls = (ast.unparse(each.func) for each in decorators[:1] if isinstance(each, ast.Call))
    return any(call.rpartition(".")[2] == "op" for call in calls)


def _only_defines(statement: ast.stmt) -> set[str] | None:
    """The names that a statement defines, or None if it may do more than that."""
    match statement:
        case ast.FunctionDef(name=name) if not statement.decorator_list or _is_op(statement):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return set(map(_bound_name, aliases))
        case ast.Assign(targets=[ast.Name(name)], value=value):
            with suppress(ValueError, TypeError):
                ast.literal_eval(value)
                return {name}
    return None


def _bound_name(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def _only_needed(statement: ast.stmt, needed: set[str]) -> ast.stmt:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        statement.names = [each for each in statement.names if _bound_name(each) in {*needed, "*"}]
    return statement


def _text(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def _local_modules(
    statements: list[ast.stmt], file: Path, root: Path, seen: set[Path]
) -> Iterator[str]:
    """The text of each module under `root` that these statements of `file` may import."""
    for node in (node for each in statements for node in ast.walk(each)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            folder = file.parent.joinpath(*[".."] * (level - 1)) if level else root
            for alias in node.names:
                parts = [part for part in f"{package}.{alias.name}".split(".") if part]
                stems = (folder.joinpath(*parts[: end + 1]) for end in range(len(parts)))
                for path in (p for s in stems for p in (Path(f"{s}.py"), s / "__init__.py")):
                    if path.is_file() and path.resolve() not in seen:
                        seen.add(path.resolve())
                        module = parse_file(path)
                        yield _text(module)
                        yield from _local_modules(module.body, path, root, seen)


def values_id(functions: Sequence[Callable[..., Any]], hashed_file: str | None) -> str:
    """Hash what the functions reach through their modules and closures: values, and other code.

    The source cannot show these, since they may come from a variable, a data file or a caller.
    The code in `hashed_file` is left to `source_id`.
    """
    seen: dict[int, object] = {}

    def described(value: Any, names: frozenset[str] = frozenset()) -> Any:
        """Of a module, only the attributes with these `names` count."""
        if isinstance(value, np.ndarray):
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, described(value.co_consts)]
        if isinstance(value, int | float | str | bytes | None):
            return repr(value)
        if id(value) in seen and not isinstance(value, ModuleType):
            return "seen"
        seen[id(value)] = value
        return [described(*part) for part in _parts_of(value, names, hashed_file)]

    return content_id([described(function) for function in functions])


def _parts_of(
    value: Any, names: frozenset[str], hashed_file: str | None
) -> Iterator[tuple[Any, frozenset[str]]]:
    """What a value consists of. A function's parts come with the names that its code uses."""
    parts: list[Any]
    if isinstance(value, list | tuple | dict):
        parts = list(value.items() if isinstance(value, dict) else value)
    elif isinstance(value, ModuleType | type | FunctionType) and _is_installed(value):
        parts = [value.__name__]
    elif isinstance(value, FunctionType):
        code, names = value.__code__, frozenset(_names_in(value.__code__))
        parts = [value.__globals__[name] for name in sorted(names & value.__globals__.keys())]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
        parts += [value.__defaults__, value.__kwdefaults__]
        parts += [code] * (code.co_filename != hashed_file)
    elif isinstance(value, ModuleType):
        parts = [vars(value)[name] for name in sorted(names & vars(value).keys())]
        # Each name leads into one module only, since modules may import each other.
        names -= {name for name in names if isinstance(vars(value).get(name), ModuleType)}
    elif isinstance(value, type):
        own = {n: v for n, v in vars(value).items() if inspect.isfunction(v) or n[:2] != "__"}
        parts = [own, value.__bases__]
    else:
        parts = [getattr(value, name, None) for name in _WRAPPED] + [type(value)]
        parts += [getattr(value, "__dict__", None), re.sub(r" at 0x\w+", "", repr(value))]
    return ((part, names) for part in parts)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_installed(value: object) -> bool:
    """Whether a module, a class or a function belongs to Python, to a library or to ulpmap."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if (module or "").partition(".")[0] == "ulpmap":
        return True
    with suppress(TypeError, OSError):  # A built-in has no file.
        file = inspect.getfile(value)  # type: ignore[arg-type]
        return file.startswith(sysconfig.get_path("stdlib")) or "-packages" in file
    return (module or "").partition(".")[0] in sys.stdlib_module_names
