"""The options and the output of `ulpmap kernels`."""

from typing import Unpack

from . import options as opt
from .options import Format


class Options(opt.Common, opt.Meanings, total=False):
    pass


def command(form: opt.OutputFormat = Format.TABLE, **keywords: Unpack[Options]) -> None:
    """List the catalogue. The casts are listed with a narrow --dtype."""
    from ..commands.kernels import kernels
    from .layout import Narrowing
    from .output import print_records

    listed = kernels(dtype=keywords.get("dtype"), define=keywords.get("define"))
    rows = [(k.name, k.arity, k.kind.value, k.definition, k.aliases) for k in listed]
    columns = ("kernel", "arity", "kind", "definition", "aliases")
    print_records(columns, rows, form, Narrowing(wrapping=columns[3:]))
