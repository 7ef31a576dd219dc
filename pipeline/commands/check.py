"""`check`: whether a run is within a tolerance profile."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from ..analysis.check import load_profile
from ..analysis.check.known_failures import read_known_failures
from ..analysis.check.outputs import junit_xml
from ..analysis.check.run_check import Check, check_run
from ..analysis.completeness import Completeness, waivers
from ..corpus import ReadOptions
from ..exceptions import InputError, UlpmapError
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened
from ..warehouse import Run
from ..warehouse.output_files import output_file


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
    """Judge each kernel by a shipped profile or a file. The default follows the run's language.

    A kernel that lacks any of the lanes of `expect` fails. `junit` names an XML file to write.
    """

    def write_junit(document: bytes) -> None:
        if junit is not None:
            with output_file(Path(junit), [run, expect, profile, known_failures]) as path:
                path.write_bytes(document)

    # Even if this check is killed, CI must not find an earlier check's file and show that instead.
    name = run.run_id if isinstance(run, Run) else str(run)
    if junit is not None and Path(junit).is_file():
        write_junit(junit_xml.error_document(name, "the check did not finish"))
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
                raise InputError("expected a device's run; found a reference, which always passes")
            rules, known = load_profile(profile or "default", subject.provenance), {}
            if known_failures is not None:
                known = read_known_failures(Path(known_failures), subject.provenance, rules.name)
            names = chosen_kernels(kernels, [subject, *expected], subject.failures)
            waived = waivers(allow_rejects, allow_unknown_kernels)
            completeness = Completeness(names if kernels else (), waived)
            source = describe(run, subject)
            result = check_run(subject, source, rules, names, known, completeness, *expected)
        except UlpmapError as failure:
            write_junit(junit_xml.error_document(name, str(failure)))
            raise
    write_junit(junit_xml.document(result, completeness.incomplete_kernels))
    return result
