"""Calling NVRTC. It needs no device.

CuPy's own ways to compile add `-ftz=true` to every program, so they are not used.
"""

import os
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cupy.cuda import nvrtc

from ...exceptions import BuildError, InputError

#: The judges' arithmetic must be done as it is written. C++20 defines their shifts of signed bits.
JUDGE_OPTIONS = "--fmad=false --ftz=false --std=c++20 --disable-warnings"

_INVALID_OPTION = 5
_FIRST_WITH_CACHE = (12, 9)


def version() -> tuple[int, int]:
    major, minor = nvrtc.getVersion()
    return major, minor


def target_for(capability: int) -> str:
    """Machine code or, for a GPU that NVRTC is too old to know, PTX for the driver to finish."""
    known = nvrtc.getSupportedArchs()
    older = [arch for arch in known if arch < capability]
    return f"compute_{max(older)}" if older and capability not in known else f"sm_{capability}"


def build_each(texts: Sequence[str], target: str, options: str = "") -> list[bytes | BuildError]:
    """Build many programs. NVRTC works on several at once, outside Python's lock."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(_attempt, target=target, options=options), texts))


def _attempt(text: str, target: str, options: str) -> bytes | BuildError:
    try:
        return build(text, target, options)
    except BuildError as failure:
        return failure


def build(text: str, target: str, options: str = "") -> bytes:
    """An image for the driver to load. A function needs no `__device__`."""
    words = [f"--gpu-architecture={target}", "--device-as-default-execution-space"]
    if version() >= _FIRST_WITH_CACHE:
        # Its cache does not tell --use_fast_math from none: whichever was built first serves both.
        words.append("--no-cache")
    words += _split(options)
    program = nvrtc.createProgram(text, "ulpmap.cu", (), ())
    try:
        nvrtc.compileProgram(program, words)
        image: bytes = (nvrtc.getCUBIN if target.startswith("sm_") else nvrtc.getPTX)(program)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program).strip() or str(error)
        if error.status == _INVALID_OPTION and options:
            raise InputError(f"NVRTC does not accept the options {options!r}: {log}") from None
        raise BuildError(log) from None
    except RuntimeError:  # CuPy's way to say that the image is empty.
        raise InputError(f"with the options {options!r}, NVRTC makes no {target} code") from None
    finally:
        nvrtc.destroyProgram(program)
    return image


def _split(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise InputError(f"cannot split the options {options!r} into words: {error}") from None
