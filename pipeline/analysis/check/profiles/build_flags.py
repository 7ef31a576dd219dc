"""The floating-point flags that a run's build options put into effect."""

import shlex
from collections.abc import Iterator

from ....lanes import Provenance

#: The word after one of these is a macro or a path, even if it looks like a flag.
_TAKE_AN_ARGUMENT = ("-D", "-U", "-I", "-include", "--define-macro", "--include-path")

#: CUDA's settings, with the values that `--use_fast_math` gives to those that are not stated.
_CUDA_FAST_MATH = {"--ftz": "true", "--prec-div": "false", "--prec-sqrt": "false"}
_CUDA_NAMES = (*_CUDA_FAST_MATH, "--use_fast_math")

_METAL_MODE, _METAL_FUNCTIONS = "-fmetal-math-mode", "-fmetal-math-fp32-functions"
_METAL_LEGACY = {
    "-ffast-math": {_METAL_MODE: "fast", _METAL_FUNCTIONS: "fast"},
    "-fno-fast-math": {_METAL_MODE: "safe", _METAL_FUNCTIONS: "precise"},
}

OPENCL_UNSAFE_MATH = frozenset({"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"})
METAL_PRECISE_FUNCTIONS = frozenset({f"{_METAL_FUNCTIONS}=precise"})


def flags_in_effect(options: str | None) -> frozenset[str]:
    """Each flag as one word, `NAME` or `NAME=VALUE`, including those that others imply.

    The last value given for a name wins. As in NVRTC, a stated CUDA setting overrides
    `--use_fast_math` whichever of the two comes first.
    """
    switches, values = set[str](), dict[str, str]()
    for word in _words(options or ""):
        name, equals, value = word.partition("=")
        if equals:
            values[name] = value
        else:
            switches.add(word)
            values |= _METAL_LEGACY.get(word, {})
    if "--use_fast_math" in switches:
        values = _CUDA_FAST_MATH | values
    if values.keys() & {_METAL_MODE, _METAL_FUNCTIONS}:
        values = _METAL_LEGACY["-ffast-math"] | values  # Each of the two is fast by default.
    return frozenset(switches | {f"{name}={value}" for name, value in values.items()})


def must_keep_subnormals(stated: Provenance) -> bool:
    """Whether the device declares subnormals, and no OpenCL flag allows it to flush them."""
    may_flush = flags_in_effect(stated.options) & {"-cl-denorms-are-zero", *OPENCL_UNSAFE_MATH}
    return stated.subnormals == "supported" and not may_flush


def _words(options: str) -> Iterator[str]:
    """Split as a shell does. CUDA's flags get one spelling: `-ftz true` becomes `--ftz=true`."""
    try:
        words = iter(shlex.split(options))
    except ValueError:  # An ingested run may state any text, such as a path with an apostrophe.
        words = iter(options.split())
    for word in words:
        if word in _TAKE_AN_ARGUMENT:
            next(words, None)
            continue
        spelt = f"-{word}" if f"-{word.partition('=')[0]}" in _CUDA_NAMES else word
        yield f"{spelt}={next(words, '')}" if spelt in _CUDA_FAST_MATH else spelt
