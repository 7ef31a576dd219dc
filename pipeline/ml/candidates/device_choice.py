"""Choosing the device that a key's candidates run on."""

import importlib.util
import platform

from ... import backends
from ...backends import Device
from ...backends.processor import processor_name
from ...exceptions import InputError, SystemFailure
from ...parallel import child

_WITH_DEVICES = ("opencl", "cuda", "webgpu")


def device_for(backend: str, wanted: str | None) -> Device:
    """Find `BACKEND[:NAME]`, or else the backend's best device. This process loads no driver."""
    if wanted is not None and wanted.partition(":")[0].strip().lower() != backend:
        raise InputError(f"expected --device to be {backend} or {backend}:NAME; found {wanted!r}")
    if backend not in _WITH_DEVICES:
        system = f"{platform.system()} {platform.machine()}"
        return Device(backend, processor_name(), "cpu", system, backend, "python")
    return child.call(_first, wanted or backend)


def require_working(device: Device) -> None:
    """Raise if the device cannot run anything, so that no candidate is rejected for that."""
    if device.backend in _WITH_DEVICES and device.language != "python":
        child.call(_connect, device.selector)


def _connect(selector: str) -> None:
    backends.connect(selector)


def _first(wanted: str) -> Device:
    has = importlib.util.find_spec
    if wanted.lower().startswith("cuda") and not has("cupy") and has("torch"):
        return _through_torch(wanted.partition(":")[2].strip().lower())
    devices = backends.matching(wanted)
    # The best device's driver may not work here, and `connect` skips such devices.
    return devices[0] if len(devices) == 1 else backends.connect(wanted).device


def _through_torch(part: str) -> Device:
    """Find a CUDA device without CuPy, which a PyTorch or Triton candidate does not need."""
    torch = importlib.import_module("torch")
    for index in range(torch.cuda.device_count()):
        name = torch.cuda.get_device_name(index)
        if part == f"#{index}" or part in name.lower():
            driver = f"CUDA {torch.version.cuda}"
            return Device("cuda", name, "discrete", driver, "cuda", "python", index)
    raise SystemFailure("PyTorch finds no such CUDA device, and CuPy is not installed")
