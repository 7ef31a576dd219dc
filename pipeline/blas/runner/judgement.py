"""Judging one call: its outputs by the routine's metric, and all other memory bit for bit."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays.guards import first_stray_write
from ...arrays.metrics import Exact, Expected
from ...floats import F32, Bits, Doubles, Mask
from ...floats.mode import default_mode
from ...floats.text import decimal_text
from ..cases.call import GUARD, Call, OperandMemory, with_guards
from ..cases.case import Case
from ..cases.values import FLOOR
from ..results import Problem
from ..routines import BLAS, is_standard
from ..routines.operands import Matrix
from ..routines.routine import RESULT, Routine
from .non_finite import NonFiniteCheck, check_non_finite, finite_call, value_of


@dataclass(frozen=True)
class Judgement:
    #: The metric's largest value. None if an output is not a number, and never NaN.
    value: float | None
    problem: Problem | None = None
    #: Sentences that say where the fault is, what was found, and what was expected.
    detail: str | None = None
    #: For `special`: each distinct value that was found where a NaN or an infinity belongs.
    outputs: tuple[float, ...] = ()


class _Output(NamedTuple):
    name: str
    found: Doubles
    #: The elements that are judged.
    written: Mask


def judge(case: Case, call: Call, arguments: Mapping[str, Any], returned: object) -> Judgement:
    """Judge the `call.arguments()` that a library has worked on, and what the library returned."""
    # A user's own routine is judged by its metric and threshold alone.
    must_be_exact = case.is_exact and is_standard(case.routine)
    with default_mode():
        after = {name: with_guards(arguments[name]).view(np.uint32) for name in call.operands}
        judgement = next(_unwritten(call, after, returned), None) or _judge_outputs(
            call, list(_outputs(call, after, returned)), must_be_exact
        )
        for name, memory in call.operands.items():
            if detail := _stray_write(name, memory, after[name]):
                return Judgement(judgement.value, Problem.TOUCHED, detail)
        return judgement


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


def _stray_write(name: str, memory: OperandMemory, after: Bits) -> str | None:
    writable = memory.positions[memory.written] if memory.written.any() else None
    index = first_stray_write(memory.bits, after, writable)
    if index is None:
        return None
    if not GUARD <= index < len(after) - GUARD:
        where = "outside the array"
    else:
        elements = np.argwhere(memory.positions == index)
        where = _element(name, elements[0]) if len(elements) else "in a gap between elements"
    return (
        f"The routine must not write to offset {index - GUARD} of {name}, which is {where}. "
        f"It wrote {_shown(after[index])} there."
    )


def _unwritten(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[Judgement]:
    for name, memory in call.operands.items():
        if not (memory.written.any() and F32.is_nan(after[name][GUARD:-GUARD]).any()):
            continue
        before = memory.bits[memory.positions]
        poisoned = memory.written & F32.is_nan(before) & ~np.isnan(memory.values)
        if (unwritten := poisoned & (after[name][memory.positions] == before)).any():
            element = _element(name, np.argwhere(unwritten)[0])
            detail = f"The routine did not write {element}, which still holds its initial NaN."
            yield Judgement(None, Problem.UNWRITTEN, detail)
    if call.routine.returns and result_bits(call.routine, returned) is None:
        wanted = "an index" if call.routine.returns == "index" else "a float"
        detail = f"The routine must return {wanted}, but it returned {returned!r:.60}."
        yield Judgement(None, Problem.UNWRITTEN, detail)


def _outputs(call: Call, after: Mapping[str, Bits], returned: object) -> Iterator[_Output]:
    for name, memory in call.operands.items():
        if memory.written.any():
            found = np.where(memory.written, F32.values(after[name][memory.positions]), 0.0)
            yield _Output(name, found, memory.written)
    if call.routine.returns:
        bits = np.array(result_bits(call.routine, returned), np.uint32)
        found = F32.values(bits) if call.routine.returns == "real" else bits.astype(np.float64)
        yield _Output(RESULT, found, np.array(True))


def _judge_outputs(call: Call, outputs: list[_Output], must_be_exact: bool) -> Judgement:
    """`special` is reported last, so that a known failure of that kind cannot hide another."""
    special, given = None, call.numbers()
    is_finite = call.routine.returns == "index" or all(np.isfinite(a).all() for a in given)
    finite = call if is_finite else finite_call(call)
    expected = finite.expected()
    if not is_finite:
        checks = check_non_finite(call, expected, {o.name: o.found for o in outputs})
        special = _wrong_non_finite(outputs, checks)
        outputs = [_finite_part(output, checks[output.name]) for output in outputs]
    for name, found, _ in outputs:
        if (is_nan := np.isnan(found)).any():
            detail = _nan_detail(call, _element(name, np.argwhere(is_nan)[0]))
            return Judgement(None, Problem.NAN, detail)
    measured = _judge_exact(call.routine, outputs, expected) if must_be_exact else None
    if measured is None:
        if any(((array != 0) & (abs(array) < FLOOR)).any() for array in given):
            expected = {name: e.widened(_underflow_slack(finite)) for name, e in expected.items()}
        each = (_judge_by_metric(call.routine, o, expected[o.name]) for o in outputs)
        measured = max(each, key=lambda judgement: judgement.value or 0, default=Judgement(0.0))
    return measured if measured.problem else special or measured


def _nan_detail(call: Call, element: str) -> str:
    """Name the likely cause: an operand that is multiplied by 0, or else other poison."""
    is_blas, zeros, names = call.routine.name in BLAS, [], []
    for operand in call.routine.unread(call.scalars):
        memory = call.operands[operand.name]
        if memory.positions.size and F32.is_nan(memory.bits).all():
            zeros.append(f"{operand.times} = 0")
            is_capital = is_blas and isinstance(operand, Matrix)
            names.append(operand.name.upper() if is_capital else operand.name)
    if not names:
        return (
            f"The routine gave NaN for {element}, which should be a number. It may have read "
            "a gap, padding or an unused triangle, since those were filled with NaN."
        )
    reader = "BLAS" if is_blas else call.routine.name
    return (
        f"With {' and '.join(dict.fromkeys(zeros))}, {reader} must not read {' or '.join(names)}. "
        f"{'They were' if names[1:] else 'It was'} filled with NaN, and NaN reached {element}."
    )


def _wrong_non_finite(
    outputs: list[_Output], checks: Mapping[str, NonFiniteCheck]
) -> Judgement | None:
    masks = [o.written & checks[o.name].wrong for o in outputs]
    for (name, found, _), wrong in zip(outputs, masks, strict=True):
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0])
            every = np.hstack([o.found[mask] for o, mask in zip(outputs, masks, strict=True)])
            detail = (
                f"The routine gave {_shown(F32.cast(found[where]))} for {_element(name, where)}, "
                f"but IEEE arithmetic on these arguments gives {checks[name].value[where]}."
            )
            return Judgement(None, Problem.SPECIAL, detail, tuple(np.unique(every).tolist()))
    return None


def _finite_part(output: _Output, check: NonFiniteCheck) -> _Output:
    """Leave out the elements that `check` has judged, and make them finite for the metric."""
    judged = output.written & check.judged
    found = np.where(judged, check.finite_value, output.found)
    return _Output(output.name, found, output.written & ~judged)


def _judge_exact(
    routine: Routine, outputs: list[_Output], expected: Mapping[str, Expected]
) -> Judgement | None:
    """Judge a case of integers, where any error counts as infinite. None if the metric must judge.

    float32 holds every integer up to 2^24, so only a sum that stays within that has to be exact.
    """
    values = {name: value_of(each) for name, each in expected.items()}
    if not any((o.written & (o.found != values[o.name])).any() for o in outputs):
        return Judgement(0.0)
    for name, found, written in outputs:
        wrong = written & (found != values[name])
        if isinstance(answer := expected[name], Exact):
            if answer.abs_sum is None:
                continue
            wrong = wrong & (np.asarray(answer.abs_sum) <= 2.0**F32.precision)
        if wrong.any() and routine.ulp_when_exact:
            ulp = F32.ulp(F32.cast(found), F32.cast(values[name]))
            wrong = wrong & (ulp > routine.ulp_when_exact)
        if wrong.any():
            detail = _wrong_value(routine, name, np.argwhere(wrong)[0], found, Exact(values[name]))
            detail += " The arguments are small integers, which sum exactly in any order."
            return Judgement(np.inf, Problem.OVER, detail)
    return None


def _judge_by_metric(routine: Routine, output: _Output, expected: Expected) -> Judgement:
    name, found, written = output
    if isinstance(expected, Exact):
        _require_shape(routine, "reference", output, np.shape(expected.value))
        # A metric of the whole array must find no error in the triangle that is not written.
        found = np.where(written, found, np.asarray(expected.value, np.float64))
    measured = np.asarray(routine.metric.measure(found, expected))
    if measured.dtype == bool:  # False, for "not close", would count as no error.
        raise routine.declaration_error("expected its metric to give an error's size; found a bool")
    errors = measured.astype(np.float64)
    errors = np.where(errors >= 0, errors, np.inf)  # A NaN or a negative error must not pass.
    if errors.ndim:
        _require_shape(routine, "metric", output, errors.shape)
        errors = np.where(written, errors, 0.0)
    elif not written.any():
        return Judgement(0.0)
    value = float(errors.max())
    if value <= routine.threshold:
        return Judgement(value)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    if errors.ndim == found.ndim:
        detail = _wrong_value(routine, name, worst, found, expected)
    else:
        detail = f"The output {name} is wrong."
    detail += f" The {routine.metric.name} metric is {value:.7g}, "
    return Judgement(value, Problem.OVER, f"{detail}over the threshold of {routine.threshold:g}.")


def _require_shape(routine: Routine, part: str, output: _Output, shape: tuple[int, ...]) -> None:
    if shape != output.found.shape:
        wanted = f"the shape {output.found.shape} for {output.name}"
        raise routine.declaration_error(f"expected its {part} to give {wanted}; found {shape}")


def _underflow_slack(call: Call) -> float:
    """What to add to a bound, so that gradual underflow passes and flushing still fails.

    A product that underflows is off by up to 2^-150, which one more factor may then scale. Times
    eps, the slack allows two such errors for each term of a sum. Flushing is off by up to 2^-126.
    """
    terms = 3 + max((call.scalars[size.name] for size in call.routine.sizes), default=0)
    largest_factor = max(np.nanmax(abs(array), initial=1) for array in call.numbers())
    return float(F32.smallest_normal * terms * largest_factor)


def _wrong_value(
    routine: Routine, name: str, where: Any, found: Doubles, expected: Expected
) -> str:
    is_index = name == RESULT and routine.returns == "index"
    shown = f"{found:.0f}" if is_index else _shown(F32.cast(found[tuple(where)]))
    sentence = f"The routine gave {shown} for {_element(name, where)}"
    if isinstance(expected, Exact):
        return f"{sentence}, but the reference is {np.asarray(expected.value)[tuple(where)]:.10g}."
    return f"{sentence}, where the residual is largest."


def _element(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else f"the {name}"


def _shown(bits: Any) -> str:
    return f"{decimal_text(int(bits))} (0x{int(bits):08x})"
