"""Guards: the poisoned memory on each side of an array, which shows reads and writes past its ends.

Poison is a signalling NaN. Reading it turns an output into NaN, and writing over it changes its
bits.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..floats import Selection

if TYPE_CHECKING:
    import pyopencl as cl


def first_stray_write(
    before: NDArray[Any], after: NDArray[Any], writable: Selection | None = None
) -> int | None:
    """The first index at which two arrays of bits differ, apart from the `writable` ones."""
    changed = after != before
    if writable is not None:
        changed[writable] = False
    return int(changed.argmax()) if changed.any() else None


class GuardedBuffer:
    """A copy of an array and its guards on an OpenCL device.

    A kernel gets a sub-buffer that starts after the first guard. The device requires that start to
    be aligned, so padding is put before the guard.
    """

    def __init__(self, queue: "cl.CommandQueue", memory: NDArray[Any], guard_bytes: int) -> None:
        import pyopencl as cl

        self._queue = queue
        self._padding = -guard_bytes % max(queue.device.mem_base_addr_align // 8, 1)
        self._start = self._padding + guard_bytes
        if self._padding:
            memory = np.pad(memory.view(np.uint8), (self._padding, 0))
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._buffer = cl.Buffer(queue.context, flags, hostbuf=memory)

    def argument(self) -> "cl.Buffer":
        """The sub-buffer to pass to a kernel."""
        return self._buffer.get_sub_region(self._start, self._buffer.size - self._start)

    def read_into(self, memory: NDArray[Any]) -> "cl.Event":
        """Start to copy the array and its guards back to the host. Wait for the returned event."""
        import pyopencl as cl

        return cl.enqueue_copy(
            self._queue, memory, self._buffer, src_offset=self._padding, is_blocking=False
        )
