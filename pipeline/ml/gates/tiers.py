"""The four tiers of golden output, and computing it at the highest tier that the machine has."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from ... import backends
from ...backends import Device
from ...exceptions import InputError, SystemFailure
from ...floats import Bits
from ..candidates import discovery
from ..candidates.candidate import Candidate
from ..candidates.worker import Worker
from ..ops.cases import Case
from ..ops.key import Key
from ..ops.operands import stored, values_of
from ..ops.reference import Reference, reference
from .golden import Allowance, Golden

log = logging.getLogger(__name__)

TIERS = {1: "metal", 2: "cuda", 3: "vulkan", 4: "theoretical"}
THEORETICAL = 4

_ALIASES = {"apple": 1, "exact": 4}
_TIMEOUT_S = 300


@dataclass(frozen=True)
class GoldenOutputs:
    tier: int
    #: The hardware that gave the golden outputs, or None at tier 4.
    device: Device | None
    by_case: Mapping[Case, Golden]


def tier_named(name: str | int | None) -> int | None:
    known = {**{str(n): n for n in TIERS}, **{word: n for n, word in TIERS.items()}, **_ALIASES}
    if name is not None and str(name).strip().lower() not in known:
        listed = ", ".join(f"{number} ({word})" for number, word in TIERS.items())
        raise InputError(f"expected --oracle to be one of {listed}; found {name!r}")
    return known.get(str(name).strip().lower())


def tier_of(device: Device) -> int | None:
    if device.api == "metal":
        return 1 if device.name.startswith("Apple") else None
    return {"cuda": 2, "vulkan": 3}.get(device.api)


def golden_devices(devices: Sequence[Device], forced: int | None) -> list[Device]:
    """The devices for golden outputs, best first. A CPU counts only if its tier is forced."""
    fitting = [
        device
        for device in devices
        if tier_of(device) and (tier_of(device) == forced if forced else device.type != "cpu")
    ]
    return sorted(fitting, key=lambda device: (tier_of(device), device.type == "cpu"))


def golden_outputs(
    key: Key, cases: Sequence[Case], allowance: Allowance, forced: int | None
) -> GoldenOutputs:
    # Cases that differ only in layout have the same operands.
    distinct = {id(case.operands): case for case in cases}
    with ThreadPoolExecutor(1) as pool:
        exact = pool.submit(lambda: [_reference(key, case) for case in distinct.values()])
        device, outputs = _hardware_outputs(key, list(distinct.values()), forced)
    goldens = {
        operands: Golden.of(allowance, right, outputs.get(case))
        for (operands, case), right in zip(distinct.items(), exact.result(), strict=True)
    }
    tier = device and tier_of(device)
    return GoldenOutputs(
        tier or THEORETICAL, device, {case: goldens[id(case.operands)] for case in cases}
    )


def _reference(key: Key, case: Case) -> Reference:
    values = values_of(key, case.operands)
    return reference(key, values, is_exact=case.is_exact, is_random=case.is_random)


def _hardware_outputs(
    key: Key, cases: Sequence[Case], forced: int | None
) -> tuple[Device | None, dict[Case, Bits]]:
    """Compute float32 outputs on the best hardware that works. At tier 4 there are none."""
    for device in _hardware(forced):
        # Float32 holds every f16, bf16 and quantised weight exactly.
        wide = key._replace(backend=device.backend, dtype="f32", quant="none")
        kernels = discovery.shipped(wide, is_strict=True)
        if not kernels and forced:
            raise InputError(f"tier {forced} has no kernel for {key.op_name}: use --oracle 4")
        try:
            if kernels:
                return device, _run_kernel(kernels[0], device, key, wide, cases)
        except SystemFailure as failure:
            message = f"computing the golden output failed on {device.name}: {failure}"
            if forced:
                raise SystemFailure(message) from None
            log.warning("a lower tier is used, because %s", message)
    if forced not in (None, THEORETICAL):
        raise SystemFailure(
            f"tier {forced} needs a {TIERS[forced or 0]} device, and `ulpmap devices` lists none"
        )
    return None, {}


def _hardware(forced: int | None) -> Iterator[Device]:
    """Ask a backend only once it is needed. No machine has both Metal and CUDA."""
    for backend, tiers in (("cuda", (2,)), ("webgpu", (1, 3))):
        if forced is None or forced in tiers:
            yield from golden_devices(backends.list_in_child(backend), forced)


def _run_kernel(
    accurate: Candidate, device: Device, key: Key, wide: Key, cases: Sequence[Case]
) -> dict[Case, Bits]:
    outputs = {}
    with closing(Worker(wide, device, _TIMEOUT_S)) as worker:
        worker.build(accurate.bundle, accurate.configs(wide)[0])
        for case in cases:
            operands = stored(wide, values_of(key, case.operands))
            outputs[case] = worker.run(Case(case.name, case.sizes, operands)).out
    return outputs
