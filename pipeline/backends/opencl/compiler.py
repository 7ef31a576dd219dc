"""Calling the driver's compiler."""

import os
import time
import warnings
from collections import ChainMap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, InputError, SystemFailure
from ...parallel import child
from ..contract import Variant
from . import pocl_target, source
from .discovery import driver_errors, handles, is_pocl

_MOST_WORKERS = 8
_CACHED_S = 0.1

# A build that has something in its log has still succeeded.
warnings.filterwarnings("ignore", category=cl.CompilerWarning)


class Entry(NamedTuple):
    kernel: cl.Kernel
    #: The program that it would be on its own.
    source: str


def build_entries(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, harness: source.Harness
) -> dict[Kernel, Entry | BuildError]:
    """Build all together and, if that fails, by halves, to find the kernels at fault."""
    for each_lane in source.readings(variant):
        try:
            built = build(
                queue, source.program(kernels, variant, harness, each_lane), variant.options
            )
        except BuildError as error:
            failure = error
            continue
        with driver_errors("loading compiled kernels"):
            return {
                kernel: Entry(
                    cl.Kernel(built, source.entry_point(kernel)),
                    source.program([kernel], variant, harness, each_lane),
                )
                for kernel in kernels
            }
    if len(kernels) == 1:
        return {kernels[0]: failure}
    middle = len(kernels) // 2
    first, second = (
        build_entries(queue, half, variant, harness)
        for half in (kernels[:middle], kernels[middle:])
    )
    return first | second


def group_limit(kernel: cl.Kernel, device: cl.Device) -> int:
    """The most work-items in a group. A kernel that needs many registers has under the device's."""
    its_own = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    return int(min(its_own, device.max_work_group_size))


def build_each(queue: cl.CommandQueue, texts: Sequence[str]) -> list[cl.Program | BuildError]:
    """Build many programs. A driver compiles one at a time, so other processes share the work."""
    started = time.perf_counter()
    built = [_attempt(queue, text) for text in texts[:1]]
    rest = texts[1:]
    workers = min(len(rest) // 2, (os.cpu_count() or 1) // 2, _MOST_WORKERS)
    # PoCL's binaries take longer to get than to build, and a quick build came from a cache.
    if workers < 2 or is_pocl(queue.device) or time.perf_counter() - started < _CACHED_S:
        return built + [_attempt(queue, text) for text in rest]

    def binaries(share: Sequence[str]) -> dict[str, bytes]:
        with suppress(SystemFailure):  # They are then built here, which says what is wrong.
            return child.call(_binaries, handles().index(queue.device), share)
        return {}

    with ThreadPoolExecutor(workers) as pool:
        found = ChainMap(*pool.map(binaries, (rest[start::workers] for start in range(workers))))
    return built + [_attempt(queue, found.get(text, text)) for text in rest]


def _binaries(index: int, texts: Sequence[str]) -> dict[str, bytes]:
    with driver_errors("compiling"):
        queue = cl.CommandQueue(cl.Context([handles()[index]]))
        return {text: build(queue, text).binaries[0] for text in texts}


def _attempt(queue: cl.CommandQueue, code: str | bytes) -> cl.Program | BuildError:
    try:
        return build(queue, code)
    except BuildError as failure:
        return failure


def build(queue: cl.CommandQueue, code: str | bytes, options: str = "") -> cl.Program:
    """Build source or a binary. Warnings are off, since drivers print their count themselves."""
    if isinstance(code, bytes):
        program = cl.Program(queue.context, [queue.device], [code])
    else:
        program = cl.Program(queue.context, code)
    ours = "-w"
    if target := pocl_target.corrected_target(queue.device):
        # PoCL's cache would file this under the CPU that LLVM named, but it tells options apart.
        ours += f" -DULPMAP_TARGET={target}"
    try:
        # False turns pyopencl's cache off. Drivers keep their own, and know when it is stale.
        program.build(f"{ours} {options}", cache_dir=False)  # type: ignore[arg-type]
    except cl.Error as error:
        log = str(error).partition("\n(options:")[0].split(">:\n", 1)[-1].strip()
        if error.code == cl.status_code.INVALID_BUILD_OPTIONS:
            raise InputError(
                f"{queue.device.name} does not accept the build options {options!r}: {log}"
            ) from None
        raise BuildError(log or str(error)) from None
    return program
