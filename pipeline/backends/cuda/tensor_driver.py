"""A CUDA sweep in which PyTorch, and not a kernel of ours, writes the outputs to be judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cupy import cuda

from ...catalogue import Kernel
from ...catalogue.inputs.blocks import BLOCK_LANES
from .. import sweep_device
from ..contract import Outcomes, Sweeper, Variant
from ..sweep_device import Buffers, Subject
from ..sweep_protocol import Records
from ..sweep_sources import Geometry, JudgeParts
from ..tensor_sweeps import TensorSubject
from .discovery import target_of
from .gpu import Entry, Gpu
from .sweeper import CudaDriver

#: The layouts and the function need room for many tensors as large as the outputs.
_TENSORS = 32
_MOST_BLOCKS = 128


def compile_one(
    index: int, subject: TensorSubject, variant: Variant, has_verdicts: bool
) -> Outcomes[Sweeper]:
    """The judge works on PyTorch's own stream, so it is in order with the function's work."""
    stream = subject.arrays.torch.cuda.current_stream(index)
    gpu = Gpu(index, stream.cuda_stream)
    with gpu.doing("asking for its limits"):
        free_bytes, target = cuda.Device().mem_info[0], target_of(index)
    blocks = min(max(free_bytes // (_TENSORS * 4 * BLOCK_LANES), 1), _MOST_BLOCKS)
    driver = _TensorDriver(Geometry(blocks), variant, 1, gpu, target, subject, stream)
    return sweep_device.compile_all(driver, [subject.kernel], has_verdicts)


@dataclass
class _TensorDriver(CudaDriver):
    subject: TensorSubject
    #: PyTorch's object for the stream that `gpu` uses.
    stream: Any

    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[Entry]:
        return {}

    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]:
        return {self.subject.kernel: Subject(None, self.subject.program.source)}

    def start_subject(
        self, entry: Entry, specs: Records, groups: tuple[int, int], buffers: Buffers
    ) -> None:
        # PyTorch gives the tensor's memory only to later work on this stream, so it may be freed.
        with self.subject.arrays.torch.cuda.stream(self.stream):
            rows = self.subject.outputs(specs)
            buffers.outputs.copy_from(rows.data_ptr(), 4 * rows.numel())
