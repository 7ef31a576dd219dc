"""Printing trials: gate by gate, as a ranking, or as the answer to a look-up."""

import textwrap
from dataclasses import asdict

from ..commands.cache import Shipment
from ..ml.cache.lookup import Hit, Miss
from ..ml.gates.durations import duration_text
from ..ml.gates.tiers import THEORETICAL, TIERS
from ..ml.gates.trial import FAIL, PRACTICAL_ADMITS, Trial
from ..ml.results import Verdicts
from ..wording import plural
from .options import Format
from .output import print_heading, print_records, print_rows, print_table


def print_gates(verdicts: Verdicts, form: Format) -> None:
    print_heading([_heading(verdicts)], form)
    if form is not Format.TABLE:
        print_rows(verdicts.rows, form)
        return
    for trial in verdicts.trials:
        origin = {
            "run": "",
            "cached": f" (cached from {trial.tried_at:%Y-%m-%d %H:%M} UTC)",
            "inherited": f" (inherited, and not timed here: judged {_where(trial)})",
        }[verdicts.origin(trial)]
        verdict = "admitted" if trial.admitted else f"REJECTED ({trial.problem})"
        lines = [f"{g.gate:<10} {g.result:<8} {g.detail}".rstrip() for g in trial.gates]
        if trial.reason and not any(
            g.result == FAIL and g.detail in trial.reason for g in trial.gates
        ):
            lines.append(trial.reason)
        if _would_practical_admit(trial):
            lines.append(PRACTICAL_ADMITS)
        if trial.worst:
            lines += [f"worst element: {trial.worst}", _evidence(trial)]
        body = textwrap.indent("\n".join(lines), "  ")
        print_heading([f"\n{trial.label}: {verdict}{origin}", body], form)


def print_ranking(verdicts: Verdicts, form: Format) -> None:
    print_heading([_heading(verdicts) + "\n"], form)
    if form is Format.TABLE:
        headings = (
            "candidate",
            "config",
            "verdict",
            "warm",
            "cold",
            "allowance used",
            "tier",
            "batch-invariant",
            "why",
        )
        print_table(headings, map(_ranking_row, verdicts.ranked), headings[3:7])
    else:
        print_rows(verdicts.rows, form)
    admitted, ran = sum(trial.admitted for trial in verdicts.trials), len(verdicts.ran)
    counts = f"{admitted:,} of {plural(len(verdicts.trials), 'config')} admitted; {ran:,} run now"
    if verdicts.untried:
        counts += f"; the budget left {verdicts.untried:,} untried"
    best = verdicts.winner
    outcome = f"winner: {best.label}, {_time(best.warm_ns)}" if best else "no winner"
    print_heading([f"\n{counts}", outcome], form)


def print_answer(answer: Hit | Miss, form: Format) -> None:
    if isinstance(answer, Miss):
        if form is not Format.TABLE:
            print_records(
                ["hit", "parts", "reason"], [[False, list(answer.parts), answer.reason]], form
            )
        print_heading([f"miss: {answer.reason}"], form)
        return
    trial = answer.certificate
    if form is Format.TABLE:
        timed = (
            f"warm {_time(answer.warm_ns)}" if answer.timed_here else "inherited: not timed here"
        )
        lines = [
            f"{trial.key}, under {trial.tolerance}", timed, f"certified {_where(trial)}",
            _evidence(trial), f"layouts: {', '.join(trial.layouts)}",
            f"batch-invariant: {_invariance(trial)}", f"worst element: {trial.worst}",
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
    print_records(list(row), [list(row.values())], form)


def print_shipment(shipment: Shipment, form: Format) -> None:
    row = {name: count for name, count in asdict(shipment).items() if count is not None}
    print_records(list(row), [list(row.values())], form)


def _heading(verdicts: Verdicts) -> str:
    return "{}, under {}, on {} ({})".format(verdicts.key, verdicts.tolerance, *verdicts.here)


def _where(trial: Trial) -> str:
    return f"on {trial.device} ({trial.driver}) at {trial.host}, {trial.tried_at:%Y-%m-%d}"


def _evidence(trial: Trial) -> str:
    tier = f"tier {trial.tier} ({TIERS[trial.tier]})"
    if trial.tier != THEORETICAL:
        fell = f"{trial.tier4_elements:,} of {trial.elements:,} elements fell to tier 4"
        tier += f" on {trial.oracle_device}; {fell}"
    return f"judged at {tier}"


def _share(trial: Trial) -> str:
    """An element with no distance, such as a wrong NaN, must not hide behind a small share."""
    if (share := trial.allowance_used) is None:
        return "no measure" if trial.violations else ""
    return f"{share:.0%}" if share <= 1 else f"{share:.3g}x"


def _invariance(trial: Trial) -> str:
    """It is not tested in a config that is rejected already."""
    return {True: "yes", False: "no", None: ""}[trial.batch_invariant]


def _would_practical_admit(trial: Trial) -> bool:
    return (trial.reason or "").endswith(PRACTICAL_ADMITS)


def _time(ns: int | None) -> str:
    return "" if ns is None else duration_text(ns)


def _ranking_row(trial: Trial) -> list[str]:
    failed = ", ".join(gate.gate for gate in trial.gates if gate.result == FAIL)
    why = ": ".join(filter(None, [trial.problem, failed]))
    why += "; practical would admit it" * _would_practical_admit(trial)
    verdict = "admitted" if trial.admitted else "rejected"
    times = map(_time, (trial.warm_ns, trial.cold_ns))
    config = " ".join(f"{name}={value}" for name, value in trial.parameters.items())
    evidence = _share(trial), str(trial.tier), _invariance(trial)
    return [trial.candidate, config, verdict, *times, *evidence, why]
