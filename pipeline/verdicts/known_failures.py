"""A file of the failures that are expected, by device and driver."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from .. import catalogue, formats
from ..exceptions import InputError
from ..records import Provenance
from .profile_files import require_keys
from .tally import Verdict

_PATTERNS = ("device", "driver", "backend", "options", "profile")


@dataclass(frozen=True)
class Known:
    reason: str
    #: More than this many is a new failure.
    most_violations: float

    def applied_to(self, row: Verdict) -> Verdict:
        if row["verdict"] == "pass":
            return row | {"note": "a known failure that now passes"}
        if row["verdict"] != "fail":
            return row
        if row["violations"] <= self.most_violations:
            return row | {"verdict": "known_failure", "note": self.reason or row["note"]}
        return row | {"note": f"a known failure, but only of {self.most_violations:,.0f} lanes"}


def read_known_failures(path: Path, stated: Provenance, profile: str) -> dict[str, Known]:
    """Those of the file's entries that fit this run, by kernel."""
    actual = vars(stated) | {"profile": profile}
    known: dict[str, Known] = {}
    try:
        top = tomllib.loads(formats.read_text(path))
        require_keys(top, ("failure",))
        for entry in top.get("failure", ()):
            require_keys(entry, (*_PATTERNS, "kernels", "reason", "most_violations"))
            if not (entry.get("device") and entry.get("kernels")):
                raise ValueError("expected each failure to name its device and its kernels")
            kernels = catalogue.select(entry["kernels"])
            found = Known(str(entry.get("reason", "")), float(entry.get("most_violations", "inf")))
            fits = [
                fnmatchcase((actual[n] or "").lower(), entry.get(n, "*").lower()) for n in _PATTERNS
            ]
            if all(fits):
                known |= {kernel.name: found for kernel in kernels}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"the known failures in {path} cannot be used: {error}") from None
    return known
