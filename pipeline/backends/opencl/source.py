"""Putting a program together from the files in kernels/opencl."""

import functools
from collections.abc import Mapping, Sequence
from importlib import resources

from ...catalogue import Kernel
from ..contract import Variant

WIDTHS = (1, 2, 3, 4, 8, 16)

_FOLDER = resources.files("ulpmap._kernels") / "opencl"


@functools.cache
def read(path: str) -> str:
    """A file's text, marked so that the compiler's log names its lines."""
    return f'#line 1 "{path}"\n{_FOLDER.joinpath(path).read_text(encoding="utf-8")}\n'


def with_macros(macros: Mapping[str, object], text: str) -> str:
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defines + text + "".join(f"#undef {name}\n" for name in macros)


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return _FOLDER.joinpath(_path(kernel, variant)).is_file()


def entry_point(kernel: Kernel) -> str:
    return f"ulpmap_run_{kernel.name}"


def program(kernels: Sequence[Kernel], variant: Variant) -> str:
    """One program with an entry point for each kernel: a build costs far more than a kernel."""
    parts = [f"#define WIDTH {variant.width}\n", read("prelude.cl")]
    for kernel in kernels:
        macros = {
            "apply": f"ulpmap_apply_{kernel.name}",
            "ENTRY": entry_point(kernel),
            "AS_OPERAND": "as_floatN" if kernel.operands == "float" else "as_uintN",
            "OPERANDS": ", ".join(f"OPERAND({row})" for row in range(kernel.arity)),
        }
        parts.append(with_macros(macros, read(_path(kernel, variant)) + read("capture.cl")))
    return "".join(parts)


def _path(kernel: Kernel, variant: Variant) -> str:
    return f"{variant.form}/{kernel.name}.cl"
