"""The options and the output of `ulpmap admit`."""

from typing import Annotated, Unpack

from typer import Exit, Option

from ..exceptions import InputError
from . import admission_options as ml
from . import options as opt
from .options import Format


class Options(ml.Trials, total=False):
    same_device: ml.SameDevice


def command(
    candidates: ml.Candidates = None,
    config: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="A parameter's value. May be repeated. Default: its first."
        ),
    ] = None,
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[Options],
) -> None:
    """Take candidate kernels through the six gates. Exits 1 if any is rejected."""
    from ..commands.admit import admit
    from .tables.trials import print_gates

    chosen: dict[str, str] = {}
    for item in (item for text in config or () for item in text.split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value) or chosen.setdefault(name, value) != value:
            raise InputError(f"expected --config NAME=VALUE, with each name once; found {item!r}")
    verdicts = admit(candidates or (), config=chosen, **keywords)
    print_gates(verdicts, form)
    if not verdicts.admitted:
        raise Exit(1)
