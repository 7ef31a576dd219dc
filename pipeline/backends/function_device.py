"""A vectorised Python function as a device, for the one kernel that it stands for."""

import hashlib
import inspect
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Kernel
from ..exceptions import BuildError, InputError, SystemFailure
from ..floats.arrays import bits_of, on_host, own_dtype
from ..floats.bits import Bits
from .contract import Device, Program, Session, Variant
from .importing import imported
from .screening import Sweeper
from .streaming import StreamedSweeper

log = logging.getLogger(__name__)

BACKEND = "python"
PREFIX = f"{BACKEND}:"

Function = Callable[..., Any]


def named(text: str) -> Function:
    """The function that `MODULE:NAME` names."""
    if ":" not in text:
        raise InputError(f"expected {BACKEND}:MODULE:FUNCTION, such as {BACKEND}:torch:tanh")
    found = imported(text)
    if not callable(found):
        raise InputError(f"expected {text} to be a function; found {type(found).__name__}")
    function: Function = found
    return function


def connect(function: Function) -> Session:
    module = getattr(function, "__module__", None) or type(function).__module__
    name = getattr(function, "__name__", type(function).__name__)
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", "")
    driver = f"{package} {version}".strip()
    return _Session(Device(BACKEND, f"{module}.{name}", "cpu", driver, BACKEND, "python"), function)


@dataclass(frozen=True)
class _Session:
    device: Device
    function: Function

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant != Variant():
            raise InputError("a Python function has no build options, widths or other forms")
        return True

    def compile(
        self, kernels: Sequence[Kernel], variant: Variant
    ) -> dict[Kernel, Program | BuildError]:
        return {kernel: self._program(kernels) for kernel in kernels}

    def compile_sweeps(
        self, kernels: Sequence[Kernel], variant: Variant, team: int
    ) -> dict[Kernel, Sweeper | BuildError]:
        program = self._program(kernels)
        return {k: StreamedSweeper(program, k.arity, 1, "it is a Python function") for k in kernels}

    def _program(self, kernels: Sequence[Kernel]) -> Program:
        if len(kernels) != 1:
            raise InputError("a Python function needs exactly one --kernel: the one it stands for")
        return _Program(kernels[0], self.function)


class _Program:
    launch_size = None

    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._kernel, self._function = kernel, function
        self._wrap: Function = np.asarray
        self._has_warned = False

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
        except Exception as error:
            raise SystemFailure(f"the function raised {type(error).__name__}: {error}") from None
        host, count = on_host(result), operand_bits.shape[1]
        if host.shape != (count,):
            raise SystemFailure(f"expected it to return the shape ({count},); found {host.shape}")
        if not (self._kernel.is_float or self._kernel.whole_float):
            return host.astype(np.uint32)
        if own_dtype(result) is None and not self._has_warned:
            log.warning("the function returns %s, which is rounded to float32", host.dtype)
            self._has_warned = True
        return np.array(bits_of(result))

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
