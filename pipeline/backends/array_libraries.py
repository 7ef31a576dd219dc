"""NumPy's arrays and PyTorch's tensors behind one interface, for devices that are Python code.

Each library holds lanes as words: 32-bit integers, with a narrow format's bits in the low end.
"""

import functools
import importlib.util
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..catalogue import Kernel
from ..exceptions import SystemFailure
from ..floats import F16, F32, FORMATS, Bits, FloatFormat
from ..floats.format import ARRAY_TYPE_NAMES
from ..floats.mode import default_mode

#: An array or a tensor.
Array: TypeAlias = Any


def numpy_formats() -> list[FloatFormat]:
    """The narrow formats that NumPy has, some of them only through ml_dtypes."""
    if importlib.util.find_spec("ml_dtypes"):
        return [dtype for dtype in FORMATS.values() if dtype != F32]
    return [F16]


class NumpyArrays:
    def __init__(self) -> None:
        self._tables: dict[tuple[object, FloatFormat], Array] = {}

    def from_host(self, bits: Bits) -> Array:
        return bits

    def to_host(self, words: Array) -> Bits:
        return np.asarray(words, np.uint32)

    def type_named(self, name: str) -> Any:
        if name in ("float32", "float16", "int32", "uint32"):
            return np.dtype(name)
        try:
            return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        except ImportError:
            raise SystemFailure(
                f"NumPy's {name} needs the package ml_dtypes: install it, or give --arrays torch "
                "or --via-f32"
            ) from None

    def packed(self, words: Array, width: int) -> Array:
        """A new array of integers of this width."""
        return words.astype(f"uint{width}")

    def words_of(self, array: Array, dtype: FloatFormat, count: int) -> Array | None:
        """An array's bits, if it is this library's and has that format and length."""
        if type(array) is not np.ndarray or array.shape != (count,):
            return None
        if array.dtype.name != ARRAY_TYPE_NAMES[dtype] or not array.dtype.isnative:
            return None
        return array.view(f"uint{dtype.width}").astype(np.uint32)

    def joined(self, pieces: Sequence[Array]) -> Array:
        return np.concatenate(pieces)

    def strided(self, array: Array, step: int) -> Array:
        return np.repeat(array, step)[::step]

    def reversed(self, array: Array) -> Array:
        """With room after it, so that code that ignores the stride still reads our memory."""
        return np.tile(array, 2)[: len(array)][::-1]

    def positions(self, mask: Array) -> Array:
        return np.flatnonzero(mask)

    def operands(self, kernel: Kernel, rows: Sequence[Array], via_f32: bool) -> list["Operand"]:
        """Each row of words, and the type that it is to be given in."""
        dtype, operands = kernel.operand_dtype, []
        for words in rows[: kernel.float_operands]:
            if via_f32 and dtype != F32:
                words = self._table(_widening, dtype)[words]
            given = F32 if via_f32 else dtype
            operands.append((words, given.width, self.type_named(ARRAY_TYPE_NAMES[given])))
        integer = self.type_named("int32" if kernel.ends_with_integer else "uint32")
        return operands + [(words, 32, integer) for words in rows[len(operands) : kernel.arity]]

    def rounded(self, words: Array, dtype: FloatFormat) -> Array:
        """Round float32 bits to nearest even. Libraries disagree on what e4m3 overflows to."""
        dropped = _dropped_bits(dtype)
        kept = words >> dropped & (1 << 32 - dropped) - 1
        return self._table(_rounding, dtype)[kept | (words & (1 << dropped) - 1 != 0)]

    def _table(self, make: Any, dtype: FloatFormat) -> Array:
        if (make, dtype) not in self._tables:
            self._tables[make, dtype] = self.from_host(make(dtype))
        return self._tables[make, dtype]


#: Words, the width of their type, and that type.
Operand = tuple[Array, int, Any]


class TorchArrays(NumpyArrays):
    """Words are int32, because PyTorch has few operations on uint32."""

    def __init__(self, place: str = "cpu") -> None:
        super().__init__()
        self.torch = import_torch()
        self.place = self.torch.device(place)

    def from_host(self, bits: Bits) -> Array:
        return self.torch.from_numpy(np.array(bits, np.uint32).view(np.int32)).to(self.place)

    def to_host(self, words: Array) -> Bits:
        bits: Bits = words.cpu().numpy().view(np.uint32)
        return bits

    def type_named(self, name: str) -> Any:
        return getattr(self.torch, name)

    def packed(self, words: Array, width: int) -> Array:
        return words.to(self.type_named(f"int{width}"), copy=True)

    def words_of(self, array: Array, dtype: FloatFormat, count: int) -> Array | None:
        if not isinstance(array, self.torch.Tensor) or array.shape != (count,):
            return None
        if (array.dtype, array.device) != (self.type_named(ARRAY_TYPE_NAMES[dtype]), self.place):
            return None
        bits = array.detach().resolve_neg().view(self.type_named(f"int{dtype.width}"))
        words = bits.to(self.torch.int32, copy=True)  # The function may use its array again.
        return words if dtype == F32 else words.bitwise_and_(2 * dtype.sign - 1)

    def joined(self, pieces: Sequence[Array]) -> Array:
        return self.torch.cat(pieces)

    def strided(self, array: Array, step: int) -> Array:
        return array[:, None].expand(-1, step).contiguous()[:, 0]

    def reversed(self, array: Array) -> Array:
        """A tensor cannot have a negative stride, so this only moves each lane."""
        return array.flip(0)

    def positions(self, mask: Array) -> Array:
        return mask.nonzero()[:, 0]


def import_torch() -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        raise SystemFailure(f"--arrays torch and --arrays cuda need PyTorch: {error}") from None


@functools.cache
def _widening(dtype: FloatFormat) -> Bits:
    with default_mode():
        return F32.cast(dtype.values(np.arange(2 * dtype.sign)))


def _dropped_bits(dtype: FloatFormat) -> int:
    """Two more bits than the format has decide a rounding, if the last is set by any below it."""
    return F32.fraction_width - dtype.fraction_width - 2


@functools.cache
def _rounding(dtype: FloatFormat) -> Bits:
    dropped = _dropped_bits(dtype)
    return dtype.round(F32.values(np.arange(1 << 32 - dropped, dtype=np.uint32) << dropped))
