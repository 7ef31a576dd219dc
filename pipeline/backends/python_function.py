"""The `python` backend: a vectorised Python function as a device that computes one kernel."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..catalogue import Kernel
from ..exceptions import InputError, SystemFailure
from ..floats import F32, FORMATS, Bits
from ..floats.arrays import on_host
from .array_libraries import Array, NumpyArrays, TorchArrays, import_torch, numpy_formats
from .contract import Device, Outcomes, Program, Session, UnsupportedVariant, Variant
from .layouts import FunctionRaised, Layouts
from .python_results import result_bits
from .sweep_streamed import StreamingSession
from .user_modules import import_object

Function = Callable[..., Any]

#: What comes between a function's name and its GPU's, in the name of a device.
_ON = " on "


def open_selector(text: str, arrays: str | None, timeout_s: float) -> Session:
    if ":" not in text:
        raise InputError("expected python:MODULE:FUNCTION, such as python:torch:tanh")
    function = import_object(text)
    if not callable(function):
        raise InputError(f"expected {text} to be a function; found {type(function).__name__}")
    return open_function(function, arrays)


def selector_for(device_name: str, labels: Mapping[str, str]) -> str | None:
    module, _, name = device_name.partition(_ON)[0].rpartition(".")
    can_be_imported = name.isidentifier() and module != "__main__"
    return f"python:{module}:{name}" if can_be_imported else None


def open_function(function: Function, arrays: str | None = None) -> Session:
    module = getattr(function, "__module__", None) or type(function).__module__
    name = getattr(function, "__name__", type(function).__name__)
    package = module.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", "")
    driver = f"{package} {version}".strip()
    device = Device(
        "python", f"{module}.{name}", "cpu", driver, api="python", language="python",
        narrow_formats=tuple(each for each in FORMATS if each != F32.name),
    )  # fmt: skip
    if arrays != "cuda":
        return FunctionSession(device, function)
    torch = import_torch()
    if not torch.cuda.is_available():
        raise SystemFailure(
            f"--arrays cuda needs a GPU, and PyTorch {torch.__version__} finds none"
        )
    from .tensor_sweeps import TensorSession

    index = torch.cuda.current_device()
    gpu = torch.cuda.get_device_properties(index)
    device = replace(
        device,
        name=f"{device.name}{_ON}{gpu.name}",
        type="integrated" if gpu.is_integrated else "discrete",
        driver=", ".join(dict.fromkeys([driver, f"torch {torch.__version__}"])),
        index=index,
    )
    return TensorSession(device, function)


@dataclass(frozen=True)
class FunctionSession(StreamingSession):
    function: Function

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if not variant.is_plain:
            raise UnsupportedVariant(
                "a Python function has no build options, widths or other forms"
            )
        if (variant.arrays == "cuda") == (self.device.type == "cpu"):
            raise UnsupportedVariant(f"{self.device.name} was opened for other --arrays")
        return True

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        return {kernels[0]: self.program(kernels, variant)}

    def program(self, kernels: Sequence[Kernel], variant: Variant) -> "FunctionProgram":
        if len(kernels) != 1:
            raise InputError("a Python function needs exactly one --kernel: the one it computes")
        arrays = self._arrays(kernels[0], variant)
        return FunctionProgram(kernels[0], self.function, variant, arrays)

    def _arrays(self, kernel: Kernel, variant: Variant) -> NumpyArrays:
        if variant.arrays == "cuda":
            return TorchArrays(f"cuda:{self.device.index}")
        has_type = variant.via_f32 or kernel.operand_dtype in (F32, *numpy_formats())
        if variant.arrays == "torch" or (_may_give_tensors(variant) and not has_type):
            return TorchArrays()
        return NumpyArrays()


class FunctionProgram:
    launch_size = None

    def __init__(
        self, kernel: Kernel, function: Function, variant: Variant, arrays: NumpyArrays
    ) -> None:
        self._kernel, self._function, self._variant = kernel, function, variant
        self._layouts = Layouts(kernel, variant.via_f32)
        self.arrays = arrays
        self._has_answered = False

    @property
    def source(self) -> str:
        try:
            return inspect.getsource(self._function)
        except (OSError, TypeError):  # A compiled function has only its library's version.
            code = getattr(self._function, "__code__", None)
            return hashlib.sha256(code.co_code if code else b"").hexdigest()

    def run(self, operand_bits: Bits) -> Bits:
        """Pass NumPy arrays. If the function refuses them and PyTorch is loaded, pass tensors."""
        try:
            with library_errors():
                rows = [self.arrays.from_host(row) for row in operand_bits]
                return self.arrays.to_host(self.outputs(rows))
        except _WrongType:
            is_settled = self._has_answered or isinstance(self.arrays, TorchArrays)
            if is_settled or not _may_give_tensors(self._variant):
                raise
        self.arrays = TorchArrays()
        return self.run(operand_bits)

    def outputs(self, rows: Sequence[Array]) -> Array:
        """`run` on words that stay in `arrays`."""
        return self._layouts.outputs(self.arrays, rows, self._call)

    def _call(self, operands: Sequence[Array]) -> Array:
        kernel, arrays, count = self._kernel, self.arrays, len(operands[0])
        dtype = F32 if self._variant.via_f32 else kernel.dtype
        try:
            with np.errstate(all="ignore"), _in_one_process():
                result = self._function(*operands)
            words = arrays.words_of(result, dtype, count) if kernel.is_float else None
            # A lazy array runs the user's code only now.
            host = on_host(result) if words is None else None
        except (Exception, SystemExit) as error:
            kind = _WrongType if isinstance(error, TypeError | AttributeError) else FunctionRaised
            raise kind(f"the function raised {type(error).__name__}: {error}") from None
        self._has_answered = True
        if host is not None:
            words = arrays.from_host(result_bits(kernel, dtype, result, host, count))
        return arrays.rounded(words, kernel.dtype) if self._variant.via_f32 else words


@contextmanager
def library_errors() -> Iterator[None]:
    """A GPU reports the fault of a function's kernel later, in some call of ours."""
    try:
        yield
    except RuntimeError as error:
        raise SystemFailure(f"PyTorch failed around the function: {error}") from None


@contextmanager
def _in_one_process() -> Iterator[None]:
    """End a forked copy that returns, which would fork again for each layout."""
    ours = os.getpid()
    try:
        yield
    finally:
        if os.getpid() != ours:
            os._exit(0)


class _WrongType(FunctionRaised):
    """The function raised what it would if it were given another library's arrays."""


def _may_give_tensors(variant: Variant) -> bool:
    return variant.arrays is None and "torch" in sys.modules
