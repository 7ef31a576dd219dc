"""Which shipped profiles apply to a run, going by its language, options and device."""

from ....lanes import Provenance
from .build_flags import METAL_PRECISE_FUNCTIONS, OPENCL_UNSAFE_MATH, flags_in_effect

#: The profiles that each language or backend could be judged by.
FAMILIES = {
    "opencl-c": ("opencl-full", "opencl-embedded", "opencl-relaxed"),
    "cuda-c": ("cuda",),
    "c": ("c",),
    "msl": ("metal", "metal-precise"),
    **dict.fromkeys(("vulkan", "glsl", "spir-v", "wgsl"), ("vulkan", "wgsl")),
}
_LANGUAGE_OF = {"opencl": "opencl-c", "cuda": "cuda-c", "webgpu": "wgsl", "metal": "msl", "c": "c"}
#: The default for each language whose options do not affect the choice.
_FIXED_DEFAULTS = {"cuda-c": "cuda", "wgsl": "wgsl", "glsl": "vulkan", "spir-v": "vulkan"}


def fitting_names(stated: Provenance) -> list[str]:
    """`exact`, and the profiles for the run's language or backend."""
    language = _language(stated) or stated.backend or ""
    names = ["exact", *FAMILIES.get(language, ())]
    if language == "opencl-c" and stated.device_profile == "embedded":
        names.append("opencl-embedded-relaxed")
    return names


def default_name(stated: Provenance) -> str | None:
    """None if the run does not state its options, or if its language has no profile."""
    if _language(stated) == "c":  # No option changes what this profile allows.
        return "c"
    if stated.options is None:
        return None
    language, flags = _language(stated), flags_in_effect(stated.options)
    if language == "opencl-c":
        is_relaxed = bool(flags & OPENCL_UNSAFE_MATH)
        if stated.device_profile == "embedded":
            return "opencl-embedded-relaxed" if is_relaxed else "opencl-embedded"
        return "opencl-relaxed" if is_relaxed else "opencl-full"
    if language == "msl":
        return "metal-precise" if flags & METAL_PRECISE_FUNCTIONS else "metal"
    return _FIXED_DEFAULTS.get(language or "")


def _language(stated: Provenance) -> str | None:
    return stated.language or _LANGUAGE_OF.get(stated.backend or "")
