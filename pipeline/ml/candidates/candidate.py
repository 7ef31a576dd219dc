"""A candidate: its bundle, the keys that it is for, and its space of configs."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...exceptions import InputError
from ..ops.key import Key, parse_op, parse_quant
from ..ops.recipes import Sizes
from .bundle import Bundle, Config, config_text
from .signature import constants, evaluate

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
            ("op", key.op_name, [parse_op(op)[0] for op in self.ops]),
            ("backend", key.backend, self.backends),
            ("dtype", key.dtype, self.dtypes),
            ("quant", key.quant_name, [parse_quant(quant)[0] for quant in self.quants]),
        ):
            if wanted not in claimed:
                return f"its {part} is {' or '.join(claimed)}, not {wanted}"
        return None

    def setting_conflict(self, key: Key) -> str | None:
        """How the candidate's built-in settings differ from the key's, or None if they do not."""
        parts = (key.op, self.ops, parse_op), (key.quant, self.quants, parse_quant)
        for wanted, claimed, parse in parts:
            (name, settings), claims = parse(wanted), map(parse, claimed)
            if not any(its == name and fixed.items() <= settings.items() for its, fixed in claims):
                return f"it is written for {' or '.join(claimed)}, and the key has {wanted}"
        return None

    def configs(self, key: Key) -> list[Config]:
        """The configs that meet the constraints for the key, in the order of the description."""
        known = constants(key) | key.sizes._asdict()
        space = itertools.product(*self.parameters.values())
        configs = [dict(zip(self.parameters, values, strict=True)) for values in space]
        try:
            return [c for c in configs if all(evaluate(t, known | c) for t in self.constraints)]
        except ValueError as error:
            raise InputError(f"{self.path}: {error}") from None

    def configs_to_try(self, key: Key, wanted: Mapping[str, object]) -> list[CandidateConfig]:
        """The configs that have the `wanted` values. Raises InputError if there are none."""
        found = [
            CandidateConfig(self, config)
            for config in self.configs(key)
            if all(str(config.get(name, value)) == str(value) for name, value in wanted.items())
        ]
        if not found:
            stated = "".join(f" {name}={value}" for name, value in wanted.items())
            raise InputError(
                f"{self.path} has no config{stated} that meets its constraints for {key}"
            )
        return found

    def accepts(self, key: Key, config: Config, sizes: Sizes) -> bool:
        """Whether the candidate may be called at these sizes, which need not be the key's."""
        known = {**constants(key), **sizes._asdict(), **config}
        with suppress(ValueError):  # A constraint that cannot be evaluated does not hold.
            return all(evaluate(text, known) for text in self.bundle.size_constraints)
        return False
