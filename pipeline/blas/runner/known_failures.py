"""The `--known-failures` file: the failures that are expected of a library.

An entry says how a routine fails, and when or by how much. Any other failure is still a failure.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ...exceptions import InputError
from ...text_files import name_of
from ...toml_files import TomlTable, read_toml
from ..libraries.library import Function
from ..results import Problem
from ..routines import BLAS
from ..routines.routine import Routine
from ..routines.scalars import LeadingDimension, Scalar, Size, Stride, parse_real
from .outcome import Outcome, run_case

_NOT_EMPTY = msgspec.Meta(min_length=1)
#: The keys whose values are patterns with `*` and `?`.
_PATTERNS = ("library", "version", "device", "driver", "options", "thresholds")
#: The key that narrows an entry for each problem, beside `when`.
_LIMIT_KEYS = {"over": "max_error", "special": "output"}


class Entry(TomlTable, frozen=True, kw_only=True, omit_defaults=True):
    """One `[[failure]]` table."""

    library: Annotated[str, _NOT_EMPTY]
    version: str | None = None
    device: str | None = None
    driver: str | None = None
    options: str | None = None
    thresholds: str | None = None
    routines: Annotated[list[str], _NOT_EMPTY]
    #: Never `crashed` or `timeout`, because the routine's later cases are then not run.
    problem: Literal["raised", "touched", "unwritten", "nan", "over", "special"]
    when: dict[str, Any] = msgspec.field(default_factory=dict)
    max_error: int | float | None = None
    output: int | float | str | None = None
    reason: Annotated[str, _NOT_EMPTY]

    def __post_init__(self) -> None:
        for problem, key in _LIMIT_KEYS.items():
            if getattr(self, key) is not None and self.problem != problem:
                raise ValueError(
                    f"expected {key} only with the problem {problem}; found {self.problem}"
                )
        if not self.when and self.max_error is None and self.output is None:
            keys = " or ".join(filter(None, (_LIMIT_KEYS.get(self.problem), "when")))
            raise ValueError(f"the entry must state its {keys}, or it would excuse new faults too")
        if self.max_error is not None and not 0 <= self.max_error < math.inf:
            raise ValueError(f"expected a finite max_error, 0 or more; found {self.max_error}")


class _File(TomlTable, frozen=True):
    failure: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class KnownFailure:
    """An entry, with its values read for one of its routines."""

    entry: Entry
    #: For each scalar that `when` names: its values, or ranges of whole numbers.
    when: Mapping[str, Sequence[Any]]
    #: The value that the library gives in place of a NaN or an infinity.
    output: float | None

    def covers(self, outcome: Outcome) -> bool:
        judgement, scalars = outcome.judgement, outcome.case.scalars
        if judgement.problem != self.entry.problem:
            return False
        if self.entry.max_error is not None and (judgement.value or 0) > self.entry.max_error:
            return False
        if self.output is not None and not all(_equals(v, self.output) for v in judgement.outputs):
            return False
        return all(any(_equals(scalars[n], v) for v in values) for n, values in self.when.items())


def read_known_failures(
    path: Path, actual: Mapping[str, str | None], routines: Sequence[Routine]
) -> dict[str, list[KnownFailure]]:
    """The entries whose patterns match `actual`, by routine. The others are checked too."""
    by_name = {**BLAS, **{routine.name: routine for routine in routines}}
    known: dict[str, list[KnownFailure]] = {}
    for number, entry in enumerate(read_toml(path, _File).failure, 1):
        try:
            parsed = [(name, _for_routine(entry, name, by_name)) for name in entry.routines]
        except InputError as error:
            raise InputError(f"{name_of(path)}: in failure[{number}], {error}") from None
        if all(_matches(actual[key] or "", getattr(entry, key)) for key in _PATTERNS):
            for name, failure in parsed:
                known.setdefault(name, []).append(failure)
    return known


def with_excuse(outcome: Outcome, known: Sequence[KnownFailure], function: Function) -> Outcome:
    """Mark the outcome as a known failure, if an entry covers it.

    A NaN from reading an operand at alpha = 0 or beta = 0 would hide any other fault in the case.
    So the case is run again with numbers in that operand, and must then pass.
    """
    covering = next((failure for failure in known if failure.covers(outcome)), None)
    if covering is None:
        return outcome
    case = outcome.case
    if outcome.judgement.problem is Problem.NAN and case.routine.unread(case.scalars):
        again = run_case(function, case, poison_unread=False)
        others = [failure for failure in known if failure.entry.problem != "nan"]
        if again.failed and not any(failure.covers(again) for failure in others):
            detail = (
                "A known failure gave NaN, so the case was run again with numbers in the operands "
                f"that must not be read. {again.judgement.detail}"
            )
            return replace(again, judgement=replace(again.judgement, detail=detail))
    return replace(outcome, excuse=covering.entry.reason)


def _for_routine(entry: Entry, routine_name: str, routines: Mapping[str, Routine]) -> KnownFailure:
    if routine_name not in routines:
        raise InputError(f"expected routines among {', '.join(routines)}; found {routine_name}")
    scalars, when = {scalar.name: scalar for scalar in routines[routine_name].scalars}, {}
    for name, written in entry.when.items():
        if name not in scalars:
            names = ", ".join(scalars)
            raise InputError(f"expected `when` to name {routine_name}'s {names}; found {name}")
        if written == []:
            raise InputError(f"expected some values of {name}; found an empty list")
        items = written if isinstance(written, list) else [written]
        when[name] = [_parse_value(scalars[name], str(item)) for item in items]
    output = None if entry.output is None else parse_real(str(entry.output))
    return KnownFailure(entry, when, output)


def _parse_value(scalar: Scalar, text: str) -> Any:
    if not isinstance(scalar, Size | Stride | LeadingDimension):
        return scalar.parse(text, {})
    low, colon, high = text.partition(":")
    try:
        return range(int(low or -(2**31)), int(high or 2**31) + 1) if colon else int(text)
    except ValueError:
        wanted = 'a whole number, or a range such as "257:"'
        raise InputError(f"expected {scalar.name} to be {wanted}; found {text!r}") from None


def _equals(value: Any, wanted: Any) -> bool:
    """NaN equals NaN here, and a range equals each number in it."""
    if isinstance(wanted, range):
        return value in wanted
    return bool(value == wanted or (value != value and wanted != wanted))


def _matches(text: str, pattern: str | None) -> bool:
    """Brackets stand for themselves, since devices' names have them."""
    return pattern is None or fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))
