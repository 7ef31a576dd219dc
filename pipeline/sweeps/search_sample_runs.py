"""Running the sample that is part of every search, on this machine's device or on a worker's."""

from collections.abc import Sequence

from .. import backends
from ..backends import Session, Variant
from ..catalogue import Kernel
from ..exceptions import BuildError, SystemFailure
from ..floats import Bits
from . import search_sample

#: Each kernel's outputs for `sampling.operands`, or why there are none.
SampleOutputs = dict[Kernel, Bits | SystemFailure]


def run_samples(
    kernels: Sequence[Kernel], variant: Variant, seed: int, device: Session | str
) -> SampleOutputs:
    """A worker is given the device's name, and opens the device itself."""
    session = backends.connect(device) if isinstance(device, str) else device
    outputs: SampleOutputs = {}
    for kernel, program in session.compile(kernels, variant).items():
        try:
            if isinstance(program, BuildError):
                raise program
            outputs[kernel] = program.run(search_sample.operands(kernel, seed))
        except SystemFailure as failure:
            outputs[kernel] = failure
    return outputs
