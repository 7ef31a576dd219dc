"""The output of `ulpmap cache`."""

from dataclasses import asdict

from ...ml.cache.cache_file import CacheSummary
from ...ml.cache.lookup import Hit, Miss
from ..options import Format
from ..output import print_heading, print_records
from .trials import (
    certified_where,
    invariance_text,
    tier_text,
    time_text,
)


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
            f"warm {time_text(answer.warm_ns)}"
            if answer.timed_here
            else "inherited: not timed here"
        )
        lines = [
            f"{trial.key}, under {trial.tolerance}", timed, f"certified {certified_where(trial)}",
            tier_text(trial), f"layouts: {', '.join(trial.layouts)}",
            f"batch-invariant: {invariance_text(trial)}", f"worst element: {trial.worst}",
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


def print_summary(summary: CacheSummary, form: Format) -> None:
    row = {name: count for name, count in asdict(summary).items() if count is not None}
    print_records(list(row), [list(row.values())], form)
