"""The options and the output of `ulpmap run`."""

from typing import Unpack

from typer import Exit

from . import options as opt
from .options import Format


class Options(opt.Capturing, opt.Limits, total=False):
    by: opt.By
    range: opt.Range
    profile: opt.Profile


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """Run kernels on a device, and show their errors and whether they are allowed."""
    from ..commands.run import run
    from .device_jobs import on_chosen_devices
    from .device_results import RunTable, RunVerdicts, print_run_tables, print_run_verdicts
    from .run_summary import print_summary

    results = on_chosen_devices(run, **keywords)
    tables = [
        RunTable(outcome.run, outcome.stats.rows.to_arrow(), outcome.stats.sources)
        for outcome in results.done
    ]
    verdicts = [
        RunVerdicts(each.run, gate.rows.to_arrow(), gate.sources[1], gate.objections, gate.skipped)
        for each in results.done
        if (gate := each.check) is not None
    ]
    if form is Format.TABLE or not verdicts:
        print_run_tables(tables, form, name_devices=results.is_of_all_devices)
    if verdicts:
        print_run_verdicts(verdicts, form, name_devices=results.is_of_all_devices)
    elif form is Format.TABLE:
        print_summary(results.done, keywords)
    results.require_complete(outcome.run for outcome in results.done)
    if not all(results.done):
        raise Exit(1)
