"""A candidate: its bundle, the keys that it is for, and its space of configs."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...exceptions import InputError
from ..ops import OPS, ranges
from ..ops.interface import Interface
from ..ops.key import Key
from ..ops.sizes import Sizes
from ..ops.spelling import ChosenOp, name_in, parse_quant
from ..ops.whole_numbers import evaluate, holds, names_in
from .bundle import Bundle, Config, config_text
from .signature import Names, variables

#: A candidate's id and a config's JSON. Together they identify what a trial judged.
ConfigId = tuple[str, str]


class CandidateConfig(NamedTuple):
    candidate: "Candidate"
    config: Config

    @property
    def id(self) -> ConfigId:
        return self.candidate.bundle.id, config_text(self.config)


@dataclass(frozen=True)
class Candidate:
    name: str
    path: Path
    bundle: Bundle
    backends: list[str]
    #: An op or a quant may state settings that the source has built in: `rms_norm(eps=1e-6)`.
    ops: list[str]
    dtypes: list[str]
    quants: list[str]
    parameters: Mapping[str, list[Any]]
    constraints: list[str]

    def key_mismatch(self, key: Key) -> str | None:
        """Why the candidate is not meant for this key, or None if it is."""
        for part, wanted, claimed in (
            ("op", key.op_name, self._op_names),
            ("backend", key.backend, self.backends),
            ("dtype", key.dtype, self.dtypes),
            ("quant", key.quant_name, [parse_quant(quant)[0] for quant in self.quants]),
        ):
            if wanted not in claimed:
                return f"its {part} is {' or '.join(dict.fromkeys(claimed))}, not {wanted}"
        optional = key.interface.optional_operands
        if not any(
            all(stated.get(name, False) == key.settings[name] for name in optional)
            for stated in self._built_in_settings(key)
        ):
            return (
                f"it is written for {' or '.join(self.ops)}, and the key has {key.op}. "
                f"A candidate takes an optional operand only if its `op` says so"
            )
        return None

    def setting_conflict(self, key: Key) -> str | None:
        """How the candidate's built-in settings differ from the key's, or None if they do not."""
        absent = dict.fromkeys(key.interface.optional_operands, False)
        claims = (absent | dict(stated) for stated in self._built_in_settings(key))
        if not any(fixed.items() <= key.settings.items() for fixed in claims):
            return f"it is written for {' or '.join(self.ops)}, and the key has {key.op}"
        (name, settings), quants = parse_quant(key.quant), map(parse_quant, self.quants)
        if not any(its == name and fixed.items() <= settings.items() for its, fixed in quants):
            return f"it is written for {' or '.join(self.quants)}, and the key has {key.quant}"
        return None

    @property
    def _op_names(self) -> list[str]:
        return [name_in(op) or op for op in self.ops]

    def _built_in_settings(self, key: Key) -> list[Mapping[str, Any]]:
        """What each of the candidate's claims to the key's op states."""
        claims = (op for op in self.ops if name_in(op) == key.op_name)
        try:
            return [ChosenOp.of(key.interface, claim).stated for claim in claims]
        except InputError as error:
            raise InputError(f"the candidate {self.path} cannot be used: {error}") from None

    def require_known_names(self, own_ops: Sequence[Interface] = ()) -> None:
        """Raise ValueError if an expression names what none of the candidate's ops has."""
        shipped = [OPS[name].interface for name in self._op_names if name in OPS]
        names, bundle = Names.of([*shipped, *own_ops]), self.bundle
        settings = {each.name for op in (*shipped, *own_ops) for each in op.settings}
        for name in self.parameters:
            is_taken = name in {*names.sizes, *names.constants, *settings, "block"}
            if is_taken or not names.is_expression(name):
                raise ValueError(f"a parameter cannot be named {name!r}")
        known = {*self.parameters, *names.sizes}
        numbers = filter(names.is_expression, bundle.arguments)
        for text in (*numbers, *bundle.grid, *bundle.block, *self.constraints):
            if unknown := names_in(text) - known - names.constants:
                listed = ", ".join(sorted(known))
                raise ValueError(f"{text!r} names {min(unknown)}; expected a constant or {listed}")

    def configs(self, key: Key) -> list[Config]:
        """The configs that meet the constraints for the key, in the order of the description.

        For a range, a config must meet them at some sizes in it.
        """
        space = itertools.product(*self.parameters.values())
        configs = [dict(zip(self.parameters, values, strict=True)) for values in space]
        later = self.bundle.size_constraints if key.is_range else []
        now, known = [t for t in self.constraints if t not in later], variables(key, {}, key.sizes)
        try:
            if key.interface.is_users:
                self.require_known_names([key.interface])
            configs = [c for c in configs if all(evaluate(text, known | c) for text in now)]
        except ValueError as error:
            raise InputError(f"{self.path}: {error}") from None
        if not later:
            return list(configs)
        return [c for c in configs if ranges.ends(key, partial(accepts, self.bundle, key, c))]


def configs_to_try(
    candidates: Mapping[Key, Sequence[Candidate]],
    wanted: Mapping[str, object],
    most: int | None = None,
) -> dict[Key, list[CandidateConfig]]:
    """Each key's configs that have the `wanted` values, with at most `most` of each candidate.

    It is an error if a key has none, or if a candidate has none for any of the keys.
    """
    found = {
        key: [
            CandidateConfig(candidate, config)
            for candidate in listed
            for config in [
                config
                for config in candidate.configs(key)
                if all(str(config.get(name, value)) == str(value) for name, value in wanted.items())
            ][:most]
        ]
        for key, listed in candidates.items()
    }
    used = {config.candidate.name for configs in found.values() for config in configs}
    for key, listed in candidates.items():
        for candidate in listed:
            if candidate.name not in used or not found[key]:
                stated = "".join(f" {name}={value}" for name, value in wanted.items())
                raise InputError(
                    f"{candidate.path} has no config{stated} that meets its constraints for {key}"
                )
    return found


def accepts(bundle: Bundle, key: Key, config: Config, sizes: Sizes) -> bool:
    """Whether the op and the config may be called at these sizes, which need not be the key's."""
    known = variables(key, config, sizes)
    is_met = all(holds(text, known) for text in bundle.size_constraints)
    return is_met and not key.broken_constraint(sizes)
