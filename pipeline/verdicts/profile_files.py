"""Reading profiles from TOML, and choosing the one that a run's language and options call for."""

import functools
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, get_args, get_type_hints

from .. import catalogue, formats
from ..catalogue import Kernel
from ..exceptions import InputError
from ..records import Provenance
from ..records.identity import content_id
from .formulas import Formula, kernels_in, parse_term
from .profile import Clause, Profile, Rules
from .toml_files import Table, blaming, checked

_FOLDER = resources.files(__package__) / "profiles"
SHIPPED = sorted(file.name.removesuffix(".toml") for file in _FOLDER.iterdir())

_FORMAT = 1
#: Raise this whenever a verdict can change though no profile has. Stored ones are then not reused.
_JUDGE_VERSION = 1
_SECTION: dict[str, type] = {"rules": dict, "kernels": dict, "only": bool}
_TOP = _SECTION | {
    "format": int,
    "name": str,
    "version": int,
    "source": str,
    "extends": str,
    "when": list,
}
_FORMS = ("standard", "native", "user")
_LIMITS = ("ulp", "steps", "abs", "abs_below", "relative")
_RULES = {name: get_args(choices) for name, choices in get_type_hints(Rules).items()}
_WORDS: dict[str, dict[str, Any]] = {"rounded": {}, "unjudged": {"outcome": "unjudged"}}

#: Stands for the profile that a run's language and options call for.
DEFAULT = "default"

_LANGUAGE_OF = {"opencl": "opencl-c", "cuda": "cuda-c", "webgpu": "wgsl", "metal": "msl"}
#: The first whose language and options fit.
_DEFAULTS = (
    ("opencl-c", "-cl-fast-relaxed-math|-cl-unsafe-math-optimizations", "opencl-relaxed"),
    ("opencl-c", "", "opencl-full"),
    ("cuda-c", "", "cuda"),
    ("wgsl", "", "wgsl"),
    ("glsl", "", "vulkan"),
    ("spir-v", "", "vulkan"),
    ("msl", "-fno-fast-math", "metal-precise"),
    ("msl", "", "metal"),
)
_FAMILIES = {
    "opencl-c": ("opencl-full", "opencl-embedded", "opencl-relaxed"),
    "cuda-c": ("cuda",),
    "msl": ("metal", "metal-precise"),
    **dict.fromkeys(("vulkan", "glsl", "spir-v", "wgsl"), ("vulkan", "wgsl")),
}


def fitting_names(stated: Provenance) -> list[str]:
    """`exact`, and the profiles that the run's backend or language could be held to."""
    return ["exact", *_FAMILIES.get(_language(stated) or stated.backend or "", ())]


def _language(stated: Provenance) -> str | None:
    return stated.language or _LANGUAGE_OF.get(stated.backend or "")


def shipped_id() -> str:
    """Changes with any verdict that a shipped profile gives."""
    return content_id(_JUDGE_VERSION, _FAMILIES, [_sections(name)[1] for name in SHIPPED])


def default_name(stated: Provenance) -> str | None:
    language = _language(stated)
    fitting = (
        name
        for its_language, options, name in _DEFAULTS
        if language == its_language and re.search(options, stated.options or "")
    )
    return None if stated.options is None else next(fitting, None)


def load_profile(name: str | os.PathLike[str], stated: Provenance) -> Profile:
    """A shipped profile or a file, with those of its `when` sections that fit the run."""
    if name == DEFAULT:
        if (chosen := default_name(stated)) is None:
            raise InputError(
                f"give --profile, since none follows from the run's language and options: "
                f"one of {', '.join(SHIPPED)}, or a TOML file"
            )
        name = chosen
    variant = Provenance(options=stated.options, form=stated.form)
    return (_shipped if name in SHIPPED else _loaded)(os.fspath(name), variant)


def _loaded(name: str, stated: Provenance) -> Profile:
    with blaming(f"the profile {name}"):
        top, sections = _sections(name)
        for section in sections:  # A slip is found whether or not its section applies today.
            _clauses([section])
        fitting = [section for section in sections if _fits(section, stated)]
        clauses = _clauses(fitting)
        _require_no_cycle(clauses)
        tolerances = [[section.get(key) for key in _SECTION] for section in fitting]
        identity = content_id(_JUDGE_VERSION, tolerances)
        return Profile(top["name"], top["version"], top["source"], identity, clauses)


_shipped = functools.lru_cache(maxsize=64)(_loaded)


def _sections(name: str) -> tuple[Table, list[Table]]:
    if name in SHIPPED:
        text = _FOLDER.joinpath(f"{name}.toml").read_text(encoding="utf-8")
    elif Path(name).exists():
        text = formats.read_text(Path(name))
    else:
        raise ValueError(f"expected a TOML file or one of {', '.join(SHIPPED)}")
    top = tomllib.loads(text)
    if top.get("format") != _FORMAT:
        raise ValueError(f"expected format = {_FORMAT}; found {top.get('format')!r}")
    checked(top, _TOP, required=("name", "version", "source"))
    if "extends" in top and top["extends"] not in SHIPPED:
        raise ValueError(f"expected it to extend one of {', '.join(SHIPPED)}")
    for section in top.get("when", ()):
        _require_condition(checked(section, _SECTION | {"options": str, "form": str}))
    inherited = _sections(top["extends"])[1] if "extends" in top else []
    sections = [*inherited, top, *top.get("when", ())]
    # Whatever depends on the variant comes after all that does not.
    return top, sorted(sections, key=lambda section: "format" not in section)


def _require_condition(section: Table) -> None:
    if section.get("form", "user" if "options" in section else None) not in _FORMS:
        raise ValueError(f"expected each `when` to have options, or a form: {', '.join(_FORMS)}")
    try:
        re.compile(section.get("options", ""))
    except re.error as error:
        raise ValueError(f"expected options to be a regular expression: {error}") from None


def _fits(section: Table, stated: Provenance) -> bool:
    has_options = "options" in section and re.search(section["options"], stated.options or "")
    return bool("format" in section or has_options or section.get("form", "") == stated.form)


def _clauses(sections: list[Table]) -> dict[str, tuple[Clause, ...]]:
    rules, entries = Rules(), dict[Kernel, Any]()
    for section in sections:
        rules = _with_rules(rules, checked(section.get("rules", {}), dict.fromkeys(_RULES, str)))
        if section.get("only"):
            entries.clear()
        for names, entry in section.get("kernels", {}).items():
            entries |= dict.fromkeys(catalogue.select(names.split() or [names]), entry)
    clauses = {}
    for kernel, entry in entries.items():
        try:
            parts = entry if isinstance(entry, list) else [entry]
            clauses[kernel.name] = tuple(_clause(kernel, part, rules) for part in parts)
        except ValueError as error:
            raise ValueError(f"for {kernel.name}: {error}") from None
    return clauses


def _with_rules(rules: Rules, table: Table) -> Rules:
    stated = {name: table[name] for name in _RULES if name in table}
    for name, choice in stated.items():
        if choice not in _RULES[name]:
            raise ValueError(f"expected {name} to be {' or '.join(map(repr, _RULES[name]))}")
    return replace(rules, **stated)


def _clause(kernel: Kernel, entry: object, rules: Rules) -> Clause:
    table = _WORDS.get(entry) if isinstance(entry, str) else entry
    if not isinstance(table, dict):
        raise ValueError(
            f'expected "rounded", "unjudged" or a table such as {{ulp = 2}}; found {entry!r}'
        )
    kinds: dict[str, type] = dict.fromkeys(("where", "outcome", *_RULES), str)
    if kernel.is_float:
        kinds |= dict.fromkeys(_LIMITS, object) | {"inherited": str, "either": list}
    if kernel.name in ("half", "packhalf"):
        kinds["any_direction"] = bool
    checked(table, kinds)
    if table.get("outcome", "judged") not in ("judged", "unjudged", "observed"):
        raise ValueError('expected outcome to be "unjudged" or "observed"')
    limits = {kind: Formula.parse(table[kind], kernel.arity) for kind in _LIMITS if kind in table}
    for kind, limit in limits.items():
        if limit.constant is not None and not 0 <= limit.constant < float("inf"):
            raise ValueError(f"expected {kind} to be a finite number from 0; found {limit.text}")
    return Clause(
        _with_rules(rules, table),
        Formula.parse(table["where"], kernel.arity) if "where" in table else None,
        limits,
        parse_term(table["inherited"], kernel.arity) if "inherited" in table else None,
        tuple(parse_term(text, kernel.arity) for text in table.get("either", ())),
        table.get("any_direction", False),
        table.get("outcome", "judged"),
    )


def _require_no_cycle(clauses: Mapping[str, tuple[Clause, ...]]) -> None:
    def visit(name: str, trail: tuple[str, ...]) -> None:
        if name in trail:
            raise ValueError(f"{name} inherits its accuracy from itself")
        for clause in clauses.get(name, ()):
            for used in kernels_in(clause.inherited or 0):
                visit(used, (*trail, name))

    for name in clauses:
        visit(name, ())
