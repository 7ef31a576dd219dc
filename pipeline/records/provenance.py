"""Where a run's lanes came from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any, Self

REFERENCE = "reference"


@dataclass(frozen=True)
class Provenance:
    """What is stated of a run. None means unknown. All of it goes into the run's id."""

    backend: str | None = None
    device: str | None = None
    device_type: str | None = None
    driver: str | None = None
    api: str | None = None
    language: str | None = None
    options: str | None = None
    width: int | None = None
    #: `standard`, `native`, or `user` for the user's own source.
    form: str | None = None
    source_hash: str | None = None
    host: str | None = None
    captured_at: datetime | None = None
    labels: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_reference(cls, method: str) -> Self:
        return cls(backend=REFERENCE, device=method, device_type=REFERENCE)

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`. Raises ValueError on anything else."""
        values = dict(stated)
        for name, value in values.items():
            expected = {"width": int, "labels": dict}.get(name, str)
            if name not in _FIELDS or not isinstance(value, expected):
                raise ValueError(f"unexpected provenance field {name!r} with value {value!r}")
        if "captured_at" in values:
            moment = datetime.fromisoformat(values["captured_at"])
            values["captured_at"] = moment.replace(tzinfo=moment.tzinfo or UTC)
        labels = values.get("labels", {}).items()
        values["labels"] = tuple(sorted((key, str(value)) for key, value in labels))
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """Only the stated fields, so that a field added later changes no existing run's id."""
        stated = asdict(self)
        stated["labels"] = dict(self.labels) or None
        if self.captured_at:
            stated["captured_at"] = self.captured_at.astimezone(UTC).isoformat()
        return {name: value for name, value in stated.items() if value is not None}

    @property
    def kind(self) -> str:
        return REFERENCE if self.backend == REFERENCE else "device"

    def is_same_device(self, other: Self) -> bool:
        named = self.kind == "device" and self.device is not None
        return named and (self.backend, self.device) == (other.backend, other.device)

    def __str__(self) -> str:
        if self.kind == REFERENCE:
            return f"reference ({self.device})"
        details = [
            self.backend,
            self.device_type,
            self.driver and f"driver {self.driver}",
            self.options and f"options {self.options}",
            f"width {self.width}" if self.width else None,
            {"native": "native forms", "user": "user's source"}.get(self.form or ""),
        ]
        known = ", ".join(filter(None, details))
        return (self.device or "device not stated") + (f" ({known})" if known else "")


_FIELDS = {field.name for field in fields(Provenance)}
