"""A vectorised Python function as a device, for the one kernel that it stands for."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Kernel
from ..exceptions import BuildError, InputError, SystemFailure
from ..floats import Bits
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.mode import default_mode
from .contract import Device, Program, Variant
from .sweep_protocol import Sweeper
from .sweep_streamed import StreamedSweeper
from .user_modules import imported

BACKEND = "python"
PREFIX = f"{BACKEND}:"

Function = Callable[..., Any]


def is_named_by(device: str | None) -> bool:
    """Whether a `--device` is `python:MODULE:NAME`."""
    return device is not None and device.startswith(PREFIX)


def named(device: str) -> Function:
    """The function that `python:MODULE:NAME` names."""
    text = device.removeprefix(PREFIX)
    if ":" not in text:
        raise InputError(f"expected {BACKEND}:MODULE:FUNCTION, such as {BACKEND}:torch:tanh")
    found = imported(text)
    if not callable(found):
        raise InputError(f"expected {text} to be a function; found {type(found).__name__}")
    function: Function = found
    return function


@dataclass(frozen=True)
class FunctionSession:
    """The function may be in this process, or in a child."""

    device: Device
    program: Callable[[Kernel], Program]

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant != Variant():
            raise InputError("a Python function has no build options, widths or other forms")
        return True

    def compile(
        self, kernels: Sequence[Kernel], variant: Variant
    ) -> dict[Kernel, Program | BuildError]:
        return {kernel: self._only_program(kernels) for kernel in kernels}

    def compile_sweeps(
        self, kernels: Sequence[Kernel], variant: Variant, team: int
    ) -> dict[Kernel, Sweeper | BuildError]:
        program = self._only_program(kernels)
        return {k: StreamedSweeper(program, k.arity, 1, "it is a Python function") for k in kernels}

    def _only_program(self, kernels: Sequence[Kernel]) -> Program:
        if len(kernels) != 1:
            raise InputError("a Python function needs exactly one --kernel: the one it stands for")
        return self.program(kernels[0])


def connect(function: Function) -> FunctionSession:
    module = getattr(function, "__module__", None) or type(function).__module__
    name = getattr(function, "__name__", type(function).__name__)
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", "")
    driver = f"{package} {version}".strip()
    device = Device(BACKEND, f"{module}.{name}", "cpu", driver, BACKEND, "python")
    return FunctionSession(device, lambda kernel: _Program(kernel, function))


class _Program:
    launch_size = None

    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._kernel, self._function = kernel, function
        self._wrap: Function = np.asarray

    @property
    def source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):  # A compiled one is known by its library's version.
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
            raise SystemFailure(f"expected it to return the shape ({count},); found {host.shape}")
        if host.dtype.kind not in "biuf" and own_dtype(result) is None:
            raise InputError(f"expected the function to return real numbers; found {host.dtype}")
        with default_mode(), np.errstate(all="ignore"):
            if self._kernel.whole_float and host.dtype.kind in "iu":
                return np.array(bits_of(result))  # Converting it back is part of the kernel.
            if self._kernel.is_float or self._kernel.whole_float:
                return _float_bits(result)
            return _integer_bits(self._kernel, result)

    def _call(self, operand_bits: Bits) -> Any:
        """With NumPy's arrays; or with PyTorch's, if that is loaded and those are refused."""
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
    """Nothing is rounded here: that would hide a float64 function's errors, and pass it."""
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
    """A negative number stands for its two's complement. Nothing is truncated or wrapped."""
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
