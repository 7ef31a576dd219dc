"""Reading the C-like source under kernels/, and setting it up with macros."""

import functools
from collections.abc import Callable, Mapping
from importlib import resources

from ..catalogue import Kernel

#: Gives the text of a file in kernels/opencl.
Reader = Callable[[str], str]

_KERNELS = resources.files("ulpmap._kernels")


@functools.cache
def read(folder: str, path: str) -> str:
    """A file's text, marked so that the compiler's log names its lines."""
    return marked(path, (_KERNELS / folder).joinpath(path).read_text(encoding="utf-8"))


def exists(folder: str, path: str) -> bool:
    return (_KERNELS / folder).joinpath(path).is_file()


def marked(name: str, text: str) -> str:
    return f'#line 1 "{name}"\n{text}\n'


def with_macros(macros: Mapping[str, object], text: str) -> str:
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defines + text + "".join(f"#undef {name}\n" for name in macros)


def vectors(read: Reader, width: int) -> str:
    """`floatN` and its kin."""
    return f"#define WIDTH {width}\n" + read("vectors.cl")


def operand_macros(kernel: Kernel) -> dict[str, object]:
    """How an entry point passes its operands to `apply`."""
    return {
        "ARITY": kernel.arity,
        "AS_OPERAND": "as_floatN" if kernel.operands == "float" else "as_uintN",
        "OPERANDS": ", ".join(f"OPERAND({row})" for row in range(kernel.arity)),
    }
