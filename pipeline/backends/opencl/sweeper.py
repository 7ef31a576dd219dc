"""The OpenCL calls with which a device judges a sweep."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, SystemFailure
from ...floats import Bits
from .. import sources, sweep_device, sweep_sources
from ..contract import Outcomes, Sweeper, Variant, map_compiled
from ..sweep_device import Buffers, Driver, Subject
from ..sweep_sources import Geometry, JudgeParts
from . import source
from .compiler import build, build_each, build_entries, building_ahead, group_limit
from .discovery import driver_errors, is_pocl

_ZERO = np.zeros(1, np.uint32)
# So many kernels take longer to build than a child process takes to start and build the judge.
_MANY_KERNELS = 32


def compile_all(
    queue: cl.CommandQueue,
    kernels: Sequence[Kernel],
    variant: Variant,
    blocks_per_vector: int,
    has_verdicts: bool,
) -> Outcomes[Sweeper]:
    geometry = geometry_of(queue.device, blocks_per_vector)
    while True:
        ahead = []
        if len(kernels) >= _MANY_KERNELS:
            ahead.append(_judge_program(geometry, JudgeParts(False, has_verdicts)))
        with building_ahead(queue, ahead) as code_of:
            driver = OpenCLDriver(geometry, variant, blocks_per_vector, queue, code_of)
            sweepers = sweep_device.compile_all(driver, kernels, has_verdicts)
        group = driver.fitting_group()
        if group == geometry.group:
            return sweepers
        geometry = replace(geometry, group=group)  # The size is in the source, so build again.


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


def geometry_of(device: cl.Device, blocks_per_vector: int) -> Geometry:
    spare_bytes = min(device.max_mem_alloc_size, device.global_mem_size // 16)
    blocks = sweep_device.most_blocks(spare_bytes, device.max_compute_units, blocks_per_vector)
    # Other drivers make vectors of neighbouring work-items. PoCL needs vectors, and long loops.
    if is_pocl(device) and device.type & cl.device_type.CPU:
        return Geometry(blocks, judge_width=8, group=1, turns=4096)
    return Geometry(blocks, group=min(Geometry.group, _power_of_two(device.max_work_group_size)))


def _power_of_two(most: int) -> int:
    return 1 << most.bit_length() - 1


def _judge_program(geometry: Geometry, parts: JudgeParts) -> str:
    return sources.vectors(geometry.judge_width) + sweep_sources.judge_source(geometry, parts)


@dataclass
class OpenCLDriver(Driver):
    queue: cl.CommandQueue
    #: Gives the binary of a source that was built ahead, and otherwise the source itself.
    code_of: Callable[[str], str | bytes]
    _entries: list[cl.Kernel] = field(default_factory=list)
    #: pyopencl waits for a copy when its event is dropped, so these are kept until a read ends.
    _writes: list[cl.Event] = field(default_factory=list)

    def fitting_group(self) -> int:
        """The largest power of two, up to the geometry's group, that every entry point can run."""
        if self.geometry.group == 1:
            return 1
        with driver_errors("asking for a kernel's limits"):
            limits = [group_limit(entry, self.queue.device) for entry in self._entries]
        return _power_of_two(min([self.geometry.group, *limits]))

    def doing(self, what: str) -> AbstractContextManager[None]:
        return driver_errors(what)

    def subject_source(self, kernel: Kernel) -> str:
        return source.program([kernel], self.variant, self._subject_harness)

    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]:
        entries = build_entries(self.queue, kernels, self.variant, self._subject_harness)
        self._entries += (it.kernel for it in entries.values() if not isinstance(it, BuildError))
        return map_compiled(lambda kernel, entry: Subject(*entry), entries)

    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[cl.Kernel]:
        def text(kernel: Kernel) -> str:
            judge = sweep_sources.judge_source(self.geometry, parts[kernel])
            return source.program([kernel], self.variant, source.Harness("", judge))

        programs = build_each(self.queue, list(map(text, parts)), self.variant.options)
        return map_compiled(
            lambda kernel, program: self._load(program, ["ulpmap_screen"])[0],
            dict(zip(parts, programs, strict=True)),
        )

    def build_judge(self, parts: JudgeParts, names: Sequence[str]) -> list[cl.Kernel]:
        code = self.code_of(_judge_program(self.geometry, parts))
        return self._load(build(self.queue, code), names)

    def build_searches(
        self, kernels: Sequence[Kernel]
    ) -> dict[Kernel, list[cl.Kernel] | SystemFailure]:
        if not has_float64(self.queue.device):
            return dict.fromkeys(kernels, SystemFailure("a search needs float64, which it lacks"))
        texts = [sweep_sources.search_source(kernel, self.geometry) for kernel in kernels]
        names = ["ulpmap_reference", "ulpmap_evaluate"]
        return {
            kernel: program if isinstance(program, BuildError) else self._load(program, names)
            for kernel, program in zip(kernels, build_each(self.queue, texts), strict=True)
        }

    def allocate(self, word_count: int) -> cl.Buffer:
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, 4 * word_count)

    def write(self, buffer: cl.Buffer, data: Bits) -> None:
        self._writes.append(cl.enqueue_copy(self.queue, buffer, data, is_blocking=False))

    def clear(self, buffer: cl.Buffer, word_count: int) -> None:
        cl.enqueue_fill_buffer(self.queue, buffer, _ZERO, 0, 4 * word_count)

    def start(self, entry: cl.Kernel, groups: tuple[int, int], buffers: Buffers) -> None:
        group = self.geometry.group
        for position, buffer in enumerate(buffers):
            entry.set_arg(position, buffer)
        cl.enqueue_nd_range_kernel(self.queue, entry, (groups[0] * group, groups[1]), (group, 1))

    def start_reading(self, buffer: cl.Buffer, word_count: int) -> Callable[[], Bits]:
        data = np.empty(word_count, np.uint32)
        events = [*self._writes, cl.enqueue_copy(self.queue, data, buffer, is_blocking=False)]
        self._writes.clear()
        self.queue.flush()

        def wait() -> Bits:
            cl.wait_for_events(events)
            return data

        return wait

    @property
    def _subject_harness(self) -> source.Harness:
        entry = sweep_sources.subject_source(self.geometry, self.blocks_per_vector)
        return source.Harness(sweep_sources.blocks_source(), entry)

    def _load(self, program: cl.Program, names: Sequence[str]) -> list[cl.Kernel]:
        with driver_errors("loading compiled kernels"):
            entries = [cl.Kernel(program, name) for name in names]
        self._entries += entries
        return entries
