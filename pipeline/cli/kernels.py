"""The options and the output of `ulpmap kernels`."""

from typing import Unpack

from . import options as opt
from .options import Format


def command(form: opt.OutputFormat = Format.TABLE, **_: Unpack[opt.Common]) -> None:
    """List the catalogue."""
    from ..commands.kernels import kernels
    from .output import print_records

    rows = [(k.name, k.arity, k.kind.value, k.definition, k.aliases) for k in kernels()]
    print_records(("kernel", "arity", "kind", "definition", "aliases"), rows, form)
