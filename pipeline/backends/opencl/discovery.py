"""Finding and describing OpenCL devices."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyopencl as cl

from ...exceptions import SystemFailure
from ...floats import F16
from ..contract import Device
from . import loader, pocl_target

#: Each of these is the only platform for its hardware, so a version alone identifies the driver.
_VENDOR_PLATFORMS = ("NVIDIA", "AMD Accelerated", "Intel", "Apple", "ARM", "QUALCOMM")


@contextmanager
def driver_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise SystemFailure(f"OpenCL failed while {doing}: {error}") from None


def handles() -> list[cl.Device]:
    """Every platform's devices. `Device.index` is a position in this list."""
    found: list[cl.Device] = []
    with suppress(cl.Error):  # Having no platform, or no device, is an error in OpenCL.
        for platform in loader.platforms():
            with suppress(cl.Error):
                found += platform.get_devices()
    for handle in found:
        pocl_target.correct(handle)
    # Mesa's emulator says little about the machine, so it is the default only if it is alone.
    return sorted(found, key=lambda handle: "llvmpipe" in handle.name)


def devices() -> list[Device]:
    with driver_errors("describing its devices"):
        found = [_describe(handle, index) for index, handle in enumerate(handles())]
    if not found:
        raise SystemFailure(
            "no OpenCL device was found: install your GPU's OpenCL driver, or ulpmap's `pocl` "
            "extra for a CPU device"
        )
    return found


def is_pocl(handle: cl.Device) -> bool:
    return "Portable Computing Language" in handle.platform.name


def _describe(handle: cl.Device, index: int) -> Device:
    if handle.type & cl.device_type.GPU:
        kind = "integrated" if _shares_host_memory(handle) else "discrete"
    else:
        kind = "cpu" if handle.type & cl.device_type.CPU else "accelerator"
    keeps_subnormals = handle.single_fp_config & cl.device_fp_config.DENORM
    return Device(
        backend="opencl",
        name=handle.name.strip(),
        type=kind,
        driver=_driver(handle),
        api="opencl",
        language="opencl-c",
        index=index,
        place=handle.platform.get_devices().index(handle),
        subnormals="supported" if keeps_subnormals else "unsupported",
        device_profile="embedded" if handle.profile.strip() == "EMBEDDED_PROFILE" else "full",
        platform=handle.platform.name.strip(),
        narrow_formats=(F16.name,) if "cl_khr_fp16" in handle.extensions.split() else (),
    )


def _driver(handle: cl.Device) -> str:
    """The platform and version. Rusticl and Clover list the same device with the same version."""
    platform = "PoCL" if is_pocl(handle) else handle.platform.name.strip()
    driver = handle.driver_version.strip()
    if not platform.startswith(_VENDOR_PLATFORMS):
        driver = f"{platform} {driver}"
    if target := pocl_target.corrected_target(handle):
        driver += f" for {target}"
    return driver


def _shares_host_memory(handle: cl.Device) -> bool:
    with suppress(cl.Error):  # Deprecated, so a driver need not answer.
        return bool(handle.host_unified_memory)
    return False
