"""The record of one config of one candidate on one device. An admitted one is a certificate."""

import functools
import json
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from ..ops import versions
from ..ops.interface import Interface
from ..ops.key import Key

GATES = ("oracle", "layout", "shapes", "timing", "replay", "cache_key")
PASS, FAIL, NOT_RUN = "pass", "fail", "not_run"

#: The one problem that counts on other devices too.
NUMERICAL = "numerical"
LATENCY = "latency"

#: The reason for a rejection under `strict` ends in this text if `practical` would admit it.
PRACTICAL_ADMITS = "`--tolerance practical` would admit it."

#: A device's name and its driver.
DeviceId = tuple[str, str]


# The ranges of the warehouse's columns. They are checked when a cache file is read.
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
FloatBits = Annotated[int, Meta(ge=0, lt=2**32)]
Moment = Annotated[datetime, Meta(tz=True)]


_interface_from = functools.lru_cache(maxsize=1024)(Interface.from_text)


def stored_key(op_interface: str | None, key: Key) -> Key:
    return key.knowing(_interface_from(op_interface)) if op_interface else key


class Gate(Struct, frozen=True, forbid_unknown_fields=True):
    gate: str
    result: str
    detail: str


class Bucket(Struct, frozen=True, forbid_unknown_fields=True):
    """A part of a range that is timed on its own, so that it may have a winner of its own."""

    #: The part's last length along the key's first range.
    last: Count
    #: The shape that was timed.
    shape: str
    warm_ns: Count | None = None
    rank: Count | None = None


class Trial(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields are the stored columns, in order. docs/reference/ml.md says what each holds."""

    trial_id: str
    backend: str
    op: str
    dtype: str
    shape: str
    batch: Count
    quant: str
    candidate: str
    candidate_id: str
    config: str
    device: str
    driver: str
    host: str
    tried_at: Moment
    tolerance: str
    tolerance_id: str
    oracle_version: Count
    tier: Count
    oracle_device: str | None
    admitted: bool
    problem: str | None
    reason: str | None
    gates: list[Gate]
    layouts: list[str]
    shapes: list[str]
    elements: Count
    tier4_elements: Count
    violations: Count
    incomparable: Count
    max_ulp: Count | None
    golden_max_ulp: Count | None
    worst: str | None
    worst_bits: FloatBits | None
    worst_golden_bits: FloatBits | None
    switches: str
    timeout_s: float
    latency_budget_ns: Count | None
    build_ns: Count | None = None
    cold_ns: Count | None = None
    warm_ns: Count | None = None
    samples_ns: list[int] = []
    clock: str | None = None
    imported_from: str | None = None
    rank: Count | None = None
    # Format 2 added the rest.
    worst_abs_error: float | None = None
    worst_rel_error: float | None = None
    allowance_used: float | None = None
    batch_invariant: bool | None = None
    reads: str | None = None
    buckets: list[Bucket] | None = None
    op_interface: str | None = None

    def __repr__(self) -> str:
        verdict = "admitted" if self.admitted else f"rejected ({self.reason})"
        return f"<Trial of {self.label} for {self.key} on {self.device}: {verdict}>"

    @property
    def key(self) -> Key:
        key = Key(self.backend, self.op, self.dtype, self.shape, self.batch, self.quant)
        return stored_key(self.op_interface, key)

    @property
    def is_current(self) -> bool:
        """Whether the trial was judged under this ulpmap's version of its op."""
        return self.oracle_version == self.current_version

    @property
    def current_version(self) -> int | None:
        return versions().get("@" if self.op_interface else self.op.partition("(")[0])

    @property
    def slowest_ns(self) -> int | None:
        """The warm time, or for a range that of its slowest bucket."""
        times = [self.warm_ns, *(bucket.warm_ns for bucket in self.buckets or ())]
        return max((ns for ns in times if ns is not None), default=None)

    def in_bucket(self, length: int) -> "Trial":
        """The trial with the time and the rank of the bucket that holds this length."""
        bucket = next((each for each in self.buckets or () if length <= each.last), None)
        return structs.replace(self, warm_ns=bucket.warm_ns, rank=bucket.rank) if bucket else self

    @property
    def device_id(self) -> DeviceId:
        return self.device, self.driver

    @property
    def config_id(self) -> tuple[str, str]:
        """The `id` of the `CandidateConfig` that was judged."""
        return self.candidate_id, self.config

    @property
    def parameters(self) -> dict[str, Any]:
        """The config, as a dict."""
        return dict(json.loads(self.config))

    @property
    def label(self) -> str:
        return " ".join([self.candidate, *(f"{n}={v}" for n, v in self.parameters.items())])

    def is_own(self, here: DeviceId | None) -> bool:
        """Whether the trial ran on the device and driver `here`, and was not imported."""
        return self.imported_from is None and self.device_id == here
