"""What all the trials of one key share: the device, the limits and the tier."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...backends import Device
from ...exceptions import InputError
from ..candidates import device_choice
from ..ops.cases import require_size_limit
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .tiers import tier_named
from .trial import DeviceId

TIMEOUT_S = 60.0
_NS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True)
class TrialSettings:
    key: Key
    device: Device
    tolerances: Tolerances
    #: None stands for the highest tier that this machine has.
    tier: int | None
    timeout_s: float
    latency_budget_ns: int | None

    @classmethod
    def from_options(
        cls,
        keys: Sequence[Key],
        tolerances: Tolerances,
        oracle: str | int | None,
        device: str | None,
        timeout: float,
        latency: str | None,
    ) -> list[Self]:
        """Check the options of `admit` and `tune`, and then find the keys' one device."""
        for key in keys:
            require_size_limit(key)
            tolerances.limit(key.interface)
        if not (math.isfinite(timeout) and 0 < timeout <= 86400):
            raise InputError(f"expected a --timeout over 0 s and at most a day; found {timeout}")
        tier, budget_ns = tier_named(oracle), None if latency is None else _parse_latency(latency)
        found = device_choice.device_for(keys[0].backend, device)
        return [cls(key, found, tolerances, tier, float(timeout), budget_ns) for key in keys]

    @property
    def device_id(self) -> DeviceId:
        return self.device.name, self.device.driver


def duration_text(ns: int) -> str:
    unit = next((unit for unit, size in _NS.items() if ns >= size), "ns")
    return f"{ns / _NS[unit]:.4g} {unit}"


def _parse_latency(text: str) -> int:
    """Return the time in ns. The text must state its unit."""
    spelt = str(text).strip().lower().replace("\N{MICRO SIGN}", "u")
    match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?) ?([mun]?s)", spelt, re.ASCII)
    if not match or (ns := round(float(match[1]) * _NS[match[2]])) < 1:
        raise InputError(f"expected a latency such as 50us or 1.5ms; found {text!r}")
    return ns
