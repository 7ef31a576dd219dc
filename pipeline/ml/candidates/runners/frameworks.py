"""The array libraries that a callable may take its operands in."""

import importlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from ....backends import Device
from ....exceptions import InputError
from ..memory import Array, Placed

_TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "int8": "int8", "uint8": "uint8"}


class Extent(NamedTuple):
    """The addresses from an array's first byte to just after its last."""

    start: int = 0
    end: int = 0
    #: The size of all the memory that the array keeps alive.
    held_bytes: int = 0

    def overlaps(self, other: "Extent") -> bool:
        return self.start < other.end and other.start < self.end


class NumPy:
    """It has no bfloat16, so that is given as its bits, in uint16."""

    clock = "host"
    #: Whether a `view` shows what is later written to its memory.
    has_views = True

    def __init__(self, device: Device) -> None:
        """Arrays are made on this device."""

    def type_of(self, element: str) -> Any:
        return np.dtype("uint16" if element == "bf16" else _TYPES[element])

    def empty(self, shape: tuple[int, ...], element: str) -> Any:
        return np.empty(shape, self.type_of(element))

    def dense(self, array: Any) -> Any:
        return np.ascontiguousarray(array)

    def upload(self, placed: Placed) -> Any:
        """A copy of all its memory."""
        return placed.memory.copy().view(self.type_of(placed.element))

    def refill(self, memory: Any, contents: Array) -> None:
        """Overwrite what `upload` gave."""
        memory.view(contents.dtype)[...] = contents

    def extent(self, array: Any) -> Extent:
        if not isinstance(array, np.ndarray):  # JAX's cannot be written, so they may be shared.
            return Extent(held_bytes=getattr(array, "nbytes", 0))
        return Extent(*byte_bounds(array), max(array.nbytes, getattr(array.base, "nbytes", 0)))

    def view(self, memory: Any, placed: Placed) -> Any:
        steps = [stride * memory.itemsize for stride in placed.strides]
        return as_strided(memory[placed.start :], placed.shape, steps)

    def download(self, array: Any, like: Array) -> Array:
        return np.array(array).view(like.dtype)

    def spoil(self, array: Any) -> None:
        """So that whoever is given this memory next does not find a right answer in it."""
        if isinstance(array, np.ndarray) and array.flags.writeable:
            array.view(f"uint{8 * array.itemsize}").fill(256**array.itemsize - 1)

    def timed(self, call: Callable[[], Any]) -> tuple[Any, int]:
        started = time.perf_counter_ns()
        result = self._finished(call())
        return result, time.perf_counter_ns() - started

    def _finished(self, result: Any) -> Any:
        return result


class Torch(NumPy):
    def __init__(self, device: Device) -> None:
        self._torch = torch = importlib.import_module("torch")
        self._place = {"cuda": "cuda", "metal": "mps"}.get(device.backend, "cpu")
        if self._place == "cuda":
            torch.cuda.set_device(device.index)
            self.clock = "device"

    def type_of(self, element: str) -> Any:
        return getattr(self._torch, _TYPES[element])

    def empty(self, shape: tuple[int, ...], element: str) -> Any:
        return self._torch.empty(shape, dtype=self.type_of(element), device=self._place)

    def dense(self, array: Any) -> Any:
        if array.device.type != self._place:
            raise InputError(f"expected a tensor on {self._place}; found one on {array.device}")
        return array.contiguous()

    def upload(self, placed: Placed) -> Any:
        raw = self._torch.from_numpy(placed.memory.view(np.uint8).copy())
        return raw.to(self._place).view(self.type_of(placed.element))

    def refill(self, memory: Any, contents: Array) -> None:
        memory.view(self._torch.uint8).copy_(self._torch.from_numpy(contents.view(np.uint8).copy()))

    def extent(self, array: Any) -> Extent:
        last = sum(
            (size - 1) * step for size, step in zip(array.shape, array.stride(), strict=True)
        )
        start, held_bytes = array.data_ptr(), array.untyped_storage().nbytes()
        return Extent(start, start + (last + 1) * array.element_size(), held_bytes)

    def view(self, memory: Any, placed: Placed) -> Any:
        return memory.as_strided(placed.shape, placed.strides, placed.start)

    def download(self, array: Any, like: Array) -> Array:
        whole = getattr(self._torch, f"int{8 * like.itemsize}")
        return np.array(array.detach().view(whole).cpu().numpy()).view(like.dtype)

    def spoil(self, array: Any) -> None:
        if array.is_floating_point():
            with (
                self._torch.inference_mode()
            ):  # A result that was made in it can change only in it.
                array.detach().fill_(float("nan"))

    def timed(self, call: Callable[[], Any]) -> tuple[Any, int]:
        if self.clock == "host":
            return super().timed(call)
        cuda = self._torch.cuda
        start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
        cuda.synchronize()
        start.record()
        result = call()
        # An event waits only for its own stream, and the work may have been put on another.
        cuda.synchronize()
        end.record()
        end.synchronize()
        return result, round(start.elapsed_time(end) * 1e6)

    def _finished(self, result: Any) -> Any:
        if self._place == "mps":
            self._torch.mps.synchronize()
        return result


class Jax(NumPy):
    """Its arrays are dense and cannot be written, so it is given copies."""

    has_views = False

    def __init__(self, device: Device) -> None:
        self._jax = jax = importlib.import_module("jax")
        platform = {"cuda": "gpu", "metal": "METAL"}.get(device.backend, "cpu")
        self._place = jax.devices(platform)[device.index]

    def type_of(self, element: str) -> Any:
        return self._jax.numpy.dtype(_TYPES[element])

    def dense(self, array: Any) -> Any:
        return self._jax.device_put(array, self._place)

    def view(self, memory: Any, placed: Placed) -> Any:
        dense = np.array(super().view(memory, placed))
        return self._finished(self._jax.device_put(dense, self._place))

    def _finished(self, result: Any) -> Any:
        return self._jax.block_until_ready(result)


def framework(arrays: str, device: Device) -> NumPy:
    return {"numpy": NumPy, "torch": Torch, "jax": Jax}[arrays](device)
