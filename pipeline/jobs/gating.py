"""`check`: whether a run is within a tolerance profile."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from ..exceptions import InputError
from ..floats.distance import Class
from ..formats import Notation
from ..verdicts import DEFAULT, SCHEMA, Tally, Verdict, gate, junit_xml, load_profile
from ..verdicts.known_failures import Known, read_known_failures
from ..warehouse import Run, judging
from . import sweep_diffing
from .exporting import writing
from .lane_diffing import compare
from .notes import plural
from .resolving import Location, RunName, chosen_kernels, describe, opened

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

    @property
    def passed(self) -> bool:
        return not self.objections


def check(
    run: RunName,
    *,
    profile: Location = None,
    kernels: Sequence[str] = (),
    known_failures: Location = None,
    expect: RunName | None = None,
    allow_rejects: bool = False,
    junit: Location = None,
    values: Notation | None = None,
    warehouse: Location = None,
) -> Check:
    """Judge each kernel by a shipped profile or a file; by default, the one for the run's language.

    A kernel that lacks any of the lanes of `expect` fails. `junit` names an XML file to write.
    """
    if run == expect == "-":
        raise InputError("only one of the two runs can come from standard input")
    with ExitStack() as stack:
        subject = stack.enter_context(opened(run, warehouse, values))
        if subject.provenance.kind != "device":
            raise InputError("expected a device's run; found a reference, which would always pass")
        held_to = load_profile(profile or DEFAULT, subject.provenance)
        known = {}
        if known_failures is not None:
            known = read_known_failures(Path(known_failures), subject.provenance, held_to.name)
        expected = (
            [] if expect is None else [stack.enter_context(opened(expect, warehouse, values))]
        )
        names = chosen_kernels(kernels, [subject, *expected], subject.failures)
        missing = _missing(subject, expected[0], names) if expected else {}
        found = {row["kernel"]: row for row in judging.verdicts(subject, held_to, names)}
        sources = describe(run, subject), str(held_to)

    rows = [_row(name, found.get(name), subject, known.get(name), missing) for name in names]
    rows = gate.ranked(rows)
    objections = gate.objections(rows)
    if subject.set_aside and not allow_rejects:
        lines = plural(subject.set_aside, "line")
        objections.append(f"{lines} of the file could not be read (see --allow-rejects)")
    now_passing = [r["kernel"] for r in rows if r["verdict"] == "pass" and r["kernel"] in known]
    if now_passing:
        log.warning("listed as known failures, but now passing: %s", ", ".join(now_passing))
    if junit is not None:
        with writing(Path(junit), [run, expect, profile, known_failures]) as path:
            path.write_bytes(junit_xml.document(rows, objections, *sources))
    frame = pl.DataFrame(pa.Table.from_pylist(rows, SCHEMA))
    return Check(frame, sources, (*objections,), (*now_passing,))


def _row(
    name: str, found: Verdict | None, run: Run, known: Known | None, missing: Mapping[str, int]
) -> Verdict:
    row = found or Tally(name).row("none")
    if name in run.failures:
        row |= {"verdict": "fail", "note": f"it did not run: {run.failures[name]}"}
    if known:
        row = known.applied_to(row)
    if lanes := missing.get(name):  # No entry excuses a log that was cut short.
        row |= {"verdict": "fail", "note": f"it lacks {plural(lanes, 'expected lane')}"}
    return row


def _missing(run: Run, expected: Run, names: list[str]) -> Counter[str]:
    if bool(run.sweep) != bool(expected.sweep):
        raise InputError("--expect cannot hold a sweep against a sample, or a sample against one")
    if run.sweep:
        found, _ = sweep_diffing.differing_blocks(run, expected, names)
    else:
        sides = [(lanes.only(names) for lanes in each.batches()) for each in (run, expected)]
        found = compare([run, expected], [*sides], False, 0).summary
    lacking = found.filter(pl.col("class") == Class.ONLY_RIGHT.value)
    return Counter(dict(lacking.group_by("kernel").agg(pl.sum("lanes")).iter_rows()))
