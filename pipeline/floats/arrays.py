"""Other libraries' arrays as bit patterns, and back."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..exceptions import InputError
from .format import F16, F32, Bits, FloatFormat, format_named


def own_dtype(array: object) -> FloatFormat | None:
    """An array's format, or None for float64, integers, and Python's numbers and lists."""
    kind = getattr(array, "dtype", None)
    try:
        return format_named(getattr(kind, "name", kind))
    except InputError:
        return None


def bits_of(array: object, dtype: FloatFormat = F32) -> Bits:
    """An array's bit patterns in `dtype`. An array of another type is rounded to it once."""
    its_own = own_dtype(array)
    host = on_host(array)
    if its_own is None:
        if host.dtype.kind not in "fiu":
            raise InputError(f"expected an array of numbers; found one of {host.dtype}")
        return dtype.round(host)
    native = host.astype(host.dtype.newbyteorder("="), copy=False)
    bits = native.view(f"u{its_own.width // 8}").astype(np.uint32, copy=False)
    return bits if its_own == dtype else dtype.round(its_own.values(bits))


def on_host(array: Any) -> NDArray[Any]:
    """As a NumPy array. A tensor of a format that NumPy lacks comes as integers of that width."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        tensor = array.detach().cpu()
        dtype = own_dtype(tensor)
        is_lacking = dtype not in (None, F32, F16)
        array = tensor.view(getattr(torch, f"int{dtype and dtype.width}")) if is_lacking else tensor
    elif hasattr(array, "__cuda_array_interface__") and hasattr(array, "get"):
        array = array.get()
    if np.ma.is_masked(array):
        raise InputError("expected every element to have a value; found a masked array")
    try:
        return np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected an array: {error}") from None
