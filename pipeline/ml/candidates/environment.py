"""The library versions and precision switches that a callable's results depend on."""

import ast
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import PurePath
from typing import Any

#: Each switch, with the call in `torch._C` that reads it. The public names take ten times as long,
#: which matters at each call of a loaded kernel.
_SWITCHES: dict[str, tuple[str, ...]] = {
    "torch.backends.cuda.matmul.allow_tf32": ("_get_cublas_allow_tf32",),
    "torch.backends.cuda.matmul.fp32_precision": ("_get_fp32_precision_getter", "cuda", "matmul"),
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": (
        "_get_cublas_allow_fp16_reduced_precision_reduction",
    ),
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": (
        "_get_cublas_allow_bf16_reduced_precision_reduction",
    ),
    "torch.backends.cuda.matmul.allow_fp16_accumulation": ("_get_cublas_allow_fp16_accumulation",),
    "torch.backends.mkldnn.matmul.fp32_precision": (
        "_get_fp32_precision_getter", "mkldnn", "matmul",
    ),
    "torch.backends.cuda.flash_sdp_enabled": ("_get_flash_sdp_enabled",),
    "torch.backends.cuda.mem_efficient_sdp_enabled": ("_get_mem_efficient_sdp_enabled",),
    "torch.backends.cuda.cudnn_sdp_enabled": ("_get_cudnn_sdp_enabled",),
    "torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed": (
        "_get_math_sdp_allow_fp16_bf16_reduction",
    ),
    "torch.get_default_dtype": ("get_default_dtype",),
    "jax.config.jax_default_matmul_precision": (),
    "jax.config.jax_enable_x64": (),
}  # fmt: skip
#: This is in the name of each switch that only chooses PyTorch's kernel for attention.
OF_ATTENTION = "_sdp_"
#: Other spellings of a value. PyTorch's precision is `none` until it is set, even to the default.
_SYNONYMS = {
    "torch.backends.cuda.matmul.fp32_precision": {"none": "ieee"},
    "torch.backends.mkldnn.matmul.fp32_precision": {"none": "ieee"},
    "jax.config.jax_default_matmul_precision": {"default": "None", "float32": "highest"},
}


def switches() -> dict[str, str]:
    """The value in effect of each precision switch, for the libraries that have been imported."""
    found = {}
    for path in _SWITCHES:
        with suppress(KeyError, AttributeError, RuntimeError):  # This version has no such switch.
            text = str(_value_of(path))
            found[path] = _SYNONYMS.get(path, {}).get(text, text)
    return found


def _value_of(path: str) -> Any:
    library, _, attributes = path.partition(".")
    value = operator.attrgetter(attributes)(sys.modules[library])
    return value() if callable(value) else value


class SwitchCheck:
    """Compares some switches with this process's. It is quick while nothing changes."""

    def __init__(self, required: Mapping[str, str]) -> None:
        self._required = required
        #: Quick ways to read the switches, and what they gave when all were as required.
        self._readers: list[Callable[[], Any]] = []
        self._accepted: list[Any] | None = None

    def changes(self) -> str:
        try:
            if [*map(operator.call, self._readers)] == self._accepted:
                return ""
        except RuntimeError:  # PyTorch raises this if its old and new switches disagree.
            pass
        now = switches()
        shared = self._required.keys() & now.keys()
        found = changes({n: self._required[n] for n in shared}, {n: now[n] for n in shared})
        if not found and shared == self._required.keys():
            readers = list(map(_reader, shared))
            self._readers, self._accepted = readers, [read() for read in readers]
        return found


def _reader(path: str) -> Callable[[], Any]:
    name, *arguments = _SWITCHES[path] or [""]
    quick = getattr(sys.modules.get("torch._C"), name, None)
    if quick is None:
        return functools.partial(_value_of, path)
    return functools.partial(quick, *arguments) if arguments else quick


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
