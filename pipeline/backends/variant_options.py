"""Turning the options that describe a variant into one `Variant`."""

import os
import re
from pathlib import Path

from ..exceptions import InputError
from ..text_files import read_text
from .contract import UserSource, Variant

_OTHER_FLOATS = re.compile(r"\b(?:(?:double|half)(?:N|\d*)|__half|f64|f16)\b")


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
    user = None
    if source is not None and entry is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", entry):
            raise InputError(f"expected --entry to be a function's name; found {entry!r}")
        user = UserSource(read_text(Path(source)), entry)
        _require_float32(user.text, entry)
    elif expr is not None:
        if not expr.strip():
            raise InputError("expected an expression in x after --expr; found none")
        user = UserSource(expr)
    return Variant(options.strip(), width, native, user, via_f32, arrays)


def _require_float32(text: str, entry: str) -> None:
    """Refuse an entry function if every definition of it names another float type.

    A typedef or a macro can hide the type from this check, so the compilers check the result too.
    """
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", text)
    definitions = re.findall(rf"\w+\s+{entry}\s*\([^(){{}};]*\)[^(){{}};]*\{{", code)
    others = [_OTHER_FLOATS.search(found.replace(f" {entry}(", " (")) for found in definitions]
    if others and all(others) and others[0]:
        raise InputError(
            f"expected {entry} to take and return float32; found {others[0][0]}. Converting its "
            f"results would hide its errors. To judge the converted results anyway, add a float32 "
            f"function that calls {entry}, and give that as --entry."
        )
