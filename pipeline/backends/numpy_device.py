"""NumPy's float32 loops as a device. It exists on every machine.

By default it calls `Kernel.evaluate` on float32 arrays in place of float64 ones. So `sin` is
NumPy's own single-precision routine, with its own errors.
"""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..catalogue import Kernel
from ..floats import F32, Bits
from .contract import Device, Outcomes, Program, Session, UnsupportedVariant, Variant
from .sweep_streamed import StreamingSession


def devices() -> list[Device]:
    name = f"NumPy on {platform.machine()}"
    return [Device("numpy", name, "cpu", f"NumPy {np.__version__}", "numpy", "python")]


def connect(device: Device) -> Session:
    return _Session(device)


class _Session(StreamingSession):
    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant != Variant():
            raise UnsupportedVariant(
                "the numpy device has one variant only: build options, vector widths and other "
                "forms or sources need another backend"
            )
        return True

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        return {kernel: _Program(kernel) for kernel in kernels}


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
        if kernel.code.numpy_in_float64:
            operands = F32.values(operand_bits)
        elif kernel.operands == "float":
            operands = operand_bits.view(np.float32)
        with np.errstate(all="ignore"):
            result = (kernel.code.numpy or kernel.evaluate)(*operands)
        return F32.cast(result) if kernel.is_float else result.astype(np.uint32)
