"""Choosing runs by the filters that `runs`, `history`, `status` and other commands share."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self, TypedDict

from ..catalogue import canonical_name
from ..exceptions import InputError
from ..floats import format_named
from ..lanes import Provenance
from ..lanes.provenance import parse_labels
from ..lanes.times import parse_moment
from ..warehouse import Run

_DATE_CHARACTERS = len("2026-01-01")
_TEXT_KEYS = ("device", "driver", "host", "since", "until")
# A comma may also be part of a value, as in `device=llvmpipe (LLVM 15.0.6, 256 bits)`.
_BEFORE_KEY = re.compile(r",\s*(?=[\w.-]+=)")

Labels = Mapping[str, str] | Sequence[str]


class FilterOptions(TypedDict, total=False):
    """The filters as keywords of a command's function. `kernels` is always named apart."""

    device: str | None
    driver: str | None
    host: str | None
    labels: Labels
    since: str | datetime | None
    until: str | datetime | None
    dtype: object


@dataclass(frozen=True)
class RunFilters:
    device: str | None = None
    driver: str | None = None
    host: str | None = None
    kernels: Sequence[str] = ()
    labels: Labels = ()
    since: str | datetime | None = None
    until: str | datetime | None = None
    dtype: object = None
    #: Whether part of a name must be whole words, as it must for a command that changes runs.
    whole_words: bool = False

    def __post_init__(self) -> None:
        for name in ("device", "driver", "host"):
            # An unset shell variable must not make `retire --host "$h"` choose every run.
            if (text := getattr(self, name)) is not None and not text.strip():
                raise InputError(f"expected a name for the {name}; found empty text")
        if self.dtype is not None:
            format_named(self.dtype)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `host=h1,device=H100`. Any key that is not a filter's name is a label."""
        pairs = parse_labels(_BEFORE_KEY.split(text))
        device, driver, host, since, until = (pairs.pop(key, None) for key in _TEXT_KEYS)
        kernels = [pairs.pop("kernel")] if "kernel" in pairs else []
        dtype = pairs.pop("dtype", None)
        return cls(device, driver, host, kernels, pairs, since, until, dtype)

    def __bool__(self) -> bool:
        return any(value for name, value in vars(self).items() if name != "whole_words")

    @property
    def kernel_names(self) -> list[str]:
        return [canonical_name(name) or name for name in self._kernel_words]

    @property
    def _kernel_words(self) -> list[str]:
        given = [self.kernels] if isinstance(self.kernels, str) else self.kernels
        return [name.strip().lower() for name in given]

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        """The first and the last moment that the filters allow."""
        first = None if self.since is None else parse_moment(str(self.since))
        last = None if self.until is None else parse_moment(str(self.until))
        if last and len(str(self.until).strip()) <= _DATE_CHARACTERS:  # A date is its whole day.
            last += timedelta(days=1, microseconds=-1)
        return first, last

    def select(self, every: Collection[Run], *, retired: bool = False) -> list[Run]:
        """The runs that fit every filter, oldest first. `every` must have the retired runs too."""
        # A user's kernel may have the name that is an alias of a shipped one.
        names, (first, last) = {*self.kernel_names, *self._kernel_words}, self.period
        has_provenance = self.provenance_test([run.provenance for run in every])

        def fits(run: Run) -> bool:
            return (
                run.retired == retired
                and has_provenance(run.provenance)
                and (not names or not names.isdisjoint(run.arities))
                and any((first or time) <= time <= (last or time) for time in run.times)
            )

        return sorted(filter(fits, every), key=lambda run: (run.time, run.ingested_at, run.run_id))

    def provenance_test(self, known: Collection[Provenance]) -> Callable[[Provenance], bool]:
        """A test of the device, driver, host, dtype and labels. `known` has the names in use."""
        labels = parse_labels(self.labels).items()
        dtype = None if self.dtype is None else format_named(self.dtype)
        hosts = self._matching(self.host, {stated.host for stated in known})
        drivers = self._matching(self.driver, {stated.driver for stated in known})
        devices = self._matching_devices(self.device, {(p.backend, p.device) for p in known})
        return lambda stated: (
            stated.host in hosts
            and stated.driver in drivers
            and (stated.backend, stated.device) in devices
            and (dtype is None or dtype == stated.catalogue.dtype)
            and labels <= dict(stated.labels).items()
        )

    def _matching(self, wanted: str | None, names: set[str | None]) -> set[str | None]:
        """A whole name matches only itself, so `h1` is not `h10`. Other text matches any part."""
        if wanted is None:
            return names
        whole = {name for name in names if name and name.lower() == wanted.lower()}
        part = re.escape(wanted)
        part = rf"(?<![^\W_]){part}(?![^\W_])" if self.whole_words else part
        return {*whole} or {name for name in names if re.search(part, name or "", re.IGNORECASE)}

    def _matching_devices(
        self, wanted: str | None, devices: set[tuple[str | None, str | None]]
    ) -> set[tuple[str | None, str | None]]:
        """`wanted` is `BACKEND`, `BACKEND:NAME` or `NAME`. A model's name is a whole name too."""

        def named(text: str | None) -> set[str | None]:
            names = {name for _, name in devices}
            models = {name: (Provenance(device=name).model or "").lower() for name in names}
            return {
                name for name in names if text and models[name] == text.lower()
            } or self._matching(text, names)

        backend, _, part = (wanted or "").partition(":")
        by_name, by_part = named(wanted), named(part or None)
        return {
            (its_backend, name)
            for its_backend, name in devices
            if name in by_name or (its_backend == backend.lower() and name in by_part)
        }
