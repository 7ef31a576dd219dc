"""The output of `ulpmap admit`, `tune` and `cache`, which all show trials."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from ...ml.admission_result import AdmissionResult
from ...ml.cache.cache_file import CacheSummary
from ...ml.cache.lookup import Hit, Miss
from ...ml.gates.settings import duration_text
from ...ml.gates.tiers import THEORETICAL, TIERS
from ...ml.gates.trial import FAIL, PRACTICAL_ADMITS, Trial
from ...ml.ops.ranges import bucket_shape
from ...wording import plural
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_rows, print_sentences, print_table

_RANKING = Narrowing(["why"], spare=("cold", "tier", "batch-invariant"), wrapping=["config"])
_WINNERS = Narrowing(is_grouped=True, wrapping=("winner", "shape"))


def print_gates(result: AdmissionResult, form: Format) -> None:
    print_heading([_heading(result)], form)
    if form is not Format.TABLE:
        print_rows(result.rows, form)
        return
    for trial in result.trials:
        subject = trial.label if len(result.by_key) == 1 else f"{trial.label} for {trial.key}"
        origin = {
            "run": "",
            "cached": f" (cached from {trial.tried_at:%Y-%m-%d %H:%M} UTC)",
            "inherited": f" (inherited, and not timed here: judged {_certified_where(trial)})",
        }[result.origin(trial)]
        verdict = "admitted" if trial.admitted else f"REJECTED ({trial.problem})"
        lines = [f"{g.gate:<10} {g.result:<8} {g.detail}".rstrip() for g in trial.gates]
        if trial.reason and not any(
            g.result == FAIL and g.detail in trial.reason for g in trial.gates
        ):
            lines.append(trial.reason)
        if _would_practical_admit(trial):
            lines.append(PRACTICAL_ADMITS)
        if trial.worst:
            lines += [f"worst element: {trial.worst}", _tier_text(trial)]
        body = textwrap.indent("\n".join(lines), "  ")
        print_heading([f"\n{subject}: {verdict}{origin}", body], form)
    if len(result.trials) > 1:
        admitted = sum(trial.admitted for trial in result.trials)
        print_sentences(f"{admitted:,} of {plural(len(result.trials), 'trial')} admitted")


def print_ranking(result: AdmissionResult, form: Format) -> None:
    print_heading([_heading(result) + "\n"], form)
    has_one_winner = len(result.by_key) == 1 and not result.key.is_range
    if form is not Format.TABLE:
        print_rows(result.rows, form)
    elif len(result.by_key) == 1:
        headings = (
            "candidate", "config", "verdict", "warm", "cold", "allowance used", "tier",
            "batch-invariant", "why",
        )  # fmt: skip
        print_table(headings, map(_ranking_row, result.ranked), headings[3:7], _RANKING)
    if form is Format.TABLE and not has_one_winner:
        print_heading([""] * (len(result.by_key) == 1), form)
        columns = ("op", "shape", "admitted", "winner", "warm", "allowance used")
        print_table(columns, _winner_rows(result), (columns[2], *columns[4:]), _WINNERS)
    admitted, ran = sum(trial.admitted for trial in result.trials), len(result.ran)
    counts = f"{admitted:,} of {plural(len(result.trials), 'config')} admitted; {ran:,} run now"
    if result.untried:
        counts += f"; the budget left {result.untried:,} untried"
    print_heading([f"\n{counts}", *_outcome(result)], form)


def _outcome(result: AdmissionResult) -> Iterator[str]:
    winners = result.winners
    for key, shape in result.gaps.items():
        yield (
            f"{key.op} {key.shape} is covered only where the admitted configs' constraints hold. "
            f"A look-up of {shape}, for example, is a miss."
        )
    if len(winners) == 1:
        best = result.winner
        at = f" at {best.shapes[0]}" if best and result.key.is_range else ""
        if best:
            yield f"winner: {best.label}, {_time_text(best.warm_ns)}{at}"
        else:
            yield f"no winner. {_first_reason(result.trials)}"
        return
    yield f"{sum(map(bool, winners.values()))} of {len(winners)} keys have a winner"
    for key in (key for key, best in winners.items() if not best):
        yield f"no winner for {key}. {_first_reason(result.by_key[key])}"


def _first_reason(rejected: Sequence[Trial]) -> str:
    return f"{rejected[0].label}: {rejected[0].reason}" if rejected else "No config was tried."


def _winner_rows(result: AdmissionResult) -> Iterator[list[str]]:
    """A row for each key, or for each bucket of a range."""
    has_one_dtype, winners = len({key.dtype for key in result.by_key}) == 1, result.winners
    for key, trials in result.by_key.items():
        op = " ".join([key.op, key.dtype * (not has_one_dtype), key.quant * bool(key.quant_bits)])
        count = f"{sum(trial.admitted for trial in trials)} of {len(trials)}"
        by_shape = {key.shape: winners[key]}
        if buckets := result.bucket_winners(key):
            by_shape = {bucket_shape(key, last): trial for last, trial in buckets.items()}
        for shape, best in by_shape.items():
            shape += f" batch {key.batch}" * (key.batch != 1)
            found = (
                [best.label, _time_text(best.warm_ns), _share(best)] if best else ["none", "", ""]
            )
            yield [" ".join(op.split()), shape, count, *found]
            op = count = ""


def _ranking_row(trial: Trial) -> list[str]:
    failed = ", ".join(gate.gate for gate in trial.gates if gate.result == FAIL)
    why = ": ".join(filter(None, [trial.problem, failed]))
    why += "; practical would admit it" * _would_practical_admit(trial)
    verdict = "admitted" if trial.admitted else "rejected"
    times = map(_time_text, (trial.warm_ns, trial.cold_ns))
    config = " ".join(f"{name}={value}" for name, value in trial.parameters.items())
    tier = str(trial.tier) if trial.elements else ""
    evidence = _share(trial), tier, _invariance_text(trial)
    return [trial.candidate, config, verdict, *times, *evidence, why]


def _share(trial: Trial) -> str:
    """An element with no distance, such as a wrong NaN, must not hide behind a small share."""
    if (share := trial.allowance_used) is None:
        return "no measure" if trial.violations else ""
    return f"{share:.0%}" if share <= 1 else f"{share:.3g}x"


def print_answer(answer: Hit | Miss, form: Format) -> None:
    if isinstance(answer, Miss):
        if form is not Format.TABLE:
            _print_row({"hit": False, "parts": list(answer.parts), "reason": answer.reason}, form)
        print_heading([f"miss: {answer.reason}"], form)
        return
    trial = answer.certificate
    if form is Format.TABLE:
        warm = _time_text(answer.warm_ns)
        timed = f"warm {warm}" if answer.timed_here else "inherited: not timed here"
        lines = [
            f"{trial.key}, under {trial.tolerance}", timed, f"certified {_certified_where(trial)}",
            _tier_text(trial), f"layouts: {', '.join(trial.layouts)}",
            f"batch-invariant: {_invariance_text(trial)}", f"worst element: {trial.worst}",
        ]  # fmt: skip
        if answer.range:
            tried = plural(len(trial.shapes), "shape")
            lines.insert(1, f"a range's certificate: {tried} were tried, not every one")
        print_heading([f"hit: {trial.label}", *(f"  {line}" for line in lines)], form)
        return
    shown = (
        "candidate", "config", "tolerance", "device", "driver", "host", "tried_at", "tier",
        "max_ulp", "layouts", "candidate_id", "trial_id", "worst_abs_error", "worst_rel_error",
        "allowance_used", "batch_invariant",
    )  # fmt: skip
    row = {"hit": True, **trial.key._asdict(), **{name: getattr(trial, name) for name in shown}}
    row |= {"timed_here": answer.timed_here, "warm_ns": answer.warm_ns, "range": answer.range}
    _print_row(row, form)


def print_summary(summary: CacheSummary, form: Format) -> None:
    row = {name: count for name, count in asdict(summary).items() if count is not None}
    _print_row(row, form)


def _print_row(row: dict[str, Any], form: Format) -> None:
    print_rows(pa.Table.from_pylist([row]), form)


def _heading(result: AdmissionResult) -> str:
    first, *others = result.by_key
    dtypes = " and ".join(dict.fromkeys(key.dtype for key in result.by_key))
    keys = f"{len(result.by_key)} keys for {first.backend} in {dtypes}" if others else first
    return "{}, under {}, on {} ({})".format(keys, result.tolerance, *result.device_id)


def _certified_where(trial: Trial) -> str:
    return f"on {trial.device} ({trial.driver}) at {trial.host}, {trial.tried_at:%Y-%m-%d}"


def _tier_text(trial: Trial) -> str:
    tier = f"tier {trial.tier} ({TIERS[trial.tier]})"
    if trial.tier != THEORETICAL:
        fell = f"{trial.tier4_elements:,} of {trial.elements:,} elements fell to tier 4"
        tier += f" on {trial.oracle_device}; {fell}"
    elif trial.op_interface:
        tier += ", since a user's op has no golden kernel for a hardware tier"
    return f"judged at {tier}"


def _invariance_text(trial: Trial) -> str:
    """Batch invariance is not tested for a config that is rejected already."""
    return {True: "yes", False: "no", None: ""}[trial.batch_invariant]


def _would_practical_admit(trial: Trial) -> bool:
    return (trial.reason or "").endswith(PRACTICAL_ADMITS)


def _time_text(ns: int | None) -> str:
    return "" if ns is None else duration_text(ns)
