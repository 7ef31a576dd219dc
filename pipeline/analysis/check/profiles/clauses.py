"""A clause: what a profile promises for some of one kernel's operands."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from msgspec.structs import asdict, replace

from ....catalogue import Catalogue, Kernel
from ....toml_files import TomlTable, convert
from .formulas import Formula, Term, parse_term

Expression = int | float | str

_LIMITS = ("ulp", "steps", "abs", "abs_below", "relative")
#: The keys that only some kernels take. The limits, `inherited` and `either` need a float kernel.
_KERNELS_TAKING = {
    "half_rounding": ("half", "packhalf"),
    "any_direction": ("half", "packhalf"),
    "ties": ("packunorm", "packsnorm"),
    "result": ("cvti", "cvtint"),
}
#: No two floats are this many steps apart.
_ANY_DISTANCE = 2**32
_SHORTHANDS: dict[str, dict[str, Expression]] = {
    "rounded": {},
    "any number": {"steps": _ANY_DISTANCE},
    "unjudged": {"outcome": "unjudged"},
}


class Rules(TomlTable, frozen=True):
    """A `[rules]` table, which applies to every kernel. The defaults are the strictest choices."""

    #: Which floats count as correctly rounded. The nearest one always does.
    rounding: Literal["nearest", "nearest or toward zero", "either neighbour"] = "nearest"
    #: Whether subnormal operands and results may be treated as zero. `as declared` becomes one of
    #: the other two when the profile is loaded for a run.
    flushing: Literal["forbidden", "allowed", "as declared"] = "forbidden"
    #: Whether a conversion to or from float16 may treat a float16 subnormal as zero.
    half_flushing: Literal["forbidden", "allowed"] = "forbidden"
    #: Whether lanes with a NaN or an infinity are judged, and `prescribed` results are enforced.
    specials: Literal["required", "undefined"] = "required"
    #: Whose list of results, such as cos(0) = 1, must be met exactly.
    prescribed: Literal["Annex F", "OpenCL", "CUDA", "none"] = "Annex F"
    #: Whether a signalling NaN operand must give the result that a quiet NaN gives.
    signalling_nans: Literal["as quiet", "optional"] = "as quiet"
    zero_sign: Literal["required", "free"] = "required"
    #: An infinity passes if the allowed range reaches 2^128, or if it goes past FLT_MAX.
    #: With `undefined`, a lane whose range goes past FLT_MAX is unjudged.
    overflow: Literal["2^128", "FLT_MAX", "undefined"] = "2^128"
    #: Whether an inherited range is widened to be symmetric about the exact value.
    inheritance: Literal["as evaluated", "symmetric"] = "as evaluated"


class ClauseTable(Rules, frozen=True):
    """A clause as it is written. It may override any rule. profiles.md describes each key."""

    where: str | None = None
    ulp: Expression | None = None
    steps: Expression | None = None
    abs: Expression | None = None
    abs_below: Expression | None = None
    relative: Expression | None = None
    inherited: str | tuple[str, ...] = ()
    either: Expression | tuple[Expression, ...] = ()
    half_rounding: Literal["nearest", "toward zero", "either neighbour"] = "nearest"
    #: Another way to write `half_rounding = "either neighbour"`.
    any_direction: bool = False
    #: Where `packunorm` and `packsnorm` send a tie. None requires the reference's bits.
    ties: Literal["even", "either", "up"] | None = None
    #: The integer that a conversion to int32 must give, in place of the reference's.
    result: int | None = None
    #: `unjudged` if nothing is promised. `observed` if every output passes.
    outcome: Literal["judged", "unjudged", "observed"] = "judged"
    #: Why nothing is promised, for the verdict's note.
    reason: str | None = None
    #: The clause is dropped where flushing is forbidden.
    if_flushing: bool = False

    def __post_init__(self) -> None:
        if not -(2**31) <= (self.result or 0) < 2**31:
            raise ValueError(f"expected result to fit an int32; found {self.result}")


_DEFAULTS = asdict(ClauseTable())


@dataclass(frozen=True)
class Clause:
    """A clause with its expressions parsed. If it has several bounds, the loosest one counts."""

    #: The clause's own keys, together with the general rules that it does not override.
    rules: ClauseTable
    #: None takes every operand that no earlier clause has taken.
    where: Formula | None
    #: By key, such as `ulp`. A clause with no bound at all requires correct rounding.
    limits: Mapping[str, Formula]
    #: Equivalent expressions. Whatever any of them could give is allowed.
    inherited: tuple[Term, ...]
    #: Other results that pass, each computed with correct rounding at every step.
    either: tuple[Term, ...]

    @classmethod
    def parse(
        cls,
        kernel: Kernel,
        entry: object,
        rules: Mapping[str, Any],
        keeps_subnormals: bool,
        steps: Catalogue,
    ) -> Self:
        """Read one entry of `[kernels]` under the general `rules`.

        `keeps_subnormals` decides `flushing = "as declared"`. An expression's steps are the
        kernels of `steps`. Raises ValueError or InputError.
        """
        written = _written_keys(kernel, entry)
        table = convert({**rules, **written}, ClauseTable)
        if table.flushing == "as declared":
            table = replace(table, flushing="forbidden" if keeps_subnormals else "allowed")
        if table.any_direction and "half_rounding" not in written:
            table = replace(table, half_rounding="either neighbour")
        inherited = [table.inherited] if isinstance(table.inherited, str) else table.inherited
        either = table.either if isinstance(table.either, tuple) else (table.either,)
        floats = kernel.arity - kernel.ends_with_integer
        return cls(
            replace(table, either=either),
            None if table.where is None else Formula.parse(table.where, kernel.arity),
            {key: _limit(key, written[key], kernel.arity) for key in _LIMITS if key in written},
            tuple(parse_term(text, floats, steps) for text in inherited),
            tuple(parse_term(text, floats, steps) for text in either),
        )

    @property
    def is_in_force(self) -> bool:
        return not (self.rules.if_flushing and self.rules.flushing == "forbidden")

    @property
    def allows_any_number(self) -> bool:
        """Whether only NaNs, prescribed results and results far past the largest float can fail."""
        return "steps" in self.limits and (self.limits["steps"].constant or 0) >= _ANY_DISTANCE

    @property
    def may_reject_reference(self) -> bool:
        """Whether the specification defines some results differently from the catalogue."""
        rules = self.rules
        return (
            rules.result is not None or rules.ties == "up" or rules.half_rounding == "toward zero"
        )

    @property
    def judges_all_finite_lanes(self) -> bool:
        """Whether nothing but a NaN, an infinity or a missing reference leaves a lane unjudged."""
        if self.where or self.inherited or self.rules.overflow == "undefined":
            return False
        has_fixed_limits = all(limit.constant is not None for limit in self.limits.values())
        return has_fixed_limits and self.rules.outcome != "unjudged"

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that decide a verdict. Defaults are omitted, so a new key changes no old id."""
        stated = asdict(replace(self.rules, reason=None))
        return {key: value for key, value in stated.items() if value != _DEFAULTS[key]}


def shipped_name(kernel: Kernel) -> str:
    """The name under which to look up facts about a kernel. A user's kernel has none."""
    return "" if kernel.is_users else kernel.name


def _written_keys(kernel: Kernel, entry: object) -> dict[str, Any]:
    table = _SHORTHANDS.get(entry) if isinstance(entry, str) else entry
    if not isinstance(table, dict):
        raise ValueError(
            'expected "any number", "rounded", "unjudged" or a table such as {ulp = 2}; '
            f"found {entry!r}"
        )
    for key in table:
        if key in _KERNELS_TAKING and shipped_name(kernel) not in _KERNELS_TAKING[key]:
            raise ValueError(f"found {key}, which is only for {' and '.join(_KERNELS_TAKING[key])}")
        if key in (*_LIMITS, "inherited", "either") and not kernel.is_float:
            raise ValueError(f"found {key}, which is only for kernels that give floats")
        if key in ("inherited", "either") and kernel.operand_dtype != kernel.dtype:
            raise ValueError(f"found {key}, which is not for casts")
    return table


def _limit(key: str, written: Expression, arity: int) -> Formula:
    limit = Formula.parse(written, arity)
    if (constant := limit.constant) is not None and not 0 <= constant < math.inf:
        raise ValueError(f"expected {key} to be a finite number from 0; found {limit.text}")
    return limit
