"""Reading a profile's TOML file, with the sections that apply to a run."""

import functools
import os
import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from msgspec import field
from msgspec.structs import replace

from .... import oracle
from ....catalogue import CATALOGUE, Catalogue, Kernel, canonical_name, casts
from ....catalogue.defined import users_kernel
from ....exceptions import InputError
from ....floats import F32
from ....lanes import Provenance
from ....lanes.identity import content_id
from ....toml_files import TomlTable, convert, read_toml
from ...error_limit import ErrorLimit
from . import rules_ids, selection
from .build_flags import flags_in_effect, must_keep_subnormals
from .clauses import Clause, Rules
from .formulas import kernels_possibly_in
from .names import Dtypes, formats_named, kernels_named
from .profile import Profile

_FOLDER = resources.files(__package__) / "shipped"
SHIPPED = sorted(file.name.removesuffix(".toml") for file in _FOLDER.iterdir())

_FORMAT = 1
#: The keys that say which runs a section applies to.
_CONDITION = ("name", "extends", "flags", "unless", "options", "form", "dtype")


class _Section(TomlTable, frozen=True):
    rules: dict[str, Any] = field(default_factory=dict)
    #: By kernels' names, separated by spaces: a clause, or a list of clauses.
    kernels: dict[str, Any] = field(default_factory=dict)
    #: Whether to drop the kernels of all earlier sections.
    only: bool = False

    #: The formats that the section is for. With none it is for all, but a shipped one's `kernels`
    #: are then for float32 alone.
    dtype: Dtypes = None

    def rows(self) -> Iterator[tuple[str, list[Any]]]:
        """Each kernel's name as it is written, with its list of clauses."""
        for names, entry in self.kernels.items():
            for name in names.split() or [names]:
                yield name, entry if isinstance(entry, list) else [entry]

    def entries(self, run: Catalogue, is_shipped: bool) -> dict[Kernel, list[Any]]:
        """The rows for the kernels that a run may have."""
        if is_shipped and self.dtype is None and run.dtype != F32:
            return {}
        found = ((run.find(name), entry) for name, entry in self.rows())
        return {k: entry for k, entry in found if k and not (is_shipped and k.is_users)}


class _When(_Section, frozen=True):
    """A section that applies only to some runs."""

    flags: list[str] | None = None
    unless: list[str] | None = None
    options: str | None = None
    form: Literal["standard", "native", "user"] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.is_for_any_build and self.dtype is None:
            raise ValueError(
                "expected a dtype, flags, options or a form, to say which runs it applies to"
            )
        formats_named(self.dtype)
        if [] in (self.flags, self.unless):
            raise ValueError('expected flags such as ["--ftz=true"]; found an empty list')
        try:
            re.compile(self.options or "")
        except re.error as error:
            raise ValueError(f"expected options to be a regular expression: {error}") from None

    @property
    def is_for_any_build(self) -> bool:
        return (self.flags, self.options, self.form) == (None, None, None)

    def applies_to(self, variant: Provenance) -> bool:
        flags = flags_in_effect(variant.options)
        return not flags.intersection(self.unless or ()) and bool(
            self.is_for_any_build
            or (self.form and self.form == variant.form)
            or (self.flags and flags.issuperset(self.flags))
            or (self.options is not None and re.search(self.options, variant.options or ""))
        )


class _File(_Section, frozen=True, kw_only=True):
    format: int
    name: str
    version: int
    source: str
    extends: str | None = None
    #: The names of users' kernels that have rows here, and that a run may lack.
    defined: tuple[str, ...] = ()
    when: tuple[_When, ...] = ()

    def __post_init__(self) -> None:
        formats_named(self.dtype)
        if not (self.name and self.source):
            raise ValueError("expected a name and a source; found empty text")
        if self.extends not in (None, *SHIPPED):
            names = ", ".join(SHIPPED)
            raise ValueError(f"expected extends to be one of {names}; found {self.extends!r}")


def load_profile(name: str | os.PathLike[str] | ErrorLimit, stated: Provenance) -> Profile:
    """Load a shipped profile, a file, `default` or a limit, for a run with this provenance."""
    if isinstance(name, ErrorLimit):
        source = "one limit for every lane of every float kernel"
        return Profile(str(name), 1, source, {}, variant_of(stated), limit=name)
    chosen = selection.default_name(stated) if name == "default" else os.fspath(name)
    if chosen is None:
        raise InputError(
            "the run's language or build options are unknown, so it has no default profile: "
            f"give --profile with one of {', '.join(SHIPPED)}, or a TOML file, or give --max-ulp"
        )
    variant = variant_of(stated)
    try:
        if chosen in SHIPPED:
            return _shipped_profile(chosen, variant)
        return _profile(_user_file(Path(chosen), variant.catalogue), variant, is_shipped=False)
    except (InputError, ValueError, OverflowError, RecursionError) as error:
        problem = str(error).removeprefix(f"{chosen}: ")
        raise InputError(f"the profile {chosen} cannot be used: {problem}") from None


def variant_of(stated: Provenance) -> Provenance:
    """The only fields that decide what a profile with a given name allows."""
    build = Provenance(options=stated.options, form=stated.form, subnormals=stated.subnormals)
    return build.with_catalogue(stated.catalogue)


def shipped_rules_ids() -> dict[str, str]:
    """For each kernel, an id that changes with any verdict that a shipped profile gives it.

    It covers every section of every file, so it serves for all runs, whatever their options
    and their format.
    """
    general: list[object] = [oracle.VERSION, selection.FAMILIES]
    names = [*CATALOGUE, *casts.NAMES]
    rows = {name: list[object]() for name in names}
    uses = {name: set[str]() for name in names}
    for file in map(_shipped_file, SHIPPED):
        for section in (file, *file.when):
            condition = [getattr(section, key, None) for key in _CONDITION]
            reason = getattr(section, "reason", None)
            if section is file or section.rules or section.only or reason:
                general.append([condition, section.rules, section.only, reason])
            for written, entry in section.rows():
                name = canonical_name(written) or written
                rows[name].append([len(general), condition, entry])
                for table in (table for table in entry if isinstance(table, dict)):
                    for key in table.keys() & {"inherited", "either"}:
                        uses[name] |= kernels_possibly_in(str(table[key]))
    shared, own = content_id(general), {name: content_id(rows[name]) for name in names}
    used = {name: rules_ids.reachable([name], uses.__getitem__) for name in names}
    return {
        name: rules_ids.rules_id([shared, [own[kernel] for kernel in kernels]], kernels)
        for name, kernels in used.items()
    }


@functools.lru_cache(maxsize=64)
def _shipped_profile(name: str, variant: Provenance) -> Profile:
    return _profile(_shipped_file(name), variant, is_shipped=True)


@functools.cache
def _shipped_file(name: str) -> _File:
    with resources.as_file(_FOLDER / f"{name}.toml") as path:
        return read_toml(path, _File)


def _user_file(path: Path, run: Catalogue) -> _File:
    if not path.exists():
        raise ValueError(f"expected a TOML file or one of {', '.join(SHIPPED)}")
    top = read_toml(path, dict[str, Any])
    if top.get("format") != _FORMAT:  # A later format may have keys that this version lacks.
        raise ValueError(f"expected format = {_FORMAT}; found {top.get('format')!r}")
    file = convert(top, _File)
    when = (each if each.dtype else replace(each, dtype=file.dtype) for each in file.when)
    file = replace(file, when=tuple(when))
    for section in (file, *file.when):  # Report a mistake even if its section does not apply.
        convert(section.rules, Rules, "rules")
        for name, entry in section.rows():
            found = kernels_named(name, section.dtype, run, file.defined)
            # A kernel that the run lacks may have any number of operands.
            kernel = found[0] if found else users_kernel(name, "x + y + z")
            _clauses(kernel, entry, section.rules, False, Catalogue(kernel.dtype, run.definitions))
    return file


def _profile(file: _File, variant: Provenance, is_shipped: bool) -> Profile:
    run, reason = variant.catalogue, None
    rules, entries = dict[str, Any](), dict[Kernel, list[Any]]()
    for owner, section in _sections(file, variant):
        rules |= section.rules
        its_entries = section.entries(run, is_shipped or owner is not file)
        entries = ({} if section.only else entries) | its_entries
        if isinstance(section, _When) and section.reason is not None:
            reason = section.reason
    keeps = must_keep_subnormals(variant)
    clauses = {k.name: _clauses(k, entry, rules, keeps, run) for k, entry in entries.items()}
    return Profile(file.name, file.version, file.source, clauses, variant, reason)


def _sections(file: _File, variant: Provenance) -> list[tuple[_File, _Section]]:
    """The sections that apply to a run, each with its file. A later one overrides an earlier one.

    A section for any build of a format is a part of its file's own table. So it comes before the
    files that extend that one, while the sections for some builds come after them all.
    """
    files = [file]
    while base := files[0].extends:
        files.insert(0, _shipped_file(base))
    tables, builds = list[tuple[_File, _Section]](), list[tuple[_File, _Section]]()
    for each in files:
        tables.append((each, each))
        for when in (when for when in each.when if when.applies_to(variant)):
            (tables if when.is_for_any_build else builds).append((each, when))
    dtype = variant.catalogue.dtype
    return [pair for pair in (*tables, *builds) if dtype in formats_named(pair[1].dtype)]


def _clauses(
    kernel: Kernel, entry: list[Any], rules: dict[str, Any], keeps_subnormals: bool, run: Catalogue
) -> tuple[Clause, ...]:
    try:
        parsed = [Clause.parse(kernel, part, rules, keeps_subnormals, run) for part in entry]
    except (InputError, ValueError) as error:
        raise ValueError(f"for {kernel.name}: {error}") from None
    return tuple(clause for clause in parsed if clause.is_in_force)
