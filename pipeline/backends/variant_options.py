"""Turning the options that describe a variant into one `Variant`."""

import os
import re
from pathlib import Path

from ..exceptions import InputError
from ..text_files import read_text
from .contract import UserSource, Variant

ARRAYS = ("numpy", "torch", "cuda")


def parse_variant(
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: str | os.PathLike[str] | None = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
) -> Variant:
    if (expr is not None) + (source is not None) + native > 1:
        raise InputError("give only one of --expr, --source and --native")
    if (source is None) != (entry is None):
        raise InputError("--source and --entry go together: the file, and the function in it")
    if arrays not in (None, *ARRAYS):
        raise InputError(f"expected --arrays to be one of {', '.join(ARRAYS)}; found {arrays!r}")
    user = None
    if source is not None and entry is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", entry):
            raise InputError(f"expected --entry to be a function's name; found {entry!r}")
        path = Path(source)
        user = UserSource(read_text(path), entry, path.resolve() if path.is_file() else None)
    elif expr is not None:
        if not expr.strip():
            raise InputError("expected an expression in x after --expr; found none")
        user = UserSource(expr)
    return Variant(options.strip(), width, native, user, via_f32, arrays)
