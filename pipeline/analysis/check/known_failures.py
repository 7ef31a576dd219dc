"""A file of the failures that are expected, by device and driver."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from ... import catalogue, corpus
from ...catalogue import Kernel
from ...floats import F32, Bits, Mask
from ...floats.text import Range, parse_float
from ...lanes import Provenance
from .lane_verdicts import Judged
from .tally import Tally, Verdict
from .toml_files import Table, blaming, checked

_PATTERNS = ("device", "driver", "backend", "options", "profile")
_KEYS = dict.fromkeys((*_PATTERNS, "reason"), str) | {
    "kernels": list,
    "inputs": list,
    "max_error": object,
    "most_violations": int,
}
_WITNESS = ("worst_inputs", "worst_output", "worst_reference", "allowed_low", "allowed_high")

#: A bit pattern, a range of floats, or None for any NaN.
Operand = int | Range | None


@dataclass(frozen=True)
class Known:
    """One entry, for one kernel."""

    reason: str
    #: The lanes that it is about, each with an operand for each of the kernel's. None for all.
    inputs: tuple[tuple[Operand, ...], ...] | None
    #: A larger error, or more violations, is a new failure.
    max_error: float | None
    most_violations: int | None

    @property
    def is_unlimited(self) -> bool:
        return (self.inputs, self.max_error, self.most_violations) == (None, None, None)

    def covers(self, judged: Judged) -> Mask:
        covered = judged.violates.copy()
        if self.inputs is not None:
            rows = judged.sample.operand_bits
            named = [np.all(list(map(_matches, lane, rows)), axis=0) for lane in self.inputs]
            covered &= np.any(named, axis=0)
        if self.max_error is not None:
            covered &= judged.error <= self.max_error  # A NaN has no error, so it is never within.
        return covered


def read_known_failures(path: Path, stated: Provenance, profile: str) -> dict[str, list[Known]]:
    """Those of the file's entries that fit this run, by kernel. The file's last comes first."""
    actual, document = vars(stated) | {"profile": profile}, corpus.read_toml(path)
    known: dict[str, list[Known]] = {}
    with blaming(f"the known failures in {path}"):
        for entry in reversed(checked(document, {"failure": list}).get("failure", ())):
            checked(entry, _KEYS, required=("device", "kernels"))
            fits = all(_fits(actual[name] or "", entry.get(name, "*")) for name in _PATTERNS)
            for kernel in catalogue.select(map(str, entry["kernels"])):
                found = _entry_for(kernel, entry)  # Even if it does not fit, to report its slips.
                if fits:
                    known.setdefault(kernel.name, []).append(found)
    return known


def excused(
    row: Verdict, entries: Sequence[Known], lanes: Iterable[Judged], largest_error: float
) -> Verdict:
    """A failing kernel's row, which is a known failure if an entry covers every violation.

    The first entry that covers a lane takes it. `lanes` may lack violations that a sweep only
    counted. Of those, all that is known is that no error is over `largest_error`.
    """
    taken, new, seen = Counter[int](), Tally(row["kernel"]), 0
    for judged in lanes:
        left = judged.violates
        seen += int(left.sum())
        for number, entry in enumerate(entries):
            covered = left & entry.covers(judged)
            taken[number] += int(covered.sum())
            left = left & ~covered
        new.nominate(replace(judged, violates=left))
    if uncovered := seen - taken.total():
        worst = {name: value for name, value in new.row("none").items() if name in _WITNESS}
        return row | worst | {"note": f"no known failure covers {uncovered:,} of its violations"}
    if unseen := row["violations"] - seen:
        for number, entry in enumerate(entries):
            if entry.inputs is None and (
                entry.max_error is None or largest_error <= entry.max_error
            ):
                taken[number] += unseen
                break
        else:
            return row | {"note": f"{unseen:,} violations were not kept, and may be new failures"}
    used = [(entries[number], count) for number, count in taken.items() if count]
    for entry, count in used:
        if entry.most_violations is not None and count > entry.most_violations:
            return row | {"note": f"a known failure, but only of {entry.most_violations:,} lanes"}
    return as_known(row, [entry for entry, _ in used])


def as_known(row: Verdict, entries: Iterable[Known]) -> Verdict:
    reasons = "; ".join(dict.fromkeys(entry.reason for entry in entries if entry.reason))
    return row | {"verdict": "known_failure", "note": reasons or row["note"]}


def _entry_for(kernel: Kernel, entry: Table) -> Known:
    inputs, max_error = entry.get("inputs"), entry.get("max_error")
    if inputs == []:
        raise ValueError("expected inputs to name some lanes; found an empty list")
    if max_error is not None:
        if type(max_error) not in (int, float) or not 0 <= max_error < math.inf:
            raise ValueError(
                f"expected max_error to be a finite number from 0; found {max_error!r}"
            )
        if not kernel.is_float:
            raise ValueError(f"{kernel.name} gives integers, which have no error: state its inputs")
    return Known(
        entry.get("reason", ""),
        None if inputs is None else tuple(_lane(kernel, each) for each in inputs),
        max_error,
        entry.get("most_violations"),
    )


def _lane(kernel: Kernel, written: object) -> tuple[Operand, ...]:
    operands = written if isinstance(written, list) else [written]
    if len(operands) != kernel.arity:
        raise ValueError(
            f"expected each input of {kernel.name} to be a list of {kernel.arity} operand(s); "
            f"found {written!r}"
        )
    return tuple(map(_operand, operands))


def _operand(written: object) -> Operand:
    if type(written) is int and written != 0:  # TOML reads 0x3f800000 and 1065353216 alike.
        raise ValueError(
            f"the input {written} could be a value or a bit pattern: write {written}.0 for the "
            f'value, or "0x{written % 2**32:08x}" in quotes for the bits'
        )
    text = str(written).strip().lower()
    return None if text == "nan" else Range.parse(text) if ":" in text else parse_float(text)


def _matches(operand: Operand, bits: Bits) -> Mask:
    if operand is None:
        return F32.is_nan(bits)
    if isinstance(operand, int):
        return np.equal(bits, operand)
    low, high = operand.ordinals
    return (low <= F32.ordinal(bits)) & (F32.ordinal(bits) <= high)


def _fits(text: str, pattern: str) -> bool:
    """Brackets stand for themselves, since devices' names have them."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))
