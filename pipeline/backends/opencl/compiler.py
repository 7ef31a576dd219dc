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
from ...exceptions import BuildError, SystemFailure
from ...parallel import child
from ..contract import Outcomes, UnsupportedVariant, Variant, or_build_error
from . import pocl_target, source
from .discovery import driver_errors, handles, is_pocl

_MOST_WORKERS = 8
_CACHED_S = 0.1
_PART_KERNELS = 4

# pyopencl warns about every build that succeeds with something in its log.
warnings.filterwarnings("ignore", category=cl.CompilerWarning)


class Entry(NamedTuple):
    kernel: cl.Kernel
    #: The source of a program that would hold only this kernel.
    source: str


def build_entries(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, harness: source.Harness
) -> Outcomes[Entry]:
    """Build the kernels as one program. If that fails, bisect to find the ones at fault."""
    for each_lane in source.calling_modes(variant):
        try:
            built = build(
                queue, source.program(kernels, variant, harness, each_lane), variant.options
            )
        except BuildError as error:
            failure = error
            continue
        return _entries_in(built, kernels, variant, harness, each_lane)
    if len(kernels) == 1:
        return {kernels[0]: failure}
    middle = len(kernels) // 2
    first_half = build_entries(queue, kernels[:middle], variant, harness)
    return first_half | build_entries(queue, kernels[middle:], variant, harness)


def build_in_parts(
    queue: cl.CommandQueue, kernels: Sequence[Kernel], variant: Variant, harness: source.Harness
) -> Outcomes[Entry]:
    """`build_entries`, as several programs if there are many kernels and cores to share them."""
    parts = [kernels[at : at + _PART_KERNELS] for at in range(0, len(kernels), _PART_KERNELS)]
    if _workers(queue, len(parts) - 1) < 2:
        return build_entries(queue, kernels, variant, harness)
    texts = [source.program(part, variant, harness) for part in parts]
    entries: Outcomes[Entry] = {}
    for part, built in zip(parts, build_each(queue, texts, variant.options), strict=True):
        if isinstance(built, BuildError):
            entries |= build_entries(queue, part, variant, harness)
        else:
            entries |= _entries_in(built, part, variant, harness, each_lane=False)
    return entries


def _entries_in(
    built: cl.Program,
    kernels: Sequence[Kernel],
    variant: Variant,
    harness: source.Harness,
    each_lane: bool,
) -> Outcomes[Entry]:
    with driver_errors("loading compiled kernels"):
        return {
            kernel: Entry(
                cl.Kernel(built, source.entry_point(kernel)),
                source.program([kernel], variant, harness, each_lane),
            )
            for kernel in kernels
        }


def _workers(queue: cl.CommandQueue, programs: int) -> int:
    """The child processes for so many builds. They do not help PoCL, whose binaries load slowly."""
    most = 0 if is_pocl(queue.device) else _MOST_WORKERS
    return min(programs // 2, (os.cpu_count() or 1) // 2, most)


def group_limit(kernel: cl.Kernel, device: cl.Device) -> int:
    """The most work-items in a group. A kernel that needs many registers allows fewer."""
    kernel_limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
    return int(min(kernel_limit, device.max_work_group_size))


def build_each(
    queue: cl.CommandQueue, texts: Sequence[str], options: str = ""
) -> list[cl.Program | BuildError]:
    """Build many programs. A driver compiles one at a time, so child processes share the work."""
    started = time.perf_counter()
    built = [or_build_error(build, queue, text, options) for text in texts[:1]]
    rest = texts[1:]
    workers = _workers(queue, len(rest))
    # Children do not help if the builds are cached.
    if workers < 2 or time.perf_counter() - started < _CACHED_S:
        return built + [or_build_error(build, queue, text, options) for text in rest]

    def binaries(some_texts: Sequence[str]) -> dict[str, bytes]:
        with suppress(SystemFailure):  # They are then built here, which gives the real error.
            return child.call(_binaries, handles().index(queue.device), some_texts, options)
        return {}

    with ThreadPoolExecutor(workers) as pool:
        found = ChainMap(*pool.map(binaries, (rest[start::workers] for start in range(workers))))
    return built + [or_build_error(build, queue, found.get(text, text), options) for text in rest]


def _binaries(index: int, texts: Sequence[str], options: str) -> dict[str, bytes]:
    with driver_errors("compiling"):
        queue = cl.CommandQueue(cl.Context([handles()[index]]))
        return {text: build(queue, text, options).binaries[0] for text in texts}


def build(queue: cl.CommandQueue, code: str | bytes, options: str = "") -> cl.Program:
    """Build source or a binary. Warnings are off, because some drivers print their count."""
    if isinstance(code, bytes):
        program = cl.Program(queue.context, [queue.device], [code])
    else:
        program = cl.Program(queue.context, code)
    our_options = "-w"
    if target := pocl_target.corrected_target(queue.device):
        # PoCL's cache key has the uncorrected CPU name. An option puts the real target in the key.
        our_options += f" -DULPMAP_TARGET={target}"
    try:
        # False turns pyopencl's cache off. Drivers keep their own, and know when it is stale.
        program.build(f"{our_options} {options}", cache_dir=False)  # type: ignore[arg-type]
    except cl.Error as error:
        log = str(error).partition("\n(options:")[0].split(">:\n", 1)[-1].strip()
        if error.code == cl.status_code.INVALID_BUILD_OPTIONS:
            raise UnsupportedVariant(
                f"{queue.device.name} does not accept the build options {options!r}: {log}"
            ) from None
        raise BuildError(log or str(error)) from None
    return program
