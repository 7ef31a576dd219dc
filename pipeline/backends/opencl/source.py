"""Putting a program together from the files in kernels/opencl."""

from collections.abc import Sequence
from typing import NamedTuple

from ...catalogue import Kernel
from .. import sources
from ..contract import UserSource, Variant
from ..sources import with_macros

WIDTHS = (1, 2, 3, 4, 8, 16)

_EXPRESSION = "ulpmap_expression"


class Harness(NamedTuple):
    """What surrounds the functions under test: text for all of them, and an entry for each."""

    shared: str
    entry: str


def read(path: str) -> str:
    return sources.read("opencl", path)


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return variant.user is not None or sources.exists("opencl", _path(kernel, variant))


def entry_point(kernel: Kernel) -> str:
    return f"ulpmap_run_{kernel.name}"


def readings(variant: Variant) -> tuple[bool, ...]:
    """The values of `each_lane` to try: a user's function may take vectors, or only scalars."""
    return (False, True) if variant.user and variant.user.entry and variant.width > 1 else (False,)


def program(
    kernels: Sequence[Kernel], variant: Variant, harness: Harness, each_lane: bool = False
) -> str:
    """One program with an entry point for each kernel: a build costs far more than a kernel."""
    parts = [sources.vectors(read, variant.width), read("prelude.cl"), harness.shared]
    for kernel in kernels:
        macros = {
            "apply": f"ulpmap_apply_{kernel.name}",
            "ENTRY": entry_point(kernel),
            **sources.operand_macros(kernel),
        }
        if variant.user:
            parts.append(_user_function(kernel, variant.user))
            function = _user_adapter(kernel, variant.user, each_lane)
        else:
            function = read(_path(kernel, variant))
        parts.append(with_macros(macros, function + harness.entry))
    return "".join(parts)


def _path(kernel: Kernel, variant: Variant) -> str:
    return f"{variant.form}/{kernel.name}.cl"


def _types(kernel: Kernel) -> tuple[str, str]:
    """What a user's function takes and gives. An integer kernel gives bits."""
    return "float" if kernel.operands == "float" else "uint", "float" if kernel.is_float else "uint"


def _user_function(kernel: Kernel, user: UserSource) -> str:
    if user.entry:
        return sources.marked("your source", user.text)
    takes, gives = _types(kernel)
    parameters = ", ".join(f"{takes}N {name}" for name in "xyz"[: kernel.arity])
    return (
        f"{gives}N {_EXPRESSION}({parameters}) {{ return\n"
        f'#line 1 "your expression"\n{user.text}\n; }}\n'
    )


def _user_adapter(kernel: Kernel, user: UserSource, each_lane: bool) -> str:
    takes, gives = _types(kernel)
    macros = {
        "FUNCTION": user.entry or _EXPRESSION,
        "TAKES": takes,
        "GIVES": gives,
        "GIVES_FLOAT": int(kernel.is_float),
        "EACH_LANE": int(each_lane),
    }
    return with_macros(macros, read("user.cl"))
