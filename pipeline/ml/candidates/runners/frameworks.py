"""The array libraries that a callable may take its operands in."""

import importlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ....backends import Device
from ....exceptions import InputError
from ..memory import Array, GuardedArray

_FLOAT_TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


def type_name(element: str) -> str:
    """What NumPy, PyTorch and JAX call an element type."""
    return _FLOAT_TYPES.get(element, element)


class Extent(NamedTuple):
    """The addresses from an array's first byte to just after its last."""

    start: int = 0
    end: int = 0
    #: The size of all the memory that the array keeps alive.
    held_bytes: int = 0

    def overlaps(self, other: "Extent") -> bool:
        return self.start < other.end and other.start < self.end


class NumPy:
    """NumPy has no bfloat16, so a callable gets those values as their bits, in uint16."""

    clock = "host"
    #: Whether a `view` shows what is later written to its memory.
    has_views = True

    def __init__(self, device: Device) -> None:
        """Arrays are made on this device."""

    def type_of(self, element: str) -> Any:
        return np.dtype("uint16" if element == "bf16" else type_name(element))

    def empty(self, shape: tuple[int, ...], element: str) -> Any:
        return np.empty(shape, self.type_of(element))

    def dense(self, array: Any) -> Any:
        return np.ascontiguousarray(array)

    def require_on_device(self, array: Any) -> None:
        """Raise InputError if the array is not where the callable was certified to find it."""

    def upload(self, guarded: GuardedArray) -> Any:
        """Copy all of the array's memory, guards included."""
        return guarded.memory.copy().view(self.type_of(guarded.element))

    def refill(self, memory: Any, contents: Array) -> None:
        """Overwrite the memory that `upload` returned."""
        memory.view(contents.dtype)[...] = contents

    def extent(self, array: Any) -> Extent:
        # JAX's arrays are immutable, so they may share memory.
        if not isinstance(array, np.ndarray):
            return Extent(held_bytes=getattr(array, "nbytes", 0))
        return Extent(*byte_bounds(array), max(array.nbytes, getattr(array.base, "nbytes", 0)))

    def view(self, memory: Any, guarded: GuardedArray) -> Any:
        return guarded.within(memory)

    def download(self, array: Any, like: Array) -> Array:
        return np.array(array).view(like.dtype)

    def inspect(self, memory: Any, like: Array) -> Array:
        """The bits of what `upload` returned, for a comparison before the next call."""
        return np.asarray(memory).view(like.dtype)

    def overwrite(self, array: Any) -> None:
        """Fill a result with NaN, so that the memory's next user finds no right answer there."""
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
        self._device = {"cuda": "cuda", "metal": "mps"}.get(device.backend, "cpu")
        if self._device == "cuda":
            torch.cuda.set_device(device.index)
            self.clock = "device"

    def type_of(self, element: str) -> Any:
        return getattr(self._torch, type_name(element))

    def empty(self, shape: tuple[int, ...], element: str) -> Any:
        return self._torch.empty(shape, dtype=self.type_of(element), device=self._device)

    def dense(self, array: Any) -> Any:
        return array.contiguous()

    def require_on_device(self, array: Any) -> None:
        if array.device.type != self._device:
            raise InputError(f"expected a tensor on {self._device}; found one on {array.device}")

    def upload(self, guarded: GuardedArray) -> Any:
        raw = self._torch.from_numpy(guarded.memory.view(np.uint8))
        return raw.to(self._device, copy=True).view(self.type_of(guarded.element))

    def refill(self, memory: Any, contents: Array) -> None:
        memory.view(self._torch.uint8).copy_(self._torch.from_numpy(contents.view(np.uint8)))

    def extent(self, array: Any) -> Extent:
        axes = zip(array.shape, array.stride(), strict=True)
        last = sum((size - 1) * step for size, step in axes)
        start, held_bytes = array.data_ptr(), array.untyped_storage().nbytes()
        return Extent(start, start + (last + 1) * array.element_size(), held_bytes)

    def view(self, memory: Any, guarded: GuardedArray) -> Any:
        return memory.as_strided(guarded.shape, guarded.strides, guarded.start)

    def download(self, array: Any, like: Array) -> Array:
        whole = array.detach().view(getattr(self._torch, f"int{8 * like.itemsize}"))
        return np.asarray(whole.to("cpu", copy=True).numpy()).view(like.dtype)

    def inspect(self, memory: Any, like: Array) -> Array:
        raw = memory.view(self._torch.uint8)
        if self._device == "cuda":  # A copy into pinned memory is several times as fast.
            raw = self._torch.empty(raw.shape, dtype=raw.dtype, pin_memory=True).copy_(raw)
        return np.asarray(raw.cpu().numpy()).view(like.dtype)

    def overwrite(self, array: Any) -> None:
        if array.is_floating_point():
            # A tensor that was made in inference mode can be changed only in that mode.
            with self._torch.inference_mode():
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
        if self._device == "mps":
            self._torch.mps.synchronize()
        return result


class Jax(NumPy):
    """JAX's arrays are dense and immutable, so a callable gets copies."""

    has_views = False

    def __init__(self, device: Device) -> None:
        self._jax = jax = importlib.import_module("jax")
        platform = {"cuda": "gpu", "metal": "METAL"}.get(device.backend, "cpu")
        self._device = jax.devices(platform)[device.index]

    def type_of(self, element: str) -> Any:
        return self._jax.numpy.dtype(type_name(element))

    def dense(self, array: Any) -> Any:
        return self._jax.device_put(array, self._device)

    def view(self, memory: Any, guarded: GuardedArray) -> Any:
        dense = np.array(super().view(memory, guarded))
        return self._finished(self._jax.device_put(dense, self._device))

    def _finished(self, result: Any) -> Any:
        return self._jax.block_until_ready(result)


def framework(arrays: str, device: Device) -> NumPy:
    return {"numpy": NumPy, "torch": Torch, "jax": Jax}[arrays](device)
