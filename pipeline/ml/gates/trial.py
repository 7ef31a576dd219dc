"""The record of one config of one candidate on one device. An admitted one is a certificate."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .. import ops
from ..ops.key import Key

GATES = ("oracle", "layout", "shapes", "timing", "replay", "cache_key")
PASS, FAIL, NOT_RUN = "pass", "fail", "not_run"

#: The one problem that counts on other devices too.
NUMERICAL = "numerical"
LATENCY = "latency"

#: How the reason for a rejection under the strict matrix ends, if that is so.
PRACTICAL_ADMITS = "`--tolerance practical` would admit it."

#: A device's name and its driver.
Place = tuple[str, str]


@dataclass(frozen=True)
class Gate:
    gate: str
    result: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """docs/reference/ml.md says what each field holds."""

    trial_id: str
    backend: str
    op: str
    dtype: str
    shape: str
    batch: int
    quant: str
    candidate: str
    candidate_id: str
    config: str
    device: str
    driver: str
    host: str
    tried_at: datetime
    tolerance: str
    tolerance_id: str
    oracle_version: int
    tier: int
    oracle_device: str | None
    admitted: bool
    problem: str | None
    reason: str | None
    gates: list[Gate] = field(repr=False)
    layouts: list[str]
    shapes: list[str] = field(repr=False)
    elements: int
    tier4_elements: int
    violations: int
    incomparable: int
    max_ulp: int | None
    golden_max_ulp: int | None
    worst: str | None
    worst_bits: int | None
    worst_golden_bits: int | None
    switches: str = field(repr=False)
    timeout_s: float
    latency_budget_ns: int | None
    build_ns: int | None = None
    cold_ns: int | None = None
    warm_ns: int | None = None
    samples_ns: list[int] = field(default_factory=list, repr=False)
    clock: str | None = None
    imported_from: str | None = None
    rank: int | None = None
    worst_abs_error: float | None = None
    worst_rel_error: float | None = None
    allowance_used: float | None = None
    batch_invariant: bool | None = None
    reads: str | None = field(default=None, repr=False)

    @property
    def key(self) -> Key:
        return Key(self.backend, self.op, self.dtype, self.shape, self.batch, self.quant)

    @property
    def is_current(self) -> bool:
        """Whether today's gates for its op judged it."""
        return self.oracle_version == ops.VERSIONS.get(self.key.op_name)

    @property
    def place(self) -> Place:
        return self.device, self.driver

    @property
    def subject(self) -> tuple[str, str]:
        """What was judged."""
        return self.candidate_id, self.config

    @property
    def parameters(self) -> dict[str, Any]:
        """The config."""
        return dict(json.loads(self.config))

    @property
    def label(self) -> str:
        return " ".join([self.candidate, *(f"{n}={v}" for n, v in self.parameters.items())])

    def is_own(self, here: Place | None) -> bool:
        """Whether it was judged and timed on this device, with this driver."""
        return self.imported_from is None and self.place == here
