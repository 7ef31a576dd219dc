"""Finding and describing WebGPU adapters."""

import functools
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

import wgpu
from wgpu.backends import wgpu_native

from ...exceptions import SystemFailure
from ...floats import F16
from ..contract import Device

# In order of preference. OpenGL is left out: it lists the same GPUs again, under other names and
# without their type.
_APIS = ("vulkan", "metal", "d3d12")
_TYPES = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "CPU": "cpu"}

F16_FEATURE = "shader-f16"

#: wgpu raises RuntimeError for whatever has no error type in WebGPU.
ERRORS = (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError)


@contextmanager
def driver_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        raise SystemFailure(f"WebGPU failed while {doing}: {error}") from None


@functools.cache
def adapters() -> list[wgpu.GPUAdapter]:
    """`Device.index` is a position in this list."""
    with driver_errors("listing its adapters"), _without_mesas_device_selection():
        with suppress(RuntimeError):  # The program that calls us has set wgpu up already.
            wgpu_native.extras.set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
        found = wgpu.gpu.enumerate_adapters_sync()
    return [adapter for api in _APIS for adapter in found if _api(adapter.info) == api]


def devices() -> list[Device]:
    found: list[Device] = []
    for index, adapter in enumerate(adapters()):
        device = _describe(adapter.info, index)
        if F16_FEATURE in adapter.features:
            device = replace(device, narrow_formats=(F16.name,))
        # WebGPU cannot tell two equal cards from one that is listed twice. Running a card twice
        # does no harm, and leaving one out does.
        if device.type != "cpu":
            place = sum((d.name, d.api) == (device.name, device.api) for d in found)
            device = replace(device, place=place)
        found.append(device)
    if found:
        return found
    raise SystemFailure(
        "no WebGPU device was found: install your GPU's Vulkan driver and the Vulkan loader, or "
        "Mesa's llvmpipe for a CPU device (on Debian, mesa-vulkan-drivers and libvulkan1)"
    )


def _api(info: Mapping[str, str]) -> str:
    return info["backend_type"].lower()


def _describe(info: Mapping[str, str], index: int) -> Device:
    return Device(
        backend="webgpu",
        name=info["device"].strip(),
        type=_TYPES.get(info["adapter_type"], "accelerator"),
        # Metal names no driver: it comes with the operating system.
        driver=info["description"].strip() or platform.platform(),
        api=_api(info),
        language="wgsl",
        index=index,
        compiler=f"naga of wgpu-native {'.'.join(map(str, wgpu_native.lib_version_info))}",
    )


@contextmanager
def _without_mesas_device_selection() -> Iterator[None]:
    """Turn off Mesa's layer that puts the display's GPU first, and complains if there is none."""
    switch = "NODEVICE_SELECT"
    if switch in os.environ:
        yield
        return
    os.environ[switch] = "1"
    try:
        yield
    finally:
        del os.environ[switch]
