"""Reading a profile's TOML file, with the sections that apply to a run."""

import functools
import os
import re
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from msgspec import field

from .... import catalogue, oracle
from ....catalogue import CATALOGUE, Kernel
from ....exceptions import InputError
from ....lanes import Provenance
from ....lanes.identity import content_id
from ....toml_files import TomlTable, convert, read_toml
from . import rules_ids, selection
from .build_flags import flags_in_effect, must_keep_subnormals
from .clauses import Clause, Rules
from .formulas import kernels_possibly_in
from .profile import Profile

_FOLDER = resources.files(__package__) / "shipped"
SHIPPED = sorted(file.name.removesuffix(".toml") for file in _FOLDER.iterdir())

_FORMAT = 1
#: The keys that say which runs a section applies to.
_CONDITION = ("name", "extends", "flags", "unless", "options", "form")


class _Section(TomlTable, frozen=True):
    rules: dict[str, Any] = field(default_factory=dict)
    #: By kernels' names, separated by spaces: a clause, or a list of clauses.
    kernels: dict[str, Any] = field(default_factory=dict)
    #: Whether to drop the kernels of all earlier sections.
    only: bool = False

    def entries(self) -> dict[Kernel, list[Any]]:
        return {
            kernel: entry if isinstance(entry, list) else [entry]
            for names, entry in self.kernels.items()
            for kernel in catalogue.select(names.split() or [names])
        }


class _When(_Section, frozen=True):
    """A section that applies only to some runs."""

    flags: list[str] | None = None
    unless: list[str] | None = None
    options: str | None = None
    form: Literal["standard", "native", "user"] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if (self.flags, self.options, self.form) == (None, None, None):
            raise ValueError("expected flags, options or a form, to say which runs it applies to")
        if [] in (self.flags, self.unless):
            raise ValueError('expected flags such as ["--ftz=true"]; found an empty list')
        try:
            re.compile(self.options or "")
        except re.error as error:
            raise ValueError(f"expected options to be a regular expression: {error}") from None

    def applies_to(self, variant: Provenance) -> bool:
        flags = flags_in_effect(variant.options)
        return not flags.intersection(self.unless or ()) and bool(
            (self.form and self.form == variant.form)
            or (self.flags and flags.issuperset(self.flags))
            or (self.options is not None and re.search(self.options, variant.options or ""))
        )


class _File(_Section, frozen=True, kw_only=True):
    format: int
    name: str
    version: int
    source: str
    extends: str | None = None
    when: tuple[_When, ...] = ()

    def __post_init__(self) -> None:
        if not (self.name and self.source):
            raise ValueError("expected a name and a source; found empty text")
        if self.extends not in (None, *SHIPPED):
            names = ", ".join(SHIPPED)
            raise ValueError(f"expected extends to be one of {names}; found {self.extends!r}")


def load_profile(name: str | os.PathLike[str], stated: Provenance) -> Profile:
    """Load a shipped profile, a file, or `default`, for a run with this provenance."""
    chosen = selection.default_name(stated) if name == "default" else os.fspath(name)
    if chosen is None:
        raise InputError(
            "the run's language or build options are unknown, so it has no default profile: "
            f"give --profile with one of {', '.join(SHIPPED)}, or a TOML file"
        )
    variant = variant_of(stated)
    try:
        if chosen in SHIPPED:
            return _shipped_profile(chosen, variant)
        return _profile(_user_file(Path(chosen)), variant)
    except (InputError, ValueError, OverflowError, RecursionError) as error:
        problem = str(error).removeprefix(f"{chosen}: ")
        raise InputError(f"the profile {chosen} cannot be used: {problem}") from None


def variant_of(stated: Provenance) -> Provenance:
    """The only fields that decide what a profile with a given name allows."""
    return Provenance(options=stated.options, form=stated.form, subnormals=stated.subnormals)


def shipped_rules_ids() -> dict[str, str]:
    """For each kernel, an id that changes with any verdict that a shipped profile gives it.

    It covers every section of every file, so it serves for all runs, whatever their options.
    """
    general: list[object] = [oracle.VERSION, selection.FAMILIES]
    rows = {name: list[object]() for name in CATALOGUE}
    uses = {name: set[str]() for name in CATALOGUE}
    for file in map(_shipped_file, SHIPPED):
        for section in (file, *file.when):
            condition = [getattr(section, key, None) for key in _CONDITION]
            reason = getattr(section, "reason", None)
            if section is file or section.rules or section.only or reason:
                general.append([condition, section.rules, section.only, reason])
            for kernel, entry in section.entries().items():
                rows[kernel.name].append([len(general), condition, entry])
                for table in (table for table in entry if isinstance(table, dict)):
                    for key in table.keys() & {"inherited", "either"}:
                        uses[kernel.name] |= kernels_possibly_in(str(table[key]))
    shared, own = content_id(general), {name: content_id(rows[name]) for name in CATALOGUE}
    used = {name: rules_ids.reachable([name], uses.__getitem__) for name in CATALOGUE}
    return {
        name: rules_ids.rules_id([shared, [own[kernel] for kernel in kernels]], kernels)
        for name, kernels in used.items()
    }


@functools.lru_cache(maxsize=64)
def _shipped_profile(name: str, variant: Provenance) -> Profile:
    return _profile(_shipped_file(name), variant)


@functools.cache
def _shipped_file(name: str) -> _File:
    with resources.as_file(_FOLDER / f"{name}.toml") as path:
        return read_toml(path, _File)


def _user_file(path: Path) -> _File:
    if not path.exists():
        raise ValueError(f"expected a TOML file or one of {', '.join(SHIPPED)}")
    top = read_toml(path, dict[str, Any])
    if top.get("format") != _FORMAT:  # A later format may have keys that this version lacks.
        raise ValueError(f"expected format = {_FORMAT}; found {top.get('format')!r}")
    file = convert(top, _File)
    for section in (file, *file.when):  # Report a mistake even if its section does not apply.
        convert(section.rules, Rules, "rules")
        _clauses([section], keeps_subnormals=False)
    return file


def _profile(file: _File, variant: Provenance) -> Profile:
    files = [file]
    while base := files[0].extends:
        files.insert(0, _shipped_file(base))
    applying = [when for each in files for when in each.when if when.applies_to(variant)]
    clauses = _clauses([*files, *applying], must_keep_subnormals(variant))
    reason = next((when.reason for when in reversed(applying) if when.reason is not None), None)
    return Profile(file.name, file.version, file.source, clauses, variant, reason)


def _clauses(sections: list[_Section], keeps_subnormals: bool) -> dict[str, tuple[Clause, ...]]:
    """Each kernel's clauses. A later section overrides an earlier one."""
    rules, entries = dict[str, Any](), dict[Kernel, list[Any]]()
    for section in sections:
        rules |= section.rules
        entries = ({} if section.only else entries) | section.entries()
    clauses = {}
    for kernel, entry in entries.items():
        try:
            parsed = [Clause.parse(kernel, part, rules, keeps_subnormals) for part in entry]
        except (InputError, ValueError) as error:
            raise ValueError(f"for {kernel.name}: {error}") from None
        clauses[kernel.name] = tuple(clause for clause in parsed if clause.is_in_force)
    return clauses
