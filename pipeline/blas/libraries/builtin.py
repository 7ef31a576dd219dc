"""Our own OpenCL kernels, in kernels/blas."""

from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from ... import backends
from ...arrays.guards import GuardedBuffer
from ...backends import sources
from ...backends.opencl.compiler import build
from ...backends.opencl.discovery import driver_errors
from ...backends.opencl.session import OpenCLSession
from ...exceptions import InputError
from ...lanes.identity import content_id
from ..cases.call import GUARD, poison, with_guards
from ..routines import BLAS
from ..routines.operands import Triangular
from ..routines.routine import Routine
from .library import EVERY_TRANSPOSE, Function, Library, on_device

_GROUP_ITEMS = 64
# Mesa's llvmpipe silently ends a work-item's loops after 65,535 iterations in all.
_MOST_ITERATIONS = 50_000


def load(device: str = "opencl", options: str = "") -> Library:
    """All the kernels are compiled here, once, as one program."""
    if device.partition(":")[0].strip().lower() != "opencl":
        raise InputError(f"builtin is OpenCL, so expected --device opencl[:NAME]; found {device!r}")
    session = backends.connect(device)
    assert isinstance(session, OpenCLSession)
    queue, text = session.queue, source()
    group = 1 << min(_GROUP_ITEMS, queue.device.max_work_group_size).bit_length() - 1
    program = build(queue, f"#define GROUP {group}\n{text}", options)

    def function(routine: Routine) -> Function | None:
        if routine.name not in BLAS:
            return None
        with driver_errors("loading compiled kernels"):
            return partial(_launch, queue, cl.Kernel(program, routine.name), group, routine)

    return Library(
        "builtin", content_id(text), on_device(session.device, options), function, EVERY_TRANSPOSE
    )


def source() -> str:
    common = ("prelude", "reduce", "triangular")
    files = (*(f"common/{name}.cl" for name in common), *(f"{name}.cl" for name in BLAS))
    return "".join(sources.read("blas", name) for name in files)


def _launch(
    queue: cl.CommandQueue, kernel: cl.Kernel, group: int, routine: Routine, **arguments: Any
) -> Any:
    """Launch at least one work-item for each element that is written, or one group for a result."""
    written = [arguments[name] for name in routine.outputs if name in arguments]
    items = max([1, *map(len, written)])
    copies: list[tuple[GuardedBuffer, Any]] = []

    def upload(memory: Any, guard_bytes: int) -> cl.Buffer:
        copies.append((GuardedBuffer(queue, memory, guard_bytes), memory))
        return copies[-1][0].argument()

    def passed(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return upload(with_guards(value), GUARD * value.itemsize)
        if isinstance(value, str):
            return np.int32(ord(value[0]))
        return np.int32(value) if isinstance(value, int) else value

    result = poison(0, 1)
    with driver_errors(f"running {routine.name}"):
        values = [passed(value) for value in arguments.values()]
        values += [upload(result, 0)] if routine.returns else []
        for stage in _stages(routine, arguments):
            kernel.set_args(*values, *map(np.int32, stage))
            cl.enqueue_nd_range_kernel(queue, kernel, (items + -items % group,), (group,))
        cl.wait_for_events([buffer.read_into(memory) for buffer, memory in copies])
    if not routine.returns or result[0] == poison(0, 1)[0]:
        return None
    return result.view(np.int32 if routine.returns == "index" else np.float32)[0]


def _stages(routine: Routine, arguments: dict[str, Any]) -> list[tuple[int, ...]]:
    """Each launch's extra arguments. A triangular routine does only a few rows in one launch."""
    for operand in routine.operands:
        if isinstance(operand, Triangular):
            order = operand.shape(arguments)[0]
            rows = max(1, _MOST_ITERATIONS // (order + 2))
            return [(first, min(first + rows, order)) for first in range(0, order, rows)]
    return [()]
