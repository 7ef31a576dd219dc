"""The options and the output of `ulpmap sweep`."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from typer import Exit, Option

from . import head_start
from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..warehouse import Run


class Options(opt.DeviceJob, opt.Meanings, opt.Variant, opt.Limits, total=False):
    range: Annotated[
        list[str],
        Option(
            metavar="[x=]LO:HI",
            help="Run only operands from LO to HI: decimals, hex floats or pi. If there are "
            "several operands, name one as x, y or z. May be repeated.",
        ),
    ]
    order: Annotated[
        Literal["mixed", "adjacent"],
        Option(
            help="Whether a vector's lanes have mixed magnitudes (the default), or are neighbours."
        ),
    ]
    lanes: Annotated[
        int,
        Option(
            metavar="N", help="Lanes to search, if a kernel has over 2^32 inputs. Default: 2^28."
        ),
    ]
    search: Annotated[
        Literal["adaptive", "fresh", "random"],
        Option(
            help="Spend a search's lanes where errors are largest (the default), do so but ignore "
            "the stored lanes, or make one random pass."
        ),
    ]
    seed: opt.Seed
    worst: Annotated[
        int, Option(metavar="N", help="Also list each kernel's N worst inputs, as hex floats.")
    ]
    profile: opt.Profile
    cluster: opt.ClusterDevices


def command(
    by: opt.By = None, form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]
) -> None:
    """Judge every input of a kernel, or search them if there are over 2^32."""
    with head_start.opening_device(keywords):
        _sweep_and_print(by, form, keywords)


def _sweep_and_print(by: str | None, form: Format, keywords: Options) -> None:
    with head_start.importing():
        head_start.import_arrow_without_pandas()
        from ..analysis.stats import sweep_stats
        from ..commands.sweep import sweep
        from ..query import run_names
        from .device_jobs import on_chosen_devices
        from .device_results import (
            RunTable,
            RunVerdicts,
            print_run_tables,
            print_run_verdicts,
            print_worst_inputs,
        )

    results = on_chosen_devices(sweep, **keywords)
    tables = [
        RunTable(
            swept.run,
            sweep_stats.statistics(swept.run, by) if by else swept.rows,
            [run_names.describe(swept.run, swept.run)],
            [f"\ncompiled in {swept.compile_seconds:.2f} s; swept in {swept.sweep_seconds:.3f} s"],
        )
        for swept in results.done
    ]
    verdicts = [
        RunVerdicts(swept.run, swept.verdicts, str(swept.profile), swept.objections, swept.skipped)
        for swept in results.done
        if swept.verdicts is not None
    ]
    # JSON and CSV have one table: the verdicts, or else the worst inputs, or else the statistics.
    if form is Format.TABLE or not (verdicts or "worst" in keywords):
        print_run_tables(tables, form, name_devices=results.is_of_all_devices)
    if "worst" in keywords:
        is_main = form is not Format.TABLE and not verdicts
        print_worst_inputs(
            results.done, form, is_main=is_main, name_devices=results.is_of_all_devices
        )
    if verdicts:
        print_run_verdicts(verdicts, form, name_devices=results.is_of_all_devices)
    elif form is Format.TABLE:
        _suggest_next([swept.run for swept in results.done], keywords)
    results.require_complete(swept.run for swept in results.done)
    if any(swept.objections for swept in results.done):
        raise Exit(1)


def _suggest_next(runs: list["Run"], keywords: Options) -> None:
    """A sweep's maxima always decide a limit, but they may not decide a profile."""
    from .next_steps import print_next_steps, warehouse_option

    ids = [run.run_id[:8] for run in runs]
    steps = [(["report", *ids], "charts, in report.html")]
    if any(kernel.is_float for kernel in runs[0].known_kernels.values()):
        steps.insert(0, (["check", ids[0], "--max-ulp=1"], "judge it by a limit"))
    print_next_steps([([*words, *warehouse_option(keywords)], why) for words, why in steps])
