"""A file of the failures that are expected on some devices, and which violations it excuses."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from ...catalogue import Catalogue, Kernel
from ...exceptions import InputError
from ...floats import F32, Bits, FloatFormat, Mask
from ...floats.text import Range, parse_float
from ...lanes import Provenance
from ...text_files import name_of
from ...toml_files import TomlTable, read_toml
from ...warehouse import Run, references
from ..stats import sweep_stats
from ..user_arrays import parse_int32
from . import Judged, Profile, Tally, Verdict, judge
from .limit_verdicts import UNCOUNTED
from .profiles.names import Dtypes, formats_named, kernels_named

_PATTERNS = ("device", "driver", "backend", "options", "profile")
_WITNESS = ("worst_inputs", "worst_output", "worst_reference", "allowed_low", "allowed_high")

#: A bit pattern, a range of values, or None for any NaN.
Operand = int | Range | None


class KnownFailure(TomlTable, frozen=True):
    """A `[[failure]]` table. check.md describes each key."""

    device: Annotated[str, Meta(min_length=1)]
    kernels: Annotated[list[str], Meta(min_length=1)]
    driver: str = "*"
    backend: str = "*"
    options: str = "*"
    profile: str = "*"
    dtype: Dtypes = None
    reason: str = ""
    inputs: list[Any] | None = None
    max_error: float | None = None
    most_violations: int | None = None

    def __post_init__(self) -> None:
        if self.inputs == []:
            raise ValueError("expected inputs to name some lanes; found an empty list")
        if self.max_error is not None and not 0 <= self.max_error < math.inf:
            raise ValueError(
                f"expected max_error to be a finite number from 0; found {self.max_error}"
            )
        formats_named(self.dtype)

    def validate(self, run: Catalogue, defined: Iterable[str]) -> None:
        """Each name and each input must mean something in one of the entry's formats."""
        for name in self.kernels:
            kernels = kernels_named(name, self.dtype, run, defined)
            if self.max_error is not None and not all(kernel.is_float for kernel in kernels):
                raise ValueError(f"{name} gives integers, which have no error: give inputs")
            for written in self.inputs or ():
                if kernels and not any(_lanes(kernel, [written]) for kernel in kernels):
                    _lane(kernels[0], written)

    @property
    def is_unlimited(self) -> bool:
        return (self.inputs, self.max_error, self.most_violations) == (None, None, None)

    def covers(self, judged: Judged) -> Mask:
        covered, sample = judged.violates.copy(), judged.sample
        if self.inputs:
            lanes = _lanes(sample.kernel, self.inputs)
            named = [_is_lane(sample.kernel, lane, sample.operand_bits) for lane in lanes]
            covered &= np.any(named, axis=0)
        if self.max_error is not None:
            covered &= judged.error <= self.max_error  # An incomparable lane's error is NaN.
        return covered


class _File(TomlTable, frozen=True):
    #: The names of users' kernels that have entries here, and that a run may lack.
    defined: tuple[str, ...] = ()
    failure: tuple[KnownFailure, ...] = ()


def read_known_failures(
    path: Path, stated: Provenance, profile: str
) -> dict[str, list[KnownFailure]]:
    """The entries that apply to this run, by kernel, with the file's last entry first."""
    actual, run, file = (
        vars(stated) | {"profile": profile},
        stated.catalogue,
        read_toml(path, _File),
    )
    for number, entry in enumerate(file.failure, 1):  # Even if the entry is for another device.
        try:
            entry.validate(run, file.defined)
        except (InputError, ValueError) as error:
            raise InputError(f"{name_of(path)}: in failure[{number}], {error}") from None
    known: dict[str, list[KnownFailure]] = {}
    for entry in reversed(file.failure):
        fits = all(_fits(actual[name] or "", getattr(entry, name)) for name in _PATTERNS)
        if fits and run.dtype in formats_named(entry.dtype):
            for kernel in filter(None, dict.fromkeys(map(run.find, entry.kernels))):
                known.setdefault(kernel.name, []).append(entry)
    return known


def with_known_failures(
    row: Verdict, known: Sequence[KnownFailure], run: Run, profile: Profile
) -> Verdict:
    """A failing kernel becomes a `known_failure` if the entries cover all of its violations."""
    if row["verdict"] == "pass":
        return row | {"note": "a known failure that now passes"}
    if row["verdict"] != "fail":
        return row
    # A kernel that did not run, or a sweep's row with a note, may be wrong in ways that were not
    # counted as violations. Only an entry with no limits excuses that.
    is_uncounted = row["note"] == UNCOUNTED
    has_note = row["note"] and not is_uncounted
    if row["kernel"] in run.failures or not row["violations"] or (run.sweep and has_note):
        return _as_known(row, known[:1]) if known[0].is_unlimited else row

    # The first entry that covers a lane takes it.
    taken, new, stored = Counter[int](), Tally(row["kernel"]), 0
    for sample in (s for s in references.samples(run) if s.kernel.name == row["kernel"]):
        judged = judge(profile, sample)
        left = judged.violates
        stored += int(left.sum())
        for number, failure in enumerate(known):
            covered = left & failure.covers(judged)
            taken[number] += int(covered.sum())
            left = left & ~covered
        new.add_witnesses(replace(judged, violates=left))
    if uncovered := stored - taken.total():
        worst = {name: value for name, value in new.row("none").items() if name in _WITNESS}
        return row | worst | {"note": f"no known failure covers {uncovered:,} of its violations"}
    if (unseen := row["violations"] - stored) or is_uncounted:
        covering, some = _covering_unseen(known, run, row["kernel"]), f"{unseen:,}"
        if is_uncounted:
            some = "any other"
            if any(failure.most_violations is not None for failure in known):
                return row | {"note": f"{UNCOUNTED}, so most_violations cannot be checked"}
        if covering is None:
            return row | {"note": f"{some} violations were not kept, and may be new failures"}
        taken[covering] += unseen
    for number, count in taken.items():
        if count and (most := known[number].most_violations) is not None and count > most:
            return row | {"note": f"a known failure, but only of {most:,} lanes"}
    return _as_known(row, [known[number] for number, count in taken.items() if count])


def _covering_unseen(known: Sequence[KnownFailure], run: Run, kernel: str) -> int | None:
    """The first entry that covers the violations that a sweep counted but did not keep.

    All that is known of those lanes is that none has more than the sweep's largest error.
    """
    largest = math.inf
    if run.sweep:
        (stats,) = sweep_stats.statistics(run, kernels=[kernel]).to_pylist()
        if not stats["incomparable"] and stats["max_error"] is not None:
            largest = stats["max_error"]
    for number, failure in enumerate(known):
        limit = failure.max_error
        if not failure.inputs and (limit is None or largest <= limit):
            return number
    return None


def _as_known(row: Verdict, used: Iterable[KnownFailure]) -> Verdict:
    reasons = "; ".join(dict.fromkeys(each.reason for each in used if each.reason))
    return row | {"verdict": "known_failure", "note": reasons or row["note"]}


def _lanes(kernel: Kernel, inputs: Iterable[object]) -> list[tuple[Operand, ...]]:
    """Those of the inputs that the kernel can have. The others were written for another format."""
    lanes = []
    for written in inputs:
        with suppress(InputError, ValueError):
            lanes.append(_lane(kernel, written))
    return lanes


def _lane(kernel: Kernel, written: object) -> tuple[Operand, ...]:
    operands = written if isinstance(written, list) else [written]
    if len(operands) != kernel.arity:
        raise ValueError(
            f"expected each input of {kernel.name} to be a list of {kernel.arity} operand(s); "
            f"found {written!r}"
        )
    floats = operands[: kernel.arity - kernel.ends_with_integer]
    integers = map(_integer, operands[len(floats) :])
    return (*(_operand(kernel.operand_dtype, each) for each in floats), *integers)


def _integer(written: object) -> Operand:
    return Range.parse(str(written)) if ":" in str(written) else parse_int32(written)


def _operand(dtype: FloatFormat, written: object) -> Operand:
    if type(written) is int and written != 0:  # TOML reads 0x3f800000 and 1065353216 alike.
        raise ValueError(
            f"the input {written} could be a value or a bit pattern: write {written}.0 for the "
            f'value, or "0x{written % 2**32:08x}" in quotes for the bits'
        )
    text = str(written).strip().lower()
    return None if text == "nan" else Range.parse(text) if ":" in text else parse_float(text, dtype)


def _is_lane(kernel: Kernel, lane: tuple[Operand, ...], operand_bits: Bits) -> Mask:
    dtypes, rows = [kernel.operand_dtype] * kernel.arity, [*operand_bits]
    if kernel.ends_with_integer and isinstance(lane[-1], Range):
        dtypes[-1], rows[-1] = F32, F32.round(rows[-1].astype(np.int32))
    is_lane: Mask = np.logical_and.reduce([*map(_matches, dtypes, lane, rows)])
    return is_lane


def _matches(dtype: FloatFormat, operand: Operand, bits: Bits) -> Mask:
    if operand is None:
        return dtype.is_nan(bits)
    if isinstance(operand, int):
        return np.equal(bits, operand)
    low, high = operand.ordinals_in(dtype)
    return (low <= dtype.ordinal(bits)) & (dtype.ordinal(bits) <= high)


def _fits(text: str, pattern: str) -> bool:
    """Only `*` and `?` are wildcards. Brackets are not, since devices' names contain them."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))
