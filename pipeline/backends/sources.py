"""Building device source from a kernel's declaration and the files under kernels/.

A run stores a hash of the source that it ran, and `history` compares two runs as repeats only if
their hashes are equal. So avoid changing that text without need, even its comments and spacing.
"""

import functools
import re
from collections.abc import Mapping
from importlib import resources

from ..catalogue import Kernel
from ..catalogue.defined import BUILT_IN
from ..catalogue.kernel import AS_DEFINED, AS_OPENCL
from ..floats import F32
from ..lanes.identity import content_id
from .contract import UserSource, Variant

#: The name of the function that wraps a user's `--expr`.
USER_EXPRESSION = "ulpmap_expression"

_KERNELS = resources.files("ulpmap._kernels")


@functools.cache
def file_text(folder: str, path: str) -> str:
    return (_KERNELS / folder).joinpath(path).read_text(encoding="utf-8")


def read(folder: str, path: str) -> str:
    """A C file's text, marked so that the compiler's log names the file."""
    return marked(path, file_text(folder, path))


def marked(name: str, text: str) -> str:
    return f'#line 1 "{name}"\n{text}\n'


def with_macros(macros: Mapping[str, object], text: str) -> str:
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defines + text + "".join(f"#undef {name}\n" for name in macros)


def expression(kernel: Kernel, language: str, native: bool = False) -> str | None:
    """The kernel's expression for "opencl", "cuda", "wgsl" or "float64", or None if it has none."""
    declared: str | None = getattr(kernel.code, language + "_native" * native, None)
    if declared != AS_OPENCL:
        return None if declared == AS_DEFINED else declared
    if kernel.code.opencl == AS_DEFINED:
        return None
    opencl = re.sub(r"(?m)^//.*\n", "", kernel.code.opencl)
    return re.sub(r"(\w)\(", r"\1f(", opencl) if language == "cuda" else opencl


def called_by(kernel: Kernel) -> list[Kernel]:
    """The kernels whose declared code computes this one: itself, or those in its definition."""
    if kernel.code.opencl != AS_DEFINED or not kernel.expression:
        return [kernel]
    names = dict.fromkeys(step.function for step in kernel.expression.steps)
    return [BUILT_IN[name] for name in names if name in BUILT_IN]


def identifier(kernel: Kernel) -> str:
    """The kernel's name in generated code. A user's name could clash with any other there."""
    return f"users_{content_id(kernel.name, kernel.definition)}" if kernel.is_users else kernel.name


def is_cast(kernel: Kernel) -> bool:
    return kernel.dtype != kernel.operand_dtype


def takes_words(kernel: Kernel) -> bool:
    """Whether `apply` takes and returns bits, and converts them to the right types itself."""
    return kernel.dtype != F32 or kernel.ends_with_integer


def is_plain(kernel: Kernel) -> bool:
    """Whether `apply` is just the kernel's declared expression."""
    return not takes_words(kernel) and kernel.code.opencl != AS_DEFINED


def needs_own_type(kernel: Kernel, variant: Variant) -> bool:
    """Whether the device must have a type for a narrow format. A user's cast may return bits."""
    return kernel.dtype != F32 and not (variant.via_f32 or (variant.user and is_cast(kernel)))


def function(opening: str, code: str) -> str:
    """A function's source, from its text up to the `{` and a declared expression."""
    *lines, result = code.splitlines()
    comments = [line for line in lines if line.startswith("//")]
    body = [f"    {line}" for line in (*lines[len(comments) :], f"return {result};")]
    return "\n".join([*comments, opening, *body, "}\n"])


def types(kernel: Kernel, float_type: str, bits_type: str) -> tuple[str, str]:
    """The types of a kernel's operands and of its result. An integer kernel returns bits."""
    takes = float_type if kernel.operands == "float" else bits_type
    return takes, float_type if kernel.is_float else bits_type


def parameters(kernel: Kernel, pattern: str, names: str = "abc") -> str:
    """A parameter list, such as `float a, float b` from the pattern `float {}`."""
    return ", ".join(map(pattern.format, names[: kernel.arity]))


def user_function(
    kernel: Kernel, user: UserSource, float_type: str, bits_type: str, qualifier: str = ""
) -> str:
    """The user's own file, or a C function that returns the user's expression."""
    if user.entry:
        return marked("your source", user.text)
    takes, gives = types(kernel, float_type, bits_type)
    opening = f"{qualifier}{gives} {USER_EXPRESSION}({parameters(kernel, takes + ' {}', 'xyz')})"
    return f"{opening} {{ return\n{marked('your expression', user.text)}; }}\n"


def vectors(width: int) -> str:
    """The definitions of `floatN` and the other vector types."""
    return f"#define WIDTH {width}\n" + read("opencl", "vectors.cl")


def operand_macros(kernel: Kernel) -> dict[str, object]:
    """The macros with which an entry point passes its operands to `apply`."""
    takes_floats = kernel.operands == "float" and not takes_words(kernel)
    return {
        "ARITY": kernel.arity,
        "AS_OPERAND": "as_floatN" if takes_floats else "as_uintN",
        "OPERANDS": ", ".join(f"OPERAND({row})" for row in range(kernel.arity)),
    }
