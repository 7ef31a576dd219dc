"""A file of the failures that are expected, by device and driver."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from .. import catalogue, formats
from ..records import Provenance
from .tally import Verdict
from .toml_files import blaming, checked

_PATTERNS = ("device", "driver", "backend", "options", "profile")
_KEYS = dict.fromkeys((*_PATTERNS, "reason"), str) | {"kernels": list, "most_violations": int}


@dataclass(frozen=True)
class Known:
    reason: str
    #: More than this many is a new failure.
    most_violations: int | None

    def applied_to(self, row: Verdict) -> Verdict:
        if row["verdict"] == "pass":
            return row | {"note": "a known failure that now passes"}
        if row["verdict"] != "fail":
            return row
        if self.most_violations is None or row["violations"] <= self.most_violations:
            return row | {"verdict": "known_failure", "note": self.reason or row["note"]}
        return row | {"note": f"a known failure, but only of {self.most_violations:,} lanes"}


def read_known_failures(path: Path, stated: Provenance, profile: str) -> dict[str, Known]:
    """Those of the file's entries that fit this run, by kernel."""
    actual = vars(stated) | {"profile": profile}
    known: dict[str, Known] = {}
    with blaming(f"the known failures in {path}"):
        for entry in checked(tomllib.loads(formats.read_text(path)), {"failure": list}).get(
            "failure", ()
        ):
            checked(entry, _KEYS, required=("device", "kernels"))
            kernels = catalogue.select(map(str, entry["kernels"]))
            found = Known(entry.get("reason", ""), entry.get("most_violations"))
            if all(_fits(actual[name] or "", entry.get(name, "*")) for name in _PATTERNS):
                known |= {kernel.name: found for kernel in kernels}
    return known


def _fits(text: str, pattern: str) -> bool:
    """Brackets stand for themselves, since devices' names have them."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))
