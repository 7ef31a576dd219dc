"""The coverage of runs that are not sweeps. A run of a narrow format may have every input."""

import numpy as np

from ..catalogue.inputs.sample import has_few_inputs, packed_operands
from ..warehouse import Run
from ..warehouse.run_batches import RunBatch


def coverages(batch: RunBatch) -> list[dict[str, str]]:
    """For each run, `exhaustive` or `sample` by kernel."""
    return [
        dict.fromkeys(run.arities, "sample") | dict.fromkeys(_with_every_input(run), "exhaustive")
        for run in batch.runs
    ]


def _with_every_input(run: Run) -> list[str]:
    """The number of lanes is no proof, since a file may repeat some inputs and lack others."""
    known = run.known_kernels
    seen = {
        name: np.zeros(1 << known[name].input_bits, bool)
        for (name, _), lanes in run.kernels.items()
        if name in known and has_few_inputs(known[name]) and lanes >> known[name].input_bits
    }
    for lanes in run.batches() if seen else ():
        for (name, _), where in lanes.by_kernel():
            if name in seen:
                kernel, width = known[name], known[name].operand_dtype.width
                operand_bits = lanes.operand_bits[: kernel.arity, where]
                packed = np.zeros(operand_bits.shape[1], np.uint32)
                for row in operand_bits:
                    packed = packed << width | row & (1 << width) - 1
                # The exponent of ldexp may be too large to be packed.
                fits = (packed_operands(kernel, packed)[: kernel.arity] == operand_bits).all(axis=0)
                seen[name][packed[fits]] = True
    return [name for name, inputs in seen.items() if inputs.all()]
