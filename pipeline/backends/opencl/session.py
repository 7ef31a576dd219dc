"""Compiling and running kernels on one OpenCL device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import InputError
from ...floats import F16, Bits
from .. import poison
from ..contract import Device, Outcomes, Program, Session, Sweeper, Variant, map_compiled
from . import loader, source, sweeper
from .compiler import Entry, build_entries, group_limit
from .discovery import driver_errors, handles, is_pocl
from .probe import probe, probe_in_child

# One size for all launches, because PoCL compiles a kernel again for each size.
_GROUP_ITEMS = 64
_TIMED = cl.command_queue_properties.PROFILING_ENABLE
# These variables add options to every build, even a judge's, and no run would record them.
_HIDDEN_OPTIONS = (
    "PYOPENCL_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
)


def connect(device: Device) -> "OpenCLSession":
    _refuse_hidden_options()
    handle = handles()[device.index]
    if is_pocl(handle):
        probe_in_child(device)
    with driver_errors("running a trivial kernel"):
        queue = loader.Queue(handle, _TIMED)
        if not is_pocl(handle):
            probe(queue)
    return OpenCLSession(device, queue)


def _refuse_hidden_options() -> None:
    for name in _HIDDEN_OPTIONS:
        if options := os.environ.get(name, "").strip():
            raise InputError(
                f"${name} would add {options!r} to every OpenCL build, and no run would record "
                "that. Unset it, and use --options or a candidate's `options` instead."
            )


@dataclass(frozen=True)
class OpenCLSession(Session):
    queue: cl.CommandQueue

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        variant.check_width("OpenCL", source.WIDTHS)
        variant.refuse_arrays()
        lacks_half = source.needs_half(kernel, variant) and not self.device.has_type(F16)
        return not lacks_half and source.has_form(kernel, variant)

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        def program(kernel: Kernel, entry: Entry) -> Program:
            return _Program(entry.source, self.queue, entry.kernel, variant.width)

        harness = source.Harness("", source.read("capture.cl"))
        return map_compiled(program, build_entries(self.queue, kernels, variant, harness))

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        return sweeper.compile_all(self.queue, kernels, variant, blocks_per_vector, has_verdicts)


@dataclass(frozen=True)
class _Program:
    source: str
    queue: cl.CommandQueue
    entry: cl.Kernel
    width: int

    @property
    def launch_size(self) -> int:
        return min(_GROUP_ITEMS, group_limit(self.entry, self.queue.device))

    def run(self, operand_bits: Bits) -> Bits:
        with driver_errors("running a kernel"):
            return poison.written_outputs(partial(self._launch, operand_bits))

    def _launch(self, operand_bits: Bits, poison_bits: int) -> Bits:
        count = operand_bits.shape[1]
        group = self.launch_size
        padding = -count % (group * self.width)
        operands = np.ascontiguousarray(np.pad(operand_bits, ((0, 0), (0, padding))))
        out_bits = np.full(count + padding, poison_bits, np.uint32)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        inputs, out = (
            cl.Buffer(self.queue.context, flags, hostbuf=a) for a in (operands, out_bits)
        )
        self.entry.set_args(inputs, np.uint32(len(out_bits)), out)
        cl.enqueue_nd_range_kernel(self.queue, self.entry, (len(out_bits) // self.width,), (group,))
        cl.enqueue_copy(self.queue, out_bits, out)
        return out_bits[:count]
