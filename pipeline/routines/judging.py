"""The verdict on one call: its outputs by the routine's metric, and all else bit for bit."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from ..floats.bits import Bits, Doubles, Mask, is_nan, to_bits, to_doubles
from ..floats.mode import default_mode
from ..floats.text import decimal_text
from .memory import GUARD, Call, Placed, with_guards
from .metrics import Exact, Expected
from .routine import RESULT, Routine
from .scalars import Real, Size

_SMALLEST_NORMAL = 2.0**-126


class Problem(StrEnum):
    """Why a run failed: the first that fits."""

    CRASHED = "crashed"
    TIMEOUT = "timeout"
    RAISED = "raised"
    TOUCHED = "touched"
    UNWRITTEN = "unwritten"
    NAN = "nan"
    OVER = "over"


@dataclass(frozen=True)
class Judgement:
    #: The metric's largest value. None if an output is not a number, and never NaN.
    value: float | None
    problem: Problem | None = None
    #: Where it is, what was found, and what was expected.
    detail: str | None = None


class _Output(NamedTuple):
    name: str
    found: Doubles
    #: The elements that count.
    written: Mask


def judge(
    call: Call, arguments: Mapping[str, Any], returned: object, *, underflow: bool = False
) -> Judgement:
    """Judge the `call.arguments()` that a subject has worked on, and what it returned.

    With `underflow`, a bound also allows for correct rounding among the subnormals.
    """
    with default_mode():
        after = {name: with_guards(arguments[name]).view(np.uint32) for name in call.operands}
        lacking = next(_not_numbers(call, after, returned), None)
        measured = lacking or _measured(call, _outputs(call, after, returned), underflow)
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
            return int(to_bits(returned))
    return None


def _trespass(name: str, placed: Placed, after: Bits) -> str | None:
    changed = after != placed.bits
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


def _not_numbers(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[Judgement]:
    for name, placed in call.operands.items():
        found = after[name][placed.positions]
        spoilt = placed.written & is_nan(found)
        if not spoilt.any():
            continue
        if (unwritten := spoilt & (found == placed.bits[placed.positions])).any():
            where = _element(name, np.argwhere(unwritten)[0])
            yield Judgement(None, Problem.UNWRITTEN, f"{where} was not written")
        yield Judgement(None, Problem.NAN, f"{_element(name, np.argwhere(spoilt)[0])} is NaN")
    if kind := call.routine.returns:
        bits = result_bits(call.routine, returned)
        if bits is None:
            detail = f"expected it to return one {kind}; found {returned!r:.60}"
            yield Judgement(None, Problem.UNWRITTEN, detail)
        elif kind == "real" and is_nan(np.array(bits, np.uint32)):
            yield Judgement(None, Problem.NAN, "the result is NaN")


def _outputs(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[_Output]:
    for name, placed in call.operands.items():
        if placed.written.any():
            found = np.where(placed.written, to_doubles(after[name][placed.positions]), 0.0)
            yield _Output(name, found, placed.written)
    if call.routine.returns:
        bits = np.array(result_bits(call.routine, returned), np.uint32)
        found = to_doubles(bits) if call.routine.returns == "real" else bits.astype(np.float64)
        yield _Output(RESULT, found, np.array(True))


def _measured(call: Call, outputs: Iterator[_Output], underflow: bool) -> Judgement:
    said = call.routine.expected(
        {**call.scalars, **{name: placed.values for name, placed in call.operands.items()}}
    )
    if underflow:
        said = {name: expected.widened(_underflow_slack(call)) for name, expected in said.items()}
    judged = (_against(call.routine, output, said[output.name]) for output in outputs)
    return max(judged, key=lambda judgement: judgement.value or 0, default=Judgement(0.0))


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
    factors += [abs(placed.values).max(initial=0) for placed in call.operands.values()]
    return float(_SMALLEST_NORMAL * terms * max(1, *factors))


def _culprit(routine: Routine, name: str, where: Any, found: Doubles, expected: Expected) -> str:
    is_index = name == RESULT and routine.returns == "index"
    shown = f"{found:.0f}" if is_index else _shown(to_bits(found[where]))
    if isinstance(expected, Exact):
        shown += f", not {np.asarray(expected.value)[where]:.10g}"
    return f"{_element(name, where)} is {shown}"


def _element(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else f"the {name}"


def _shown(bits: Any) -> str:
    return f"{decimal_text(int(bits))} (0x{int(bits):08x})"
