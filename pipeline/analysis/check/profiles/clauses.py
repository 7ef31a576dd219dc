"""Turning the `rules` and `kernels` tables of a profile's file into clauses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args, get_type_hints

from ... import catalogue
from ...catalogue import Kernel
from .formulas import Formula, kernels_in, parse_term
from .profile import Clause, Rules
from .toml_files import Table, checked

_LIMITS = ("ulp", "steps", "abs", "abs_below", "relative")
_RULES = {name: get_args(choices) for name, choices in get_type_hints(Rules).items()}
_CHOICES = _RULES | {
    "outcome": ("judged", "unjudged", "observed"),
    "half_rounding": ("nearest", "toward zero", "either neighbour"),
    "ties": ("even", "either", "up"),
}
_WORDS: dict[str, dict[str, Any]] = {"rounded": {}, "unjudged": {"outcome": "unjudged"}}

_KEYS: dict[str, type] = {
    **dict.fromkeys(("where", "outcome", "reason", *_RULES), str),
    "if_flushing": bool,
}
_FLOAT_KEYS: dict[str, type] = {**dict.fromkeys((*_LIMITS, "inherited"), object), "either": list}
_CONVERSION_KEYS: dict[str, dict[str, type]] = {
    **{name: {"any_direction": bool, "half_rounding": str} for name in ("half", "packhalf")},
    **{name: {"ties": str} for name in ("packunorm", "packsnorm")},
    **{name: {"result": int} for name in ("cvti", "cvtint")},
}


def clauses_of(sections: list[Table], keeps_subnormals: bool) -> dict[str, tuple[Clause, ...]]:
    """Each kernel's clauses. A later section overrides an earlier one. Raises ValueError.

    `keeps_subnormals` settles `flushing = "as declared"`.
    """
    rules, entries = Rules(), dict[Kernel, Any]()
    for section in sections:
        stated = checked(section.get("rules", {}), dict.fromkeys(_RULES, str))
        rules = _with_rules(rules, stated, keeps_subnormals)
        if section.get("only"):
            entries.clear()
        for names, entry in section.get("kernels", {}).items():
            entries |= dict.fromkeys(catalogue.select(names.split() or [names]), entry)
    clauses = {}
    for kernel, entry in entries.items():
        try:
            parts = entry if isinstance(entry, list) else [entry]
            parsed = (_clause(kernel, part, rules, keeps_subnormals) for part in parts)
            clauses[kernel.name] = tuple(filter(None, parsed))
        except ValueError as error:
            raise ValueError(f"for {kernel.name}: {error}") from None
    return clauses


def require_no_cycle(clauses: Mapping[str, tuple[Clause, ...]]) -> None:
    def visit(name: str, trail: tuple[str, ...]) -> None:
        if name in trail:
            raise ValueError(f"{name} inherits its accuracy from itself")
        terms = [term for clause in clauses.get(name, ()) for term in clause.inherited]
        for used in set[str]().union(*map(kernels_in, terms)):
            visit(used, (*trail, name))

    for name in clauses:
        visit(name, ())


def _with_rules(rules: Rules, table: Table, keeps_subnormals: bool) -> Rules:
    for name, choices in _CHOICES.items():
        if table.get(name, choices[0]) not in choices:
            expected = " or ".join(map(repr, choices))
            raise ValueError(f"expected {name} to be {expected}; found {table[name]!r}")
    stated = {name: table[name] for name in _RULES if name in table}
    if stated.get("flushing") == "as declared":
        stated["flushing"] = "forbidden" if keeps_subnormals else "allowed"
    return replace(rules, **stated)


def _clause(kernel: Kernel, entry: object, rules: Rules, keeps_subnormals: bool) -> Clause | None:
    """None for an `if_flushing` clause where flushing is forbidden."""
    table = _WORDS.get(entry) if isinstance(entry, str) else entry
    if not isinstance(table, dict):
        raise ValueError(
            f'expected "rounded", "unjudged" or a table such as {{ulp = 2}}; found {entry!r}'
        )
    float_keys = _FLOAT_KEYS if kernel.is_float else {}
    checked(table, _KEYS | float_keys | _CONVERSION_KEYS.get(kernel.name, {}))
    limits = {kind: Formula.parse(table[kind], kernel.arity) for kind in _LIMITS if kind in table}
    for kind, limit in limits.items():
        if limit.constant is not None and not 0 <= limit.constant < float("inf"):
            raise ValueError(f"expected {kind} to be a finite number from 0; found {limit.text}")
    if not -(2**31) <= table.get("result", 0) < 2**31:
        raise ValueError(f"expected result to fit an int32; found {table['result']}")
    inherited = table.get("inherited", [])
    expressions = inherited if isinstance(inherited, list) else [inherited]
    if not all(isinstance(text, str) for text in expressions):
        raise ValueError(f"expected inherited to be text, or a list of it; found {inherited!r}")
    direction = "either neighbour" if table.get("any_direction") else "nearest"
    rules = _with_rules(rules, table, keeps_subnormals)
    clause = Clause(
        rules=rules,
        where=Formula.parse(table["where"], kernel.arity) if "where" in table else None,
        limits=limits,
        inherited=tuple(parse_term(text, kernel.arity) for text in expressions),
        either=tuple(parse_term(text, kernel.arity) for text in table.get("either", ())),
        half_rounding=table.get("half_rounding", direction),
        ties=table.get("ties"),
        result=table.get("result"),
        outcome=table.get("outcome", "judged"),
        reason=table.get("reason"),
        definition={key: table[key] for key in table if key != "reason"} | vars(rules),
    )
    return None if table.get("if_flushing") and clause.rules.flushing == "forbidden" else clause
