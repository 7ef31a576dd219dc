"""Finding the headers of CUDA's narrow types, which NVRTC comes without."""

import functools
import hashlib
import re
from pathlib import Path

from ...exceptions import SystemFailure, how_to_install

OUR_INCLUDE = re.compile(r"\A#include <cuda_\w+\.h> // Headers \w+\n")
_NAMES = ("cuda_fp16", "cuda_bf16", "cuda_fp8")


def including(header: str) -> str:
    """A program's first line. It has a hash of the headers, which hold the code of `hexp`."""
    found = folder()
    if found is None:
        raise SystemFailure(
            f"CUDA's narrow types need {header}, which was not found. It is in the CUDA toolkit, "
            f"and in the package nvidia-cuda-runtime: {how_to_install('cuda')}. "
            "--via-f32 needs no header."
        )
    return f"#include <{header}> // Headers {_digest(found)}\n"


@functools.cache
def folder() -> Path | None:
    try:
        from cuda.pathfinder import find_nvidia_header_directory

        found = find_nvidia_header_directory("cudart")
    except (ImportError, RuntimeError):
        return None
    if found and all(Path(found, f"{name}.h").is_file() for name in _NAMES):
        return Path(found)
    return None


@functools.cache
def _digest(found: Path) -> str:
    paths = sorted(path for name in _NAMES for path in found.glob(f"{name}.h*"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
