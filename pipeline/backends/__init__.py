"""Devices, and the choice of one."""

import importlib
import logging
from typing import cast

from ..exceptions import InputError, SystemFailure
from .contract import Backend, Device, Program, Session, UserSource, Variant

__all__ = [
    "BACKENDS",
    "Device",
    "Program",
    "Session",
    "UserSource",
    "Variant",
    "connect",
    "list_devices",
]

log = logging.getLogger(__name__)

#: Each backend's module, in order of preference. They are imported only when needed.
BACKENDS = {"opencl": ".opencl", "numpy": ".numpy_device"}

_TYPES_BEST_FIRST = ("discrete", "integrated", "accelerator", "cpu")


def list_devices() -> list[Device]:
    """Every device, best first. A backend that has none says why in a note."""
    found: list[Device] = []
    for name in BACKENDS:
        try:
            found += _devices_of(name)
        except SystemFailure as failure:
            log.warning("%s", failure)
    return found


def connect(wanted: str | None = None) -> Session:
    """Open the best working device that fits `BACKEND` or `BACKEND:part of its name`."""
    *preferred, last_resort = list_devices() if wanted is None else _matching(wanted)
    for device in preferred:
        try:
            return _backend(device.backend).connect(device)
        except SystemFailure as failure:
            log.warning("%s", failure)
    session = _backend(last_resort.backend).connect(last_resort)
    if wanted is None:
        log.warning(
            "no OpenCL device can run a kernel, so the %s device is used", last_resort.backend
        )
    return session


def _matching(wanted: str) -> list[Device]:
    name, _, part = (word.strip().lower() for word in wanted.partition(":"))
    if name not in BACKENDS:
        raise InputError(
            f"unknown device {wanted!r}: expected BACKEND or BACKEND:part of its name, where "
            f"BACKEND is {' or '.join(BACKENDS)}. `ulpmap devices` lists them."
        )
    devices = _devices_of(name)
    if matches := [device for device in devices if part in device.name.lower()]:
        return matches
    names = ", ".join(repr(device.name) for device in devices)
    raise InputError(f"unknown device {wanted!r}: the {name} devices here are {names}")


def _devices_of(name: str) -> list[Device]:
    try:
        devices = _backend(name).devices()
    except ImportError as missing:
        raise SystemFailure(f"the {name} backend cannot be loaded: {missing}") from None
    return sorted(devices, key=lambda device: _TYPES_BEST_FIRST.index(device.type))


def _backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(BACKENDS[name], __name__))
