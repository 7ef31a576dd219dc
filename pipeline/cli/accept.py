"""The options and the output of `ulpmap accept`."""

from typing import Annotated, Unpack

from typer import Option

from . import options as opt
from .options import Format


def command(
    reason: Annotated[str, Option(metavar="TEXT", help="Why the change may stand. It is stored.")],
    form: opt.OutputFormat = Format.TABLE,
    **keywords: Unpack[opt.HostFilters],
) -> None:
    """Accept what `status` shows as regressed, refused or failed to capture, on some hosts."""
    from ..commands.accept import accept
    from ..wording import plural
    from .output import print_heading
    from .tables.status import print_status

    accepted = accept(reason=reason, **keywords)
    print_status(accepted, form)
    print_heading([f"accepted: {plural(len(accepted.rows), 'row')}"], form)
