"""The `python` backend: a vectorised Python function as a device that computes one kernel."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Kernel
from ..exceptions import InputError, SystemFailure
from ..floats import Bits
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.mode import default_mode
from .contract import Device, Outcomes, Program, Session, UnsupportedVariant, Variant
from .sweep_streamed import StreamingSession
from .user_modules import import_object

Function = Callable[..., Any]


def open_selector(text: str) -> Session:
    if ":" not in text:
        raise InputError("expected python:MODULE:FUNCTION, such as python:torch:tanh")
    function = import_object(text)
    if not callable(function):
        raise InputError(f"expected {text} to be a function; found {type(function).__name__}")
    return open_function(function)


def selector_for(device_name: str) -> str | None:
    module, _, name = device_name.rpartition(".")
    can_be_imported = name.isidentifier() and module != "__main__"
    return f"python:{module}:{name}" if can_be_imported else None


def open_function(function: Function) -> Session:
    module = getattr(function, "__module__", None) or type(function).__module__
    name = getattr(function, "__name__", type(function).__name__)
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", "")
    driver = f"{package} {version}".strip()
    device = Device("python", f"{module}.{name}", "cpu", driver, api="python", language="python")
    return _Session(device, function)


@dataclass(frozen=True)
class _Session(StreamingSession):
    function: Function

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant != Variant():
            raise UnsupportedVariant(
                "a Python function has no build options, widths or other forms"
            )
        return True

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        if len(kernels) != 1:
            raise InputError("a Python function needs exactly one --kernel: the one it computes")
        return {kernels[0]: _Program(kernels[0], self.function)}


class _Program:
    launch_size = None

    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._kernel, self._function = kernel, function
        self._wrap: Function = np.asarray

    @property
    def source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):  # A compiled function has only its library's version.
            code = getattr(self._function, "__code__", None)
            return hashlib.sha256(code.co_code if code else b"").hexdigest()

    def run(self, operand_bits: Bits) -> Bits:
        try:
            result = self._call(operand_bits)
            host = on_host(result)  # A lazy array runs the user's code only now.
        except (Exception, SystemExit) as error:
            raise SystemFailure(f"the function raised {type(error).__name__}: {error}") from None
        count = operand_bits.shape[1]
        if host.shape != (count,):
            raise SystemFailure(f"expected a result of shape ({count},); found {host.shape}")
        if host.dtype.kind not in "biuf" and own_dtype(result) is None:
            raise InputError(f"expected the function to return real numbers; found {host.dtype}")
        with default_mode(), np.errstate(all="ignore"):
            if self._kernel.whole_float and host.dtype.kind in "iu":
                return np.array(bits_of(result))  # The kernel converts its integer to a float.
            if self._kernel.is_float or self._kernel.whole_float:
                return _float_bits(result)
            return _integer_bits(self._kernel, result)

    def _call(self, operand_bits: Bits) -> Any:
        """Pass NumPy arrays. If the function refuses them and PyTorch is loaded, pass tensors."""
        operands = operand_bits.view(np.float32 if self._kernel.operands == "float" else np.uint32)
        try:
            with np.errstate(all="ignore"):
                return self._function(*(self._wrap(row.copy()) for row in operands))
        except (TypeError, AttributeError):
            if self._wrap is not np.asarray or "torch" not in sys.modules:
                raise
        self._wrap = sys.modules["torch"].from_numpy
        return self._call(operand_bits)


def _float_bits(result: Any) -> Bits:
    """Refuse inexact values, because rounding them would hide a float64 function's errors."""
    if own_dtype(result) is not None:
        return np.array(bits_of(result))
    host = on_host(result)
    narrowed = host.astype(np.float32)
    for value in host[(narrowed != host) & ~np.isnan(narrowed)]:
        raise InputError(
            f"expected the function to return float32; found {host.dtype}, and {value} is not a "
            "float32. To judge its results rounded to float32, return them .astype(np.float32)."
        )
    return narrowed.view(np.uint32)


def _integer_bits(kernel: Kernel, result: Any) -> Bits:
    """A negative number becomes its two's complement. Values that do not fit are refused."""
    host = on_host(result)
    if own_dtype(result) is not None:
        host = bits_of(result).view(np.float32)
    values = host.astype(np.float64)
    fits = (values == np.trunc(values)) & (values >= -(2**31)) & (values < 2**32)
    for value in host[~fits]:
        raise InputError(
            f"{kernel.name} gives an integer, so expected the function to return integers of 32 "
            f"bits; found {value} of type {host.dtype}"
        )
    return values.astype(np.int64).astype(np.uint32)
