"""`verify`: check every stored file, and clear what has been abandoned."""

from dataclasses import dataclass
from pathlib import Path

from ..analysis.completeness import Completeness, SkipReason
from ..lanes.times import parse_duration
from ..parallel.progress import watched
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, index, verification
from ..warehouse.files import DRAFT_SUFFIX, storage_errors
from ..warehouse.verification import Check, Finding
from .schema import SCHEMA

DEFAULT_AGE = "1h"

_CURE = "put each back. --repair mends a manifest that the index has, and --clean a derived file"
_FAULTS = {
    "damaged": SkipReason("file", "found damaged or unreadable", _CURE),
    "missing": SkipReason("file", "found missing", _CURE),
    "orphaned": SkipReason(
        "data file",
        "with no manifest",
        "put it back, or remove the file",
    ),
}


@dataclass(frozen=True)
class Verified:
    #: How many files were checked.
    files: int
    #: Each has a `path`, a `detail` and a `problem`: damaged, missing, orphaned or abandoned.
    findings: list[Finding]
    #: The paths that were cleared.
    removed: list[Path]
    #: The manifests that were written again.
    repaired: list[Path]
    #: The facts' files that were found whole, and all files that could not be vouched for.
    completeness: Completeness

    @property
    def is_whole(self) -> bool:
        return not self.completeness.problems

    def __bool__(self) -> bool:
        return self.is_whole


def verify(
    *,
    clean: bool = False,
    repair: bool = False,
    older_than: str | float = DEFAULT_AGE,
    warehouse: Location = None,
) -> Verified:
    """Hold every file against its manifest.

    With `clean`, remove abandoned files that have not changed for `older_than`, and damaged derived
    files, which the next refresh builds again. No fact is ever removed. With `repair`, write each
    lost manifest again if the index has its facts. The result says what was found before either.
    """
    age_s = parse_duration(older_than)
    target = Warehouse.existing(warehouse)
    tables = [table.name for table in SCHEMA.tables]
    checks = verification.checks(target, tables)
    faults = [fault for check in watched(checks, "verifying") for fault in check.findings()]
    # Listed again, since writers have gone on meanwhile.
    named = {check.path for check in (*checks, *verification.checks(target, tables))}
    strays = list(verification.abandoned(target, named, age_s))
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
    repaired = []
    if repair:
        repaired = [target.log / name for name in Facts(target, *index.load(target)).repair()]
        index.update(target)
    findings = [*faults, *strays]
    return Verified(
        len(checks), findings, removed, repaired, _completeness(target, checks, findings)
    )


def _completeness(target: Warehouse, checks: list[Check], findings: list[Finding]) -> Completeness:
    completeness, faulty = Completeness(), {finding.path for finding in findings}
    of_facts = {check.path for check in checks if not check.path.is_relative_to(target.derived)}
    completeness.judged["files"] = len(of_facts - faulty)
    if not of_facts:
        completeness.explanations["files"] = f"{target.root} holds no manifest"
    for finding in findings:
        if finding.problem in _FAULTS:
            completeness.leave_out(_FAULTS[finding.problem], 1)
    return completeness
