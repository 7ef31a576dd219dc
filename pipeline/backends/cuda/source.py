"""Putting a program together from the files in kernels/cuda.

The user's code comes first, as plain CUDA C. All the rest is in a namespace, so no names clash.
"""

from functools import partial

from ...catalogue import Kernel
from .. import sources, sweep_fused
from ..contract import UserSource, Variant
from ..sources import marked, with_macros
from ..sweep_layout import Geometry

ENTRY = "ulpmap_run"

_EXPRESSION = "ulpmap_expression"

read = partial(sources.read, "cuda")
read_opencl = partial(sources.read, "opencl")


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return variant.user is not None or sources.exists("cuda", _path(kernel, variant))


def capture(kernel: Kernel, variant: Variant) -> str:
    return _program(kernel, variant, read("capture.cu"))


def subject(kernel: Kernel, variant: Variant, geometry: Geometry) -> str:
    """The function under test in a sweep."""
    harness = (
        read("opencl.cuh"),
        sources.vectors(read_opencl, width=1),
        read_opencl("sweep/blocks.cl"),
        sweep_fused.subject_source(read_opencl, geometry, team=1),
    )
    return _program(kernel, variant, "".join(harness))


def judge(kernel: Kernel, geometry: Geometry) -> str:
    return _in_namespace(
        read("opencl.cuh") + sweep_fused.judge_source(read_opencl, kernel, geometry)
    )


def _program(kernel: Kernel, variant: Variant, harness: str) -> str:
    takes, gives = _types(kernel)
    macros = {"ENTRY": ENTRY, "TAKES": takes, **sources.operand_macros(kernel)}
    if variant.user:
        macros |= {"FUNCTION": variant.user.entry or _EXPRESSION, "GIVES": gives}
        own, function = _user_function(kernel, variant.user), read("user.cu")
    else:
        own, function = "", read("prelude.cu") + read(_path(kernel, variant))
    return own + _in_namespace(with_macros(macros, function + harness))


def _in_namespace(text: str) -> str:
    return f"namespace ulpmap {{\n{text}}}\n"


def _path(kernel: Kernel, variant: Variant) -> str:
    return f"{variant.form}/{kernel.name}.cu"


def _types(kernel: Kernel) -> tuple[str, str]:
    """What a user's function takes and gives. An integer kernel gives bits."""
    takes = "float" if kernel.operands == "float" else "unsigned"
    return takes, "float" if kernel.is_float else "unsigned"


def _user_function(kernel: Kernel, user: UserSource) -> str:
    if user.entry:
        return marked("your source", user.text)
    takes, gives = _types(kernel)
    parameters = ", ".join(f"{takes} {name}" for name in "xyz"[: kernel.arity])
    body = marked("your expression", user.text)
    return f"__device__ {gives} {_EXPRESSION}({parameters}) {{ return\n{body}; }}\n"
