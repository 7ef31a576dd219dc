"""Building a CUDA program from a kernel's declaration and the files in kernels/cuda.

The user's code comes first, as plain CUDA C. All the rest is in a namespace, so no names clash.
"""

from functools import partial

from ...catalogue import Kernel
from ...floats import BF16, E4M3, E5M2, F16, F32
from .. import languages, sources, sweep_sources
from ..contract import UserSource, Variant
from ..languages import Language, Type
from ..sources import USER_EXPRESSION, marked, with_macros
from ..sweep_sources import Geometry, JudgeParts
from . import headers

ENTRY = "ulpmap_run"

read = partial(sources.read, "cuda")

#: For each format, its header, and the macros that narrow.cu needs.
_NARROW = {
    F16: ("cuda_fp16.h", {"NARROW": "__half", "PTX_TYPE": '"f16"'}),
    BF16: ("cuda_bf16.h", {"NARROW": "__nv_bfloat16", "PTX_TYPE": '"bf16"'}),
    E4M3: ("cuda_fp8.h", {"NARROW": "__nv_fp8_e4m3", "FP8_KIND": "__NV_E4M3"}),
    E5M2: ("cuda_fp8.h", {"NARROW": "__nv_fp8_e5m2", "FP8_KIND": "__NV_E5M2"}),
}


def _in_own_type(kernel: Kernel, native: bool) -> str | None:
    """The 8-bit types have only conversions."""
    if kernel.dtype.width == 8 and not sources.is_cast(kernel):
        return None
    return kernel.code.cuda_narrow_native if native else kernel.code.cuda_narrow


CUDA = Language(
    "cuda",
    word=Type("unsigned"),
    integer=Type("int", "(int){}"),
    single=Type("float", "__uint_as_float({})", "__float_as_uint({})", "bool"),
    narrow={
        dtype: Type(macros["NARROW"], "from_bits({})", "to_bits({})", "bool")
        for dtype, (_, macros) in _NARROW.items()
    },
    opening="__device__ {type} {name}({parameters})\n{{",
    parameter="{type} {name}",
    variable="{type} {name} = {value};",
    operators=languages.C_OPERATORS | {
        "isnan": "isnan((float){0})", "isinf": "isinf((float){0})",
        "signbit": "signbit((float){0}) && !isnan((float){0})",
    },
    narrow_expression=_in_own_type,
)  # fmt: skip


def has_form(kernel: Kernel, variant: Variant) -> bool:
    """An 8-bit type has no operators, so not even a definition that calls nothing has a form."""
    is_computed = not (variant.user or variant.via_f32 or sources.is_cast(kernel))
    return not (is_computed and kernel.dtype.width == 8) and CUDA.has_form(kernel, variant)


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
    on_words = sources.takes_words(kernel)
    takes, gives = sources.types(kernel, "unsigned" if on_words else "float", "unsigned")
    macros = {"ENTRY": ENTRY, "TAKES": takes, **sources.operand_macros(kernel)}
    if variant.user and on_words:
        own, function = _user_on_words(kernel, variant, variant.user)
    elif variant.user:
        macros |= {"FUNCTION": variant.user.entry or USER_EXPRESSION, "GIVES": gives}
        own = sources.user_function(kernel, variant.user, "float", "unsigned", "__device__ ")
        function = read("user.cu")
    else:
        own, function = "", read("prelude.cu") + _declared_function(kernel, variant)
    if variant.via_f32:
        whole = "__float_as_uint((float)(n))"
        function = languages.via_f32_in_c(kernel.dtype, "unsigned", whole) + function
    elif kernel.dtype != F32:
        header, narrow_macros = _NARROW[kernel.dtype]
        own = headers.including(header) + own
        function = with_macros(narrow_macros, read("narrow.cu")) + function
    return own + _in_namespace(with_macros(macros, function + harness))


def _user_on_words(kernel: Kernel, variant: Variant, user: UserSource) -> tuple[str, str]:
    """The user's code, and the `apply` that calls it."""
    takes, gives = CUDA.operand_types(kernel, variant), CUDA.result_type(kernel, variant)
    if user.entry:
        own = marked("your source", user.text)
    else:
        opening = CUDA.opening_of(USER_EXPRESSION, takes, Type("auto"), "xyz")
        own = f"{opening} return\n{marked('your expression', user.text)}; }}\n"
    may_give_bits = sources.is_cast(kernel) and not variant.via_f32
    macros = {
        "GIVES": gives.name,
        "GIVES_NAME": f'"{gives.name}{" or its bits" * may_give_bits}"',
        "TO_WORD": gives.to_word.format("result"),
        "MAY_GIVE_BITS": int(may_give_bits),
        "BITS_MASK": f"{2 * kernel.dtype.sign - 1}u",
    }
    checked = gives._replace(to_word="result_bits({})")
    apply = CUDA.on_words(f"::{user.entry or USER_EXPRESSION}", takes, checked)
    return own, with_macros(macros, read("user_result.cu")) + apply


def _in_namespace(text: str) -> str:
    return f"namespace ulpmap {{\n{text}}}\n"


def _declared_function(kernel: Kernel, variant: Variant) -> str:
    if not sources.is_plain(kernel):
        name = f"{variant.form}/{sources.identifier(kernel)}.cu"
        return marked(name, CUDA.declared(kernel, variant))
    code = sources.expression(kernel, "cuda", variant.native) or ""
    takes, gives = sources.types(kernel, "float", "unsigned")
    gives = "float" if kernel.whole_float else gives
    opening = f"__device__ {gives} apply({sources.parameters(kernel, takes + ' {}')})\n{{"
    return marked(f"{variant.form}/{kernel.name}.cu", sources.function(opening, code))
