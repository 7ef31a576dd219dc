"""Compiling with NVRTC, which needs no device.

CuPy's own ways to compile add `-ftz=true` to every program, so they are not used.
"""

import os
import re
import shlex
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cupy.cuda import nvrtc

from ... import array_cache
from ...exceptions import BuildError
from ...lanes.identity import content_id
from ..contract import UnsupportedVariant, or_build_error
from . import headers

#: A search's float64 must not be fused or flushed. C++20 defines its signed shifts.
FLOAT64_OPTIONS = "--fmad=false --ftz=false --std=c++20 --disable-warnings"

_INVALID_OPTION = 5
_FIRST_WITH_CACHE = (12, 9)


def version() -> tuple[int, int]:
    major, minor = nvrtc.getVersion()
    return major, minor


def target_for(capability: int) -> str:
    """Choose machine code or, if NVRTC is too old to know the GPU, PTX for the driver."""
    known = nvrtc.getSupportedArchs()
    older = [arch for arch in known if arch < capability]
    return f"compute_{max(older)}" if older and capability not in known else f"sm_{capability}"


def build_each(texts: Iterable[str], target: str, options: str = "") -> list[bytes | BuildError]:
    """Build many programs. NVRTC works on several at once, without holding the GIL."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda text: or_build_error(cached, text, target, options), texts))


def cached(text: str, target: str, options: str = "") -> bytes:
    """`build`, through ulpmap's cache on disk. It leaves out programs that read a user's files."""
    has_others = re.search(r"#\s*include", headers.OUR_INCLUDE.sub("", text))
    if has_others or re.search("include|options-file", options):
        return build(text, target, options)

    def image() -> array_cache.Arrays:
        return {"image": np.frombuffer(build(text, target, options), np.uint8)}

    name = f"cuda-{content_id(text, target, options, version())}"
    return array_cache.cached(name, [], image)["image"].tobytes()


def build(text: str, target: str, options: str = "") -> bytes:
    """Compile an image for the driver to load. Functions need not be marked `__device__`."""
    words = [f"--gpu-architecture={target}", "--device-as-default-execution-space"]
    if version() >= _FIRST_WITH_CACHE:
        # NVRTC's cache ignores --use_fast_math, and would return whichever was built first.
        words.append("--no-cache")
    # Ours comes first, because a program's text holds the hash of the headers in that folder.
    if folder := headers.folder() if "include" in text else None:
        words.append(f"--include-path={folder}")
    words += _split(options)
    program = nvrtc.createProgram(text, "ulpmap.cu", (), ())
    try:
        nvrtc.compileProgram(program, words)
        image: bytes = (nvrtc.getCUBIN if target.startswith("sm_") else nvrtc.getPTX)(program)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program).strip() or str(error)
        if error.status == _INVALID_OPTION and options:
            raise UnsupportedVariant(f"NVRTC refuses the options {options!r}: {log}") from None
        raise BuildError(log) from None
    except RuntimeError:  # CuPy raises this if the image is empty.
        raise UnsupportedVariant(f"options {options!r} give no {target} code") from None
    finally:
        nvrtc.destroyProgram(program)
    return image


def _split(options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise UnsupportedVariant(f"cannot split the options {options!r}: {error}") from None
