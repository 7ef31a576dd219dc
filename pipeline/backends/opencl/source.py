"""Building an OpenCL program from kernels' declarations and the files in kernels/opencl."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...catalogue import Kernel
from .. import sources
from ..contract import UserSource, Variant
from ..sources import USER_EXPRESSION, marked, with_macros

WIDTHS = (1, 2, 3, 4, 8, 16)

read = partial(sources.read, "opencl")
has_form = partial(sources.has_form, "opencl")


class Harness(NamedTuple):
    """The code around the functions under test: `shared` comes once, and `entry` after each."""

    shared: str
    entry: str


def entry_point(kernel: Kernel) -> str:
    return f"ulpmap_run_{kernel.name}"


def calling_modes(variant: Variant) -> tuple[bool, ...]:
    """The values of `each_lane` to try: a user's function may take vectors, or only scalars."""
    return (False, True) if variant.user and variant.user.entry and variant.width > 1 else (False,)


def program(
    kernels: Sequence[Kernel], variant: Variant, harness: Harness, each_lane: bool = False
) -> str:
    """One program with an entry point for each kernel, because each build has a high fixed cost."""
    parts = [sources.vectors(variant.width), read("prelude.cl"), harness.shared]
    for kernel in kernels:
        macros = {
            "apply": f"ulpmap_apply_{kernel.name}",
            "ENTRY": entry_point(kernel),
            **sources.operand_macros(kernel),
        }
        if variant.user:
            parts.append(sources.user_function(kernel, variant.user, "floatN", "uintN"))
            function = _user_adapter(kernel, variant.user, each_lane)
        else:
            function = _declared_function(kernel, variant)
        parts.append(with_macros(macros, function + harness.entry))
    return "".join(parts)


def _declared_function(kernel: Kernel, variant: Variant) -> str:
    code = sources.expression(kernel, "opencl", variant.native) or ""
    if code.endswith(".cl"):
        return read(code)
    takes, gives = sources.types(kernel, "floatN", "uintN")
    gives = "floatN" if kernel.whole_float else "intN" if kernel.code.opencl_signed else gives
    opening = f"{gives} apply({sources.parameters(kernel, takes + ' {}')})\n{{"
    return marked(f"{variant.form}/{kernel.name}.cl", sources.function(opening, code))


def _user_adapter(kernel: Kernel, user: UserSource, each_lane: bool) -> str:
    takes, gives = sources.types(kernel, "float", "uint")
    macros = {
        "FUNCTION": user.entry or USER_EXPRESSION,
        "TAKES": takes,
        "GIVES": gives,
        "GIVES_FLOAT": int(kernel.is_float),
        "EACH_LANE": int(each_lane),
    }
    return with_macros(macros, read("user.cl"))
