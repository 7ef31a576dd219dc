"""Devices, and the choice of one."""

import functools
import importlib
import importlib.util
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import cast

from ..exceptions import InputError, SystemFailure, how_to_install
from ..parallel import child
from .contract import Backend, Device, Program, Session, UserSource, Variant

__all__ = [
    "BACKENDS",
    "Device",
    "Program",
    "Session",
    "Survey",
    "UserSource",
    "Variant",
    "connect",
    "devices_of",
    "list_devices",
    "listed_apart",
    "matching",
    "survey",
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Registration:
    module: str
    #: For an optional backend, the package that the extra of the backend's name installs.
    needs: str | None = None


#: In order of preference. A backend is imported only when it is needed.
BACKENDS = {
    "opencl": Registration(".opencl"),
    "cuda": Registration(".cuda", needs="cupy"),
    "webgpu": Registration(".webgpu", needs="wgpu"),
    "numpy": Registration(".numpy_device"),
}

LISTING_TIMEOUT_S = 60.0

_TYPES_BEST_FIRST = ("discrete", "integrated", "accelerator", "cpu")
_UNLISTED = "the %s backend could not list its devices: %s"


@dataclass(frozen=True)
class Survey:
    #: Best first, and each once.
    devices: list[Device] = field(default_factory=list)
    #: Why each backend that has no device has none, and what to install.
    absent: dict[str, str] = field(default_factory=dict)
    #: What became of each backend whose driver crashed or hung.
    crashed: dict[str, str] = field(default_factory=dict)


def survey(timeout_s: float = LISTING_TIMEOUT_S) -> Survey:
    """Ask every backend for its devices, with no driver loaded into this process."""
    with ThreadPoolExecutor(len(BACKENDS)) as pool:
        answers = {name: pool.submit(_devices_apart, name, timeout_s) for name in BACKENDS}
    found = Survey()
    for name, answer in answers.items():
        try:
            found.devices.extend(answer.result())
        except child.Crash as crash:
            log.warning(_UNLISTED, name, crash)
            found.crashed[name] = str(crash)
        except SystemFailure as failure:
            found.absent[name] = str(failure)
    return replace(found, devices=_each_once(_best_first(found.devices)))


def list_devices() -> Iterator[Device]:
    """The devices to try when none is named, best first. No backend is asked before its turn."""
    offered = functools.cache(_offered_by)
    for kind in _TYPES_BEST_FIRST:
        for name in BACKENDS:
            yield from (device for device in offered(name) if device.type == kind)


def connect(wanted: str | None = None) -> Session:
    """Open the best working device that fits `BACKEND`, `BACKEND:NAME` or `BACKEND:#INDEX`."""
    failure = None
    for device in list_devices() if wanted is None else matching(wanted):
        if failure:
            log.warning("%s", failure)
        try:
            session = _backend(device.backend).connect(device)
        except SystemFailure as reason:
            failure = reason
            continue
        if wanted is None and device.backend == "numpy":
            log.warning("no GPU or OpenCL device can run a kernel, so the numpy device is used")
        return session
    raise failure or SystemFailure("no device was found")


def devices_of(name: str) -> list[Device]:
    """As one backend lists them. Raises SystemFailure, saying why, if it has none."""
    _require_extra(name)
    try:
        return _backend(name).devices()
    except ImportError as missing:
        raise SystemFailure(f"the {name} backend cannot be loaded: {missing}") from None


def listed_apart(name: str) -> list[Device]:
    """A backend's devices, best first, or none. Its driver is not loaded into this process."""
    try:
        return _best_first(_devices_apart(name, LISTING_TIMEOUT_S))
    except child.Crash as crash:
        log.warning(_UNLISTED, name, crash)
    except SystemFailure:
        pass
    return []


def _offered_by(name: str) -> list[Device]:
    """Nobody asked for an optional backend, so it may not crash the command or add noise to it.

    It offers only GPUs: its CPU device is an emulator, which says little about the machine.
    """
    if BACKENDS[name].needs is not None:
        return [device for device in listed_apart(name) if device.type != "cpu"]
    try:
        return _each_once(devices_of(name))
    except SystemFailure as failure:
        log.warning("%s", failure)
    return []


def matching(wanted: str) -> list[Device]:
    """The devices that fit `BACKEND`, `BACKEND:NAME` or `BACKEND:#INDEX`, best first."""
    name, _, part = (word.strip().lower() for word in wanted.partition(":"))
    if name not in BACKENDS:
        raise InputError(
            f"unknown device {wanted!r}: expected all, BACKEND or BACKEND:part of its name, where "
            f"BACKEND is one of {', '.join(BACKENDS)}. `ulpmap devices` lists them."
        )
    devices = _best_first(devices_of(name))
    exact = [d for d in devices if part in (d.name.lower(), d.api, f"#{d.index}")]
    by_name = [d for d in devices if part in d.name.lower()]
    by_driver = [d for d in devices if part in f"{d.platform or ''} {d.driver}".lower().split()]
    if matches := exact or by_name or by_driver:
        return _each_once(matches)
    names = ", ".join(f"#{d.index} {d.name!r} ({d.driver})" for d in devices)
    raise InputError(f"unknown device {wanted!r}: the {name} devices here are {names}")


def _best_first(devices: Iterable[Device]) -> list[Device]:
    return sorted(devices, key=lambda device: _TYPES_BEST_FIRST.index(device.type))


def _each_once(devices: Iterable[Device]) -> list[Device]:
    """A driver that is registered twice lists its devices twice, alike but for their numbers."""
    firsts: dict[Device, Device] = {}
    for device in devices:
        firsts.setdefault(replace(device, index=0), device)
    return list(firsts.values())


def _devices_apart(name: str, timeout_s: float) -> list[Device]:
    _require_extra(name)  # Which needs no process of its own.
    return child.call(devices_of, name, timeout_s=timeout_s)


def _require_extra(name: str) -> None:
    package = BACKENDS[name].needs
    if package and not importlib.util.find_spec(package):
        raise SystemFailure(
            f"the {name} backend needs the package {package}: {how_to_install(name)}"
        )


def _backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(BACKENDS[name].module, __name__))
