"""The two hashes that identify a user's op: of its source, and of the values that it uses."""

import ast
import hashlib
import inspect
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ....exceptions import InputError
from ....lanes.identity import content_id
from ....text_files import read_text

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def parse_file(path: Path) -> ast.Module:
    try:
        return ast.parse(read_text(path), str(path))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None


def source_id(path: Path, name: str) -> str | None:
    """Hash the statements that a top-level name depends on, without running any of them.

    Comments, docstrings, layout and the file's other ops do not count. The modules that those
    statements import from the file's folder count whole. None means that no op has the name.
    """
    statements, needed = parse_file(path).body, {name}
    if not any(
        isinstance(s, ast.FunctionDef) and s.name == name and s.decorator_list for s in statements
    ):
        return None
    data = set().union(*(_bound_by(s) for s in statements if _is_plain(s)))

    def is_needed(statement: ast.stmt) -> bool:
        changed = _changed_by(statement) & data if _is_plain(statement) else set()
        return bool((_bound_by(statement) | changed) & {*needed, "*"})

    used: list[ast.stmt] = []
    while used != (found := list(filter(is_needed, statements))):
        used = found
        needed |= {n.id for each in used for n in ast.walk(each) if isinstance(n, ast.Name)}
    texts = [_text(_only_needed(each, needed)) for each in used]
    return content_id(texts, list(_local_modules(used, path.parent, {path})))


def _is_plain(statement: ast.stmt) -> bool:
    return not isinstance(statement, (*_DEFINITIONS, ast.Import, ast.ImportFrom))


def _bound_by(node: ast.AST) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        declared = (each.names for each in ast.walk(node) if isinstance(each, ast.Global))
        return {node.name}.union(*declared)
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension) or _is_main_block(node):
        return set()
    return set().union(*map(_bound_by, ast.iter_child_nodes(node)))


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _changed_by(statement: ast.stmt) -> set[str]:
    """The names whose values a statement may change in place, as `TABLE[0] = 1` does."""
    parts = (n.value for n in ast.walk(statement) if isinstance(n, ast.Attribute | ast.Subscript))
    return set() if _is_main_block(statement) else {n.id for n in parts if isinstance(n, ast.Name)}


def _only_needed(statement: ast.stmt, needed: set[str]) -> ast.stmt:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        statement.names = [each for each in statement.names if _bound_by(each) & {*needed, "*"}]
    return statement


def _text(tree: ast.AST) -> str:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def _local_modules(statements: list[ast.stmt], folder: Path, seen: set[Path]) -> Iterator[str]:
    for node in (node for each in statements for node in ast.walk(each)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            for alias in node.names:
                parts = [part for part in f"{package}.{alias.name}".split(".") if part]
                stems = (folder.joinpath(*parts[: end + 1]) for end in range(len(parts)))
                for path in (p for s in stems for p in (Path(f"{s}.py"), s / "__init__.py")):
                    if path not in seen and path.is_file():
                        seen.add(path)
                        module = parse_file(path)
                        yield _text(module)
                        yield from _local_modules(module.body, folder, seen)


def values_id(functions: list[Callable[..., Any]], *, with_code: bool) -> str:
    """Hash the values that the functions take from their modules and closures.

    The source cannot show these, since they may come from a variable, a data file or a caller.
    """
    seen: set[int] = set()

    def described(value: Any, names: frozenset[str] = frozenset()) -> Any:
        if isinstance(value, np.ndarray):
            return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, list | tuple):
            return [described(each) for each in value]
        if isinstance(value, dict):
            return [[repr(key), described(each)] for key, each in value.items()]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, described(value.co_consts)]
        if not isinstance(value, ModuleType) and not inspect.isroutine(value):
            state = getattr(value, "__dict__", None)
            is_opaque = " at 0x" in repr(value) and state is not None
            if not is_opaque:
                return repr(value)
        if id(value) in seen or _is_installed(value):
            return getattr(value, "__name__", None)
        seen.add(id(value))
        if isinstance(value, ModuleType):
            return described(
                {name: vars(value)[name] for name in sorted(names & vars(value).keys())}
            )
        if not isinstance(value, FunctionType):
            return described(getattr(value, "__dict__", None))
        names = frozenset(_names_in(value.__code__))
        used = [value.__globals__[name] for name in sorted(names & value.__globals__.keys())]
        used += [cell.cell_contents for cell in value.__closure__ or ()]
        used += [value.__defaults__, value.__kwdefaults__, value.__code__ if with_code else None]
        return [described(each, names) for each in used]

    return content_id([described(function) for function in functions])


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _is_installed(value: object) -> bool:
    """Whether a module or a function belongs to Python, to a library or to ulpmap."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if (module or "").partition(".")[0] == "ulpmap":
        return True
    with suppress(TypeError):  # An instance has no file, and nor has a built-in.
        file = inspect.getfile(value)  # type: ignore[arg-type]
        return file.startswith(sysconfig.get_path("stdlib")) or "-packages" in file
    return isinstance(value, ModuleType) or inspect.isbuiltin(value)
