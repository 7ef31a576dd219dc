"""The assertions of `ulpmap.testing`. They pass only on positive evidence."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import oracle
from ..catalogue import Catalogue, Define, Kernel
from ..exceptions import InputError
from ..floats import F16, F32, INCOMPARABLE, Bits, Doubles, FloatFormat, Mask, distance
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.distance import Class
from ..floats.mode import default_mode
from ..lanes import Provenance
from ..query.run_names import Location
from .check import Profile, Tally, Verdict, judge, load_profile, unjudged_note
from .check.judging.exact_value import Exact, is_far_out_of_range, value_at
from .completeness import NO_REFERENCE, Completeness
from .error_limit import checked_limit
from .user_arrays import common_format, integer_bits, rounded_to, with_definitions, with_operands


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
    if not target.has_infinity:  # On an overflow, the largest float is as right as a NaN.
        overflows = target.is_nan(ref) & ~np.isnan(given) & ~target.is_nan(out)
        ref = np.where(overflows, bits_of(np.copysign(target.largest, given), target), ref)
    steps = _steps(target, out, ref, np.where(np.isfinite(given), given, 0))
    if (wrong := ~(steps <= checked_limit("max_ulp", max_ulp))).any():
        complaint = f"are over {max_ulp:g} ulp"
        raise AssertionError(_failure(complaint, wrong, steps, target, out, ref, out.shape))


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
    define: Define = None,
) -> None:
    """Fail unless `y` is an accurate result of the kernel on `x` (a tuple, for several operands).

    Give one limit. `max_ulp` counts whole steps from the reference, and `max_error` counts gaps
    from the exact value. `profile` is as for `check`, given the build `options` and what the device
    declares about `subnormals`. `kernel` is a name, or a definition such as `"cube=x**3"`.
    """
    __tracebackhide__ = True
    limit = Limit(max_ulp, max_error, profile, options, subnormals)
    name, known = with_definitions(kernel, define)
    named = rounded_to(F16, name, known)  # Any narrow format would do: float32 lacks the casts.
    target = common_format([y], dtype) if named.is_float or named.whole_float else F32
    named = rounded_to(target, name, known)
    if not named.is_float and (target != F32 or profile is None):
        raise InputError(
            f"{named.name} is an integer kernel of float32, with no ulp: give profile='exact'"
        )
    if max_ulp is None and own_dtype(y) not in (target, None) and named.is_float:
        raise InputError("max_error and profile judge y in its own format: leave out dtype=")
    out = bits_of(y, target) if named.is_float or named.whole_float else integer_bits(y)
    given = x if isinstance(x, tuple) and named.arity > 1 else (x,)
    chosen, operands = with_operands(named, given)
    _require_same_shape(out.shape, operands.shape[1:])
    remark = ""
    if any(getattr(operand, "dtype", None) == np.float64 for operand in given):
        remark = ", with float64 operands rounded to float32: compute y from x.astype('f4')"
    sample = oracle.Sample.of(chosen, operands.reshape(chosen.arity, -1), out.ravel())
    assert_sample(sample, limit, out.shape, remark)


@dataclass(frozen=True)
class Limit:
    """The keywords of an assertion that say how accurate the outputs must be."""

    max_ulp: float | None
    max_error: float | None
    profile: Location
    options: str = ""
    subnormals: str | None = None

    def __post_init__(self) -> None:
        if [self.max_ulp, self.max_error, self.profile].count(None) != 2:
            raise InputError("give one of max_ulp, max_error and profile")
        for name in ("max_ulp", "max_error"):
            if (number := getattr(self, name)) is not None:
                checked_limit(name, number)

    @property
    def number(self) -> float:
        """`max_ulp` or `max_error`."""
        return float(self.max_ulp or self.max_error or 0)

    @property
    def unit(self) -> str:
        return "gaps" if self.max_ulp is None else "ulp"

    def profile_for(self, kernel: Kernel) -> Profile:
        catalogue = Catalogue.holding([kernel])
        if catalogue.get(kernel.name) is not kernel:
            name = kernel.dtype.name
            raise InputError(
                f"a profile judges {name} results only of {name} kernels on {name} operands: "
                "convert the operands first, or give max_ulp or max_error"
            )
        stated = Provenance.from_text({"options": self.options, "subnormals": self.subnormals})
        return load_profile(self.profile or "", stated.with_catalogue(catalogue))


def assert_sample(
    sample: oracle.Sample,
    limit: Limit,
    shape: tuple[int, ...] | None = None,
    remark: str = "",
    heading: str | None = None,
) -> None:
    """Fail unless every lane is within the limit. `shape` is that of the user's array, if any.

    `heading` replaces the message's first line, whose counts are only of this sample.
    """
    __tracebackhide__ = True
    kernel, right, out = sample.kernel, sample.right, sample.out_bits

    def failure(complaint: str, wrong: Mask, size: NDArray[Any], unit: str | None) -> str:
        worst = int(np.argmax(size))
        call = _call_text(kernel, sample.operand_bits[:, worst].tolist()) + remark
        text = _failure(complaint, wrong, size, kernel.dtype, out, right.bits, shape, call, unit)
        return text if heading is None else heading + text[text.index("\n") :]

    if limit.profile is not None:
        profile = limit.profile_for(kernel)
        judged, tally = judge(profile, sample), Tally(kernel.name)
        tally.add(judged)
        row = tally.row("sample", unjudged_note(profile, kernel.name))
        if row["verdict"] == "fail":
            is_worst = (row["worst_inputs"] == sample.operand_bits.T).all(axis=1)
            is_worst &= out == row["worst_output"]
            text = failure(f"violate {profile.name}", judged.violates, is_worst, None)
            raise AssertionError(f"{text}\n{_allowed_text(kernel, row)}")
        require_judged(row, profile.name, int(np.count_nonzero(~right.defined)))
        return
    size = _distances(sample, limit)
    if (wrong := ~(size <= limit.number)).any():
        complaint = f"are over {limit.number:g} {limit.unit}"
        text, finite = failure(complaint, wrong, size, limit.unit), np.nan_to_num(size, posinf=0)
        if size.max() == np.inf and finite.max() > limit.number:
            _, _, rest = failure(complaint, wrong, finite, limit.unit).partition("\nthe worst")
            text += f"\nof those with a distance, the worst{rest}"
        raise AssertionError(text)
    require_references(kernel.name, int(right.defined.sum()), len(sample))


def _distances(sample: oracle.Sample, limit: Limit) -> Doubles:
    """Each lane's distance in the limit's unit. A lane with no reference gets 0."""
    with default_mode():
        exact = Exact.of(sample.kernel, sample.operand_bits, sample.right)
    if limit.max_ulp is None:
        size = _errors(sample, exact)
    else:
        size = _steps(sample.kernel.dtype, sample.out_bits, sample.right.bits, exact.value)
    return np.where(exact.defined, size, 0)


def _call_text(kernel: Kernel, inputs: list[int]) -> str:
    texts = [kernel.operand_dtype.shown(bits) for bits in inputs[: kernel.float_operands]]
    for bits in inputs[kernel.float_operands :]:
        texts.append(
            str(bits - (bits >> 31 << 32)) if kernel.ends_with_integer else f"{bits:#010x}"
        )
    return f"{kernel.name}({', '.join(texts)})"


def _allowed_text(kernel: Kernel, row: Verdict) -> str:
    ends = (kernel.dtype.shown(row[end]) for end in ("allowed_low", "allowed_high"))
    return f"  allowed:  {' to '.join(ends)}"


def require_judged(row: Verdict, profile_name: str, without_reference: int = 0) -> None:
    __tracebackhide__ = True
    completeness = Completeness([row["kernel"]])
    completeness.add_verdicts([row])
    completeness.count_as_without_reference(row["kernel"], without_reference)
    _require_complete(completeness, f"{profile_name} promises nothing of", row["lanes"])


def require_references(kernel: str, judged: int, elements: int) -> None:
    __tracebackhide__ = True
    completeness = Completeness([kernel], judged=Counter({kernel: judged}))
    completeness.leave_out(NO_REFERENCE, elements - judged, kernel)
    _require_complete(completeness, f"{kernel} has no reference for", elements)


def _require_complete(completeness: Completeness, why_not_judged: str, elements: int) -> None:
    """Fail if no element was judged, and warn if only some were. The user's line is 4 calls up."""
    __tracebackhide__ = True
    count = f"{elements - completeness.judged.total():,} of {elements:,} elements"
    if problems := completeness.problems:
        raise AssertionError(f"{why_not_judged} {count}: {'; '.join(problems)}")
    if completeness.left_out:
        warnings.warn(f"{why_not_judged} {count}: not judged", stacklevel=5)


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
    is_beyond = is_far_out_of_range(dtype, exact)
    return np.where((steps == INCOMPARABLE) | (is_beyond & (steps != 0)), np.inf, steps)


def _errors(sample: oracle.Sample, exact: Exact) -> Doubles:
    """The `error` of `stats`, but with no clamp, which would let a far-off output pass."""
    dtype, out, right = sample.kernel.dtype, sample.out_bits, sample.right
    errors = distance.error(dtype, out, right.bits, right.residual)
    with default_mode():
        unclamped = np.abs(value_at(dtype, dtype.ordinal(out)) - exact.value) / exact.gap
    is_missed = (right.bits & dtype.magnitude_mask == dtype.top) & (out != right.bits)
    errors = np.where(is_missed, np.maximum(errors, unclamped), errors)
    return np.where(np.isnan(errors), np.inf, errors)


def _failure(
    complaint: str,
    wrong: Mask,
    size: NDArray[Any],
    dtype: FloatFormat,
    out: Bits,
    ref: Bits,
    shape: tuple[int, ...] | None,
    call: str | None = None,
    unit: str | None = "ulp",
) -> str:
    """The message. It shows the element whose `size` is largest."""
    classes = Counter(_classes(dtype, out[wrong], ref[wrong]))
    counts = ", ".join(f"{classes[name]:,} {name}" for name in Class if classes[name])
    worst = int(np.argmax(size))
    place = "input"
    if shape is not None:
        place = f"is at [{', '.join(map(str, np.unravel_index(worst, shape)))}]"
    apart = f"{size.flat[worst]:,.7g} {unit}"
    if size.flat[worst] == np.inf:
        has_nan = (dtype.is_nan(out) | dtype.is_nan(ref)).flat[worst]
        apart = "a NaN against a number" if has_nan else "the exact value is far out of range"
    lines = [
        f"{wrong.sum():,} of {wrong.size:,} {dtype.name} elements {complaint}: {counts}",
        f"the worst {place}" + (f": {apart}" if unit else ""),
        *([f"  of:       {call}"] if call else []),
        f"  actual:   {dtype.shown(int(out.flat[worst]))}",
        f"  expected: {dtype.shown(int(ref.flat[worst]))}",
    ]
    return "\n".join(lines)


def _classes(dtype: FloatFormat, out: Bits, ref: Bits) -> list[Class]:
    """Without operands, `flushed` can only mean a zero where a subnormal was expected."""
    is_tiny = (np.abs(dtype.values(ref)) < dtype.smallest_normal) & (dtype.ordinal(out) == 0)
    left, right = (F32.round(dtype.values(bits)) for bits in (out, ref))
    found = distance.classify(F32, left, right, np.zeros((1, len(out)), np.uint32), is_tiny[None])
    return list(np.array(list(Class), object)[found])
