"""The verdict on one call: its outputs by the routine's metric, and all else bit for bit."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from ...arrays.metrics import Exact, Expected
from ...floats import F32, Bits, Doubles, Mask
from ...floats.mode import default_mode
from ...floats.text import decimal_text
from .memory import GUARD, Call, Placed, with_guards
from .routine import RESULT, Routine
from .scalars import Real, Size
from .special_values import Special, finite_call, has_special_values, requirements, value_of

_SMALLEST_NORMAL = 2.0**-126
# float32 holds every integer up to this, so a sum of integers of this size is exact in any order.
_LARGEST_EXACT = 2.0**24


class Problem(StrEnum):
    """Why a run failed: the first that fits."""

    CRASHED = "crashed"
    TIMEOUT = "timeout"
    RAISED = "raised"
    TOUCHED = "touched"
    UNWRITTEN = "unwritten"
    NAN = "nan"
    OVER = "over"
    SPECIAL = "special"


@dataclass(frozen=True)
class Judgement:
    #: The metric's largest value. None if an output is not a number, and never NaN.
    value: float | None
    problem: Problem | None = None
    #: Where it is, what was found, and what was expected.
    detail: str | None = None
    #: For `special`: each distinct value that stands where a NaN or an infinity must.
    outputs: tuple[float, ...] = ()


class _Output(NamedTuple):
    name: str
    found: Doubles
    #: The elements that count.
    written: Mask


def judge(
    call: Call,
    arguments: Mapping[str, Any],
    returned: object,
    *,
    underflow: bool = False,
    exact: bool = False,
) -> Judgement:
    """Judge the `call.arguments()` that a subject has worked on, and what it returned.

    With `underflow`, a bound also allows for correct rounding among the subnormals. With `exact`,
    the arguments are integers, and an output whose terms are small enough must have no error.
    """
    with default_mode():
        after = {name: with_guards(arguments[name]).view(np.uint32) for name in call.operands}
        measured = next(_unwritten(call, after, returned), None) or _judged(
            call, list(_outputs(call, after, returned)), underflow, exact
        )
        for name, placed in call.operands.items():
            if detail := _trespass(name, placed, after[name]):
                return Judgement(measured.value, Problem.TOUCHED, detail)
        return measured


def result_bits(routine: Routine, returned: object) -> int | None:
    """A returned float's bits, or an index itself. None for anything else."""
    if isinstance(returned, np.ndarray) and returned.size == 1:
        returned = returned.flat[0]
    if routine.returns == "index" and isinstance(returned, numbers.Integral):
        return int(returned) if 0 <= int(returned) < 2**32 else None
    if routine.returns == "real" and isinstance(returned, float | int | np.floating):
        with default_mode():
            return int(F32.cast(returned))
    return None


def _trespass(name: str, placed: Placed, after: Bits) -> str | None:
    changed = after != placed.bits
    if placed.written.any():
        changed[placed.positions[placed.written]] = False
    if not changed.any():
        return None
    place = int(changed.argmax())
    if not GUARD <= place < len(after) - GUARD:
        what = "outside the array"
    else:
        elements = np.argwhere(placed.positions == place)
        what = f"which is {_element(name, elements[0])}" if len(elements) else "in a gap"
    return (
        f"offset {place - GUARD} of {name}, {what}, must be left alone, "
        f"but became {_shown(after[place])}"
    )


def _unwritten(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[Judgement]:
    for name, placed in call.operands.items():
        if not (placed.written.any() and F32.is_nan(after[name][GUARD:-GUARD]).any()):
            continue
        before = placed.bits[placed.positions]
        poisoned = placed.written & F32.is_nan(before) & ~np.isnan(placed.values)
        if (unwritten := poisoned & (after[name][placed.positions] == before)).any():
            where = _element(name, np.argwhere(unwritten)[0])
            yield Judgement(None, Problem.UNWRITTEN, f"{where} was not written")
    if (kind := call.routine.returns) and result_bits(call.routine, returned) is None:
        detail = f"expected it to return one {kind}; found {returned!r:.60}"
        yield Judgement(None, Problem.UNWRITTEN, detail)


def _outputs(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[_Output]:
    for name, placed in call.operands.items():
        if placed.written.any():
            found = np.where(placed.written, F32.values(after[name][placed.positions]), 0.0)
            yield _Output(name, found, placed.written)
    if call.routine.returns:
        bits = np.array(result_bits(call.routine, returned), np.uint32)
        found = F32.values(bits) if call.routine.returns == "real" else bits.astype(np.float64)
        yield _Output(RESULT, found, np.array(True))


def _judged(call: Call, outputs: list[_Output], underflow: bool, exact: bool) -> Judgement:
    """A wrong NaN or infinity is reported last, so that a known one cannot hide another fault."""
    wrongly_special = None
    is_special = call.routine.returns != "index" and has_special_values(call)
    finite = finite_call(call) if is_special else call
    said = finite.expected()
    if is_special:
        required = requirements(call, said)
        wrongly_special = next(_wrongly_special(outputs, required), None)
        outputs = [_finite_part(output, required[output.name]) for output in outputs]
    for name, found, _ in outputs:
        if (spoilt := np.isnan(found)).any():
            detail = f"{_element(name, np.argwhere(spoilt)[0])} is NaN{_unread(call)}"
            return Judgement(None, Problem.NAN, detail)
    measured = _measured(finite, said, outputs, underflow, exact)
    return measured if measured.problem else wrongly_special or measured


def _unread(call: Call) -> str:
    """The likely cause of a NaN, as a sentence to append."""
    unread = [o for o in call.routine.operands if o.times and not o.is_read(call.scalars)]
    if not unread:
        return ""
    zeros = " and ".join(dict.fromkeys(f"{operand.times} = 0" for operand in unread))
    names = " or ".join(operand.name for operand in unread)
    return f". With {zeros}, the routine must not read {names}, which held NaN"


def _wrongly_special(
    outputs: list[_Output], required: Mapping[str, Special]
) -> Iterator[Judgement]:
    masks = [
        o.written & required[o.name].required & ~required[o.name].is_met(o.found) for o in outputs
    ]
    for (name, found, _), wrong in zip(outputs, masks, strict=True):
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0])
            shown, right = _shown(F32.cast(found[where])), required[name].value[where]
            every = np.hstack([o.found[mask] for o, mask in zip(outputs, masks, strict=True)])
            detail = f"{_element(name, where)} is {shown}, but the arguments make it {right}"
            yield Judgement(None, Problem.SPECIAL, detail, tuple(np.unique(every).tolist()))


def _finite_part(output: _Output, special: Special) -> _Output:
    """The elements that are judged as NaN or infinity get a value that any metric can take."""
    settled = output.written & (special.required | special.is_met(output.found))
    found = np.where(settled, special.finite_value, output.found)
    return _Output(output.name, found, output.written & ~settled)


def _measured(
    call: Call, said: Mapping[str, Expected], outputs: list[_Output], underflow: bool, exact: bool
) -> Judgement:
    if exact:
        values = {name: value_of(expected) for name, expected in said.items()}
        if not any((o.written & (o.found != values[o.name])).any() for o in outputs):
            return Judgement(0.0)
        inexact = (_inexact(call.routine, o, said[o.name], values[o.name]) for o in outputs)
        if judgement := next(filter(None, inexact), None):
            return judgement
    if underflow:
        said = {name: expected.widened(_underflow_slack(call)) for name, expected in said.items()}
    judged = (_against(call.routine, output, said[output.name]) for output in outputs)
    return max(judged, key=lambda judgement: judgement.value or 0, default=Judgement(0.0))


def _inexact(
    routine: Routine, output: _Output, expected: Expected, value: Doubles
) -> Judgement | None:
    """No rounding is needed, so the bound is 0 and any error is infinitely far over it."""
    name, found, wrong = output
    if isinstance(expected, Exact):
        if expected.size is None:
            return None
        wrong = wrong & (np.asarray(expected.size) <= _LARGEST_EXACT)
    wrong = wrong & (found != value)
    if wrong.any() and routine.steps_when_exact:
        wrong = wrong & (F32.ulp(F32.cast(found), F32.cast(value)) > routine.steps_when_exact)
    if not wrong.any():
        return None
    culprit = _culprit(routine, name, tuple(np.argwhere(wrong)[0]), found, Exact(value))
    return Judgement(np.inf, Problem.OVER, f"{culprit}: these integers sum exactly in any order")


def _against(routine: Routine, output: _Output, expected: Expected) -> Judgement:
    name, found, written = output
    if isinstance(expected, Exact):
        _require_shape(routine, "reference", output, np.shape(expected.value))
        # So that a metric of the whole array finds nothing wrong with the other triangle.
        found = np.where(written, found, np.asarray(expected.value, np.float64))
    measured = np.asarray(routine.metric.measure(found, expected))
    if measured.dtype == bool:  # False, for "not close", would count as no error.
        raise routine.mistake("expected its metric to give the size of an error; found a bool")
    each = measured.astype(np.float64)
    each = np.where(each >= 0, each, np.inf)  # Only a number is evidence, and NaN is none.
    if each.ndim:
        _require_shape(routine, "metric", output, each.shape)
        each = np.where(written, each, 0.0)
    elif not written.any():
        return Judgement(0.0)
    value = float(each.max())
    if value <= routine.threshold:
        return Judgement(value)
    where = np.unravel_index(each.argmax(), each.shape)
    culprit = _culprit(routine, name, where, found, expected) if each.ndim == found.ndim else name
    excess = f"{routine.metric.name} {value:.7g} is over {routine.threshold:g}"
    return Judgement(value, Problem.OVER, f"{culprit}: {excess}")


def _require_shape(routine: Routine, part: str, output: _Output, shape: tuple[int, ...]) -> None:
    if shape != output.found.shape:
        wanted = f"the shape {output.found.shape} for {output.name}"
        raise routine.mistake(f"expected its {part} to give {wanted}; found {shape}")


def _underflow_slack(call: Call) -> float:
    """A product that underflows is off by up to 2^-150, which one more factor may then scale.

    Times eps, this allows two such for each term of a sum. Flushing is off by up to 2^-126.
    """
    declared, scalars = call.routine.scalars, call.scalars
    terms = 3 + max((scalars[s.name] for s in declared if isinstance(s, Size)), default=0)
    factors = [abs(scalars[s.name]) for s in declared if isinstance(s, Real)]
    factors += [np.nanmax(abs(placed.values), initial=0) for placed in call.operands.values()]
    return float(_SMALLEST_NORMAL * terms * max(1, *factors))


def _culprit(routine: Routine, name: str, where: Any, found: Doubles, expected: Expected) -> str:
    is_index = name == RESULT and routine.returns == "index"
    shown = f"{found:.0f}" if is_index else _shown(F32.cast(found[where]))
    if isinstance(expected, Exact):
        shown += f", not {np.asarray(expected.value)[where]:.10g}"
    return f"{_element(name, where)} is {shown}"


def _element(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else f"the {name}"


def _shown(bits: Any) -> str:
    return f"{decimal_text(int(bits))} (0x{int(bits):08x})"
