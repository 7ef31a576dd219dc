"""What specifications leave to the device, and the answers that devices are known to give."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...catalogue import Kernel
from ...floats import F32, Doubles, Mask
from ...oracle import Sample
from . import float16_rounding, predictions
from .elimination import Question, Test, one_trait
from .evidence import NOT_DETERMINED, Finding

MIN_AND_MAX = ("minf", "maxf", "fmin", "fmax")
#: These show the direction in which the device rounds, and so how `cvti` converts back to a float.
ARITHMETIC = ("add", "sub", "mul", "fmaf")

_QUIET = F32.quiet_nan - F32.infinity
_PAYLOAD = _QUIET - 1
_INT_MIN, _INT_MAX = -(2.0**31), 2.0**31 - 1
#: The largest float that is an int32. INT_MAX becomes this if it is rounded toward zero.
_LARGEST_INTEGER = 2.0**31 - 128
_SATURATES, _SATURATES_LOWER = "saturates", "saturates at 2^31 - 128"


def questions(kernel: Kernel) -> Iterator[Question]:
    yield from _BY_KERNEL.get(kernel.name, ())
    if kernel.is_float and kernel.operands == "float":
        answers = {"kept": _keeps_payload, "replaced": lambda sample: ~_keeps_payload(sample)}
        yield one_trait("nan_payload", _passes_a_payload, answers)


def is_left_to_the_device(sample: Sample) -> Mask:
    """The ordinary operands on which a difference is a choice, and not an error."""
    tests = {"round": _is_tie, "cvti": _is_out_of_range, "cvtint": _is_out_of_range}
    tests |= dict.fromkeys(("half", "packhalf"), float16_rounding.is_a_choice)
    test = tests.get(sample.kernel.name)
    return test(sample) if test else np.zeros(len(sample), bool)


def with_saturation_settled(findings: list[Finding]) -> list[Finding]:
    """Rounded toward zero or down, INT_MAX is 2^31 - 128, so both ways of saturating give that.

    The lower one is found only if the run's arithmetic shows another direction.
    """
    rounding = {f.finding for f in findings if f.trait == "rounding" and f.kernel in ARITHMETIC}
    if rounding - {NOT_DETERMINED} in ({"nearest"}, {"up"}):
        return findings
    both = frozenset([(_SATURATES,), (_SATURATES_LOWER,)])
    note = f"one of: {_SATURATES}; {_SATURATES_LOWER}"
    return [
        replace(finding, finding=NOT_DETERMINED, note=note, remaining=both)
        if (finding.kernel, finding.finding) == ("cvti", _SATURATES_LOWER)
        else finding
        for finding in findings
    ]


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


def _fusion(sample: Sample) -> list[Mask]:
    """Rounding once in each direction, and then twice in each pair of directions."""
    ways = np.vstack([predictions.Rounded.of(sample).bits, *predictions.unfused(sample)])
    return list(ways == sample.out_bits)


def _is_zero_times_infinity(sample: Sample) -> Mask:
    factors, terms = sample.operand_bits[:2], sample.operand_bits[2:]
    found = F32.is_zero(factors).any(axis=0) & F32.is_infinite(factors).any(axis=0)
    return np.asarray(found & (F32.is_finite(terms) & ~F32.is_subnormal(terms)).all(axis=0))


def is_ordinary_fma(sample: Sample) -> Mask:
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
        _SATURATES: gives(lambda x: np.clip(x, _INT_MIN, _INT_MAX)),
        _SATURATES_LOWER: gives(lambda x: np.clip(x, _INT_MIN, _LARGEST_INTEGER)),
        "wraps": gives(_wrapped),
    }
    is_int_max, is_rounded = gives(lambda _: _INT_MAX), _gives(lambda _: _LARGEST_INTEGER)
    of_nan = fixed | {"INT_MAX": lambda s: is_int_max(s) | is_rounded(s) & s.kernel.whole_float}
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
_WAYS = len(predictions.DIRECTIONS)
_FUSION = Question(
    ("fma",), [("fused",)] * _WAYS + [("unfused",)] * _WAYS**2, is_ordinary_fma, _fusion
)
_ZERO_TIMES_INFINITY = one_trait(
    "zero_times_infinity",
    _is_zero_times_infinity,
    {
        "NaN": lambda s: F32.is_nan(s.out_bits),
        "zero": lambda s: s.out == s.operands[2:].sum(axis=0),
    },
)

_BY_KERNEL: dict[str, list[Question]] = {
    "mul": [_ZERO_TIMES_INFINITY],
    "fmaf": [_FUSION, _ZERO_TIMES_INFINITY],
    **{name: _min_max(F32.sign) for name in ("minf", "fmin")},
    **{name: _min_max(0) for name in ("maxf", "fmax")},
    "round": [one_trait("ties", _is_tie, _TIES)],
    "cvti": _conversion(_gives),
    "cvtint": _conversion(_gives_integer),
    **dict.fromkeys(("half", "packhalf"), float16_rounding.QUESTIONS),
}
