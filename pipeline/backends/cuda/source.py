"""Building a CUDA program from a kernel's declaration and the files in kernels/cuda.

The user's code comes first, as plain CUDA C. All the rest is in a namespace, so no names clash.
"""

from functools import partial

from ...catalogue import Kernel
from .. import sources, sweep_sources
from ..contract import Variant
from ..sources import USER_EXPRESSION, marked, with_macros
from ..sweep_sources import Geometry, JudgeParts

ENTRY = "ulpmap_run"

read = partial(sources.read, "cuda")
has_form = partial(sources.has_form, "cuda")


def capture(kernel: Kernel, variant: Variant) -> str:
    return _program(kernel, variant, read("capture.cu"))


def subject(kernel: Kernel, variant: Variant, geometry: Geometry) -> str:
    """The program that writes the outputs of the function under test in a sweep."""
    harness = sweep_sources.blocks_source() + sweep_sources.subject_source(geometry, 1)
    return _program(kernel, variant, _as_opencl(harness))


def fused(kernel: Kernel, variant: Variant, geometry: Geometry, parts: JudgeParts) -> str:
    return _program(kernel, variant, _as_opencl(sweep_sources.judge_source(geometry, parts)))


def judge(geometry: Geometry, parts: JudgeParts) -> str:
    return _in_namespace(_as_opencl(sweep_sources.judge_source(geometry, parts)))


def search(kernel: Kernel, geometry: Geometry) -> str:
    return _in_namespace(read("opencl.cuh") + sweep_sources.search_source(kernel, geometry))


def _as_opencl(text: str) -> str:
    return read("opencl.cuh") + sources.vectors(width=1) + text


def _program(kernel: Kernel, variant: Variant, harness: str) -> str:
    takes, gives = sources.types(kernel, "float", "unsigned")
    macros = {"ENTRY": ENTRY, "TAKES": takes, **sources.operand_macros(kernel)}
    if variant.user:
        macros |= {"FUNCTION": variant.user.entry or USER_EXPRESSION, "GIVES": gives}
        own = sources.user_function(kernel, variant.user, "float", "unsigned", "__device__ ")
        function = read("user.cu")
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
