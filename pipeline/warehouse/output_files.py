"""Writing a file that the user has named, such as a report or an export."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..exceptions import InputError
from .files import publishing


@contextmanager
def output_file(path: Path, inputs: Iterable[object]) -> Iterator[Path]:
    """Yield a path to write to, so that `path` appears whole or not at all.

    `inputs` are the command's inputs. It is an error if `path` is one of them.
    """
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: expected a file's name in a folder that exists")
    if path.resolve() in [Path(n).resolve() for n in inputs if isinstance(n, str | os.PathLike)]:
        raise InputError(f"{path} is the input, and would be lost: choose another output")
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    with publishing(path.resolve()) as draft:
        yield draft
