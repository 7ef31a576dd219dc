"""Noticing a file that gives integers as the outputs of `cvti`, which returns floats."""

from dataclasses import dataclass

import numpy as np

from ..exceptions import InputError
from ..floats import F32
from ..lanes import Lanes, Signature

_CVTI = Signature("cvti", 1)


@dataclass
class ConversionCheck:
    """Counts the lanes of `cvti` on which an integer and a float have different bits."""

    _lanes: int = 0
    _integers: int = 0
    _example: str = ""

    def add(self, lanes: Lanes) -> None:
        if _CVTI not in lanes.kernels:
            return
        lanes = lanes.only([_CVTI.name])
        operands = F32.values(lanes.operand_bits[0])
        # Beyond these sizes the two agree on 0, or an integer may look like a whole float.
        tells = (np.abs(operands) >= 1) & (np.abs(operands) < 2.0**29)
        is_integer = tells & (np.abs(lanes.out_bits.view(np.int32) - operands) < 1)
        self._lanes += int(tells.sum())
        self._integers += int(is_integer.sum())
        if is_integer.any() and not self._example:
            at = is_integer.argmax()
            self._example = f"cvti({operands[at]:.9g}) = {lanes.out_bits[at]:#010x}"

    def finish(self) -> None:
        """A few such outputs among floats are a device's faults, and are left to be judged."""
        if 2 * self._integers > self._lanes:
            raise InputError(
                f"cvti returns the integer converted back to a float, so cvti(3.5) is 3.0, or "
                f"0x40400000; found integers, such as {self._example}. The kernel cvtint returns "
                f"the integer itself: name it in the file, or give --kernel cvtint if the file "
                f"names none."
            )
