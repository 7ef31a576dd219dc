"""What specifications leave to the device, and the answers that devices are known to give."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ... import oracle
from ...catalogue import CATALOGUE, Kernel
from ...floats import F32, Doubles, Mask
from ...oracle import Sample
from . import float16_rounding
from .elimination import Question, Test, one_trait

_QUIET = F32.quiet_nan - F32.infinity
_PAYLOAD = _QUIET - 1
_INT_MIN, _INT_MAX = -(2.0**31), 2.0**31 - 1


def questions(kernel: Kernel) -> Iterator[Question]:
    yield from _BY_KERNEL.get(kernel.name, ())
    if kernel.is_float and kernel.operands == "float":
        answers = {"kept": _keeps_payload, "replaced": lambda sample: ~_keeps_payload(sample)}
        yield one_trait("nan_payload", _passes_a_payload, answers)


def is_left_to_the_device(sample: Sample) -> Mask:
    """The ordinary operands on which a difference is a choice, and not an error."""
    tests = {"round": _is_tie, "cvti": _is_out_of_range, "cvtint": _is_out_of_range}
    test = tests.get(sample.kernel.name)
    return test(sample) if test else np.zeros(len(sample), bool)


def _gives(value: Callable[..., Doubles | float]) -> Test:
    """A test that the output equals this function of the operands, rounded to float32."""
    return lambda sample: sample.out == F32.values(F32.cast(value(*sample.operands)))


def _gives_integer(value: Callable[..., Doubles | float]) -> Test:
    """The same for a kernel that returns an int32."""
    return lambda sample: sample.out_bits.view(np.int32) == value(*sample.operands)


def _keeps_payload(sample: Sample) -> Mask:
    floats = sample.operand_bits[: sample.kernel.float_operands]
    alike = (floats ^ sample.out_bits) & _PAYLOAD == 0
    kept: Mask = (alike & F32.is_nan(floats)).any(axis=0)
    return kept


def _passes_a_payload(sample: Sample) -> Mask:
    """A device's own NaN has all payload bits set or none, so such an operand shows nothing."""
    floats = sample.operand_bits[: sample.kernel.float_operands]
    nans = F32.is_nan(floats)
    is_plain = np.isin(floats & _PAYLOAD, (0, _PAYLOAD))
    passes: Mask = nans.any(axis=0) & ~(nans & is_plain).any(axis=0) & F32.is_nan(sample.out_bits)
    return passes


def _unfused(sample: Sample) -> Mask:
    product = oracle.reference(CATALOGUE["mul"], sample.operand_bits).bits
    total = oracle.reference(CATALOGUE["add"], np.stack([product, sample.operand_bits[2]])).bits
    return np.equal(sample.out, F32.values(total))


def _is_ordinary_fma(sample: Sample) -> Mask:
    """Where no operand, product or result could be flushed or overflow."""
    a, b, c = sample.operands
    sizes = np.abs([a, b, a * b, np.where(c == 0, 1, c), F32.values(sample.right.bits)])
    return np.array(((sizes >= 2.0**-100) & (sizes <= 2.0 ** (F32.max_exponent - 1))).all(axis=0))


def _has_one_nan(quiet: bool, sample: Sample) -> Mask:
    nans = F32.is_nan(sample.operand_bits)
    is_that_kind = nans & ((sample.operand_bits & _QUIET != 0) == quiet)
    return np.array(is_that_kind.any(axis=0) & ~nans.all(axis=0))


def _min_max(zero_in_order: int) -> list[Question]:
    """`zero_in_order` is the result for a pair of zeros if -0 counts as below +0."""
    of_nans: dict[str, Test] = {
        "suppressed": lambda s: ~F32.is_nan(s.out_bits),
        "propagated": lambda s: F32.is_nan(s.out_bits),
        "first operand": lambda s: F32.is_nan(s.out_bits) == F32.is_nan(s.operand_bits[0]),
        "second operand": lambda s: F32.is_nan(s.out_bits) == F32.is_nan(s.operand_bits[1]),
    }
    of_zeros: dict[str, Test] = {
        "-0 is below +0": lambda s: s.out_bits == zero_in_order,
        "first operand": lambda s: s.out_bits == s.operand_bits[0],
        "second operand": lambda s: s.out_bits == s.operand_bits[1],
    }
    return [
        one_trait("quiet_nan_operand", partial(_has_one_nan, True), of_nans),
        one_trait("signalling_nan_operand", partial(_has_one_nan, False), of_nans),
        one_trait(
            "signed_zeros",
            lambda s: F32.is_zero(s.operand_bits).all(axis=0) & np.not_equal(*s.operand_bits),
            of_zeros,
        ),
    ]


def _is_tie(sample: Sample) -> Mask:
    return np.array(np.abs(sample.operands[0]) % 1 == 0.5)


def _is_out_of_range(sample: Sample) -> Mask:
    return np.array((sample.operands[0] < _INT_MIN) | (sample.operands[0] > _INT_MAX))


def _wrapped(x: Doubles) -> Doubles:
    return np.array((np.nan_to_num(np.fmod(x, 2.0**32)) - _INT_MIN) % 2.0**32 + _INT_MIN)


def _conversion(gives: Callable[[Callable[..., Doubles | float]], Test]) -> list[Question]:
    fixed = {"0": gives(lambda _: 0.0), "INT_MIN": gives(lambda _: _INT_MIN)}
    out_of_range = fixed | {
        "saturates": gives(lambda x: np.clip(x, _INT_MIN, _INT_MAX)),
        "saturates at 2^31 - 128": gives(lambda x: np.clip(x, _INT_MIN, 2.0**31 - 128)),
        "wraps": gives(_wrapped),
    }
    of_nan = fixed | {"INT_MAX": gives(lambda _: _INT_MAX)}
    return [
        one_trait("out_of_range", _is_out_of_range, out_of_range),
        one_trait("nan_to_integer", lambda sample: F32.is_nan(sample.operand_bits[0]), of_nan),
    ]


_TIES: dict[str, Test] = {
    "to even": _gives(np.rint),
    "away from zero": _gives(lambda x: np.trunc(x) + np.sign(x)),
    "toward zero": _gives(np.trunc),
    "up": _gives(np.ceil),
    "down": _gives(np.floor),
}
_FUSION: dict[str, Test] = {"fused": lambda s: s.out_bits == s.right.bits, "unfused": _unfused}

_BY_KERNEL: dict[str, list[Question]] = {
    "fmaf": [one_trait("fma", _is_ordinary_fma, _FUSION)],
    **{name: _min_max(F32.sign) for name in ("minf", "fmin")},
    **{name: _min_max(0) for name in ("maxf", "fmax")},
    "round": [one_trait("ties", _is_tie, _TIES)],
    "cvti": _conversion(_gives),
    "cvtint": _conversion(_gives_integer),
    **dict.fromkeys(("half", "packhalf"), float16_rounding.QUESTIONS),
}
