"""The assertions of `ulpmap.testing`. They pass only on positive evidence."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import catalogue, oracle
from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Bits, Doubles, FloatFormat, Mask, distance
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.distance import Class
from ..floats.mode import default_mode
from ..lanes import Provenance
from ..query.run_names import Location
from .check import Profile, Tally, judge, load_profile, unjudged_note
from .check.judging.exact_value import Exact, value_at
from .completeness import NO_REFERENCE, Completeness
from .user_arrays import common_format, integer_bits, operands_as_bits, reference_bits


def assert_ulp(
    actual: object, expected: object, max_ulp: float = 0, *, dtype: object = None
) -> None:
    """Fail unless each element is at most `max_ulp` whole steps from the expected one.

    Steps are those of `actual`'s type, or of `dtype`; `expected` is rounded to it once.
    """
    __tracebackhide__ = True
    target = common_format([actual], dtype)
    out, ref = bits_of(actual, target), bits_of(expected, target)
    _require_same_shape(out.shape, ref.shape)
    # Only a wider type can say how far past the largest float an expected value lies.
    own = own_dtype(expected)
    given = own.values(bits_of(expected, own)) if own else on_host(expected).astype(np.float64)
    steps = _steps(target, out, ref, np.where(np.isfinite(given), given, 0))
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
    subnormals: str | None = None,
    dtype: object = None,
) -> None:
    """Fail unless `y` is an accurate result of the kernel on `x` (a tuple, for several operands).

    Give one limit. `max_ulp` counts whole steps from the reference, and `max_error` counts gaps
    from the exact value. `profile` is as for `check`, given the build `options` and what the device
    declares about `subnormals`. `max_error` and `profile` need float32.
    """
    __tracebackhide__ = True
    (chosen,) = catalogue.select([kernel])
    if [max_ulp, max_error, profile].count(None) != 2:
        raise InputError("give one of max_ulp, max_error and profile")
    gives_floats = chosen.is_float or chosen.whole_float
    target = common_format([y], dtype) if gives_floats else F32
    if max_ulp is None and (target != F32 or own_dtype(y) not in (F32, None)):
        raise InputError("max_error and profile are for float32: give max_ulp")
    out = bits_of(y, target) if gives_floats else integer_bits(y)
    given = x if isinstance(x, tuple) and chosen.arity > 1 else (x,)
    operands = operands_as_bits(chosen, given)
    _require_same_shape(out.shape, operands.shape[1:])
    rows = operands.reshape(chosen.arity, -1)

    def call(lane: int) -> str:
        show = F32.shown if chosen.operands == "float" else "{:#010x}".format
        text = f"{chosen.name}({', '.join(map(show, rows[:, lane].tolist()))})"
        if any(getattr(operand, "dtype", None) == np.float64 for operand in given):
            text += ", with float64 operands rounded to float32: compute y from x.astype('f4')"
        return text

    if profile is not None:
        stated = Provenance.from_text({"options": options, "subnormals": subnormals})
        sample = oracle.Sample.of(chosen, rows, out.ravel())
        _assert_allowed(sample, load_profile(profile, stated), out, call)
        return
    if not chosen.is_float:
        raise InputError(f"{chosen.name} is an integer kernel, with no ulp: give profile='exact'")
    with default_mode():
        exact = Exact.of(chosen, rows)
    defined = exact.defined.reshape(out.shape)
    ref = np.zeros_like(out)
    ref[defined] = reference_bits(chosen, rows[:, exact.defined], target)
    if max_error is None:
        size = _steps(target, out, ref, exact.value.reshape(out.shape))
        limit, unit = _limit("max_ulp", max_ulp), "ulp"
    else:
        size, limit, unit = _errors(exact, out), _limit("max_error", max_error), "gaps"
    size = np.where(defined, size, 0)
    if (wrong := ~(size <= limit)).any():
        raise _failure(f"are over {limit:g} {unit}", wrong, size, target, out, ref, call, unit)
    completeness = Completeness([chosen.name], judged=Counter({chosen.name: int(defined.sum())}))
    completeness.leave_out(NO_REFERENCE, int((~defined).sum()))
    _require_complete(completeness, f"{chosen.name} has no reference for", out.size)


def _assert_allowed(
    sample: oracle.Sample, profile: Profile, out: Bits, call: Callable[[int], str]
) -> None:
    __tracebackhide__ = True
    judged, tally = judge(profile, sample), Tally(sample.kernel.name)
    tally.add(judged)
    row = tally.row("sample", unjudged_note(profile, sample.kernel.name))
    if row["verdict"] == "fail":
        is_worst = (row["worst_inputs"] == sample.operand_bits.T).all(axis=1)
        is_worst &= sample.out_bits == row["worst_output"]
        wrong, ref = judged.violates.reshape(out.shape), sample.right.bits.reshape(out.shape)
        failure = _failure(f"violate {profile.name}", wrong, is_worst, F32, out, ref, call, None)
        ends = (F32.shown(row[end]) for end in ("allowed_low", "allowed_high"))
        raise AssertionError(f"{failure}\n  allowed:  {' to '.join(ends)}")
    completeness = Completeness([sample.kernel.name])
    completeness.add_verdicts([row])
    _require_complete(completeness, f"{profile.name} promises nothing of", out.size, stacklevel=4)


def _require_complete(
    completeness: Completeness, why_not_judged: str, elements: int, stacklevel: int = 3
) -> None:
    """Fail if no element was judged, and warn if only some were."""
    __tracebackhide__ = True
    count = f"{elements - completeness.judged.total():,} of {elements:,} elements"
    if problems := completeness.problems:
        raise AssertionError(f"{why_not_judged} {count}: {'; '.join(problems)}")
    if completeness.left_out:
        warnings.warn(f"{why_not_judged} {count}: not judged", stacklevel=stacklevel)


def _limit(name: str, limit: object) -> float:
    if not (isinstance(limit, int | float | np.number) and 0 <= limit < math.inf):
        raise InputError(f"expected {name} to be a finite number from 0; found {limit!r}")
    return float(limit)


def _require_same_shape(found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    __tracebackhide__ = True
    if found != expected:
        raise AssertionError(f"expected the shape {expected}; found {found}")
    if not math.prod(found):
        raise AssertionError("the arrays are empty, so nothing was compared")


def _steps(dtype: FloatFormat, out: Bits, ref: Bits, exact: Doubles) -> Doubles:
    """The distances in ulp, where an infinity stands for the binade after the largest float.

    If the exact value lies beyond that binade, every finite output is infinitely far from it.
    """
    steps = dtype.ulp(out, ref)
    is_beyond = np.abs(exact) >= 2.0 ** (dtype.max_exponent + 2)
    return np.where((steps == INCOMPARABLE) | (is_beyond & (steps != 0)), np.inf, steps)


def _errors(exact: Exact, out: Bits) -> Doubles:
    """The `error` of `stats`, but not clamped at 2^128, which would let a far-off output pass."""
    out_bits = out.ravel()
    errors = distance.error(F32, out_bits, exact.ref_bits, exact.residual)
    with default_mode():
        unclamped = np.abs(value_at(F32, F32.ordinal(out_bits)) - exact.value) / exact.gap
    is_missed = F32.is_infinite(exact.ref_bits) & (out_bits != exact.ref_bits)
    errors = np.where(is_missed, np.maximum(errors, unclamped), errors)
    return np.where(np.isnan(errors), np.inf, errors).reshape(out.shape)


def _failure(
    complaint: str,
    wrong: Mask,
    size: NDArray[Any],
    dtype: FloatFormat,
    out: Bits,
    ref: Bits,
    call: Callable[[int], str] | None = None,
    unit: str | None = "ulp",
) -> AssertionError:
    """The error to raise. It shows the element whose `size` is largest."""
    classes = Counter(_classes(dtype, out[wrong], ref[wrong]))
    counts = ", ".join(f"{classes[name]:,} {name}" for name in Class if classes[name])
    worst = int(np.argmax(size))
    index = ", ".join(map(str, np.unravel_index(worst, out.shape)))
    apart = f"{size.flat[worst]:,.7g} {unit}"
    if size.flat[worst] == np.inf:
        has_nan = (dtype.is_nan(out) | dtype.is_nan(ref)).flat[worst]
        apart = "a NaN against a number" if has_nan else "the exact value is far out of range"
    lines = [
        f"{wrong.sum():,} of {wrong.size:,} {dtype.name} elements {complaint}: {counts}",
        f"the worst is at [{index}]" + (f": {apart}" if unit else ""),
        *([f"  of:       {call(worst)}"] if call else []),
        f"  actual:   {dtype.shown(int(out.flat[worst]))}",
        f"  expected: {dtype.shown(int(ref.flat[worst]))}",
    ]
    return AssertionError("\n".join(lines))


def _classes(dtype: FloatFormat, out: Bits, ref: Bits) -> list[Class]:
    """Without operands, `flushed` can only mean a zero where a subnormal was expected."""
    is_tiny = (np.abs(dtype.values(ref)) < dtype.smallest_normal) & (dtype.ordinal(out) == 0)
    left, right = (F32.round(dtype.values(bits)) for bits in (out, ref))
    found = distance.classify(F32, left, right, np.zeros((1, len(out)), np.uint32), is_tiny[None])
    return list(np.array(list(Class), object)[found])
