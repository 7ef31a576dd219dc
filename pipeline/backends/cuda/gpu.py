"""One open GPU: its memory, its programs, and the stream that orders the work on them."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from cupy import cuda
from cupy.cuda import driver, runtime
from numpy.typing import NDArray

from ...exceptions import SystemFailure

_ERRORS = (runtime.CUDARuntimeError, driver.CUDADriverError)


class Handle:
    """A driver resource that is released when it is garbage-collected.

    After a kernel has faulted, releasing fails too. CuPy's own wrappers would print tracebacks.
    """

    def __init__(self, value: int, release: Callable[[int], None]) -> None:
        self.value = value
        weakref.finalize(self, _release_quietly, release, value)


def _release_quietly(release: Callable[[int], None], value: int) -> None:
    with suppress(*_ERRORS):
        release(value)


class Gpu:
    def __init__(self, index: int, others_stream: int | None = None) -> None:
        """Work goes on a new stream, or on one that another library owns."""
        self._index = index
        if others_stream is not None:
            self._stream = Handle(others_stream, lambda stream: None)
            return
        with self.doing("opening the device"):
            stream = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
        self._stream = Handle(stream, runtime.streamDestroy)

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Make this GPU the thread's current device. Every call to the driver must be inside."""
        try:
            with cuda.Device(self._index):
                yield
        except _ERRORS as error:
            raise SystemFailure(f"CUDA failed while {what}: {error}") from None

    def entry(self, image: bytes, name: str) -> "Entry":
        (entry,) = self.entries(image, name)
        return entry

    def entries(self, image: bytes, *names: str) -> list["Entry"]:
        with self.doing("loading compiled kernels"):
            module = Handle(driver.moduleLoadData(image), driver.moduleUnload)
            functions = [driver.moduleGetFunction(module.value, name) for name in names]
        return [Entry(module, function, self._stream) for function in functions]

    def allocate(self, size: int) -> "Buffer":
        return Buffer(size, self._stream)

    def holding(self, array: NDArray[Any]) -> "Buffer":
        buffer = self.allocate(array.nbytes)
        buffer.write(array)
        return buffer

    def mark(self) -> Handle:
        """Record an event, which fires when all the work started so far is done."""
        event = Handle(runtime.eventCreate(), runtime.eventDestroy)
        runtime.eventRecord(event.value, self._stream.value)
        return event

    def wait_for(self, event: Handle) -> None:
        runtime.eventSynchronize(event.value)

    def seconds_between(self, earlier: Handle, later: Handle) -> float:
        """Wait for the later event, and return the time between the two."""
        self.wait_for(later)
        return float(runtime.eventElapsedTime(earlier.value, later.value)) / 1e3


class Buffer:
    """Device memory. Each method works on the start of it."""

    def __init__(self, size: int, stream: Handle) -> None:
        self._memory = Handle(runtime.malloc(size), runtime.free)
        self._size, self._stream = size, stream
        self._pinned: Any = None

    @property
    def address(self) -> int:
        return self._memory.value

    def clear(self, size: int) -> None:
        runtime.memsetAsync(self.address, 0, size, self._stream.value)

    def write(self, array: NDArray[Any]) -> None:
        """The array may be freed at once, because the driver copies pageable memory first."""
        array = np.ascontiguousarray(array)
        self._copy(self.address, array.ctypes.data, array.nbytes, runtime.memcpyHostToDevice)

    def copy_from(self, device_address: int, size: int) -> None:
        assert size <= self._size
        self._copy(self.address, device_address, size, runtime.memcpyDeviceToDevice)

    def read(self, into: NDArray[Any]) -> None:
        self._copy(into.ctypes.data, self.address, into.nbytes, runtime.memcpyDeviceToHost)
        runtime.streamSynchronize(self._stream.value)

    def start_reading(self, word_count: int) -> NDArray[np.uint32]:
        """Return an array that the stream will fill in. The next call overwrites that array."""
        size = 4 * word_count
        # Only a copy into pinned memory lets the host go on without waiting for the device.
        if self._pinned is None or self._pinned.size() < size:
            self._pinned = cuda.alloc_pinned_memory(max(size, min(self._size, 1 << 20)))
        self._copy(self._pinned.ptr, self.address, size, runtime.memcpyDeviceToHost)
        return np.frombuffer(self._pinned, np.uint32, word_count)

    def _copy(self, target: int, origin: int, size: int, direction: int) -> None:
        runtime.memcpyAsync(target, origin, size, direction, self._stream.value)


@dataclass(frozen=True)
class Entry:
    """A kernel that is ready to start."""

    module: Handle
    function: int
    stream: Handle

    def start(self, grid: tuple[int, int], group: int, *arguments: Buffer | int) -> None:
        """Start a grid of groups. Hosts are little-endian, so a uint64 also serves as a uint32."""
        values = np.array([a.address if isinstance(a, Buffer) else a for a in arguments], np.uint64)
        pointers = values.ctypes.data + values.itemsize * np.arange(len(values), dtype=np.uintp)
        driver.launchKernel(
            self.function, *grid, 1, group, 1, 1, 0, self.stream.value, pointers.ctypes.data, 0
        )
