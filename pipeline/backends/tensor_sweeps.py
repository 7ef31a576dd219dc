"""Sweeping a Python function on CUDA tensors, with operands and outputs that stay on the GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs import blocks
from ..catalogue.inputs.blocks import BLOCK_LANES, is_box
from ..exceptions import SystemFailure
from ..floats import F32
from . import devices_of
from .array_libraries import Array, TorchArrays
from .contract import Outcomes, Sweeper, Variant
from .python_function import FunctionProgram, FunctionSession, library_errors
from .sweep_protocol import Records


@dataclass(frozen=True)
class TensorSession(FunctionSession):
    """The cuda backend's judge reads the function's outputs. Without it, the host judges them."""

    @cached_property
    def _why_no_cuda(self) -> str | None:
        try:
            devices_of("cuda")
        except SystemFailure as reason:
            return str(reason)
        return None

    @property
    def needs_tables(self) -> bool:  # type: ignore[override]
        return self._why_no_cuda is None

    @property
    def why_no_judge(self) -> str:  # type: ignore[override]
        return self._why_no_cuda or "the host makes the operands of a Python function's search"

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        if self._why_no_cuda or kernels[0].input_bits > F32.width:
            return super().compile_sweeps(kernels, variant, blocks_per_vector, has_verdicts)
        from .cuda import tensor_driver

        subject = TensorSubject(kernels[0], self.program(kernels, variant))
        return tensor_driver.compile_one(self.device.index, subject, variant, has_verdicts)


@dataclass(frozen=True)
class TensorSubject:
    """Takes the place of the program that writes a function's outputs in a sweep."""

    kernel: Kernel
    program: FunctionProgram

    @property
    def arrays(self) -> TorchArrays:
        assert isinstance(self.program.arrays, TorchArrays)
        return self.program.arrays

    def outputs(self, specs: Records) -> Array:
        """A contiguous tensor with a row of words for each block, indexed by offset."""
        torch = self.arrays.torch
        lanes = int(specs["last"].max()) + 1
        with library_errors():
            if is_box(specs).any():
                operands = self._box_operands(specs, lanes)
            else:
                offsets = torch.arange(lanes, dtype=torch.int32, device=self.arrays.place)
                words = (self.arrays.from_host(specs["base"])[:, None] + offsets).ravel()
                operands = self._operands(words)
            rows = self.program.outputs(operands).reshape(len(specs), lanes)
            if lanes < BLOCK_LANES:
                rows = torch.nn.functional.pad(rows, (0, BLOCK_LANES - lanes))
            return rows.contiguous()

    def _box_operands(self, specs: Records, lanes: int) -> list[Array]:
        """The host makes the operands of a range of several operands."""
        offsets = np.arange(lanes, dtype=np.uint32)
        parts = [blocks.operands(spec, offsets, self.kernel.arity) for spec in specs[:, None]]
        return [self.arrays.from_host(row) for row in np.hstack(parts)]

    def _operands(self, words: Array) -> list[Array]:
        """`blocks.unpacked`, on a tensor."""
        kernel, dtype = self.kernel, self.kernel.operand_dtype
        if kernel.arity == 1:
            return [words]
        shifts = range((kernel.arity - 1) * dtype.width, -1, -dtype.width)
        rows = [words >> shift & 2 * dtype.sign - 1 for shift in shifts]
        if kernel.ends_with_integer:
            rows[-1] = (rows[-1] ^ dtype.sign) - dtype.sign
        return rows
