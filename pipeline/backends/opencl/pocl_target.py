"""Making the PoCL that pip installs compile for a CPU that matches its library of built-ins.

PoCL 3.0 makes two independent choices. It picks its library of built-in functions by the CPU's
feature flags, and it compiles kernels for the CPU that LLVM 14 names from the family and model. On
CPUs that LLVM 14 does not know, the two disagree:

- AMD Zen 4 is named `znver3`, which has no AVX-512, and gets the AVX-512 library. LLVM then aborts
  or hangs on wide vectors.
- AMD Zen 5 is named `generic`, which Clang refuses.
- Intel's CPUs since Raptor Lake are named `goldmont`, which has no AVX, and get the AVX2 library.

Later PoCLs compile for the CPU that the library was built for. But 3.0 is the latest wheel, and it
has no setting for either choice. So this module makes the same correction in PoCL's own device
struct. It touches no other build of PoCL, and no device whose two choices agree.
"""

import ctypes
import functools
import os
from collections.abc import Collection

import pyopencl as cl

#: The file of pocl-binary-distribution 3.0. Its name holds a hash of its contents.
_WHEEL_LIBRARY = "libpocl-21062cec.so"
#: Where `llvm_cpu` is in that build's `struct _cl_device_id`, by the file's debugging information.
_LLVM_CPU_OFFSET = 0x280
#: From `pocl_get_llvm_cpu_name` to `llvm::sys::getHostCPUFeatures`, by the file's symbol table.
_FEATURES_OFFSET = 0x42E7FF0 - 0x7DE1B0

#: PoCL's libraries of built-ins. It links the last one whose features the CPU has. Each lists
#: LLVM's name for the CPU that it was built for, and then the other names that it suits.
_LIBRARIES = {
    "": "athlon64 k8 k8-sse3 amdfam10 nocona",
    "ssse3 cx16": "core2 bonnell btver1",
    "sse4.1 cx16": "penryn nehalem westmere silvermont goldmont goldmont-plus tremont",
    "avx cx16 popcnt": "sandybridge",
    "avx cx16 popcnt f16c": "ivybridge btver2",
    "avx cx16 popcnt xop fma4": "bdver1 bdver2 bdver3",
    "avx cx16 popcnt f16c avx2 lzcnt fma bmi bmi2": (
        "haswell broadwell skylake alderlake bdver4 znver1 znver2 znver3"
    ),
    "avx512f": (
        "skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server tigerlake "
        "rocketlake sapphirerapids"
    ),
}


class _StringMap(ctypes.Structure):
    """LLVM's `StringMap<bool>`. An entry is its key's length, its value and then its key."""

    VALUE_AT, KEY_AT = 8, 16
    _fields_ = [
        ("table", ctypes.POINTER(ctypes.c_void_p)),
        *((name, ctypes.c_uint) for name in ("buckets", "items", "tombstones", "item_size")),
    ]


#: The target of each corrected device, by its address. The driver holds pointers to these bytes.
_targets: dict[int, bytes] = {}


def correct(handle: cl.Device) -> None:
    """Call this before anything is built for the device."""
    if not is_from_wheel(handle):
        return
    field = cpu_field(handle)
    named = (field.value or b"").decode()
    target = matching_cpu(named, cpu_features())
    if target != named:
        field.value = _targets[handle.int_ptr] = target.encode()


def corrected_target(handle: cl.Device) -> str | None:
    """The CPU that the device compiles for, if that is not the driver's own choice."""
    target = _targets.get(handle.int_ptr)
    return None if target is None else target.decode()


def matching_cpu(named: str, features: Collection[str]) -> str:
    """The CPU to compile for: the one that LLVM named, if it suits the library that PoCL links."""
    *_, suited = (
        cpus.split()
        for needed, cpus in _LIBRARIES.items()
        if all(feature in features for feature in needed.split())
    )
    return named if named in suited else suited[0]


@functools.cache
def cpu_features() -> frozenset[str]:
    """The features that the wheel's LLVM finds. Under an emulator, /proc/cpuinfo may differ."""
    known = ctypes.cast(_library().pocl_get_llvm_cpu_name, ctypes.c_void_p).value
    assert known
    found = _StringMap(item_size=_StringMap.KEY_AT)
    ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)(known + _FEATURES_OFFSET)(ctypes.byref(found))
    return frozenset(
        ctypes.string_at(entry + _StringMap.KEY_AT).decode()
        for entry in found.table[: found.buckets]
        if entry and ctypes.c_bool.from_address(entry + _StringMap.VALUE_AT).value
    )


def cpu_field(handle: cl.Device) -> ctypes.c_char_p:
    """The driver's own pointer to the CPU's name. The device must be from the wheel."""
    return ctypes.c_char_p.from_address(handle.int_ptr + _LLVM_CPU_OFFSET)


def is_from_wheel(handle: cl.Device) -> bool:
    """Whether the wheel's library provides the device. The offsets above fit no other build."""
    try:
        library = _library()
    except (OSError, AttributeError):  # It is not loaded, or this is Windows.
        return False
    platform = ctypes.c_void_p()
    library.POclIcdGetPlatformIDsKHR(1, ctypes.byref(platform), None)
    return platform.value == handle.platform.int_ptr


def _library() -> ctypes.CDLL:
    return ctypes.CDLL(_WHEEL_LIBRARY, os.RTLD_NOLOAD)
