"""The formats that an op's arrays may have."""

from collections.abc import Mapping
from types import MappingProxyType

from ...exceptions import InputError
from ...floats import BF16, F16, F32, FloatFormat, format_named

DTYPES: Mapping[str, FloatFormat] = MappingProxyType({each.name: each for each in (F32, F16, BF16)})


def op_format(name: object) -> FloatFormat:
    try:
        return DTYPES[format_named(name).name]
    except (InputError, KeyError):
        raise InputError(f"expected the dtype {', '.join(DTYPES)}; found {name!r}") from None
