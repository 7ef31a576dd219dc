"""The four oracle tiers, and the golden outputs of the highest that is there."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from .. import backends
from ..backends import Device
from ..candidates import finding
from ..candidates.worker import Worker
from ..exceptions import InputError, SystemFailure
from ..floats.bits import Bits
from ..ops.cases import Case
from ..ops.key import Key
from ..ops.reference import reference
from ..ops.storage import stored, values_of
from .golden import Allowance, Golden

log = logging.getLogger(__name__)

TIERS = {1: "metal", 2: "cuda", 3: "vulkan", 4: "theoretical"}
THEORETICAL = 4

_ALIASES = {"apple": 1, "exact": 4}
_TIMEOUT_S = 300


@dataclass(frozen=True)
class Oracle:
    tier: int
    #: The hardware that gave the golden outputs.
    device: Device | None
    goldens: Mapping[Case, Golden]


def tier_named(name: str | int | None) -> int | None:
    known = {**{str(n): n for n in TIERS}, **{word: n for n, word in TIERS.items()}, **_ALIASES}
    if name is not None and str(name).strip().lower() not in known:
        listed = ", ".join(f"{number} ({word})" for number, word in TIERS.items())
        raise InputError(f"expected the oracle {listed}; found {name!r}")
    return known.get(str(name).strip().lower())


def tier_of(device: Device) -> int | None:
    if device.api == "metal":
        return 1 if device.name.startswith("Apple") else None
    return {"cuda": 2, "vulkan": 3}.get(device.api)


def offered(devices: Sequence[Device], forced: int | None) -> list[Device]:
    """Best first. A software rasteriser counts only when its tier is asked for."""
    fitting = [
        device
        for device in devices
        if tier_of(device) and (tier_of(device) == forced if forced else device.type != "cpu")
    ]
    return sorted(fitting, key=lambda device: (tier_of(device), device.type == "cpu"))


def oracle_for(key: Key, cases: Sequence[Case], allowance: Allowance, forced: int | None) -> Oracle:
    for device in _hardware(forced):
        try:
            outputs = _outputs(device, key, cases)
        except SystemFailure as failure:
            if forced:
                raise SystemFailure(f"the oracle failed on {device.name}: {failure}") from None
            log.warning("the oracle failed on %s, so a lower tier serves: %s", device, failure)
            continue
        goldens = _goldens(key, cases, allowance, outputs)
        return Oracle(tier_of(device) or THEORETICAL, device, goldens)
    if forced not in (None, THEORETICAL):
        raise SystemFailure(
            f"tier {forced} needs a {TIERS[forced or 0]} device, and `ulpmap devices` lists none"
        )
    return Oracle(THEORETICAL, None, _goldens(key, cases, allowance, {}))


def _hardware(forced: int | None) -> Iterator[Device]:
    """No backend is asked before its turn. Metal and CUDA are never on one machine."""
    for backend, tiers in (("cuda", (2,)), ("webgpu", (1, 3))):
        if forced is None or forced in tiers:
            yield from offered(backends.listed_apart(backend), forced)


def _outputs(device: Device, key: Key, cases: Sequence[Case]) -> dict[Case, Bits]:
    """From our own kernel, in float32, which holds every f16, bf16 and quantised weight."""
    wide = key._replace(backend=device.backend, dtype="f32", quant="none")
    accurate = finding.shipped(wide, is_strict=True)[0]
    outputs = {}
    with closing(Worker(wide, device, _TIMEOUT_S)) as worker:
        worker.build(accurate.bundle, accurate.configs(wide)[0])
        for case in cases:
            operands = stored(wide, values_of(key, case.operands))
            outputs[case] = worker.run(Case(case.name, case.sizes, operands)).out
    return outputs


def _goldens(
    key: Key, cases: Sequence[Case], allowance: Allowance, outputs: Mapping[Case, Bits]
) -> dict[Case, Golden]:
    shared: dict[int, Golden] = {}  # Cases that differ only in layout have the same operands.
    for case in cases:
        if id(case.operands) not in shared:
            values = values_of(key, case.operands)
            exact = reference(key, values, is_exact=case.is_exact, is_random=case.is_random)
            shared[id(case.operands)] = Golden.of(allowance, exact, outputs.get(case))
    return {case: shared[id(case.operands)] for case in cases}
