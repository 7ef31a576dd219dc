"""Putting a program together from the files in kernels/opencl."""

import functools
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import NamedTuple

from ...catalogue import Kernel
from ..contract import UserSource, Variant

WIDTHS = (1, 2, 3, 4, 8, 16)

_FOLDER = resources.files("ulpmap._kernels") / "opencl"
_EXPRESSION = "ulpmap_expression"


class Harness(NamedTuple):
    """What surrounds the functions under test: text for all of them, and an entry for each."""

    shared: str
    entry: str


@functools.cache
def read(path: str) -> str:
    """A file's text, marked so that the compiler's log names its lines."""
    return f'#line 1 "{path}"\n{_FOLDER.joinpath(path).read_text(encoding="utf-8")}\n'


def with_macros(macros: Mapping[str, object], text: str) -> str:
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defines + text + "".join(f"#undef {name}\n" for name in macros)


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return variant.user is not None or _FOLDER.joinpath(_path(kernel, variant)).is_file()


def entry_point(kernel: Kernel) -> str:
    return f"ulpmap_run_{kernel.name}"


def prelude(width: int) -> str:
    return f"#define WIDTH {width}\n" + read("prelude.cl")


def readings(variant: Variant) -> tuple[bool, ...]:
    """The values of `each_lane` to try: a user's function may take vectors, or only scalars."""
    return (False, True) if variant.user and variant.user.entry and variant.width > 1 else (False,)


def program(
    kernels: Sequence[Kernel], variant: Variant, harness: Harness, each_lane: bool = False
) -> str:
    """One program with an entry point for each kernel: a build costs far more than a kernel."""
    parts = [prelude(variant.width), harness.shared]
    for kernel in kernels:
        macros = {
            "apply": f"ulpmap_apply_{kernel.name}",
            "ENTRY": entry_point(kernel),
            "ARITY": kernel.arity,
            "AS_OPERAND": "as_floatN" if kernel.operands == "float" else "as_uintN",
            "OPERANDS": ", ".join(f"OPERAND({row})" for row in range(kernel.arity)),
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
        return f'#line 1 "your source"\n{user.text}\n'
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
        "EACH_LANE": int(each_lane),
    }
    return with_macros(macros, read("user.cl"))
