"""Assertions for tests of numerical code. They pass only on positive evidence."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import catalogue, oracle
from .catalogue import Kernel
from .exceptions import InputError
from .floats import distance
from .floats.arrays import bits_of, own_dtype
from .floats.bits import Bits, Mask
from .floats.distance import INCOMPARABLE, Class
from .floats.dtypes import F32, Dtype
from .jobs.array_functions import common_dtype, integer_bits, operands_as_bits, reference_bits
from .jobs.resolving import Location
from .records import Provenance
from .verdicts import Tally, judge, load_profile

__all__ = ["assert_accurate", "assert_ulp"]


def assert_ulp(
    actual: object, expected: object, max_ulp: float = 0, *, dtype: object = None
) -> None:
    """Fail unless each element is at most `max_ulp` whole steps from the expected one.

    Steps are those of `actual`'s type, or of `dtype`; `expected` is rounded to it once.
    """
    __tracebackhide__ = True
    target = common_dtype([actual], dtype)
    out, ref = bits_of(actual, target), bits_of(expected, target)
    _require_alike(out.shape, ref.shape)
    steps = _steps(target, out, ref)
    if (wrong := ~(steps <= _limit("max_ulp", max_ulp))).any():
        raise _failure(f"are over {max_ulp:g} ulp", wrong, steps, target, out, ref)


def assert_accurate(
    kernel: str,
    x: object,
    y: object,
    *,
    max_ulp: float | None = None,
    max_error: float | None = None,
    profile: Location = None,
    options: str = "",
    dtype: object = None,
) -> None:
    """Fail unless `y` is the kernel of `x` (a tuple, for several operands), by one measure.

    `max_ulp` counts whole steps from the reference. `max_error` counts gaps from the exact value.
    `profile` is as for `check`, under these build `options`. The last two need float32.
    """
    __tracebackhide__ = True
    (chosen,) = catalogue.select([kernel])
    if [max_ulp, max_error, profile].count(None) != 2:
        raise InputError("give one of max_ulp, max_error and profile")
    gives_floats = chosen.is_float or chosen.whole_float
    target = common_dtype([y], dtype) if gives_floats else F32
    if max_ulp is None and (target != F32 or own_dtype(y) not in (F32, None)):
        raise InputError("max_error and profile are for float32: give max_ulp")
    out = bits_of(y, target) if gives_floats else integer_bits(y)
    operands = operands_as_bits(chosen, x if isinstance(x, tuple) and chosen.arity > 1 else [x])
    _require_alike(out.shape, operands.shape[1:])
    rows = operands.reshape(chosen.arity, -1)

    def call(lane: int) -> str:
        show = F32.shown if chosen.operands == "float" else "{:#010x}".format
        return f"{chosen.name}({', '.join(map(show, rows[:, lane].tolist()))})"

    if profile is not None:
        _assert_allowed(oracle.Sample.of(chosen, rows, out.ravel()), profile, options, out, call)
        return
    if not chosen.is_float:
        raise InputError(f"{chosen.name} is an integer kernel, with no ulp: give profile='exact'")
    ref = reference_bits(chosen, rows, target).reshape(out.shape)
    if max_error is None:
        size, limit, unit = _steps(target, out, ref), _limit("max_ulp", max_ulp), "ulp"
    else:
        size, limit, unit = _errors(chosen, rows, out), _limit("max_error", max_error), "gaps"
    if (wrong := ~(size <= limit)).any():
        raise _failure(f"are over {limit:g} {unit}", wrong, size, target, out, ref, call, unit)


def _assert_allowed(
    sample: oracle.Sample, profile: Any, options: str, out: Bits, call: Callable[[int], str]
) -> None:
    __tracebackhide__ = True
    held_to = load_profile(profile, Provenance(options=options))
    judged, tally = judge(held_to, sample), Tally(sample.kernel.name)
    tally.add(judged)
    row = tally.row("sample")
    if row["verdict"] == "unjudged":
        raise AssertionError(f"{held_to.name} promises nothing of these {len(sample):,} elements")
    if row["verdict"] == "fail":
        is_worst = (row["worst_inputs"] == sample.operand_bits.T).all(axis=1)
        is_worst &= sample.out_bits == row["worst_output"]
        wrong, ref = judged.violates.reshape(out.shape), sample.right.bits.reshape(out.shape)
        failure = _failure(f"violate {held_to.name}", wrong, is_worst, F32, out, ref, call, None)
        ends = (F32.shown(row[end]) for end in ("allowed_low", "allowed_high"))
        raise AssertionError(f"{failure}\n  allowed:  {' to '.join(ends)}")
    if not judged.unjudged.any():
        return
    if sample.kernel.is_float:
        ref = sample.right.bits.reshape(out.shape)
        steps = _steps(F32, out, ref)
        if (wrong := judged.unjudged.reshape(out.shape) & (steps == np.inf)).any():
            complaint = f"have no distance, where {held_to.name} promises nothing"
            raise _failure(complaint, wrong, np.where(wrong, steps, 0), F32, out, ref, call)
    count = f"{judged.unjudged.sum():,} of {len(sample):,} elements"
    warnings.warn(f"{held_to.name} promises nothing of {count}: not judged", stacklevel=3)


def _limit(name: str, limit: object) -> float:
    if not (isinstance(limit, int | float | np.number) and 0 <= limit < math.inf):
        raise InputError(f"expected {name} to be a finite number from 0; found {limit!r}")
    return float(limit)


def _require_alike(found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    __tracebackhide__ = True
    if found != expected:
        raise AssertionError(f"expected the shape {expected}; found {found}")
    if not math.prod(found):
        raise AssertionError("the arrays are empty, so nothing was compared")


def _steps(dtype: Dtype, out: Bits, ref: Bits) -> NDArray[np.float64]:
    steps = dtype.ulp(out, ref)
    return np.where(steps == INCOMPARABLE, np.inf, steps)


def _errors(kernel: Kernel, operand_bits: Bits, out: Bits) -> NDArray[np.float64]:
    right = oracle.reference(kernel, operand_bits)
    errors = distance.error(out.ravel(), right.bits, right.residual)
    return np.nan_to_num(errors, nan=np.inf).reshape(out.shape)


def _failure(
    complaint: str,
    wrong: Mask,
    size: NDArray[Any],
    dtype: Dtype,
    out: Bits,
    ref: Bits,
    call: Callable[[int], str] | None = None,
    unit: str | None = "ulp",
) -> AssertionError:
    """The worst element is the largest in `size`."""
    classes = Counter(_classes(dtype, out[wrong], ref[wrong]))
    counts = ", ".join(f"{classes[name]:,} {name}" for name in Class if classes[name])
    worst = int(np.argmax(size))
    index = ", ".join(map(str, np.unravel_index(worst, out.shape)))
    apart = (
        "a NaN against a number"
        if size.flat[worst] == np.inf
        else f"{size.flat[worst]:,.7g} {unit}"
    )
    lines = [
        f"{wrong.sum():,} of {wrong.size:,} {dtype.name} elements {complaint}: {counts}",
        f"the worst is at [{index}]" + (f": {apart}" if unit else ""),
        *([f"  of:       {call(worst)}"] if call else []),
        f"  actual:   {dtype.shown(int(out.flat[worst]))}",
        f"  expected: {dtype.shown(int(ref.flat[worst]))}",
    ]
    return AssertionError("\n".join(lines))


def _classes(dtype: Dtype, out: Bits, ref: Bits) -> list[Class]:
    """Here only a result can be seen to be flushed: a zero where a subnormal was expected."""
    is_tiny = (np.abs(dtype.values(ref)) < dtype.smallest_normal) & (dtype.ordinal(out) == 0)
    left, right = (F32.round(dtype.values(bits)) for bits in (out, ref))
    found = distance.classify(left, right, np.zeros((1, len(out)), np.uint32), is_tiny[None])
    return list(np.array(list(Class), object)[found])
