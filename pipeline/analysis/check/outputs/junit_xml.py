"""Verdicts as JUnit XML, which CI systems show."""

import re
from collections.abc import Collection
from typing import NamedTuple
from xml.etree import ElementTree

from ..judging.tally import Verdict
from ..run_check import Check

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"fail": "failure", "known_failure": "skipped", "unjudged": "skipped"}
_GATE = "the gate"


class _Case(NamedTuple):
    name: str
    #: `failure`, `error` or `skipped`. None if it passed.
    tag: str | None
    text: str


def document(result: Check, incomplete: Collection[str]) -> bytes:
    """A case for each kernel, and one for the gate, which can fail though no kernel does.

    The `incomplete` kernels had to be judged and were not, so their cases fail.
    """
    cases = [
        _Case(
            row["kernel"],
            "failure" if row["kernel"] in incomplete else _TAGS.get(row["verdict"]),
            _evidence(row),
        )
        for row in result.rows.to_dicts()
    ]
    cases.append(_Case(_GATE, None if result.passed else "failure", "; ".join(result.objections)))
    run, profile = result.sources
    return _suite(run, [("profile", profile), *(("left_out", s) for s in result.skipped)], cases)


def error_document(run: str, message: str) -> bytes:
    """The document for a check that ended before it reached any verdict."""
    return _suite(run, [], [_Case(_GATE, "error", message)])


def _suite(name: str, properties: list[tuple[str, str]], cases: list[_Case]) -> bytes:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=name, tests=str(len(cases)))
    tags = [case.tag for case in cases]
    for total, counted in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(tags.count(counted)))
    listed = ElementTree.SubElement(suite, "properties")
    for key, value in properties:
        ElementTree.SubElement(listed, "property", name=key, value=value)
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname="ulpmap.check", name=case.name
        )
        if case.tag:
            ElementTree.SubElement(element, case.tag, message=case.text)
        elif case.text:
            ElementTree.SubElement(element, "system-out").text = case.text
    ElementTree.indent(suites)
    text = ElementTree.tostring(suites, "unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'.encode()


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
