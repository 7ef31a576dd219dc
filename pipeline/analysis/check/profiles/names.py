"""The names of kernels and formats in a profile or a file of known failures.

One file serves runs of several formats, with or without a user's own kernels. So a name that a run
lacks is passed over, but only if it is known to be no mistake.
"""

from collections.abc import Iterable

from ....catalogue import Catalogue, Kernel, canonical_name
from ....exceptions import InputError
from ....floats import FORMATS, FloatFormat, format_named

#: The key `dtype`: one format's name, or several.
Dtypes = str | list[str] | None


def formats_named(dtype: Dtypes) -> list[FloatFormat]:
    """With no `dtype`, all of them. Raises ValueError."""
    if dtype == []:
        raise ValueError('expected dtype to name a format, such as "f16"; found an empty list')
    try:
        return [*map(format_named, [dtype] if isinstance(dtype, str) else dtype or FORMATS)]
    except InputError as error:
        raise ValueError(error) from None


def kernels_named(name: str, dtype: Dtypes, run: Catalogue, defined: Iterable[str]) -> list[Kernel]:
    """What a name means in each of these formats that has it. Raises ValueError for a mistake.

    The list is empty if the run lacks a user's kernel that the file has `defined`.
    """
    catalogues = [Catalogue(each, run.definitions) for each in formats_named(dtype)]
    if found := [kernel for each in catalogues if (kernel := each.find(name))]:
        return found
    if name.lower() in map(str.lower, defined):
        return []
    try:
        return [catalogues[0].named(name)]
    except InputError as error:
        advice = f'. If only some runs define it, put defined = ["{name}"] at the top of the file'
        raise ValueError(f"{error}{'' if canonical_name(name) else advice}") from None
