"""The results of a gate as JUnit XML, which CI systems show."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ....exceptions import UlpmapError
from ....query.run_names import Location
from ....warehouse.output_files import output_file
from ..judging.tally import Verdict
from ..run_check import Check

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"fail": "failure", "known_failure": "skipped", "unjudged": "skipped"}
_GATE = "the gate"


class Case(NamedTuple):
    name: str
    #: `failure`, `error` or `skipped`. None if it passed.
    tag: str | None
    text: str


class Suite(NamedTuple):
    name: str
    cases: Sequence[Case]
    properties: Sequence[tuple[str, str]] = ()


@contextmanager
def reporting(
    path: Location, command: str, subject: str, inputs: Iterable[object]
) -> Iterator[Callable[[Sequence[Suite]], None]]:
    """Yield a function that writes the file. If the block fails instead, the file has its error.

    Even if the process is killed, CI must not find an earlier result in the file and show that.
    """

    def write(suites: Sequence[Suite]) -> None:
        if path is not None:
            with output_file(Path(path), inputs) as draft:
                draft.write_bytes(_document(f"ulpmap.{command}", suites))

    def write_error(message: str) -> None:
        write([Suite(subject, [Case(_GATE, "error", message)])])

    if path is not None and Path(path).is_file():
        write_error(f"the {command} did not finish")
    try:
        yield write
    except UlpmapError as failure:
        write_error(str(failure))
        raise


def suite_of(result: Check) -> Suite:
    """A case for each kernel, and one for the gate, which can fail though no kernel does."""
    cases = [
        Case(
            row["kernel"],
            "failure" if row["kernel"] in result.incomplete else _TAGS.get(row["verdict"]),
            _evidence(row),
        )
        for row in result.rows.to_dicts()
    ]
    cases.append(Case(_GATE, None if result.passed else "failure", "; ".join(result.objections)))
    run, profile = result.sources
    return Suite(run, cases, [("profile", profile), *(("left_out", s) for s in result.skipped)])


def _evidence(row: Verdict) -> str:
    parts = [
        f"{row['verdict']}: {row['violations']:,} of {row['judged']:,} judged lanes violate",
        f"{row['unjudged']:,} unjudged",
        f"coverage {row['coverage']}",
    ]
    if row["worst_inputs"]:
        inputs = ", ".join(f"{bits:#010x}" for bits in row["worst_inputs"])
        parts.append(
            f"{row['kernel']}({inputs}) gave {row['worst_output']:#010x}, where "
            f"{row['allowed_low']:#010x} to {row['allowed_high']:#010x} is allowed"
        )
    return "; ".join(filter(None, [*parts, row["note"]]))


def _document(classname: str, suites: Sequence[Suite]) -> bytes:
    root = ElementTree.Element("testsuites")
    for name, cases, properties in suites:
        suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(cases)))
        tags = [case.tag for case in cases]
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(tags.count(tag)))
        listed = ElementTree.SubElement(suite, "properties")
        for key, value in properties:
            ElementTree.SubElement(listed, "property", name=key, value=value)
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", classname=classname, name=case.name)
            if case.tag:
                ElementTree.SubElement(element, case.tag, message=case.text)
            elif case.text:
                ElementTree.SubElement(element, "system-out").text = case.text
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'.encode()
