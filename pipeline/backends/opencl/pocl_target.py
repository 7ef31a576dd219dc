"""Making the PoCL that pip installs compile for a CPU that matches its library of built-ins.

PoCL 3.0 makes two choices apart. It picks its library of built-in functions by the CPU's feature
flags, and it compiles kernels for the CPU that LLVM 14 names from the family and model. On CPUs
that LLVM 14 does not know, the two disagree:

- AMD Zen 4 is named `znver3`, which has no AVX-512, and gets the AVX-512 library. LLVM then aborts
  or hangs on wide vectors.
- AMD Zen 5 is named `generic`, which Clang refuses.
- Intel's CPUs since Raptor Lake are named `goldmont`, which has no AVX, and get the AVX2 library.

Later PoCLs compile for the CPU that the library was built for. That is the only wheel of PoCL,
and it has no setting for either choice, so this module makes the same correction in the device's
own record. It touches no other build of PoCL, and no device whose two choices agree.
"""

import ctypes
import functools
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyopencl as cl

#: The file of pocl-binary-distribution 3.0. Its name holds a hash of its contents.
_WHEEL_LIBRARY = "libpocl-21062cec.so"
#: Where `llvm_cpu` is in that build's `struct _cl_device_id`, by the file's debugging information.
_LLVM_CPU_OFFSET = 0x280


class _Builtins(NamedTuple):
    """One of PoCL's libraries of built-in functions."""

    #: The floats in a vector register, as the device reports it.
    width: int
    #: The flags in /proc/cpuinfo that PoCL requires, beside those that give that width.
    flags: str
    #: LLVM's name for the CPU that it was built for, then for the others that it suits.
    cpus: str


#: PoCL takes the last that fits.
_LIBRARIES = (
    _Builtins(4, "", "athlon64 k8 k8-sse3 amdfam10 nocona"),
    _Builtins(4, "ssse3 cx16", "core2 bonnell btver1"),
    _Builtins(
        4, "sse4_1 cx16", "penryn nehalem westmere silvermont goldmont goldmont-plus tremont"
    ),
    _Builtins(8, "", "sandybridge"),
    _Builtins(8, "f16c", "ivybridge btver2"),
    _Builtins(8, "xop fma4", "bdver1 bdver2 bdver3"),
    _Builtins(
        8,
        "avx2 abm f16c fma bmi1 bmi2",
        "haswell broadwell skylake alderlake bdver4 znver1 znver2 znver3",
    ),
    _Builtins(
        16,
        "",
        "skylake-avx512 cascadelake cooperlake cannonlake icelake-client icelake-server tigerlake "
        "rocketlake sapphirerapids",
    ),
)

#: The target of each device that was corrected, by its address. The driver reads these very bytes.
_targets: dict[int, bytes] = {}


def correct(handle: cl.Device) -> None:
    """Call this before anything is built for the device."""
    if not is_from_wheel(handle):
        return
    field = cpu_field(handle)
    named = (field.value or b"").decode()
    target = matching_cpu(named, cpu_flags(), handle.native_vector_width_float)
    if target != named:
        field.value = _targets[handle.int_ptr] = target.encode()


def corrected_target(handle: cl.Device) -> str | None:
    """The CPU that the device compiles for, if that is not the driver's own choice."""
    target = _targets.get(handle.int_ptr)
    return None if target is None else target.decode()


def matching_cpu(named: str, flags: Collection[str], width: int) -> str:
    """The CPU to compile for: the one that LLVM named, if it suits the library that PoCL links."""
    fitting = [
        library.cpus.split()
        for library in _LIBRARIES
        if library.width == width and all(flag in flags for flag in library.flags.split())
    ]
    if not (flags and fitting) or named in fitting[-1]:
        return named
    return fitting[-1][0]


@functools.cache
def cpu_flags() -> frozenset[str]:
    """Empty where the system does not say."""
    with suppress(OSError):
        if line := re.search(r"(?m)^flags\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return frozenset(line[1].split())
    return frozenset()


def cpu_field(handle: cl.Device) -> ctypes.c_char_p:
    """The driver's own pointer to the CPU's name. The device must be from the wheel."""
    return ctypes.c_char_p.from_address(handle.int_ptr + _LLVM_CPU_OFFSET)


def is_from_wheel(handle: cl.Device) -> bool:
    """Whether that very file provides the device. Another build has another record."""
    try:
        library = ctypes.CDLL(_WHEEL_LIBRARY, os.RTLD_NOLOAD)
    except (OSError, AttributeError):  # It is not loaded, or this is Windows.
        return False
    platform = ctypes.c_void_p()
    library.POclIcdGetPlatformIDsKHR(1, ctypes.byref(platform), None)
    return platform.value == handle.platform.int_ptr
