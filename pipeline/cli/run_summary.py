"""The end of `ulpmap run`: whether the run meets its specification, and where it is stored."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ..analysis.check import default_name
from ..analysis.check.outputs.unjudged_notes import UNBOUNDED
from ..analysis.check.run_check import Check, Criteria, check_run
from ..commands.run import MeasuredRun
from ..query.run_names import chosen_kernels
from ..warehouse import Run, Warehouse
from ..wording import listed, plural
from .next_steps import print_next_steps, warehouse_option
from .output import print_sentences


def print_summary(results: Sequence[MeasuredRun], keywords: Mapping[str, Any]) -> None:
    """With several devices, each has a paragraph, and the next steps are for the first."""
    checks = [_by_default_profile(each.run) for each in results]
    named, within = keywords.get("kernels", ()), keywords.get("range")
    for each, check in zip(results, checks, strict=True):
        name = [f"{each.run.provenance}:"] * (len(results) > 1)
        stored = f"Stored in {Warehouse.at(keywords.get('warehouse')).root} as run"
        verdict = [*_verdict(each.run, check), *_lacking(each.run, named)]
        if within and check is not None:
            verdict.append("The verdict is of every lane, and not only of --range.")
        print_sentences(*name, *verdict, f"{stored} {each.run.run_id}.")
    steps = _next_steps(results[0], checks[0], within, is_alone=len(results) == 1)
    print_next_steps([([*words, *warehouse_option(keywords)], why) for words, why in steps])


def _by_default_profile(run: Run) -> Check | None:
    """What `ulpmap check RUN` finds, or None if it would ask for a profile."""
    if default_name(run.provenance) is None:
        return None
    return check_run(run, run.run_id, Criteria(), chosen_kernels((), [run], run.failures), False)


def _verdict(run: Run, check: Check | None) -> Iterator[str]:
    if check is None:
        yield "No specification is known for this device, so the run is not judged."
        return
    rows, specification = check.rows, f"its specification, {check.profile}"
    failed, passed, unjudged = (
        rows.filter(pl.col("verdict") == verdict)["kernel"].to_list()
        for verdict in ("fail", "pass", "unjudged")
    )
    judged_lanes, unjudged_lanes = (int(rows[name].sum()) for name in ("judged", "unjudged"))
    if check.passed:
        yield (
            f"The run MEETS {specification}, in the {plural(judged_lanes, 'lane')} of "
            f"{plural(len(passed), 'kernel')} that were judged."
        )
    elif failed:
        yield f"The run FAILS {specification}, in {listed(failed)}."
    else:
        yield f"The run has no verdict under {check.profile}: {'; '.join(check.objections)}."
    if run.failures:
        yield f"{listed([*run.failures])} did not run."
    if unbounded := _unbounded(check):
        yield f"But {check.profile} sets no limit on the error of {listed(unbounded)}."
    if judged_lanes and unjudged_lanes:
        whole = f" They include every lane of {listed(unjudged)}." if unjudged else ""
        lanes = plural(unjudged_lanes, "lane")
        yield f"Not judged: {lanes} with no reference or no promise.{whole}"
    if badly_wrong := rows.filter(pl.col("badly_wrong") > 0)["kernel"].to_list():
        yield f"Allowed, but badly wrong: some lanes of {listed(badly_wrong)}."


def _unbounded(check: Check) -> list[str]:
    """The kernels that pass however large their errors are."""
    is_unbounded = pl.col("note").str.contains(UNBOUNDED, literal=True)
    return check.rows.filter(is_unbounded, verdict="pass")["kernel"].to_list()


def _lacking(run: Run, named: Sequence[str]) -> Iterator[str]:
    asked = dict.fromkeys(kernel.name for kernel in map(run.catalogue.find, named) if kernel)
    if lacking := [name for name in asked if name not in (*run.arities, *run.failures)]:
        yield f"Not run, and so not judged: {listed(lacking)}, which the device or variant lacks."


def _next_steps(
    result: MeasuredRun, check: Check | None, within: str | None, *, is_alone: bool
) -> Iterator[tuple[list[str], str]]:
    run_id, rows = result.run.run_id[:8], result.stats.rows
    is_judged = check is not None and (check.rows["verdict"] != "unjudged").any()
    if check is not None and is_judged:
        yield ["check", run_id], "each kernel's verdict" if check.passed else "what fails, and why"
    if check is None or not is_judged or _unbounded(check):
        yield ["check", run_id, "--max-ulp=1"], "judge it by a limit"
    if result.stats.skipped and any(not k.is_float for k in result.run.known_kernels.values()):
        yield ["diff", run_id], "every bit, integers too"
    if inexact := rows.filter(pl.col("diverged") + pl.col("incomparable") > 0)["kernel"].to_list():
        options = [f"--kernel={inexact[0]}", *[f"--range={within}"] * bool(within)]
        yield ["stats", run_id, *options], "the worst kernel in full"
    yield ["report", *[run_id] * is_alone], "charts, in report.html"
