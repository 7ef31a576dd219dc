"""Noticing a file that parses, but is truncated or has integers where floats belong.

Some checks compare outputs with quick estimates of the right ones. The estimates only show how a
file was written. They never judge a device.
"""

from dataclasses import dataclass

import numpy as np

from ... import oracle
from ...catalogue import Catalogue
from ...exceptions import InputError
from ...floats import F32, Doubles, Mask
from ...floats.mode import default_mode
from ...floats.text import decimal_text
from ...lanes import Lanes, Signature

_CVTI = Signature("cvti", 1)


@dataclass
class StatedLength:
    """The number of lanes that a file's exports claim. Each export marks its start and end."""

    #: How to make the file readable, for a user who has shortened it on purpose.
    remedy: str
    starts: int = 0
    ends: int = 0
    lanes: int = 0

    def end(self, lanes: int) -> None:
        self.ends += 1
        self.lanes += lanes

    def require(self, rows: int) -> None:
        """Refuse a truncated export. `rows` includes the lines that were set aside."""
        if self.starts > self.ends:
            fault = f"it ends after {rows:,} lanes, before the count that closes an export"
        elif rows < self.lanes:
            fault = f"it says that it has {self.lanes:,} lanes, and has {rows:,}"
        else:
            return
        raise InputError(
            f"the file is an export that was cut short: {fault}. Copy or export it again. If you "
            f"left lanes out on purpose, {self.remedy}."
        )


@dataclass
class ConversionCheck:
    """Notices a file that gives integers as the outputs of `cvti`, which returns floats."""

    _lanes: int = 0
    _integers: int = 0
    _example: str = ""

    def add(self, lanes: Lanes) -> None:
        if _CVTI not in lanes.kernels:
            return
        lanes = lanes.only([_CVTI.name])
        operands = F32.values(lanes.operand_bits[0])
        # Below 1, the integer and the float are both 0. From 2^29, an integer's bits may also be
        # those of a whole float.
        is_decisive = (np.abs(operands) >= 1) & (np.abs(operands) < 2.0**29)
        is_integer = is_decisive & (np.abs(lanes.out_bits.view(np.int32) - operands) < 1)
        self._lanes += int(is_decisive.sum())
        self._integers += int(is_integer.sum())
        if is_integer.any() and not self._example:
            at = is_integer.argmax()
            self._example = f"cvti({operands[at]:.9g}) = {lanes.out_bits[at]:#010x}"

    def finish(self) -> None:
        """Refuse if most outputs are integers. A few are a device's errors, to be judged later."""
        if 2 * self._integers > self._lanes:
            raise InputError(
                f"cvti returns the integer converted back to a float, so cvti(3.5) is 3.0, or "
                f"0x40400000; found integers, such as {self._example}. The kernel cvtint returns "
                f"the integer itself: name it in the file, or give --kernel cvtint if the file "
                f"names none."
            )


def is_cut_output(text: str, catalogue: Catalogue, lane: Lanes) -> bool | None:
    """Whether a decimal that ends the file is only the start of its lane's right output.

    None means that there is no way to tell: the output is wrong, or the kernel is unknown.
    """
    (value,), (known,) = estimate_outputs(catalogue, lane)
    if not known:
        return None
    right = int(catalogue.dtype.cast([value])[0])
    if right == lane.out_bits[0] or (np.isnan(value) and "n" in text.lower()):
        return False
    shortest = decimal_text(right, catalogue.dtype)
    forms = (shortest, f"{value:.9g}", f"{value:.17g}", f"{value:.18e}")
    text = text.lower().replace(",", ".")
    return any(form.startswith(text) for form in forms) or None


def estimate_outputs(catalogue: Catalogue, lanes: Lanes) -> tuple[Doubles, Mask]:
    """Each lane's right output as a value of its format, and whether it has one."""
    values, known = np.full(len(lanes), np.nan), np.zeros(len(lanes), bool)
    dtype, kernels = catalogue.dtype, catalogue.known(lanes.kernels)
    for (name, arity), where in lanes.by_kernel():
        kernel, operands = kernels.get(name), lanes.operand_bits[:arity, where]
        if kernel is None or not (kernel.is_float or kernel.whole_float):
            continue
        # A definition may cancel or overflow as it is written, and e4m3 overflows in two ways.
        if kernel.expression or dtype != F32:
            reference = oracle.reference(kernel, operands).beside(dtype, lanes.out_bits[where])
            bits, known[where] = reference.bits, reference.defined
        else:
            with default_mode():
                result = kernel.evaluate(*kernel.operand_values(operands))
                bits, known[where] = F32.cast(result) if kernel.is_float else result, True
        values[where] = dtype.values(bits)
    return values, known


def seem_wrong(catalogue: Catalogue, lanes: Lanes) -> tuple[Mask, Mask]:
    """The lanes whose outputs are not their estimates, and those that have an estimate."""
    values, known = estimate_outputs(catalogue, lanes)
    outputs = catalogue.dtype.values(lanes.out_bits)
    return known & (values != outputs) & ~(np.isnan(values) & np.isnan(outputs)), known
