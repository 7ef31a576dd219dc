"""What a callable's results depend on, beside its own files."""

import ast
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from typing import Any

_VARIABLES = (
    "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TRITON_F32_DEFAULT",
    "TRITON_DEFAULT_FP_FUSION", "TRITON_INTERPRET", "JAX_DEFAULT_MATMUL_PRECISION",
    "JAX_ENABLE_X64", "XLA_FLAGS", "ONEDNN_DEFAULT_FPMATH_MODE", "DNNL_DEFAULT_FPMATH_MODE",
    "CUPY_TF32", "PYTORCH_MPS_FAST_MATH",
)  # fmt: skip

_SWITCHES = (
    "torch.backends.cuda.matmul.allow_tf32",
    "torch.backends.cuda.matmul.fp32_precision",
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    "torch.backends.cuda.matmul.allow_fp16_accumulation",
    "torch.backends.mkldnn.matmul.fp32_precision",
    "jax.config.jax_default_matmul_precision",
    "jax.config.jax_enable_x64",
)


def variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


def switches() -> dict[str, str]:
    """Those of the libraries that this process has imported."""
    found = {}
    for path in _SWITCHES:
        library, *attributes = path.split(".")
        if library in sys.modules:
            with suppress(AttributeError, RuntimeError):  # This version has no such switch.
                found[path] = str(functools.reduce(getattr, attributes, sys.modules[library]))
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
