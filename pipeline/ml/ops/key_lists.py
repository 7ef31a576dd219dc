"""The keys of one command: several shapes of an op, or all those that a model's TOML file lists."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ...exceptions import InputError
from ...toml_files import TomlTable, read_toml
from .key import Key
from .op_choice import NamedOp, load_op
from .spelling import ChosenOp, Shape

#: A list has whole shapes as text, so that [7, 93] is not taken for two of them.
_Shapes = str | int | Annotated[list[str], Meta(min_length=1)]


class _Entry(TomlTable, frozen=True, kw_only=True):
    op: str
    shape: _Shapes
    dtype: str | None = None
    batch: int | None = None
    quant: str | None = None


class _KeysFile(TomlTable, frozen=True, kw_only=True):
    key: Annotated[list[_Entry], Meta(min_length=1)]
    backend: str | None = None
    dtype: str | None = None
    batch: int | None = None


def chosen_keys(
    file: str | os.PathLike[str] | None,
    backend: str | None,
    op: NamedOp | None,
    dtype: object,
    shape: Shape | None,
    shapes: Sequence[Shape],
    batch: int | None,
    quant: str | None,
) -> list[Key]:
    """With a file, the other options override what it states at its top, but not in an entry."""
    if isinstance(shapes, str) or any(isinstance(each, int) for each in shapes):
        raise InputError(f"expected `shapes` to be a list of whole shapes; found {shapes!r}")
    shapes = [*shapes] if shape is None else [shape, *shapes]
    if file is None:
        if backend is None or op is None or not shapes:
            raise InputError("expected --backend, --op and --shape, or a file of --keys")
        return _keys(backend, load_op(op), dtype, shapes, batch, quant)
    if (op, shapes, quant) != (None, [], None):
        raise InputError("expected either --keys, or --op with its --shape and --quant; found both")
    stated, keys = read_toml(Path(file), _KeysFile), []
    if (backend := backend or stated.backend) is None:
        raise InputError(f"expected --backend, or `backend` at the top of {file}")
    for number, entry in enumerate(stated.key, 1):
        try:
            keys += _keys(
                backend, load_op(entry.op, Path(file).parent), entry.dtype or dtype or stated.dtype,
                entry.shape if isinstance(entry.shape, list) else [str(entry.shape)],
                next((n for n in (entry.batch, batch, stated.batch) if n is not None), None),
                entry.quant,
            )  # fmt: skip
        except InputError as error:
            raise InputError(f"{file}: in key[{number}], {error}") from None
    return list(dict.fromkeys(keys))


def _keys(
    backend: str,
    op: ChosenOp,
    dtype: object,
    shapes: Sequence[Shape],
    batch: int | None,
    quant: str | None,
) -> list[Key]:
    dtype, batch = "f32" if dtype is None else dtype, 1 if batch is None else batch
    return list(dict.fromkeys(Key.of(backend, op, dtype, shape, batch, quant) for shape in shapes))
