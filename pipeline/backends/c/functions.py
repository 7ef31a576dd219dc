"""What C calls each kernel, and the types with which its function is called."""

import re

from ...catalogue import CATALOGUE, Kernel
from .. import sources

_ONE_CALL = re.compile(r"(?!native_|ulpmap_)(\w+)\(a(?:, b)?(?:, c)?\)")
_FREXP = {"frexpmant": "fp_f", "frexpexp": "fp_p"}
#: C23 has a function for this. Before that there is only rintf, which obeys the rounding mode.
_PREFERRED = {"roundeven": ("roundevenf",)}


def standard_names(kernel: Kernel) -> tuple[str, ...]:
    """The best first. If OpenCL has one function for a kernel, C's has that name with an `f`."""
    if _is_frexp(kernel):
        return ("frexpf",)
    call = _ONE_CALL.fullmatch((sources.expression(kernel, "opencl") or "").rpartition("\n")[2])
    if not call or not kernel.is_float:
        return ()
    return (*_PREFERRED.get(kernel.name, ()), f"{call[1]}f")


def all_standard_names() -> list[str]:
    return list(dict.fromkeys(name for k in CATALOGUE.values() for name in standard_names(k)))


def signature(kernel: Kernel) -> str:
    """The types of a function that takes the kernel's operands, as kernels/c/loop.c names them."""
    takes = "f" * kernel.float_operands + "i" * kernel.ends_with_integer
    return f"{takes.ljust(kernel.arity, 'u')}_{'f' if kernel.is_float else 'u'}"


def signature_in_library(kernel: Kernel) -> str:
    return _FREXP[kernel.name] if _is_frexp(kernel) else signature(kernel)


def _is_frexp(kernel: Kernel) -> bool:
    return kernel.name in _FREXP and not kernel.is_users
