"""What a callable's results depend on, beside its own files and what it `reads`."""

import ast
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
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
    """Those of the libraries that this process has imported, each with the value in effect."""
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
        for place in ("cpu", "cuda", "mps"):
            if torch and torch.is_autocast_enabled(place):
                stack.enter_context(torch.autocast(place, enabled=False))
        yield


def changes(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """In words. Empty if there are none."""
    names = sorted(name for name in {*then, *now} if then.get(name) != now.get(name))
    return ", ".join(
        f"{n} is {now.get(n) or 'absent'}, not {then.get(n) or 'absent'}" for n in names
    )


def version(distribution: str) -> str:
    """Empty if it is not installed. No code of it is run."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def imports(text: str) -> set[str]:
    """The top-level modules that Python source names, less the standard library's."""
    named: set[str] = set()
    with suppress(SyntaxError, ValueError):  # Its trial will say so.
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                named.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                named.add(node.module)
    return {name.partition(".")[0] for name in named} - sys.stdlib_module_names


def distributions(modules: Iterable[str]) -> set[str]:
    """Those that provide the modules. Most share their module's name, which is quick to see."""
    return {
        name
        for module in modules
        for name in ([module] if version(module) else _providers().get(module, ()))
    }


_providers: Callable[[], Mapping[str, list[str]]] = functools.cache(metadata.packages_distributions)
