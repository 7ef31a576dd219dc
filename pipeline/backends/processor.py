"""The model of the host's processor. Results and times are comparable only on the same model."""

import platform
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_CPUINFO = Path("/proc/cpuinfo")
_FEATURES = re.compile(r"(?m)^(flags|Features|features|isa)[ \t]*: (.+)")
#: x86's other flags are mostly about the kernel, and change with its version.
_X86_ARITHMETIC = re.compile(r"s?sse|pni|avx|amx|fma|f16c|xop|bmi|popcnt|abm|movbe")


@cache
def processor_name() -> str:
    """Such as "Apple M3 Max" or "AMD EPYC 7B13".

    `platform.processor()` is the last resort: it gives "arm" on every Apple chip, and "x86_64" or
    nothing on Linux. On Windows it gives the family, model and stepping, which are enough.
    """
    model = _from_sysctl() if sys.platform == "darwin" else _from_cpuinfo()
    return model or platform.processor() or platform.machine()


@cache
def processor_features() -> str:
    """The instruction sets by which a maths library may choose its code, as Linux names them."""
    with suppress(OSError):
        if line := _FEATURES.search(_CPUINFO.read_text(errors="replace")):
            names = sorted(line[2].split())
            return " ".join(filter(_X86_ARITHMETIC.match, names) if line[1] == "flags" else names)
    return ""


def _from_sysctl() -> str | None:
    command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _from_cpuinfo() -> str | None:
    try:
        text = _CPUINFO.read_text(errors="replace")
    except OSError:
        return None

    def values(field: str) -> list[str]:
        return [value.strip() for value in re.findall(rf"(?m)^{field}[ \t]*: (.+)", text)]

    # Linux on Arm gives no model, only codes. One chip may have cores of several kinds.
    if cores := sorted(set(zip(values("CPU implementer"), values("CPU part"), strict=False))):
        codes = ", ".join(f"implementer {maker} part {part}" for maker, part in cores)
        return f"{platform.machine()} ({codes})"
    return next(iter(values("model name") + values("cpu")), None)  # POWER calls it "cpu".
