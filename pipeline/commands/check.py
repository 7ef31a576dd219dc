"""`check`: whether a run is within a tolerance profile."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl
import pyarrow as pa

from ..analysis.check import (
    DEFAULT,
    SCHEMA,
    Profile,
    Verdict,
    gate,
    junit_xml,
    load_profile,
    run_verdicts,
)
from ..analysis.check.known_failure_matches import with_known_failures
from ..analysis.check.known_failures import Known, read_known_failures
from ..analysis.completeness import UNREADABLE, Completeness, unreadable_lines, waivers
from ..analysis.diff import sweep_diff
from ..analysis.diff.lane_diff import compare
from ..corpus import ReadOptions
from ..exceptions import InputError, UlpmapError
from ..floats.distance import Class
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Run
from ..warehouse.output_files import output_file
from ..wording import plural

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    #: A row for each kernel, failures first.
    rows: pl.DataFrame
    #: The run, and the profile, in words.
    sources: tuple[str, str]
    #: Why the gate says no. Empty if it says yes.
    objections: tuple[str, ...]
    #: Kernels that the known failures list, and that pass.
    now_passing: tuple[str, ...]
    #: All that was not judged, in words.
    skipped: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.objections

    def __bool__(self) -> bool:
        return self.passed


def check(
    run: RunName,
    *,
    profile: Location = None,
    kernels: Sequence[str] = (),
    known_failures: Location = None,
    expect: RunName | None = None,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    junit: Location = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Check:
    """Judge each kernel by a shipped profile or a file; by default, the one for the run's language.

    A kernel that lacks any of the lanes of `expect` fails. `junit` names an XML file to write.
    """

    def write_junit(document: bytes) -> None:
        if junit is not None:
            with output_file(Path(junit), [run, expect, profile, known_failures]) as path:
                path.write_bytes(document)

    # Even if this check is killed, CI must not find an earlier one's file and show that instead.
    name = run.run_id if isinstance(run, Run) else str(run)
    if junit is not None and Path(junit).is_file():
        write_junit(junit_xml.error_document(name, "it did not finish"))
    with ExitStack() as stack:
        try:
            if run == expect == "-":
                raise InputError("only one of the two runs can come from standard input")
            subject, *expected = (
                stack.enter_context(opened(each, warehouse, kernels=kernels, **reading))
                for each in (run, expect)
                if each is not None
            )
            if subject.provenance.kind != "device":
                raise InputError(
                    "expected a device's run; found a reference, which would always pass"
                )
            held_to = load_profile(profile or DEFAULT, subject.provenance)
            known = {}
            if known_failures is not None:
                known = read_known_failures(Path(known_failures), subject.provenance, held_to.name)
            names = chosen_kernels(kernels, [subject, *expected], subject.failures)
            rows = gate.ranked(_verdicts(subject, held_to, names, known, expected))
        except UlpmapError as failure:
            write_junit(junit_xml.error_document(name, str(failure)))
            raise
        sources = describe(run, subject), str(held_to)

    completeness = Completeness(
        names if kernels else (), waivers(allow_rejects, allow_unknown_kernels)
    )
    completeness.add_reading(subject)
    completeness.leave_out(UNREADABLE, sum(map(unreadable_lines, expected)))
    completeness.add_verdicts(rows)
    objections, skipped = gate.problems(rows, completeness), completeness.omissions
    now_passing = [r["kernel"] for r in rows if r["verdict"] == "pass" and r["kernel"] in known]
    if now_passing:
        log.warning("listed as known failures, but now passing: %s", ", ".join(now_passing))
    write_junit(
        junit_xml.document(rows, completeness.incomplete_kernels, objections, skipped, *sources)
    )
    frame = pl.DataFrame(pa.Table.from_pylist(rows, SCHEMA))
    return Check(frame, sources, (*objections,), (*now_passing,), (*skipped,))


def _verdicts(
    run: Run, profile: Profile, names: list[str], known: dict[str, list[Known]], expected: list[Run]
) -> list[Verdict]:
    missing = _missing(run, expected[0], names) if expected else Counter()
    found = {row["kernel"]: row for row in run_verdicts.verdicts(run, profile, names)}
    rows = []
    for name in names:
        row = found.get(name) or gate.without_lanes(name)
        if name in run.failures:
            row = gate.as_failed_run(row, run.failures[name])
        if name in known:
            row = with_known_failures(row, known[name], run, profile)
        if lanes := missing[name]:  # No entry excuses a log that was cut short.
            row |= {"verdict": "fail", "note": f"it lacks {plural(lanes, 'expected lane')}"}
        rows.append(row)
    return rows


def _missing(run: Run, expected: Run, names: list[str]) -> Counter[str]:
    if bool(run.sweep) != bool(expected.sweep):
        raise InputError("--expect cannot hold a sweep against a sample, or a sample against one")
    if run.sweep:
        found, _ = sweep_diff.differing_blocks(run, expected, names)
    else:
        sides = [(lanes.only(names) for lanes in each.batches()) for each in (run, expected)]
        found = compare([run, expected], [*sides], False, 0).summary
    return sweep_diff.lanes_by_kernel(found.filter(pl.col("class") == Class.ONLY_RIGHT.value))
