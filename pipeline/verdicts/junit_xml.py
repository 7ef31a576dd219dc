"""Verdicts as JUnit XML, which CI systems show."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from .tally import Verdict

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"fail": "failure", "known_failure": "skipped", "unjudged": "skipped"}


def document(rows: Sequence[Verdict], objections: Sequence[str], run: str, profile: str) -> bytes:
    """A case for each kernel, and one for the gate, which can fail though no kernel does."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=run)
    properties = ElementTree.SubElement(suite, "properties")
    ElementTree.SubElement(properties, "property", name="profile", value=profile)
    cases = [(row["kernel"], _TAGS.get(row["verdict"]), _evidence(row)) for row in rows]
    cases.append(("the gate", "failure" if objections else None, "; ".join(objections)))
    for name, tag, text in cases:
        case = ElementTree.SubElement(suite, "testcase", classname="ulpmap.check", name=name)
        if tag:
            ElementTree.SubElement(case, tag, message=text)
        elif text:
            ElementTree.SubElement(case, "system-out").text = text
    tags = [tag for _, tag, _ in cases]
    counts = {
        "tests": len(tags),
        "failures": tags.count("failure"),
        "skipped": tags.count("skipped"),
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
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
