"""The output of `ulpmap admit`, and the texts about a trial that `tune` and `cache` share."""

import textwrap

from ...ml.admission import AdmissionResult
from ...ml.gates.durations import duration_text
from ...ml.gates.tiers import THEORETICAL, TIERS
from ...ml.gates.trial import FAIL, PRACTICAL_ADMITS, Trial
from ..options import Format
from ..output import print_heading, print_rows


def print_gates(result: AdmissionResult, form: Format) -> None:
    print_heading([heading(result)], form)
    if form is not Format.TABLE:
        print_rows(result.rows, form)
        return
    for trial in result.trials:
        origin = {
            "run": "",
            "cached": f" (cached from {trial.tried_at:%Y-%m-%d %H:%M} UTC)",
            "inherited": f" (inherited, and not timed here: judged {certified_where(trial)})",
        }[result.origin(trial)]
        verdict = "admitted" if trial.admitted else f"REJECTED ({trial.problem})"
        lines = [f"{g.gate:<10} {g.result:<8} {g.detail}".rstrip() for g in trial.gates]
        if trial.reason and not any(
            g.result == FAIL and g.detail in trial.reason for g in trial.gates
        ):
            lines.append(trial.reason)
        if would_practical_admit(trial):
            lines.append(PRACTICAL_ADMITS)
        if trial.worst:
            lines += [f"worst element: {trial.worst}", tier_text(trial)]
        body = textwrap.indent("\n".join(lines), "  ")
        print_heading([f"\n{trial.label}: {verdict}{origin}", body], form)


def heading(result: AdmissionResult) -> str:
    return "{}, under {}, on {} ({})".format(result.key, result.tolerance, *result.device_id)


def certified_where(trial: Trial) -> str:
    return f"on {trial.device} ({trial.driver}) at {trial.host}, {trial.tried_at:%Y-%m-%d}"


def tier_text(trial: Trial) -> str:
    tier = f"tier {trial.tier} ({TIERS[trial.tier]})"
    if trial.tier != THEORETICAL:
        fell = f"{trial.tier4_elements:,} of {trial.elements:,} elements fell to tier 4"
        tier += f" on {trial.oracle_device}; {fell}"
    return f"judged at {tier}"


def invariance_text(trial: Trial) -> str:
    """Batch invariance is not tested for a config that is rejected already."""
    return {True: "yes", False: "no", None: ""}[trial.batch_invariant]


def would_practical_admit(trial: Trial) -> bool:
    return (trial.reason or "").endswith(PRACTICAL_ADMITS)


def time_text(ns: int | None) -> str:
    return "" if ns is None else duration_text(ns)
