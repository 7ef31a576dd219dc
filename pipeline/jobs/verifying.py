"""`verify`: check every stored file, and clear what has been abandoned."""

from dataclasses import dataclass
from pathlib import Path

from ..records.times import parse_duration
from ..warehouse import Facts, Warehouse, checking
from ..warehouse.checking import Finding
from ..warehouse.derivations import TABLES
from ..warehouse.files import DRAFT_SUFFIX, storage_errors
from .progress import watched
from .resolving import Location

DEFAULT_AGE = "1h"


@dataclass(frozen=True)
class Verified:
    #: How many files were checked.
    files: int
    #: Each `path` that is `damaged`, `missing` or `abandoned` (the `problem`), and a `detail`.
    findings: list[Finding]
    #: The paths that were cleared.
    removed: list[Path]

    @property
    def is_whole(self) -> bool:
        return all(finding.problem == "abandoned" for finding in self.findings)


def verify(
    *, clean: bool = False, older_than: str | float = DEFAULT_AGE, warehouse: Location = None
) -> Verified:
    """Hold every file against its manifest.

    With `clean`, remove abandoned files that have not changed for `older_than`, and damaged derived
    files, which the next refresh builds again. No fact is ever removed.
    """
    age_s = parse_duration(older_than)
    target = Warehouse.existing(warehouse)
    checks = checking.checks(target, TABLES)
    faults = [fault for check in watched(checks, "verifying") for fault in check.findings()]
    # Listed again, since writers have gone on meanwhile.
    named = {check.path for check in (*checks, *checking.checks(target, TABLES))}
    strays = list(checking.abandoned(target, named, age_s))
    removed = []
    if clean:
        spoilt = [fault for fault in faults if fault.path.is_relative_to(target.derived)]
        # Finished data that no manifest names may be all that is left of a run, so it stays.
        litter = [
            s for s in strays if s.path.parent != target.data or s.path.suffix == DRAFT_SUFFIX
        ]
        removed = [finding.path for finding in (*spoilt, *litter) if finding.path.exists()]
        with storage_errors(f"clean {target.root}"):
            for path in removed:
                path.unlink(missing_ok=True)
        if not faults:  # A merge may have replaced a manifest that the index has seen.
            Facts.of(target, rebuild=True)
    return Verified(len(checks), [*faults, *strays], removed)
