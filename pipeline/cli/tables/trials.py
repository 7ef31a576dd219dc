"""The output of `ulpmap admit`, `tune` and `cache`, which all show trials."""

import textwrap
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from ...ml.admission import AdmissionResult
from ...ml.cache.cache_file import CacheSummary
from ...ml.cache.lookup import Hit, Miss
from ...ml.gates.settings import duration_text
from ...ml.gates.tiers import THEORETICAL, TIERS
from ...ml.gates.trial import FAIL, PRACTICAL_ADMITS, Trial
from ...wording import plural
from ..options import Format
from ..output import print_heading, print_rows, print_table


def print_gates(result: AdmissionResult, form: Format) -> None:
    print_heading([_heading(result)], form)
    if form is not Format.TABLE:
        print_rows(result.rows, form)
        return
    for trial in result.trials:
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
        print_heading([f"\n{trial.label}: {verdict}{origin}", body], form)


def print_ranking(result: AdmissionResult, form: Format) -> None:
    print_heading([_heading(result) + "\n"], form)
    if form is Format.TABLE:
        headings = (
            "candidate", "config", "verdict", "warm", "cold", "allowance used", "tier",
            "batch-invariant", "why",
        )  # fmt: skip
        print_table(headings, map(_ranking_row, result.ranked), headings[3:7])
    else:
        print_rows(result.rows, form)
    admitted, ran = sum(trial.admitted for trial in result.trials), len(result.ran)
    counts = f"{admitted:,} of {plural(len(result.trials), 'config')} admitted; {ran:,} run now"
    if result.untried:
        counts += f"; the budget left {result.untried:,} untried"
    best = result.winner
    outcome = f"winner: {best.label}, {_time_text(best.warm_ns)}" if best else "no winner"
    print_heading([f"\n{counts}", outcome], form)


def _ranking_row(trial: Trial) -> list[str]:
    failed = ", ".join(gate.gate for gate in trial.gates if gate.result == FAIL)
    why = ": ".join(filter(None, [trial.problem, failed]))
    why += "; practical would admit it" * _would_practical_admit(trial)
    verdict = "admitted" if trial.admitted else "rejected"
    times = map(_time_text, (trial.warm_ns, trial.cold_ns))
    config = " ".join(f"{name}={value}" for name, value in trial.parameters.items())
    evidence = _share(trial), str(trial.tier), _invariance_text(trial)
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
        print_heading([f"hit: {trial.label}", *(f"  {line}" for line in lines)], form)
        return
    shown = (
        "candidate", "config", "tolerance", "device", "driver", "host", "tried_at", "tier",
        "max_ulp", "layouts", "candidate_id", "trial_id", "worst_abs_error", "worst_rel_error",
        "allowance_used", "batch_invariant",
    )  # fmt: skip
    row = {"hit": True, **trial.key._asdict(), **{name: getattr(trial, name) for name in shown}}
    row |= {"timed_here": answer.timed_here, "warm_ns": answer.warm_ns}
    _print_row(row, form)


def print_summary(summary: CacheSummary, form: Format) -> None:
    row = {name: count for name, count in asdict(summary).items() if count is not None}
    _print_row(row, form)


def _print_row(row: dict[str, Any], form: Format) -> None:
    print_rows(pa.Table.from_pylist([row]), form)


def _heading(result: AdmissionResult) -> str:
    return "{}, under {}, on {} ({})".format(result.key, result.tolerance, *result.device_id)


def _certified_where(trial: Trial) -> str:
    return f"on {trial.device} ({trial.driver}) at {trial.host}, {trial.tried_at:%Y-%m-%d}"


def _tier_text(trial: Trial) -> str:
    tier = f"tier {trial.tier} ({TIERS[trial.tier]})"
    if trial.tier != THEORETICAL:
        fell = f"{trial.tier4_elements:,} of {trial.elements:,} elements fell to tier 4"
        tier += f" on {trial.oracle_device}; {fell}"
    return f"judged at {tier}"


def _invariance_text(trial: Trial) -> str:
    """Batch invariance is not tested for a config that is rejected already."""
    return {True: "yes", False: "no", None: ""}[trial.batch_invariant]


def _would_practical_admit(trial: Trial) -> bool:
    return (trial.reason or "").endswith(PRACTICAL_ADMITS)


def _time_text(ns: int | None) -> str:
    return "" if ns is None else duration_text(ns)
