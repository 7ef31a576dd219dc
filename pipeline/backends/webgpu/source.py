"""Building a shader from a kernel's declaration and the files in kernels/wgsl."""

from functools import partial
from string import Template

from ...catalogue import Kernel
from .. import sources
from ..contract import Variant
from ..sources import USER_EXPRESSION

WIDTHS = (1, 2, 3, 4)
ENTRY_POINT = "ulpmap_run"
#: The number of invocations in a workgroup. Every WebGPU device allows this many.
LAUNCH_SIZE = 64

_VECTORS, _SCALARS = "whole_vector.wgsl", "each_lane.wgsl"

read = partial(sources.file_text, "wgsl")
has_form = partial(sources.has_form, "wgsl")


def shaders(kernel: Kernel, variant: Variant) -> list[str]:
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
    return [f"{text}\n{_harness(kernel, variant.width, function, caller)}" for caller in callers]


def _opening(kernel: Kernel, function: str, operands: str, suffix: str) -> str:
    takes, gives = sources.types(kernel, f"f32{suffix}", f"u32{suffix}")
    return f"fn {function}({sources.parameters(kernel, '{}: ' + takes, operands)}) -> {gives} {{"


def _harness(kernel: Kernel, width: int, function: str, caller: str) -> str:
    takes, gives = sources.types(kernel, "f32", "u32")
    operands = (f"ulpmap_operand({row}u * ulpmap_row + ulpmap_at)" for row in range(kernel.arity))
    files = (f"width/{width}.wgsl", caller, "capture.wgsl")
    return Template("\n".join(map(read, files))).substitute(
        takes=takes,
        gives=gives,
        function=function,
        operands=", ".join(operands),
        launch_size=LAUNCH_SIZE,
    )
