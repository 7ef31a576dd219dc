"""Large operands of sin, cos and tan, in radians or in half turns.

An operand is m 2^e for a whole m of three bytes. The table holds the sine and cosine of each byte's
share of the angle, which Arb reduces exactly. kernels/judge/rotation.cl adds the three angles.
"""

import numpy as np
from flint import arb

from ...backends.sweep_protocol import PERIODIC, Kind
from ...floats import F32, Bits
from ...oracle import enclosures
from .table import ANGLE_WORDS, TOP_FIELD, Draft, Operands

_FUNCTIONS = ("sin", "cos", "tan")
#: Below 2, polynomials serve.
_LOWEST_FIELD = F32.max_exponent + 1
_ROW_ANGLES = 256
#: The rows are multiplied up in this many bits, of which they lose fewer than 10.
_WORKING_BITS = 100
#: A stored value has four signed limbs of 15 bits, and its last bit is 2^-59.
_LIMB_BITS, _FRACTION_BITS = 15, 59


def add_binades(draft: Draft, formula: str, firsts: Operands) -> Operands:
    """Add the binades that rotations serve, and return the first operands of the others."""
    match = PERIODIC.fullmatch(formula)
    fields = (firsts & F32.magnitude_mask) >> F32.fraction_width
    is_large = fields >= _LOWEST_FIELD
    if not (match and is_large.any()):
        return firsts
    function, lowest = match[1], int(fields[is_large].min())
    exponents = range(
        lowest + F32.subnormal_exponent - 1, fields.max() + F32.subnormal_exponent + 16
    )
    rows_at = draft.record_rotations([_row(exponent, bool(match[2])) for exponent in exponents])
    for first, field in zip(firsts[is_large].tolist(), fields[is_large].tolist(), strict=True):
        row = rows_at + (field - lowest) * _ROW_ANGLES * ANGLE_WORDS
        draft.add(
            Kind.ROTATION, first, F32.smallest_normal_bits,
            record=row, parameter=_FUNCTIONS.index(function),
            base=0 if function == "cos" else first & F32.sign,
            highest_field=TOP_FIELD if function == "tan" else F32.max_exponent - 1,
        )  # fmt: skip
    return firsts[~is_large]


def _row(exponent: int, in_half_turns: bool) -> Bits:
    """The sine and the cosine of k 2^exponent for each byte k, as limbs from the highest down."""
    with enclosures.precision(2 * _WORKING_BITS + abs(exponent)):
        angle, one = arb((1, exponent)), 1 << _WORKING_BITS
        pair = angle.sin_cos_pi() if in_half_turns else angle.sin_cos()
        assert all(value.rad() * one < 1 for value in pair)
        step_sine, step_cosine = (int((value.mid() * one).floor().unique_fmpz()) for value in pair)
    sine, cosine, values = 0, one, list[int]()
    for _ in range(_ROW_ANGLES):
        values += sine, cosine
        sine, cosine = (
            sine * step_cosine + cosine * step_sine >> _WORKING_BITS,
            cosine * step_cosine - sine * step_sine >> _WORKING_BITS,
        )
    dropped = _WORKING_BITS - _FRACTION_BITS
    rest = np.array([(value >> dropped - 1) + 1 >> 1 for value in values])
    limbs = np.empty((len(rest), 4), np.int64)
    for limb in (3, 2, 1):
        higher = rest + (1 << _LIMB_BITS - 1) >> _LIMB_BITS
        limbs[:, limb], rest = rest - (higher << _LIMB_BITS), higher
    limbs[:, 0] = rest
    return limbs
