"""A file of the failures that are expected of a library.

An entry says how a routine fails, and when or by how much. Any other failure is still a failure.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .. import corpus
from ..analysis.check.toml_files import Table, blaming, checked
from .outcomes import Function, Outcome, attempt
from .routines import BLAS, Real, Routine, Size
from .routines.call_verdict import Problem
from .routines.scalars import Leading, Scalar, Stride, parse_real

_PATTERNS = ("library", "version", "device", "driver", "options", "thresholds")
_KEYS = dict.fromkeys((*_PATTERNS, "problem", "reason"), str) | {
    "routines": list,
    "when": dict,
    "max_error": object,
    "output": object,
}
# After a crash or a hang, a routine's other cases are not run, so nothing is known of them.
_PROBLEMS = [problem for problem in Problem if problem not in (Problem.CRASHED, Problem.TIMEOUT)]


@dataclass(frozen=True)
class Known:
    """One entry, for one routine."""

    #: As it was written, to be stored with the suite.
    entry: Table
    #: For each scalar that it names: the values, or the ranges of whole numbers, that it is about.
    when: Mapping[str, Sequence[Any]]
    #: What stands in the place of a NaN or an infinity.
    output: float | None

    def covers(self, outcome: Outcome) -> bool:
        judgement, scalars = outcome.judgement, outcome.case.scalars
        if judgement.problem != self.entry["problem"]:
            return False
        if "max_error" in self.entry and (judgement.value or 0) > self.entry["max_error"]:
            return False
        if self.output is not None and not all(_is(v, self.output) for v in judgement.outputs):
            return False
        return all(any(_is(scalars[n], v) for v in values) for n, values in self.when.items())


def read_known_failures(
    path: Path, actual: Mapping[str, str | None], routines: Sequence[Routine]
) -> dict[str, list[Known]]:
    """The entries whose patterns fit `actual`, by routine. All entries are checked for mistakes."""
    document, by_name = corpus.read_toml(path), {**BLAS, **{r.name: r for r in routines}}
    known: dict[str, list[Known]] = {}
    with blaming(f"the known failures in {path}"):
        for entry in checked(document, {"failure": list}).get("failure", ()):
            checked(entry, _KEYS, required=("library", "routines", "problem", "reason"))
            _require_limits(entry)
            fits = all(_fits(actual[name] or "", entry.get(name, "*")) for name in _PATTERNS)
            for name in map(str, entry["routines"]):
                if name not in by_name:
                    raise ValueError(f"expected routines among {', '.join(by_name)}; found {name}")
                found = _entry_for(by_name[name], entry)
                if fits:
                    known.setdefault(name, []).append(found)
    return known


def excused(outcome: Outcome, entries: Sequence[Known], function: Function) -> Outcome:
    """With its excuse, if an entry covers it.

    A NaN from reading an operand at alpha = 0 or beta = 0 would hide any other fault in the case.
    So the case is run again with numbers in that operand, and must then pass.
    """
    covering = next((known for known in entries if known.covers(outcome)), None)
    if covering is None:
        return outcome
    case = outcome.case
    has_unread = any(o.times and not o.is_read(case.scalars) for o in case.routine.operands)
    if outcome.judgement.problem is Problem.NAN and has_unread:
        again = attempt(function, case, lenient=True)
        others = [known for known in entries if known.entry["problem"] != Problem.NAN]
        if again.failed and not any(known.covers(again) for known in others):
            detail = f"{again.judgement.detail}. That is with numbers in the unread operands"
            return replace(again, judgement=replace(again.judgement, detail=detail))
    return replace(outcome, excuse=covering.entry["reason"])


def _require_limits(entry: Table) -> None:
    problem, max_error = entry["problem"], entry.get("max_error")
    if problem not in _PROBLEMS:
        raise ValueError(f"expected the problem {' or '.join(_PROBLEMS)}; found {problem!r}")
    for key, owner in (("max_error", Problem.OVER), ("output", Problem.SPECIAL)):
        if key in entry and problem != owner:
            raise ValueError(f"expected {key} only with the problem {owner}; found {problem}")
    limits = {"over": ["max_error"], "special": ["output"]}.get(problem, [])
    if not (entry.get("when") or any(key in entry for key in limits)):
        raise ValueError(
            f"an entry for the problem {problem} must state its {' or '.join([*limits, 'when'])}, "
            "or it would excuse new faults too"
        )
    if "max_error" in entry and not (
        type(max_error) in (int, float) and 0 <= entry["max_error"] < math.inf
    ):
        raise ValueError(f"expected max_error to be a finite number from 0; found {max_error!r}")


def _entry_for(routine: Routine, entry: Table) -> Known:
    scalars, when = {scalar.name: scalar for scalar in routine.scalars}, {}
    for name, written in entry.get("when", {}).items():
        if name not in scalars:
            raise ValueError(
                f"expected `when` to name {routine.name}'s {', '.join(scalars)}; found {name}"
            )
        if written == []:
            raise ValueError(f"expected some values of {name}; found an empty list")
        items = written if isinstance(written, list) else [written]
        when[name] = [_value(scalars[name], str(item)) for item in items]
    return Known(entry, when, parse_real(str(entry["output"])) if "output" in entry else None)


def _value(scalar: Scalar, text: str) -> Any:
    if isinstance(scalar, Size | Stride | Leading):
        low, colon, high = text.partition(":")
        try:
            return range(int(low or -(2**31)), int(high or 2**31) + 1) if colon else int(text)
        except ValueError:
            raise ValueError(
                f'expected {scalar.name} to be a whole number, or a range such as "257:"; '
                f"found {text!r}"
            ) from None
    return parse_real(text) if isinstance(scalar, Real) else scalar.parse(text, {})


def _is(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, range):
        return value in wanted
    return bool(value == wanted or (value != value and wanted != wanted))


def _fits(text: str, pattern: str) -> bool:
    """Brackets stand for themselves, since devices' names have them."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))
