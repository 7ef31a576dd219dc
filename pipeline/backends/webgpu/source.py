"""Putting a shader together from the files in kernels/wgsl."""

import functools
from importlib import resources
from string import Template

from ...catalogue import Kernel
from ..contract import Variant

WIDTHS = (1, 2, 3, 4)
ENTRY_POINT = "ulpmap_run"
#: Invocations in a workgroup. Every WebGPU device allows as many.
LAUNCH_SIZE = 64

_FOLDER = resources.files("ulpmap._kernels") / "wgsl"
_EXPRESSION = "ulpmap_expression"
_VECTORS, _SCALARS = "whole_vector.wgsl", "each_lane.wgsl"


@functools.cache
def read(path: str) -> str:
    return _FOLDER.joinpath(path).read_text(encoding="utf-8")


def has_form(kernel: Kernel, variant: Variant) -> bool:
    return variant.user is not None or _FOLDER.joinpath(_path(kernel, variant)).is_file()


def shaders(kernel: Kernel, variant: Variant) -> list[str]:
    """The shaders to try, in turn: a user's function may take vectors, or only scalars."""
    user = variant.user
    if user is None:
        text, function = read(_path(kernel, variant)), "apply"
        # WGSL's packing functions have no vector forms, so their kernels are written for scalars.
        callers = [_VECTORS if "32N" in text else _SCALARS]
    elif user.entry:
        text, function = user.text, user.entry
        callers = [_VECTORS, _SCALARS] if variant.width > 1 else [_VECTORS]
    else:
        text, function, callers = _function_of(kernel, user.text), _EXPRESSION, [_VECTORS]
    # The function comes first, so that the compiler's line numbers are those of its file, and its
    # `enable` directives are where they must be.
    return [f"{text}\n{_harness(kernel, variant.width, function, caller)}" for caller in callers]


def _path(kernel: Kernel, variant: Variant) -> str:
    return f"{variant.form}/{kernel.name}.wgsl"


def _types(kernel: Kernel) -> tuple[str, str]:
    """What a function takes and gives. An integer kernel gives bits."""
    return "f32" if kernel.operands == "float" else "u32", "f32" if kernel.is_float else "u32"


def _function_of(kernel: Kernel, expression: str) -> str:
    takes, gives = _types(kernel)
    parameters = ", ".join(f"{name}: {takes}N" for name in "xyz"[: kernel.arity])
    return f"fn {_EXPRESSION}({parameters}) -> {gives}N {{ return\n{expression}\n; }}\n"


def _harness(kernel: Kernel, width: int, function: str, caller: str) -> str:
    takes, gives = _types(kernel)
    operands = (f"ulpmap_operand({row}u * ulpmap_row + ulpmap_at)" for row in range(kernel.arity))
    files = (f"width/{width}.wgsl", caller, "capture.wgsl")
    return Template("\n".join(map(read, files))).substitute(
        takes=takes,
        gives=gives,
        function=function,
        operands=", ".join(operands),
        launch_size=LAUNCH_SIZE,
    )
