"""Reading profiles from TOML, and choosing the one that a run calls for."""

import functools
import os
import re
from importlib import resources
from pathlib import Path

from ... import catalogue, corpus, oracle
from ...catalogue import CATALOGUE
from ...exceptions import InputError
from ...lanes import Provenance
from ...lanes.identity import content_id
from . import rules_ids
from .clause_tables import clauses_of, require_no_cycle
from .flags import (
    METAL_PRECISE_FUNCTIONS,
    OPENCL_UNSAFE_MATH,
    flags_in_effect,
    must_keep_subnormals,
)
from .formulas import kernels_in, parse_term
from .profile import Profile
from .toml_files import Table, blaming, checked

_FOLDER = resources.files(__package__) / "profiles"
SHIPPED = sorted(file.name.removesuffix(".toml") for file in _FOLDER.iterdir())

#: Stands for the profile that a run's language, options and device call for.
DEFAULT = "default"

_FORMAT = 1
#: Raise this whenever a verdict can change though no profile has. Stored ones are then not reused.
_JUDGE_VERSION = 2
_SECTION: dict[str, type] = {"rules": dict, "kernels": dict, "only": bool}
_WHEN = _SECTION | {"flags": list, "unless": list, "options": str, "form": str, "reason": str}
_TOP = _SECTION | {
    "format": int,
    "name": str,
    "version": int,
    "source": str,
    "extends": str,
    "when": list,
}
_FORMS = ("standard", "native", "user")

_LANGUAGE_OF = {"opencl": "opencl-c", "cuda": "cuda-c", "webgpu": "wgsl", "metal": "msl"}
_ONLY_DEFAULT = {"cuda-c": "cuda", "wgsl": "wgsl", "glsl": "vulkan", "spir-v": "vulkan"}
_FAMILIES = {
    "opencl-c": ("opencl-full", "opencl-embedded", "opencl-relaxed"),
    "cuda-c": ("cuda",),
    "msl": ("metal", "metal-precise"),
    **dict.fromkeys(("vulkan", "glsl", "spir-v", "wgsl"), ("vulkan", "wgsl")),
}


def fitting_names(stated: Provenance) -> list[str]:
    """`exact`, and the profiles that the run's backend or language could be held to."""
    language = _language(stated) or stated.backend or ""
    names = ["exact", *_FAMILIES.get(language, ())]
    if language == "opencl-c" and stated.device_profile == "embedded":
        names.append("opencl-embedded-relaxed")
    return names


def default_name(stated: Provenance) -> str | None:
    """None if the run does not state its options, or its language has no profile."""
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
    return _ONLY_DEFAULT.get(language or "")


def _language(stated: Provenance) -> str | None:
    return stated.language or _LANGUAGE_OF.get(stated.backend or "")


def shipped_id() -> str:
    """Changes with any verdict that a shipped profile gives."""
    files = [_sections(name)[1] for name in SHIPPED]
    return content_id(_JUDGE_VERSION, oracle.VERSION, _FAMILIES, files)


def shipped_rules_ids() -> dict[str, str]:
    """For each kernel, an id that changes with any verdict that a shipped profile gives it."""
    general: list[object] = []
    own = {name: list[object]() for name in CATALOGUE}
    uses = {name: set[str]() for name in CATALOGUE}
    for profile in SHIPPED:
        for section in _sections(profile)[1]:
            keys = section.keys() & {*_WHEN} - {"kernels"}
            settings = [profile, len(general), {key: section[key] for key in keys}]
            if section.keys() & {"format", "rules", "only", "reason"}:
                general.append(settings)
            for names, entry in section.get("kernels", {}).items():
                used = _kernels_in(entry)
                for kernel in catalogue.select(names.split()):
                    own[kernel.name].append([settings, entry])
                    uses[kernel.name] |= used
    shared, ids = content_id(oracle.VERSION, _FAMILIES, general), {}
    for name in CATALOGUE:
        used_by_it = rules_ids.dependencies(name, uses.__getitem__)
        ids[name] = content_id(shared, rules_ids.rules_id([own[k] for k in used_by_it], used_by_it))
    return ids


def _kernels_in(entry: object) -> set[str]:
    tables = [t for t in (entry if isinstance(entry, list) else [entry]) if isinstance(t, dict)]
    found = [table.get(key, []) for table in tables for key in ("inherited", "either")]
    texts = [text for each in found for text in ([each] if isinstance(each, str) else each)]
    return set[str]().union(*(kernels_in(parse_term(text, 3)) for text in texts))


def is_by_current_rules(profile_id: str) -> bool:
    """Whether this version of the judging code made the id. It needs no profile's file."""
    return profile_id.startswith(f"r{_JUDGE_VERSION}-")


def load_profile(name: str | os.PathLike[str], stated: Provenance) -> Profile:
    """A shipped profile or a file, with those of its `when` sections that fit the run."""
    if name == DEFAULT:
        if (chosen := default_name(stated)) is None:
            raise InputError(
                f"give --profile, since none follows from the run's language and options: "
                f"one of {', '.join(SHIPPED)}, or a TOML file"
            )
        name = chosen
    variant = Provenance(options=stated.options, form=stated.form, subnormals=stated.subnormals)
    return (_shipped if name in SHIPPED else _loaded)(os.fspath(name), variant)


def _loaded(name: str, variant: Provenance) -> Profile:
    with blaming(f"the profile {name}"):
        top, sections = _sections(name)
        for section in sections:  # A mistake is found whether or not its section applies today.
            clauses_of([section], keeps_subnormals=False)
        fitting = [section for section in sections if _fits(section, variant)]
        clauses = clauses_of(fitting, must_keep_subnormals(variant))
        require_no_cycle(clauses)
    tolerances = [[section.get(key) for key in _SECTION] for section in fitting]
    flushing = {kernel: [c.rules.flushing for c in its] for kernel, its in clauses.items()}
    identity = f"r{_JUDGE_VERSION}-{content_id(tolerances, flushing)}"
    reason = next((s["reason"] for s in reversed(fitting) if "reason" in s), None)
    return Profile(top["name"], top["version"], top["source"], identity, clauses, variant, reason)


_shipped = functools.lru_cache(maxsize=64)(_loaded)


@functools.cache
def _shipped_table(name: str) -> Table:
    with resources.as_file(_FOLDER / f"{name}.toml") as path:
        return corpus.read_toml(path)


def _sections(name: str) -> tuple[Table, list[Table]]:
    """The file's top table, and every section that it has or inherits, in the order they apply."""
    if name in SHIPPED:
        top = _shipped_table(name)
    elif Path(name).exists():
        top = corpus.read_toml(Path(name))
    else:
        raise ValueError(f"expected a TOML file or one of {', '.join(SHIPPED)}")
    if top.get("format") != _FORMAT:
        raise ValueError(f"expected format = {_FORMAT}; found {top.get('format')!r}")
    checked(top, _TOP, required=("name", "version", "source"))
    if "extends" in top and top["extends"] not in SHIPPED:
        raise ValueError(f"expected it to extend one of {', '.join(SHIPPED)}")
    for section in top.get("when", ()):
        _require_condition(checked(section, _WHEN))
    inherited = _sections(top["extends"])[1] if "extends" in top else []
    sections = [*inherited, top, *top.get("when", ())]
    # Whatever depends on the variant comes after all that does not.
    return top, sorted(sections, key=lambda section: "format" not in section)


def _require_condition(section: Table) -> None:
    has_condition = section.keys() & {"flags", "options", "form"}
    if not has_condition or section.get("form", _FORMS[0]) not in _FORMS:
        raise ValueError(
            f"expected each `when` to have flags, options, or a form: {', '.join(_FORMS)}"
        )
    for key in section.keys() & {"flags", "unless"}:
        if not section[key] or not all(isinstance(flag, str) for flag in section[key]):
            raise ValueError(f'expected {key} such as ["--ftz=true"]; found {section[key]!r}')
    try:
        re.compile(section.get("options", ""))
    except re.error as error:
        raise ValueError(f"expected options to be a regular expression: {error}") from None


def _fits(section: Table, variant: Provenance) -> bool:
    flags = flags_in_effect(variant.options)
    if flags.intersection(section.get("unless", ())):
        return False
    if "format" in section or section.get("form", "") == variant.form:
        return True
    if "flags" in section and flags.issuperset(section["flags"]):
        return True
    return "options" in section and bool(re.search(section["options"], variant.options or ""))
