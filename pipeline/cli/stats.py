"""The options and the output of `ulpmap stats`."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from . import options as opt
from .options import Format

if TYPE_CHECKING:
    from ..lanes import Provenance


class Options(opt.ReadingKernels, total=False):
    by: opt.By
    range: opt.Range


def command(
    run: opt.RunArgument,
    baseline: opt.OtherRun = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Show each float kernel's distance from the reference, worst first.

    Given two sweeps, it says which is better: for each kernel, or with --by binade in each binade.
    """
    from ..analysis.stats.sweep_comparison import SweepComparison
    from ..commands.stats import stats
    from .tables.stats import print_stats
    from .tables.sweep_comparison import print_comparison

    result = stats(run, baseline, **keywords)
    if isinstance(result, SweepComparison):
        print_comparison(result, form)
        return
    measured_from = "the reference" if baseline is None else "the second run"
    print_stats(result.rows.to_arrow(), result.catalogue, result.sources, form, measured_from)
    if form is Format.TABLE and baseline is None and result.provenance.kind == "device":
        _suggest_check(run, result.provenance, keywords)


def _suggest_check(run: str, stated: "Provenance", keywords: Options) -> None:
    from ..analysis.check.profiles.selection import default_name, fitting_names
    from .next_steps import print_next_steps, reading_options, warehouse_option

    if run == "-" or (Path(run).exists() and not Path(run).is_file()):  # A pipe is read only once.
        return
    arguments = ["check", run, *(f"--kernel={name}" for name in keywords.get("kernels", ()))]
    purpose = "is every lane allowed?" if "range" in keywords else "are these errors allowed?"
    if default_name(stated) is None:
        _, *of_language = fitting_names(stated)
        arguments.append(f"--profile={of_language[0]}" if of_language else "--max-ulp=1")
        purpose += " The profile is a guess." * bool(of_language)
    arguments += dict.fromkeys([*reading_options(keywords), *warehouse_option(keywords)])
    print_next_steps([(arguments, purpose)])
