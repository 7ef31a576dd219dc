"""Quick estimates of the right outputs, to tell how a file was written. They judge nothing."""

import numpy as np

from .. import catalogue
from ..floats import F32, Doubles, Mask
from ..floats.mode import default_mode
from ..lanes import Lanes


def estimated(lanes: Lanes) -> tuple[Doubles, Mask]:
    """Each lane's right output as a float32's value, and whether its kernel has one."""
    values, known = np.full(len(lanes), np.nan), np.zeros(len(lanes), bool)
    with default_mode():
        for (name, arity), where in lanes.by_kernel():
            kernel = catalogue.find(name)
            if kernel is None or not (kernel.is_float or kernel.whole_float):
                continue
            operands = lanes.operand_bits[:arity, where]
            result = kernel.evaluate(
                *(operands if kernel.operands == "bits" else F32.values(operands))
            )
            values[where] = F32.values(F32.cast(result) if kernel.is_float else result)
            known[where] = True
    return values, known


def seem_wrong(lanes: Lanes) -> tuple[Mask, Mask]:
    """The lanes whose outputs are not their estimates, and those that have an estimate."""
    values, known = estimated(lanes)
    outputs = F32.values(lanes.out_bits)
    return known & (values != outputs) & ~(np.isnan(values) & np.isnan(outputs)), known
