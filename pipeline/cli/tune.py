"""The options and the output of `ulpmap tune`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Exit, Option

from . import admission_options as ml
from . import options as opt
from .options import Format


class Options(ml.Trials, total=False):
    budget: Annotated[
        str, Option(metavar="TIME", help="Begin no trial after this long, such as 90s or 15m.")
    ]
    max_trials: Annotated[int, Option(metavar="N", help="Run at most this many configs.")]
    workers: Annotated[
        int,
        Option(
            metavar="N", help="Processes that build and check. Default: up to 8, as cores allow."
        ),
    ]
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="Export these keys' cache to this file."),
    ]


def command(
    candidates: ml.Candidates = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Judge and time every config, and cache the fastest admitted. Exits 1 if a key has none."""
    from ..commands.tune import tune
    from .tables.trials import print_ranking

    verdicts = tune(candidates or (), **keywords)
    print_ranking(verdicts, form)
    if not all(verdicts.winners.values()):
        raise Exit(1)
