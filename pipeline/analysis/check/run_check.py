"""The result of `check`: a run's verdicts, after its known failures and its expected lanes."""

import logging
import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from ...catalogue import Catalogue
from ...exceptions import InputError
from ...floats.distance import Class
from ...lanes import Provenance
from ...query.run_names import Location
from ...warehouse import Run, references
from ...wording import plural
from ..comparable import require_comparable
from ..completeness import UNREADABLE, Completeness, unreadable_lines, waivers
from ..diff import lane_diff, sweep_diff
from ..error_limit import ErrorLimit
from . import SCHEMA, SHIPPED, Verdict, default_name, gate, load_profile, run_verdicts
from .known_failures import read_known_failures, with_known_failures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Criteria:
    """What runs are held to. Each field is the option of `check` of the same name."""

    #: Or the limit of `--max-ulp` and `--max-error`.
    profile: ErrorLimit | Location = None
    known_failures: Location = None
    allow_rejects: bool = False
    allow_unknown_kernels: bool = False

    @property
    def is_default(self) -> bool:
        """Whether each run is held to the profile for its own language and options."""
        return self.profile in (None, "", "default")

    def profile_name(self, run: Run) -> str | None:
        """A shipped profile's name, a file's path or a limit. None if no profile fits the run."""
        if isinstance(self.profile, ErrorLimit):
            return str(self.profile)
        return default_name(run.provenance) if self.is_default else os.fspath(self.profile or "")

    def validate(self) -> None:
        """Report a mistake in either file now, even if no run will need it."""
        if not self.is_default:
            load_profile(self.profile or "", Provenance())
        if self.known_failures is not None:
            read_known_failures(Path(self.known_failures), Provenance(), "")

    def from_any_folder(self) -> "Criteria":
        """The same criteria, with each file named by its absolute path."""
        profile, known = self.profile, self.known_failures
        if not isinstance(profile, ErrorLimit) and profile and profile not in ("default", *SHIPPED):
            profile = Path(profile).absolute()
        return replace(self, profile=profile, known_failures=known and Path(known).absolute())

    def as_options(self) -> list[str]:
        values: dict[str, Location] = {"known-failures": self.known_failures}
        if isinstance(self.profile, ErrorLimit):
            values = {**self.profile.stated, **values}
        else:
            values = {"profile": self.profile, **values}
        flags = {
            "--allow-rejects": self.allow_rejects,
            "--allow-unknown-kernels": self.allow_unknown_kernels,
        }
        return [
            *(f"--{option}={os.fspath(value)}" for option, value in values.items() if value),
            *(option for option, is_given in flags.items() if is_given),
        ]


@dataclass(frozen=True)
class Check:
    #: A row for each kernel, failures first.
    rows: pl.DataFrame
    #: The run and the profile, in words.
    sources: tuple[str, str]
    #: Why the gate fails. Empty if it passes.
    objections: tuple[str, ...]
    #: Kernels that are listed as known failures, but pass.
    now_passing: tuple[str, ...]
    #: Everything that was not judged, in words.
    skipped: tuple[str, ...]
    #: The profile's name.
    profile: str | None = None
    #: The objections that are about what was left out, and the kernels that any objection is about.
    unaccepted_omissions: tuple[str, ...] = ()
    incomplete: frozenset[str] = frozenset()
    #: For a selection, each run and its own result.
    parts: tuple[tuple[Run, "Check"], ...] = ()
    #: What the kernels' names and the bits in `rows` mean. A selection has one in each part.
    catalogue: Catalogue = field(default_factory=Catalogue)

    @property
    def passed(self) -> bool:
        return not self.objections

    def __bool__(self) -> bool:
        return self.passed


def check_run(
    run: Run,
    source: str,
    criteria: Criteria,
    kernels: list[str],
    are_named: bool,
    expected: Run | None = None,
    stored: list[Verdict] | None = None,
) -> Check:
    """Judge these kernels. If the user named them, some lane of each must be judged.

    `stored` are the run's verdicts under the profile, if they have been worked out before.
    """
    profile, known = load_profile(criteria.profile or "default", run.provenance), {}
    if criteria.known_failures is not None:
        known = read_known_failures(Path(criteria.known_failures), run.provenance, profile.name)
    waived = waivers(criteria.allow_rejects, criteria.allow_unknown_kernels)
    completeness = Completeness(kernels if are_named else (), waived)
    missing = _missing_lanes(run, expected, kernels) if expected else Counter()
    found = {row["kernel"]: row for row in stored or run_verdicts.verdicts(run, profile, kernels)}
    rows = []
    for name in kernels:
        row = found.get(name) or gate.without_lanes(name)
        if name in run.failures:
            row = gate.as_failed_run(row, run.failures[name])
        if name in known:
            row = with_known_failures(row, known[name], run, profile)
        if lanes := missing[name]:  # No known failure excuses a log that was cut short.
            row |= {"verdict": "fail", "note": f"it lacks {plural(lanes, 'expected lane')}"}
        rows.append(row)
    rows = gate.ranked(rows)

    completeness.add_reading(run)
    completeness.leave_out(UNREADABLE, unreadable_lines(expected) if expected else 0)
    completeness.add_verdicts(rows)
    for sample in references.samples(run) if run.provenance.definitions and not run.sweep else ():
        completeness.count_as_without_reference(
            sample.kernel.name, int((~sample.right.defined).sum())
        )
    now_passing = [r["kernel"] for r in rows if r["verdict"] == "pass" and r["kernel"] in known]
    if now_passing:
        log.warning("listed as known failures, but now passing: %s", ", ".join(now_passing))
    return Check(
        pl.DataFrame(pa.Table.from_pylist(rows, SCHEMA)),
        (source, str(profile)),
        (*gate.problems(rows, completeness),),
        (*now_passing,),
        (*completeness.omissions,),
        profile.name,
        (*completeness.unaccepted_omissions,),
        frozenset(completeness.incomplete_kernels),
        catalogue=run.catalogue,
    )


def _missing_lanes(run: Run, expected: Run, kernels: list[str]) -> Counter[str]:
    require_comparable(run, expected, kernels)
    if bool(run.sweep) != bool(expected.sweep):
        raise InputError("with --expect, both runs must be sweeps or both must be samples")
    if run.sweep:
        found, _ = sweep_diff.differing_blocks(run, expected, kernels)
    else:
        sides = [lane_diff.lanes_of(each, kernels) for each in (run, expected)]
        found = lane_diff.compare([run, expected], sides, common=False, limit=0).summary
    return sweep_diff.lanes_by_kernel(found.filter(pl.col("class") == Class.ONLY_RIGHT.value))
