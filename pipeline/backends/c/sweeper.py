"""A sweep in which a C function, and not a program of the OpenCL device, writes the outputs.

The device's buffers are the workers' shared memory, so a device on the CPU copies nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from ...catalogue import CATALOGUE, Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import BuildError
from ...parallel.c_worker import Span
from .. import sweep_device
from ..contract import Outcomes, Sweeper, UserSource, Variant
from ..opencl.sweeper import OpenCLDriver, geometry_of
from ..sweep_device import Buffers, Entry, Subject
from ..sweep_protocol import Records
from ..sweep_sources import JudgeParts
from .program import CProgram

_WORD = np.dtype(np.uint32)


def compile_all(
    queue: cl.CommandQueue, programs: dict[Kernel, CProgram], has_verdicts: bool
) -> Outcomes[Sweeper]:
    """The programs must have the same workers."""
    geometry = geometry_of(queue.device, 1)
    blocks = min(geometry.blocks, next(iter(programs.values())).workers.blocks)
    geometry = replace(geometry, blocks=blocks)
    while True:
        driver = _CDriver(geometry, Variant(), 1, queue, str, programs=programs)
        sweepers = sweep_device.compile_all(driver, list(programs), has_verdicts)
        if (group := driver.fitting_group()) == geometry.group:
            return sweepers
        geometry = replace(geometry, group=group)


@dataclass
class _CDriver(OpenCLDriver):
    programs: dict[Kernel, CProgram] = field(kw_only=True)
    #: For each number of operands, the programs that write each operand of a block's lanes.
    _generators: dict[int, list[cl.Kernel]] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> list[cl.Buffer]:
        rows = next(iter(self.programs.values())).workers.rows
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        lanes = self.geometry.blocks * BLOCK_LANES
        return [cl.Buffer(self.queue.context, flags, hostbuf=row[:lanes]) for row in rows]

    def allocate_outputs(self) -> cl.Buffer:
        return self._rows[0]

    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[Entry]:
        return {}

    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]:
        for arity in {kernel.arity for kernel in kernels if not self.programs[kernel].can_count}:
            self._generators[arity] = [self._generator(arity, row) for row in range(arity)]
        return {k: Subject(self.programs[k], self.programs[k].source) for k in kernels}

    def start_subject(
        self, entry: CProgram, specs: Records, groups: tuple[int, int], buffers: Buffers
    ) -> None:
        ends = zip(*(specs[name].tolist() for name in ("base", "first", "last")), strict=True)
        spans = [
            Span(row * BLOCK_LANES + first, last + 1 - first, (base + first) % 2**32)
            for row, (base, first, last) in enumerate(ends)
            if first <= last
        ]
        generators = [] if entry.can_count else self._generators[entry.kernel.arity]
        grid = -(-groups[0] // self.geometry.judge_width), groups[1]
        for generator, row in zip(generators, self._rows[1:], strict=False):
            self.start(generator, grid, buffers._replace(outputs=row))
        with self._mapped(self._rows[: 1 + len(generators)], len(specs) * BLOCK_LANES):
            entry.fill(spans, is_counting=entry.can_count)

    def _generator(self, arity: int, row: int) -> cl.Kernel:
        """A sweep's usual program, for a function of bits that returns one of its operands."""
        kernel = replace(CATALOGUE["bitreverse"], arity=arity)
        variant = Variant(width=self.geometry.judge_width, user=UserSource("xyz"[row]))
        driver = OpenCLDriver(self.geometry, variant, 1, self.queue, str, self._entries)
        (outcome,) = driver.build_subjects([kernel]).values()
        if isinstance(outcome, BuildError):
            raise outcome
        return outcome.entry  # type: ignore[no-any-return]

    @contextmanager
    def _mapped(self, rows: Sequence[cl.Buffer], lanes: int) -> Iterator[None]:
        """Wait for the device's work so far. Then the host may use these rows' own memory."""
        flags = [cl.map_flags.WRITE_INVALIDATE_REGION, *[cl.map_flags.READ] * (len(rows) - 1)]
        maps: list[Any] = [
            cl.enqueue_map_buffer(self.queue, row, flag, 0, (lanes,), _WORD)[0].base
            for row, flag in zip(rows, flags, strict=True)
        ]
        try:
            yield
        finally:
            for each in maps:
                each.release(self.queue)
