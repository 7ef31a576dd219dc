"""Building a shader from a kernel's declaration and the files in kernels/wgsl."""

from functools import cache, partial
from string import Template

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...floats import F32
from .. import sources
from ..contract import Variant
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
has_form = partial(sources.has_form, "wgsl")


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


def _opening(kernel: Kernel, function: str, operands: str, suffix: str) -> str:
    takes, gives = sources.types(kernel, f"f32{suffix}", f"u32{suffix}")
    return f"fn {function}({sources.parameters(kernel, '{}: ' + takes, operands)}) -> {gives} {{"


def _calls(kernel: Kernel, width: int, function: str, caller: str) -> str:
    takes, gives = sources.types(kernel, "f32", "u32")
    operands = (f"ulpmap_operand({row}u * ulpmap_row + ulpmap_at)" for row in range(kernel.arity))
    files = (f"width/{width}.wgsl", caller)
    return Template("\n".join(map(read, files))).substitute(
        takes=takes,
        gives=gives,
        function=function,
        operands=", ".join(operands),
    )
