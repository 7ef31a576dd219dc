"""`verify`: check every stored file, and remove abandoned ones."""

from dataclasses import dataclass
from pathlib import Path

from ..analysis.completeness import Completeness, SkipReason
from ..lanes.times import parse_duration
from ..parallel.progress import with_progress
from ..query.run_names import Location
from ..warehouse import Facts, Warehouse, index, verification
from ..warehouse.files import DRAFT_SUFFIX, storage_errors
from ..warehouse.verification import Check, Finding
from .schema import SCHEMA

_ADVICE = (
    "put each file back from a copy. --repair writes a manifest again from the index, and --clean "
    "removes a damaged derived file"
)
_FAULTS = {
    "damaged": SkipReason("file", "found damaged or unreadable", _ADVICE),
    "missing": SkipReason("file", "found missing", _ADVICE),
    "orphaned": SkipReason("data file", "with no manifest", "put it back, or remove the file"),
}


@dataclass(frozen=True)
class Verified:
    #: How many files were checked.
    files: int
    #: Each has a `path`, a `detail` and a `problem`: damaged, missing, orphaned or abandoned.
    findings: list[Finding]
    #: The paths that were removed.
    removed: list[Path]
    #: The manifests that were written again.
    repaired: list[Path]
    #: How many files of facts were found intact, and how many files were not, by reason.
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
    older_than: str | float = "1h",
    warehouse: Location = None,
) -> Verified:
    """Check every file against its manifest.

    With `clean`, remove abandoned files that have not changed for `older_than`, and damaged derived
    files, which the next refresh builds again. No fact is ever removed. With `repair`, write each
    lost manifest again if the index has its facts. The findings describe the state before both.
    """
    age_s = parse_duration(older_than)
    target = Warehouse.existing(warehouse)
    tables = [table.name for table in SCHEMA.tables]
    checks = verification.checks(target, tables)
    faults = [fault for check in with_progress(checks, "verifying") for fault in check.findings()]
    # Listed again, because other processes may have written files during the checks.
    still_named = {check.path for check in verification.checks(target, tables)}
    faults = [fault for fault in faults if fault.path in still_named]  # The rest were purged.
    named = still_named.union(check.path for check in checks)
    strays = list(verification.abandoned(target, named, age_s))
    removed = []
    if clean:
        derived = [fault for fault in faults if fault.path.is_relative_to(target.derived)]
        # Finished data that no manifest names may be all that is left of a run, so it stays.
        unused = [
            s for s in strays if s.path.parent != target.data or s.path.suffix == DRAFT_SUFFIX
        ]
        removed = [finding.path for finding in (*derived, *unused) if finding.path.exists()]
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
