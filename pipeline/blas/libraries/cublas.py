"""NVIDIA's cuBLAS, called directly. CuPy only moves the memory."""

import ctypes
import os
import weakref
from functools import partial
from typing import Any

import numpy as np

from ... import backends
from ...exceptions import InputError, SystemFailure, how_to_install
from ..cases.call import GUARD, poison, with_guards
from ..routines.routine import Routine
from .library import EVERY_TRANSPOSE, Function, Library, on_device

_TRANSPOSE = {"N": 0, "T": 1, "C": 2}
_ENUMS = {
    **dict.fromkeys(("trans", "transa", "transb"), _TRANSPOSE),
    "uplo": {"L": 0, "U": 1},
    "diag": {"N": 0, "U": 1},
    "side": {"L": 0, "R": 1},
}
#: These environment variables change cuBLAS's arithmetic, so they are part of the provenance.
_SWITCHES = ("NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATION_STRATEGY")


def load(device: str = "cuda") -> Library:
    if device.partition(":")[0].strip().lower() != "cuda":
        raise InputError(f"expected --device cuda[:NAME] for cuBLAS; found {device!r}")
    chosen = backends.connect(device).device
    context = _Context(_shared_library(), chosen.index)
    switches = " ".join(f"{name}={os.environ[name]}" for name in _SWITCHES if name in os.environ)
    provenance = on_device(chosen, switches)
    choices = {"layout": ("col",), **EVERY_TRANSPOSE}
    return Library("cublas", context.version(), provenance, context.function, choices)


def _shared_library() -> Any:
    from cuda import pathfinder

    try:
        return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except (RuntimeError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise SystemFailure(f"no cuBLAS was found: {how_to_install('cublas')}. {reason}") from None


class _Context:
    """A handle in cuBLAS's default modes: the default stream, and scalars on the host."""

    def __init__(self, library: Any, index: int) -> None:
        import cupy

        self._cupy, self._library, self._gpu = cupy, library, cupy.cuda.Device(index)
        self._handle = ctypes.c_void_p()
        with self._gpu:
            if status := library.cublasCreate_v2(ctypes.byref(self._handle)):
                raise SystemFailure(f"cuBLAS could not start: its status is {status}")
        weakref.finalize(self, library.cublasDestroy_v2, self._handle)

    def version(self) -> str:
        number = ctypes.c_int()
        self._library.cublasGetVersion_v2(self._handle, ctypes.byref(number))
        return f"cuBLAS {number.value // 10000}.{number.value // 100 % 100}.{number.value % 100}"

    def function(self, routine: Routine) -> Function | None:
        entry = getattr(self._library, f"cublas{routine.name.capitalize()}_v2", None)
        return entry and partial(self._call, entry, routine)

    def _call(self, entry: Any, routine: Routine, **arguments: Any) -> Any:
        arguments.pop("layout", None)
        if routine.name == "strmm":  # cuBLAS's strmm has a separate output, which may be B.
            arguments |= {"c": arguments["b"], "ldc": arguments["ldb"]}
        result = poison(0, 1)
        try:
            with self._gpu:
                status = self._run(entry, arguments, [_address(result)] if routine.returns else [])
        except self._cupy.cuda.runtime.CUDARuntimeError as error:
            raise SystemFailure(f"CUDA failed while running {routine.name}: {error}") from None
        if status:
            raise RuntimeError(f"cuBLAS gave the status {status}")
        if not routine.returns or result[0] == poison(0, 1)[0]:
            return None
        if routine.returns == "index":  # cuBLAS counts from 1, and gives 0 for no element.
            return int(result[0]) - (arguments["n"] > 0)
        return result.view(np.float32)[0]

    def _run(self, entry: Any, arguments: dict[str, Any], more: list[Any]) -> int:
        copies: dict[int, tuple[Any, Any]] = {}

        def as_c(name: str, value: Any) -> Any:
            if isinstance(value, np.float32):
                return ctypes.pointer(ctypes.c_float.from_buffer_copy(value.tobytes()))
            if not isinstance(value, np.ndarray):
                return ctypes.c_int(_ENUMS[name][value] if isinstance(value, str) else value)
            if name == "param":  # srotm's five numbers stay on the host, like scalars.
                return _address(value)
            if id(value) not in copies:
                copies[id(value)] = with_guards(value), self._cupy.asarray(with_guards(value))
            return ctypes.c_void_p(copies[id(value)][1].data.ptr + GUARD * value.itemsize)

        status: int = entry(self._handle, *(as_c(*named) for named in arguments.items()), *more)
        for whole, copy in copies.values():
            copy.get(out=whole)
        return status


def _address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)
