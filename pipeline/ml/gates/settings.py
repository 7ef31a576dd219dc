"""What all the trials of one command share: their settings, cases and golden outputs."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

from ...backends import Device
from ...exceptions import InputError
from ..candidates import device_choice
from ..candidates.candidate import CandidateConfig, ConfigId
from ..ops.cases import Case, CaseMaker, Cases, require_size_limit
from ..ops.key import Key
from ..ops.tolerances import Tolerances
from .golden import Allowance
from .scores import ScoreCache
from .tiers import GoldenOutputs, golden_outputs, tier_named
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
        key: Key,
        tolerances: Tolerances,
        oracle: str | int | None,
        device: str | None,
        timeout: float,
        latency: str | None,
    ) -> Self:
        """Check the options of `admit` and `tune`, and then find the device."""
        require_size_limit(key)
        tolerances.limit(key.op_name)
        if not (math.isfinite(timeout) and 0 < timeout <= 86400):
            raise InputError(f"expected a --timeout over 0 s and at most a day; found {timeout}")
        tier, budget_ns = tier_named(oracle), None if latency is None else _parse_latency(latency)
        found = device_choice.device_for(key.backend, device)
        return cls(key, found, tolerances, tier, float(timeout), budget_ns)

    @property
    def device_id(self) -> DeviceId:
        return self.device.name, self.device.driver


@dataclass(frozen=True)
class CaseSet:
    """Every config's cases, with their golden outputs."""

    cases: Mapping[ConfigId, Cases]
    golden: GoldenOutputs
    scores: ScoreCache = field(default_factory=dict)


def prepare_cases(settings: TrialSettings, configs: Sequence[CandidateConfig]) -> CaseSet:
    key, by_config, judged = settings.key, {}, dict[Case, None]()
    with ThreadPoolExecutor(1) as pool:
        device_check = pool.submit(device_choice.require_working, settings.device)
        maker = CaseMaker(key, extremes=settings.tolerances.extremes)
        unconstrained = functools.cache(maker.cases)
        for each in configs:
            bundle = each.candidate.bundle
            fits = functools.partial(each.candidate.accepts, key, each.config)
            cases = maker.cases(fits) if bundle.size_constraints else unconstrained()
            by_config[each.id] = cases
            laid_out = (case for layout in bundle.layouts for case in cases.layouts[layout])
            judged |= dict.fromkeys([*cases.directed, *cases.shapes, *laid_out])
        allowance = Allowance.of(key, settings.tolerances)
        golden = golden_outputs(key, list(judged), allowance, settings.tier)
    device_check.result()
    return CaseSet(by_config, golden)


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
