"""The output of `ulpmap tune`: a ranking of the configs."""

from ...ml.admission import AdmissionResult
from ...ml.gates.trial import FAIL, Trial
from ...wording import plural
from ..options import Format
from ..output import print_heading, print_rows, print_table
from .trials import (
    heading,
    invariance_text,
    time_text,
    would_practical_admit,
)


def print_ranking(result: AdmissionResult, form: Format) -> None:
    print_heading([heading(result) + "\n"], form)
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
    outcome = f"winner: {best.label}, {time_text(best.warm_ns)}" if best else "no winner"
    print_heading([f"\n{counts}", outcome], form)


def _ranking_row(trial: Trial) -> list[str]:
    failed = ", ".join(gate.gate for gate in trial.gates if gate.result == FAIL)
    why = ": ".join(filter(None, [trial.problem, failed]))
    why += "; practical would admit it" * would_practical_admit(trial)
    verdict = "admitted" if trial.admitted else "rejected"
    times = map(time_text, (trial.warm_ns, trial.cold_ns))
    config = " ".join(f"{name}={value}" for name, value in trial.parameters.items())
    evidence = _share(trial), str(trial.tier), invariance_text(trial)
    return [trial.candidate, config, verdict, *times, *evidence, why]


def _share(trial: Trial) -> str:
    """An element with no distance, such as a wrong NaN, must not hide behind a small share."""
    if (share := trial.allowance_used) is None:
        return "no measure" if trial.violations else ""
    return f"{share:.0%}" if share <= 1 else f"{share:.3g}x"
