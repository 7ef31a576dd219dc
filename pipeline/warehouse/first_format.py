"""What the first release can read. A fact that holds anything more is stored in format 2.

That release fails on an unknown field in a provenance, a sweep's settings or an arrival. It ignores
other additions to a fact, which is safe only if they do not change the fact's meaning.
"""

from collections.abc import Mapping
from typing import Any

_PROVENANCE = {
    "backend", "device", "device_type", "driver", "api", "language", "compiler", "options", "width",
    "launch_size", "form", "source_hash", "host", "captured_at", "labels", "source", "failures",
}  # fmt: skip
_SWEEP = {"range", "order", "seed", "search_lanes", "oracle_version"}
_ARRIVAL = {
    "file", "bytes", "sha256", "settings", "run_ids", "lanes", "rejected", "skipped", "grew_from",
    "superseded", "files",
}  # fmt: skip


def can_hold(kind: str, body: Mapping[str, Any]) -> bool:
    if kind == "run":
        return (
            body["dtype"] == "f32"
            and "kernel_versions" not in body
            and _PROVENANCE.issuperset(body["provenance"])
            and _SWEEP.issuperset(body["sweep"] or ())
        )
    if kind == "arrival":
        return _ARRIVAL.issuperset(body)
    if kind == "tuning":  # A trial's new fields are in its data file, so the body says so.
        return "format" not in body
    return kind in ("retirement", "suite", "failure", "acceptance")
