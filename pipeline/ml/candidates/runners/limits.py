"""What a device cannot do. Such a failure says nothing about the kernel on any other device."""

from collections.abc import Sequence

from ....backends import Device
from ....exceptions import SystemFailure

ENDS_LOOPS = "llvmpipe silently ends a work-item's loops after 65,535 iterations in all"
FLUSHES = "the device does not promise to keep subnormals"


class DeviceLimit(SystemFailure):
    """A kernel needs more than its device has. The message names the limit."""


def may_end_loops(device: Device) -> bool:
    """llvmpipe ends long loops under both Vulkan and OpenCL."""
    return "llvmpipe" in device.name


def may_flush(device: Device) -> bool:
    """CUDA flushes only if a kernel asks it to. WGSL always allows it.

    No probe could clear a device: Rusticl keeps subnormals in sums, and flushes them in `exp`.
    """
    return device.backend != "cuda" and device.subnormals != "supported"


def require_at_most(needed: int, limit: int, what: str, whose: str = "the device's") -> None:
    if needed > limit:
        raise DeviceLimit(f"the kernel needs {needed:,} {what}, and {whose} limit is {limit:,}")


def require_each_at_most(needed: Sequence[int], limits: Sequence[int], what: str) -> None:
    for axis, size, limit in zip("xyz", needed, limits, strict=False):
        require_at_most(size, limit, f"{what} along {axis}")
