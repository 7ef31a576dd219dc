"""NumPy's own loops as a device. It exists on every machine.

By default it calls `Kernel.evaluate` on arrays of the kernel's format in place of float64 ones. So
`sin` is NumPy's own single-precision routine, with its own errors.
"""

import platform
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..catalogue import Kernel
from ..floats import F32, Bits
from ..floats.arrays import bits_of
from ..floats.format import ARRAY_TYPE_NAMES
from . import sources
from .array_libraries import Array, NumpyArrays, numpy_formats
from .contract import Device, Outcomes, Program, Session, UnsupportedVariant, Variant
from .sweep_streamed import StreamingSession

_ARRAYS = NumpyArrays()


def devices() -> list[Device]:
    name, driver = f"NumPy on {platform.machine()}", f"NumPy {np.__version__}"
    formats = tuple(dtype.name for dtype in numpy_formats())
    return [Device("numpy", name, "cpu", driver, "numpy", "python", narrow_formats=formats)]


def connect(device: Device) -> Session:
    return _Session(device)


class _Session(StreamingSession):
    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        variant.refuse_arrays()
        if not variant.is_plain:
            raise UnsupportedVariant(
                "the numpy device has one variant only: build options, vector widths and other "
                "forms or sources need another backend"
            )
        dtype = kernel.dtype
        if not sources.needs_own_type(kernel, variant):
            return True
        if not self.device.has_type(dtype) or sources.is_cast(kernel):
            return self.device.has_type(dtype)
        return all(_keeps_its_type(each.in_format(dtype)) for each in sources.called_by(kernel))

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        return {kernel: _Program(kernel, variant.via_f32) for kernel in kernels}


@dataclass(frozen=True)
class _Program:
    kernel: Kernel
    via_f32: bool
    launch_size: None = None

    @property
    def source(self) -> str:
        text = f"{self.kernel.name}: {self.kernel.definition}"
        if self.via_f32 or self.kernel.dtype.name in ("f32", "f16"):
            return text
        import ml_dtypes  # The routines for its types are its own.

        return f"{text}, by ml_dtypes {ml_dtypes.__version__}"

    def run(self, operand_bits: Bits) -> Bits:
        kernel, dtype = self.kernel, self.kernel.dtype
        result = _computed(kernel, operand_bits, self.via_f32)
        if self.via_f32:
            return _ARRAYS.to_host(_ARRAYS.rounded(F32.cast(result), dtype))
        if dtype == F32:
            return F32.cast(result) if kernel.is_float else result.astype(np.uint32)
        with np.errstate(all="ignore"):  # Only a cast's result is not of that type already.
            return bits_of(result.astype(_ARRAYS.type_named(ARRAY_TYPE_NAMES[dtype])), dtype)


def _computed(kernel: Kernel, operand_bits: Bits, via_f32: bool) -> Array:
    if kernel.code.numpy_in_float64:
        operands = list(kernel.operand_dtype.values(operand_bits))
    else:
        given = _ARRAYS.operands(kernel, list(operand_bits), via_f32)
        operands = [w.astype(f"uint{width}", copy=False).view(kind) for w, width, kind in given]
    with np.errstate(all="ignore"):
        return (kernel.code.numpy or kernel.evaluate)(*operands)


def _keeps_its_type(kernel: Kernel) -> bool:
    """Whether the routine has a loop for a narrow type. If not, it gives a wider one, or raises."""
    try:
        result = _computed(kernel, np.zeros((kernel.arity, 1), np.uint32), via_f32=False)
    except TypeError:
        return False
    return kernel.has_narrow_forms and result.dtype.name == ARRAY_TYPE_NAMES[kernel.dtype]
