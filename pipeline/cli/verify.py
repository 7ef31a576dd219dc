"""The options and the output of `ulpmap verify`."""

import logging
from typing import Annotated, Unpack

from typer import Exit, Option

from ..wording import printable
from . import options as opt
from .options import Format

log = logging.getLogger(__name__)


class Options(opt.Common, total=False):
    clean: Annotated[bool, Option(help="Remove abandoned files, and damaged derived ones.")]
    repair: Annotated[bool, Option(help="Write lost manifests again, from the index.")]
    older_than: Annotated[
        str, Option(metavar="TIME", help="An unused file is abandoned at this age. Default: 1h.")
    ]


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """Check every stored file against its manifest. Exits 0 only if every file is intact."""
    from ..commands.verify import verify
    from ..wording import plural
    from .layout import Narrowing
    from .output import print_heading, print_records

    result = verify(**keywords)
    rows = [
        (printable(str(f.path)), f.problem, f.detail, f.path in result.removed)
        for f in result.findings
    ]
    if rows or form is not Format.TABLE:
        columns = ("file", "problem", "detail", "removed")
        print_records(columns, rows, form, Narrowing(prose=["detail"]))
    for path in result.repaired:
        log.info("%s has been written again", path)
    faults = sum(finding.problem in ("damaged", "missing") for finding in result.findings)
    print_heading([f"{plural(result.files, 'file')} checked; {faults:,} damaged or missing"], form)
    if not result.is_whole:
        print_heading(result.completeness.problems, form)
        raise Exit(1)
