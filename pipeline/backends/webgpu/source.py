"""Building a shader from a kernel's declaration and the files in kernels/wgsl."""

from functools import cache, partial
from string import Template

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...floats import F16, F32
from .. import languages, sources
from ..contract import UserSource, Variant
from ..languages import Language, Type, call
from ..sources import USER_EXPRESSION
from ..sweep_protocol import BLOCK_SPEC, words
from ..sweep_sources import Geometry, JudgeParts
from .translation import to_wgsl

WIDTHS = (1, 2, 3, 4)
ENTRY_POINT = "ulpmap_run"
#: The number of invocations in a workgroup. Every WebGPU device allows this many.
LAUNCH_SIZE = 64

_VECTORS, _SCALARS = "whole_vector.wgsl", "each_lane.wgsl"

read = partial(sources.file_text, "wgsl")
_judge_file = partial(sources.file_text, "judge")
_translated = cache(to_wgsl)


def _in_f16(kernel: Kernel, native: bool) -> str | None:
    """Every built-in takes f16, but naga cannot compile `frexp` for it."""
    code = sources.expression(kernel, "wgsl", native)
    return None if code and "frexp" in code else code


_SIZE = "(bitcast<u32N>(f32N({0})) & u32N(0x7fffffffu))"
_WGSL = Language(
    "wgsl",
    word=Type("u32N", "u32N({})"),
    integer=Type("i32N", "bitcast<i32N>({})"),
    single=Type("f32N", "ulpmap_from_f32({})", "bitcast<u32N>({})"),
    narrow={F16: Type("f16N", "ulpmap_from_f16({})", "ulpmap_to_f16({})")},
    opening="fn {name}({parameters}) -> {type} {{",
    parameter="{name}: {type}",
    variable="let {name} = {value};",
    operators=languages.C_OPERATORS | {
        "if": "select({2}, {1}, {0})", "and": "{0} & {1}", "or": "{0} | {1}",
        "isnan": f"{_SIZE} > u32N(0x7f800000u)", "isinf": f"{_SIZE} == u32N(0x7f800000u)",
        "signbit": "(bitcast<u32N>(f32N({0})) ^ u32N(0x80000000u)) <= u32N(0x7f800000u)",
    },
    narrow_expression=_in_f16,
    cast_result=Type("f32N", to_word="ulpmap_to_f16(f16N({}))"),
)  # fmt: skip
# A function, because a constant expression must not give an infinity or a NaN.
_FROM_F32 = "fn ulpmap_from_f32(bits: u32N) -> f32N { return bitcast<f32N>(bits); }\n"


def has_form(kernel: Kernel, variant: Variant) -> bool:
    """A definition is computed on whole vectors, which the packing functions do not take."""
    if not _WGSL.has_form(kernel, variant):
        return False
    if variant.user or variant.width == 1 or sources.is_plain(kernel):
        return True
    return "pack2x16" not in "".join((_WGSL.expressions(kernel, variant) or {}).values())


def captures(kernel: Kernel, variant: Variant) -> list[str]:
    return _shaders(kernel, variant, _filled("capture.wgsl", launch_size=LAUNCH_SIZE))


def subjects(
    kernel: Kernel, variant: Variant, geometry: Geometry, blocks_per_vector: int
) -> list[str]:
    """The shaders that write the outputs of a unary function in a sweep."""
    entry = _filled(
        "subject.wgsl", group=geometry.group, turns=geometry.turns, set_size=blocks_per_vector,
        spec_words=words(BLOCK_SPEC), block_lanes=BLOCK_LANES,
    )  # fmt: skip
    return _shaders(kernel, variant, read("sweep.wgsl") + entry)


def fused(kernel: Kernel, variant: Variant, geometry: Geometry, parts: JudgeParts) -> list[str]:
    entry = read("sweep.wgsl") + read("fused.wgsl") + judge(geometry, parts)
    return _shaders(kernel, variant, entry)


def judge(geometry: Geometry, parts: JudgeParts) -> str:
    constants = parts.constants(geometry) | {"WIDTH": "1u"}
    defines = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    shared = _translated(F32.c_defines() + defines + "".join(map(_judge_file, parts.shared_files)))
    stand_in = "" if parts.is_fused else "fn output_for(operand: u32) -> u32 { return 0u; }\n"
    return _judge_file("primitives.wgsl") + stand_in + shared + _judge_file("entries.wgsl")


def _filled(path: str, **values: object) -> str:
    return Template(read(path)).substitute(values)


def _shaders(kernel: Kernel, variant: Variant, entry: str) -> list[str]:
    """The shaders to try, in turn: a user's function may take vectors, or only scalars."""
    user = variant.user
    if sources.takes_words(kernel) or not (user or sources.is_plain(kernel)):
        function = "ulpmap_apply" if user else "apply"
        calls = _calls(kernel, variant.width, function, _VECTORS)
        return [f"{text}\n{calls}\n{entry}" for text in _typed_functions(kernel, variant)]
    if user is None:
        code, function = sources.expression(kernel, "wgsl") or "", "apply"
        # WGSL's packing functions have no vector forms, so they are called on each lane.
        suffix, callers = ("", [_SCALARS]) if "pack2x16" in code else ("N", [_VECTORS])
        text = sources.function(_opening(kernel, function, "abc", suffix), code)
    elif user.entry:
        text, function = user.text, user.entry
        callers = [_VECTORS, _SCALARS] if variant.width > 1 else [_VECTORS]
    else:
        function, callers = USER_EXPRESSION, [_VECTORS]
        text = f"{_opening(kernel, function, 'xyz', 'N')} return\n{user.text}\n; }}\n"
    # The function comes first, so that the compiler's line numbers match the user's file. Also,
    # WGSL requires `enable` directives to be at the start.
    return [f"{text}\n{_calls(kernel, variant.width, function, each)}\n{entry}" for each in callers]


def _typed_functions(kernel: Kernel, variant: Variant) -> list[str]:
    """The texts to try for a kernel that is not plain. A user's cast may give f16, or bits."""
    user, dtype = variant.user, kernel.dtype
    shared = _FROM_F32
    shared += _filled("via_f32.wgsl", **languages.via_f32_names(dtype)) if variant.via_f32 else ""
    if user is None:
        texts = [_WGSL.declared(kernel, variant)]
    else:
        results = []
        if variant.via_f32 or dtype in (F32, F16):
            results.append(_WGSL.result_type(kernel, variant))
        if sources.is_cast(kernel) and not variant.via_f32:
            results.append(Type("u32N", to_word=f"{{}} & u32N({2 * dtype.sign - 1}u)"))
        texts = [text for gives in results for text in _user_on_words(kernel, variant, user, gives)]
    plain = [text + shared for text in texts]
    if dtype != F16 or variant.via_f32:
        return plain
    # On the first line, so that the compiler's line numbers still match the user's file.
    with_f16 = [f"enable f16; {text}{_f16_conversions(variant.width)}" for text in plain]
    if sources.needs_own_type(kernel, variant):
        return with_f16
    return with_f16 + [text for text in plain if "ulpmap_to_f16" not in text]


def _user_on_words(kernel: Kernel, variant: Variant, user: UserSource, gives: Type) -> list[str]:
    takes, names = _WGSL.operand_types(kernel, variant), "xyz"[: kernel.arity]
    own, results = "", [user.text]
    if user.entry:
        own, results = f"{user.text}\n", [call(user.entry, names)]
    if user.entry and variant.width > 1:
        lanes = [call(user.entry, [n + at for n in names]) for at in _components(variant.width)]
        results.append(call(f"vec{variant.width}", lanes))
    opening = _WGSL.opening_of("ulpmap_users", takes, gives, names)
    apply = _WGSL.on_words("ulpmap_users", takes, gives, "ulpmap_apply")
    return [f"{own}{opening} return\n{result}\n; }}\n{apply}" for result in results]


def _f16_conversions(width: int) -> str:
    return _filled(
        "f16.wgsl",
        vector="f16" if width == 1 else f"vec{width}<f16>",
        unpacked=", ".join(f"f16(unpack2x16float(bits{at}).x)" for at in _components(width)),
        packed=", ".join(f"pack2x16float(vec2(f32(a{at}), 0.0))" for at in _components(width)),
    )


def _components(width: int) -> list[str]:
    return [f".{name}" for name in "xyzw"[:width]] if width > 1 else [""]


def _opening(kernel: Kernel, function: str, operands: str, suffix: str) -> str:
    takes, gives = sources.types(kernel, f"f32{suffix}", f"u32{suffix}")
    return f"fn {function}({sources.parameters(kernel, '{}: ' + takes, operands)}) -> {gives} {{"


def _calls(kernel: Kernel, width: int, function: str, caller: str) -> str:
    takes, gives = sources.types(kernel, "u32" if sources.takes_words(kernel) else "f32", "u32")
    operands = (f"ulpmap_operand({row}u * ulpmap_row + ulpmap_at)" for row in range(kernel.arity))
    files = (f"width/{width}.wgsl", caller)
    return Template("\n".join(map(read, files))).substitute(
        takes=takes,
        gives=gives,
        function=function,
        operands=", ".join(operands),
    )
