"""Building a CUDA program from a kernel's declaration and the files in kernels/cuda.

The user's code comes first, as plain CUDA C. All the rest is in a namespace, so no names clash.
"""

from functools import partial

from ...catalogue import Kernel
from .. import sources
from ..contract import UserSource, Variant
from ..sources import USER_EXPRESSION, marked, with_macros
from ..sweep_fused import Geometry

ENTRY = "ulpmap_run"

read = partial(sources.read, "cuda")
read_opencl = partial(sources.read, "opencl")


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return bool(variant.user or sources.expression(kernel, "cuda", variant.native))


def capture(kernel: Kernel, variant: Variant) -> str:
    return _program(kernel, variant, read("capture.cu"))


def subject(kernel: Kernel, variant: Variant, geometry: Geometry) -> str:
    """The program that runs the function under test in a sweep."""
    harness = (
        read("opencl.cuh"),
        sources.vectors(read_opencl, width=1),
        sources.blocks_source(read_opencl),
        sources.subject_source(read_opencl, geometry, blocks_per_vector=1),
    )
    return _program(kernel, variant, "".join(harness))


def judge(kernel: Kernel, geometry: Geometry) -> str:
    return _in_namespace(read("opencl.cuh") + sources.judge_source(read_opencl, kernel, geometry))


def _program(kernel: Kernel, variant: Variant, harness: str) -> str:
    takes, gives = sources.types(kernel, "float", "unsigned")
    macros = {"ENTRY": ENTRY, "TAKES": takes, **sources.operand_macros(kernel)}
    if variant.user:
        macros |= {"FUNCTION": variant.user.entry or USER_EXPRESSION, "GIVES": gives}
        own, function = _user_function(kernel, variant.user), read("user.cu")
    else:
        own, function = "", read("prelude.cu") + _declared_function(kernel, variant)
    return own + _in_namespace(with_macros(macros, function + harness))


def _in_namespace(text: str) -> str:
    return f"namespace ulpmap {{\n{text}}}\n"


def _declared_function(kernel: Kernel, variant: Variant) -> str:
    code = sources.expression(kernel, "cuda", variant.native) or ""
    takes, gives = sources.types(kernel, "float", "unsigned")
    gives = "float" if kernel.whole_float else gives
    opening = f"__device__ {gives} apply({sources.parameters(kernel, takes + ' {}')})\n{{"
    return marked(f"{variant.form}/{kernel.name}.cu", sources.function(opening, code))


def _user_function(kernel: Kernel, user: UserSource) -> str:
    if user.entry:
        return marked("your source", user.text)
    takes, gives = sources.types(kernel, "float", "unsigned")
    parameters = sources.parameters(kernel, takes + " {}", "xyz")
    body = marked("your expression", user.text)
    return f"__device__ {gives} {USER_EXPRESSION}({parameters}) {{ return\n{body}; }}\n"
