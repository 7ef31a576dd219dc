"""Calling the driver's compiler."""

import os
import threading
import time
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...parallel import child
from ..contract import Outcomes, UnsupportedVariant, Variant, or_build_error
from . import loader, pocl_target, source
from .discovery import driver_errors, handles, is_pocl

_MOST_WORKERS = 8
_CACHED_S = 0.1
_LARGE_CACHED_S = 0.5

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
    for calling in source.calling_modes(kernels[0], variant):
        try:
            built = build(
                queue, source.program(kernels, variant, harness, calling), variant.options
            )
        except BuildError as error:
            failure = error
            continue
        with driver_errors("loading compiled kernels"):
            return {
                kernel: Entry(
                    cl.Kernel(built, source.entry_point(kernel)),
                    source.program([kernel], variant, harness, calling),
                )
                for kernel in kernels
            }
    if len(kernels) == 1:
        return {kernels[0]: failure}
    middle = len(kernels) // 2
    first_half = build_entries(queue, kernels[:middle], variant, harness)
    return first_half | build_entries(queue, kernels[middle:], variant, harness)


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
    workers = min(len(rest) // 2, _most_workers(queue))
    # Children do not help if the builds are cached.
    if workers < 2 or time.perf_counter() - started < _CACHED_S:
        return built + [or_build_error(build, queue, text, options) for text in rest]
    binaries = partial(_binaries_from_child, queue, options)
    with ThreadPoolExecutor(workers) as pool:
        found = ChainMap(*pool.map(binaries, (rest[start::workers] for start in range(workers))))
    return built + [or_build_error(build, queue, found.get(text, text), options) for text in rest]


@contextmanager
def building_ahead(
    queue: cl.CommandQueue, texts: Sequence[str]
) -> Iterator[Callable[[str], str | bytes]]:
    """Build programs in a child process while this one builds a large program.

    This yields a function that gives the code to build for a source, which is its binary if the
    child made one. If that is called soon, the driver has its builds cached, and no child starts.
    """
    needed = threading.Event()

    def binaries() -> dict[str, bytes]:
        if not texts or _most_workers(queue) < 2 or needed.wait(_LARGE_CACHED_S):
            return {}
        return _binaries_from_child(queue, "", texts)

    def code_of(text: str) -> str | bytes:
        needed.set()
        return found.result().get(text, text)

    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(binaries)
        try:
            yield code_of
        finally:
            needed.set()


def _most_workers(queue: cl.CommandQueue) -> int:
    """Child processes do not help PoCL, whose binaries are slow to fetch."""
    return 0 if is_pocl(queue.device) else min((os.cpu_count() or 1) // 2, _MOST_WORKERS)


def _binaries_from_child(
    queue: cl.CommandQueue, options: str, texts: Sequence[str]
) -> dict[str, bytes]:
    with suppress(SystemFailure):  # The caller then builds them, which gives the real error.
        return child.call(_binaries, handles().index(queue.device), texts, options)
    return {}


def _binaries(index: int, texts: Sequence[str], options: str) -> dict[str, bytes]:
    with driver_errors("compiling"):
        queue = loader.Queue(handles()[index])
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
