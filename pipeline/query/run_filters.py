"""Choosing runs by the filters that `runs` and `history` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..corpus.names import canonical_name
from ..lanes.provenance import parse_labels
from ..lanes.times import parse_moment
from ..warehouse import Run

_DATE_CHARACTERS = len("2026-01-01")


@dataclass(frozen=True)
class RunFilters:
    device: str | None = None
    driver: str | None = None
    host: str | None = None
    kernels: Sequence[str] = ()
    labels: Mapping[str, str] | Sequence[str] = ()
    since: str | datetime | None = None
    until: str | datetime | None = None

    @property
    def kernel_names(self) -> list[str]:
        given = [self.kernels] if isinstance(self.kernels, str) else self.kernels
        return [canonical_name(name) or name for name in given]

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        """The first and the last moment that the filters allow."""
        first = None if self.since is None else parse_moment(str(self.since))
        last = None if self.until is None else parse_moment(str(self.until))
        if last and len(str(self.until).strip()) <= _DATE_CHARACTERS:  # A date is its whole day.
            last += timedelta(days=1, microseconds=-1)
        return first, last

    def select(self, among: list[Run]) -> list[Run]:
        """The runs that fit every filter, oldest first."""
        names, labels = set(self.kernel_names), parse_labels(self.labels).items()
        first, last = self.period

        def fits(run: Run) -> bool:
            stated = run.provenance
            return (
                _is_device(self.device, stated.backend, stated.device)
                and _has(self.driver, stated.driver)
                and _has(self.host, stated.host)
                and (not names or not names.isdisjoint(run.arities))
                and labels <= dict(stated.labels).items()
                and any((first or time) <= time <= (last or time) for time in run.times)
            )

        return sorted(filter(fits, among), key=lambda run: (run.time, run.run_id))


def _is_device(wanted: str | None, backend: str | None, name: str | None) -> bool:
    """`BACKEND`, `BACKEND:part of a name`, or just part of a name."""
    its_backend, _, part = (wanted or "").partition(":")
    return _has(wanted, name) or (its_backend.lower() == backend and _has(part, name))


def _has(part: str | None, text: str | None) -> bool:
    return (part or "").lower() in (text or "").lower()
