"""NumPy's float32 loops as a device. It exists on every machine.

A kernel is its catalogue expression, given float32 arrays in place of float64 ones. So `sin` is
NumPy's own single-precision routine, with its own errors.
"""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..exceptions import BuildError, InputError
from ..floats import F32, Bits
from .contract import Device, Program, Session, Variant
from .sweep_protocol import Sweeper
from .sweep_streamed import StreamedSweeper

# Where NumPy has a routine of its own that the catalogue's expression avoids.
_OWN_ROUTINES: dict[str, Callable[..., NDArray[Any]]] = {
    "add": np.add,
    "sub": np.subtract,
    "fract": lambda a: a - np.floor(a),
    "fmin": np.fmin,
    "fmax": np.fmax,
    "hypot": np.hypot,
    "powf": np.power,
}
# NumPy has no float32 form of these, so they are computed in float64 and cast.
_THROUGH_FLOAT64 = {"fmaf", "cvti", "cvtint", "sinpi", "cospi", "tanpi"}


def devices() -> list[Device]:
    name = f"NumPy on {platform.machine()}"
    return [Device("numpy", name, "cpu", f"NumPy {np.__version__}", "numpy", "python")]


def connect(device: Device) -> Session:
    return _Session(device)


@dataclass(frozen=True)
class _Session:
    device: Device

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant != Variant():
            raise InputError(
                "the numpy device has one variant only: build options, vector widths and other "
                "forms or sources need another backend"
            )
        return True

    def compile(
        self, kernels: Sequence[Kernel], variant: Variant
    ) -> dict[Kernel, Program | BuildError]:
        return {kernel: _Program(kernel) for kernel in kernels}

    def compile_sweeps(
        self, kernels: Sequence[Kernel], variant: Variant, team: int
    ) -> dict[Kernel, Sweeper | BuildError]:
        return {
            kernel: StreamedSweeper(
                _Program(kernel), kernel.arity, 1, "the numpy device is the host"
            )
            for kernel in kernels
        }


@dataclass(frozen=True)
class _Program:
    kernel: Kernel
    launch_size: None = None

    @property
    def source(self) -> str:
        return f"{self.kernel.name}: {self.kernel.definition}"

    def run(self, operand_bits: Bits) -> Bits:
        kernel = self.kernel
        operands: NDArray[Any] = operand_bits
        if kernel.name in _THROUGH_FLOAT64:
            operands = F32.values(operand_bits)
        elif kernel.operands == "float":
            operands = operand_bits.view(np.float32)
        with np.errstate(all="ignore"):
            result = _OWN_ROUTINES.get(kernel.name, kernel.evaluate)(*operands)
        return F32.cast(result) if kernel.is_float else result.astype(np.uint32)
