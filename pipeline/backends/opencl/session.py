"""Compiling and running kernels on one OpenCL device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyopencl as cl

from ...catalogue import Kernel
from ...exceptions import BuildError, InputError, SystemFailure
from ...floats import Bits
from .. import poison
from ..contract import Device, Program, Variant
from ..sweep_protocol import Sweeper
from . import source, sweeper
from .compiler import build_entries, group_limit
from .discovery import driver_errors, handles, is_pocl
from .probe import probe, probe_in_child

# One size for all launches, since PoCL compiles a kernel again for each.
_GROUP_ITEMS = 64
_TIMED = cl.command_queue_properties.PROFILING_ENABLE
# Each adds options to every build, the judges' too, and no run would record them.
_HIDDEN_OPTIONS = (
    "PYOPENCL_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
)


def connect(device: Device) -> "OpenCLSession":
    _refuse_hidden_options()
    handle = handles()[device.index]
    try:
        if is_pocl(handle):
            probe_in_child(device)
        with driver_errors("running a trivial kernel"):
            queue = cl.CommandQueue(cl.Context([handle]), properties=_TIMED)
            if not is_pocl(handle):
                probe(queue)
    except SystemFailure as failure:
        raise SystemFailure(f"{device.name} ({device.driver}) cannot be used: {failure}") from None
    return OpenCLSession(device, queue)


def _refuse_hidden_options() -> None:
    for name in _HIDDEN_OPTIONS:
        if options := os.environ.get(name, "").strip():
            raise InputError(
                f"${name} would add {options!r} to every OpenCL build, unrecorded: "
                "unset it, and give them with --options, or as a candidate's `options`"
            )


@dataclass(frozen=True)
class OpenCLSession:
    device: Device
    queue: cl.CommandQueue

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant.width not in source.WIDTHS:
            widths = ", ".join(map(str, source.WIDTHS))
            raise InputError(f"OpenCL's vector widths are {widths}; found {variant.width}")
        return source.has_form(kernel, variant)

    def compile(
        self, kernels: Sequence[Kernel], variant: Variant
    ) -> dict[Kernel, Program | BuildError]:
        harness = source.Harness("", source.read("capture.cl"))
        return {
            kernel: (
                entry
                if isinstance(entry, BuildError)
                else _Program(entry.source, self.queue, entry.kernel, variant.width)
            )
            for kernel, entry in build_entries(self.queue, kernels, variant, harness).items()
        }

    def compile_sweeps(
        self, kernels: Sequence[Kernel], variant: Variant, team: int
    ) -> dict[Kernel, Sweeper | BuildError]:
        return sweeper.compile_all(self.queue, kernels, variant, team)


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
        given, out = (cl.Buffer(self.queue.context, flags, hostbuf=a) for a in (operands, out_bits))
        self.entry.set_args(given, np.uint32(len(out_bits)), out)
        cl.enqueue_nd_range_kernel(self.queue, self.entry, (len(out_bits) // self.width,), (group,))
        cl.enqueue_copy(self.queue, out_bits, out)
        return out_bits[:count]
