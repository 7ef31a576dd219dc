"""The record that a host gave no run: its file was refused, or its capture failed wholly."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ..lanes import Provenance
from .log import Fact

KIND = "failure"


@dataclass(frozen=True)
class Failure:
    failure_id: str
    failed_at: datetime
    #: As much as is known of the run that was expected.
    provenance: Provenance
    reason: str
    #: The file that was refused, as its arrival would name it. None for a capture.
    file: str | None = None
    #: Whether a capture was a sweep. None for a file.
    is_sweep: bool | None = None
    #: The kernels that failed or, if that is not known, all that a capture was asked for.
    kernels: Sequence[str] = ()
    #: A sweep's range, or empty text for all inputs. None if it is not known.
    sweep_range: str | None = None
    #: Whether each of `kernels` is known to have failed. Otherwise the device may just lack some.
    each_failed: bool = False

    @classmethod
    def from_fact(cls, fact: Fact) -> Self:
        body, stated = fact.body, Provenance.from_json(fact.body["provenance"])
        details = body["reason"], body["file"], body["is_sweep"]
        asked = body.get("kernels", ()), body.get("sweep_range"), body.get("each_failed", False)
        return cls(fact.key, fact.at, stated, *details, *asked)

    def to_fact(self) -> Fact:
        body = {
            "provenance": self.provenance.to_json(),
            "reason": self.reason.encode(errors="backslashreplace").decode(),
            "file": self.file,
            "is_sweep": self.is_sweep,
            "kernels": [*self.kernels],
            "sweep_range": self.sweep_range,
            "each_failed": self.each_failed,
        }
        return Fact(KIND, self.failure_id, self.failed_at, body)
