"""The library versions and precision switches that a callable's results depend on."""

import ast
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import PurePath
from typing import Any

_SWITCHES = (
    "torch.backends.cuda.matmul.allow_tf32",
    "torch.backends.cuda.matmul.fp32_precision",
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    "torch.backends.cuda.matmul.allow_fp16_accumulation",
    "torch.backends.mkldnn.matmul.fp32_precision",
    "torch.get_default_dtype",
    "jax.config.jax_default_matmul_precision",
    "jax.config.jax_enable_x64",
)
_GETTERS = [
    (path, path.partition(".")[0], operator.attrgetter(path.partition(".")[2]))
    for path in _SWITCHES
]
#: Other spellings of a value. PyTorch's precision is `none` until it is set, even to the default.
_SYNONYMS = {
    "torch.backends.cuda.matmul.fp32_precision": {"none": "ieee"},
    "torch.backends.mkldnn.matmul.fp32_precision": {"none": "ieee"},
    "jax.config.jax_default_matmul_precision": {"default": "None", "float32": "highest"},
}


def switches() -> dict[str, str]:
    """The value in effect of each precision switch, for the libraries that have been imported."""
    found = {}
    for path, library, value_in in _GETTERS:
        if library in sys.modules:
            with suppress(AttributeError, RuntimeError):  # This version has no such switch.
                value = value_in(sys.modules[library])
                text = str(value() if callable(value) else value)
                found[path] = _SYNONYMS.get(path, {}).get(text, text)
    return found


@contextmanager
def without_autocast() -> Iterator[None]:
    """A caller's `torch.autocast` would narrow what was certified in float32."""
    torch = sys.modules.get("torch")
    with ExitStack() as stack:
        for device_type in ("cpu", "cuda", "mps"):
            if torch and torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        yield


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Describe the differences. The text is empty if there are none."""
    names = sorted(name for name in {*then, *now} if then.get(name) != now.get(name))
    return ", ".join(
        f"{n} is {now.get(n) or 'absent'}, not {then.get(n) or 'absent'}" for n in names
    )


def version(distribution: str) -> str:
    """The installed version, or "" if there is none. The distribution is not imported."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def syntax_nodes(files: Iterable[list[str]]) -> Iterator[ast.AST]:
    """Every node of the Python files among a bundle's `files`."""
    for name, text in files:
        if name.endswith(".py"):
            with suppress(SyntaxError, ValueError):  # The trial reports this, when it imports.
                yield from ast.walk(ast.parse(text))


def imports(files: Iterable[list[str]]) -> set[str]:
    """The top-level modules that the files import, apart from the standard library's."""
    named: set[str] = set()
    for node in syntax_nodes(files):
        if isinstance(node, ast.Import):
            named.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            named.add(node.module)
    return {name.partition(".")[0] for name in named} - sys.stdlib_module_names


def own_modules(files: Iterable[list[str]]) -> set[str]:
    return {PurePath(name).parts[0].removesuffix(".py") for name, _ in files}


def distributions(modules: Iterable[str]) -> set[str]:
    """The distributions that provide the modules. Most are named for their module."""
    return {
        name
        for module in modules
        for name in ([module] if version(module) else _providers().get(module, ()))
    }


_providers: Callable[[], Mapping[str, list[str]]] = functools.cache(metadata.packages_distributions)
