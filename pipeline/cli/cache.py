"""The options and the output of `ulpmap cache`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Exit, Option, Typer

from . import admission_options as ml
from . import options as opt
from .options import Format
from .parsing import register

_Cached = Annotated[
    list[Path] | None,
    Argument(
        metavar="[CANDIDATE]...", show_default=False,
        help="Accept only these candidates, as their files are now. Default: any in the cache.",
    ),
]  # fmt: skip


class Lookup(ml.OneKey, ml.Standard, total=False):
    layout: Annotated[
        str,
        Option(metavar="NAME", help="contiguous (the default), strided, transposed or broadcast."),
    ]
    same_device: ml.SameDevice
    batch_invariant: Annotated[
        bool, Option(help="Require that a row's bits do not depend on the other rows.")
    ]
    file: Annotated[
        Path, Option("--file", metavar="FILE", help="Look in an exported cache file instead.")
    ]


def lookup(
    candidates: _Cached = None, form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Lookup]
) -> None:
    """Find the best certified kernel for a key. Exits 1 on a miss, and says what differed."""
    from ..commands.cache import cache_lookup
    from .tables.trials import print_answer

    answer = cache_lookup(candidates or (), **keywords)
    print_answer(answer, form)
    if not answer:
        raise Exit(1)


def export(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.Common],
) -> None:
    """Write the certificates, with their kernels' source, to one file to ship."""
    from ..commands.cache import cache_export
    from .tables.trials import print_summary

    print_summary(cache_export(output, **keywords), form)


def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="What `cache export` wrote.")],
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.Common],
) -> None:
    """Store an exported file's certificates. No code is run, and a damaged file is refused."""
    from ..commands.cache import cache_import
    from .tables.trials import print_summary

    print_summary(cache_import(file, **keywords), form)


app = Typer(no_args_is_help=True, help="Look up, export and import certified kernels.")
register(app, "lookup", lookup)
register(app, "export", export)
register(app, "import", import_)
