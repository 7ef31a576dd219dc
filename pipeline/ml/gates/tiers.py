"""The four tiers of golden output, and the highest hardware tier that the machine has."""

import logging
import threading
from collections.abc import Iterator, Sequence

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

log = logging.getLogger(__name__)

TIERS = {1: "metal", 2: "cuda", 3: "vulkan", 4: "theoretical"}
THEORETICAL = 4

_ALIASES = {"apple": 1, "exact": 4}
_TIMEOUT_S = 300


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


class HardwareTier:
    """A shipped kernel on the best hardware that works, which gives float32 golden outputs."""

    def __init__(self, key: Key, device: Device, kernel: Candidate, is_forced: bool) -> None:
        self.device, self._key, self._is_forced = device, key, is_forced
        self._wide = _widened(key, device)
        self._source = kernel.bundle, kernel.configs(self._wide)[0]
        self._worker: Worker | None = Worker(device, _TIMEOUT_S)
        self._lock = threading.Lock()

    @classmethod
    def best(cls, key: Key, first: Case, forced: int | None) -> "HardwareTier | None":
        """None stands for tier 4. A tier is chosen only if it can compute the `first` case."""
        if key.interface.is_users and forced is None:
            return None
        for device in _hardware(forced):
            kernels = discovery.shipped(_widened(key, device), is_strict=True)
            if not kernels and forced:
                raise InputError(f"tier {forced} has no kernel for {key.op}: use --oracle 4")
            if (
                kernels
                and (tier := cls(key, device, kernels[0], bool(forced))).output(first) is not None
            ):
                return tier
        if forced not in (None, THEORETICAL):
            raise SystemFailure(
                f"tier {forced} needs a {TIERS[forced or 0]} device, "
                f"and `ulpmap devices` lists none"
            )
        return None

    def output(self, case: Case) -> Bits | None:
        """The output for the case, or for its original. It is None once the hardware has failed."""
        operands = stored(self._wide, values_of(self._key, case.operands))
        with self._lock:
            if self._worker is None:
                return None
            try:
                self._worker.build(self._wide, *self._source)
                return self._worker.run(Case(case.name, case.original or case.sizes, operands)).out
            except SystemFailure as failure:
                self._worker.close()
                self._worker = None
                message = f"computing the golden output failed on {self.device.name}: {failure}"
        if self._is_forced:
            raise SystemFailure(message)
        log.warning("a lower tier is used, because %s", message)
        return None

    def close(self) -> None:
        with self._lock:
            if self._worker:
                self._worker.close()


def _widened(key: Key, device: Device) -> Key:
    """Float32 holds every f16, bf16 and quantised weight exactly."""
    return key.but(backend=device.backend, dtype="f32", quant="none")


def _hardware(forced: int | None) -> Iterator[Device]:
    """Ask a backend only once it is needed. No machine has both Metal and CUDA."""
    for backend, tiers in (("cuda", (2,)), ("webgpu", (1, 3))):
        if forced is None or forced in tiers:
            yield from golden_devices(backends.list_in_child(backend), forced)
