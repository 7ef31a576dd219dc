"""A candidate: its bundle, the keys that it is for, and its space of configs."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ..ops.key import OPS, QUANTS, Key, Sizes, parse_call
from .bundle import Bundle, Config
from .signature import constants, evaluate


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

    def unfit(self, key: Key) -> str | None:
        """Why it is not for this key at all."""
        claims = (
            (key.op_name, [parse_call(op, OPS, "op")[0] for op in self.ops]),
            (key.backend, self.backends),
            (key.dtype, self.dtypes),
            (key.quant_name, [parse_call(quant, QUANTS, "quant")[0] for quant in self.quants]),
        )
        for part, (wanted, claimed) in zip(
            ("op", "backend", "dtype", "quant"), claims, strict=True
        ):
            if wanted not in claimed:
                return f"its {part} is {' or '.join(claimed)}, not {wanted}"
        return None

    def clash(self, key: Key) -> str | None:
        """Which of its built-in settings is not the key's."""
        for wanted, claimed, known in ((key.op, self.ops, OPS), (key.quant, self.quants, QUANTS)):
            name, settings = parse_call(wanted, known, "op")
            claims = (parse_call(claim, known, "op") for claim in claimed)
            if not any(its == name and fixed.items() <= settings.items() for its, fixed in claims):
                return f"it is written for {' or '.join(claimed)}, and the key has {wanted}"
        return None

    def configs(self, key: Key) -> list[Config]:
        """Those that meet the constraints for the key, with each parameter's first value first."""
        known = constants(key) | key.sizes._asdict()
        space = itertools.product(*self.parameters.values())
        configs = [dict(zip(self.parameters, values, strict=True)) for values in space]
        try:
            return [c for c in configs if all(evaluate(t, known | c) for t in self.constraints)]
        except ValueError as error:
            raise InputError(f"{self.path}: {error}") from None

    def accepts(self, key: Key, config: Config, sizes: Sizes) -> bool:
        """Whether it may be called at sizes other than its key's."""
        known = {**constants(key), **sizes._asdict(), **config}
        with suppress(ValueError):  # A constraint that has no value there does not hold there.
            return all(evaluate(text, known) for text in self.bundle.size_constraints)
        return False
