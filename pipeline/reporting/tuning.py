"""For each key, device and tolerance: every config's latest trial, and the winners."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..backends import BACKENDS
from ..exceptions import InputError
from ..ml.cache import ranking
from ..ml.gates.trial import FAIL, Trial
from ..ml.ops.ranges import bucket_shape
from ..ml.ops.tolerances import PRACTICAL, STRICT
from ..ml.stored_trials import Source, StoredTrials
from . import replay
from .scope import Row, Scope

_SHOWN = ("label", "warm_ns", "max_ulp", "allowance_used", "batch_invariant", "is_current")


def keys(scope: Scope) -> list[Row]:
    stored = StoredTrials(scope.facts.warehouse)
    sources, rows = stored.sources(), []
    every = ranking.without_copies(stored.trials())
    for related in ranking.grouped(every, lambda t: (t.key.without_sizes, t.tolerance_id)).values():
        by_key = ranking.grouped(related, lambda trial: trial.key)
        for key, trials in by_key.items():
            with suppress(InputError):  # The op of a later ulpmap has no known sizes.
                trials = trials + ranking.wrong_inside(key, related)
            own = (t for t in by_key[key] if t.imported_from is None)
            by_device = ranking.grouped(own, lambda trial: trial.device_id)
            rows += [_key_row(scope, its, trials, sources) for its in by_device.values()]
    return sorted(rows, key=lambda row: (bool(row["winners"]), row["key"], row["device"]))


def _key_row(
    scope: Scope, own: list[Trial], every: list[Trial], sources: Mapping[str, Source]
) -> Row:
    """`own` are one device's trials, oldest first. `every` has all that count against them."""
    last, here = own[-1], own[-1].device_id
    current = [trial for trial in every if trial.is_current]
    passes = [trial for trial in ranking.valid_passes(current, here) if trial.is_own(here)]
    histories = ranking.grouped(ranking.without_copies(current), lambda trial: trial.config_id)
    latest = {trial.config_id: trial for trial in (*own, *reversed(passes))}.values()
    # A pass no longer counts once the config has been found wrong, even at another shape.
    shown = [ranking.rejection(histories.get(t.config_id, ()), here) or t for t in latest]
    winners = [*_winners(passes)]
    winning = {trial.trial_id for _, trial in winners}
    shown.sort(key=lambda t: (not t.is_current, not t.admitted, t.warm_ns is None, t.warm_ns or 0))
    return {
        "key": f"{last.key}, under {last.tolerance}",
        "device": " · ".join(last.device_id),
        "hosts": sorted({trial.host for trial in own}),
        "winners": [{"shape": s, "label": t.label, "warm_ns": t.warm_ns} for s, t in winners],
        "trials": [
            {name: getattr(trial, name) for name in _SHOWN}
            | {"is_winner": trial.trial_id in winning}
            | {"rejection": None if trial.admitted else _rejection(scope, trial, sources)}
            for trial in shown
        ],
    }


def _winners(passes: list[Trial]) -> Iterator[tuple[str, Trial]]:
    """The fastest pass, or for a range that of each bucket, with the shapes that it wins."""
    by_bucket = ranking.bucket_winners(passes)
    for last, trial in by_bucket.items():
        yield bucket_shape(passes[0].key, last), trial
    if passes and not by_bucket:
        yield passes[0].shape, passes[0]


def _rejection(scope: Scope, trial: Trial, sources: Mapping[str, Source]) -> Row:
    """The paths of a user's op and tolerance matrix are not stored, so the user fills them in."""
    _, bracket, settings = trial.op.partition("(")
    op = f"YOUR_OPS.py:{trial.key.op_name}{bracket}{settings}" if trial.op_interface else trial.op
    tolerance = trial.tolerance if trial.tolerance in (STRICT, PRACTICAL) else "YOUR_MATRIX.toml"
    options = trial.key._asdict() | {"op": op, "tolerance": tolerance, "oracle": trial.tier}
    if trial.backend in BACKENDS and trial.backend != "numpy":
        options["device"] = f"{trial.backend}:{trial.device}"
    if trial.latency_budget_ns:
        options["latency"] = f"{trial.latency_budget_ns / 1000}us"
    words = [
        "admit",
        sources[trial.candidate_id].path or "YOUR_CANDIDATE.toml",
        *(f"--{name}={value}" for name, value in options.items()),
        *(f"--config={name}={value}" for name, value in trial.parameters.items()),
        f"--timeout={trial.timeout_s:g}",
        "--again",
    ]
    return {
        "problem": trial.problem,
        "shape": trial.shape,
        "gates": [gate.gate for gate in trial.gates if gate.result == FAIL],
        "reason": trial.reason,
        "case": trial.worst if trial.violations else None,
        "command": replay.command(scope, words),
    }
