"""Passing a user's NumPy, PyTorch, CuPy or JAX arrays to a certified kernel, with few copies."""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...backends import Device
from ...exceptions import InputError
from ..candidates import runners
from ..candidates.memory import dense_strides, lay_out_call
from ..candidates.runners.callables import CallableRunner
from ..candidates.runners.frameworks import type_name
from ..candidates.runners.kernels import KernelRunner
from ..ops.cases import Case
from ..ops.dtypes import DTYPES
from ..ops.interface import OUT
from ..ops.key import Key
from ..ops.operands import element_types, stored_shapes
from ..ops.sizes import Sizes

#: Takes the operands, and returns the output.
Plan = Callable[..., Any]
#: Takes an array to another. None stands for no change.
Step = Callable[[Any], Any] | None
#: Takes the operands, and returns all that their plan depends on.
FormReader = Callable[[Sequence[Any]], tuple[Any, ...]]

_FORM_READERS: dict[str, FormReader] = {
    "numpy": lambda given: tuple([(type(x), x.shape, x.dtype, x.strides) for x in given]),
    "cupy": lambda given: tuple([(x.shape, x.dtype, x.strides, x.device.id) for x in given]),
    "torch": lambda given: tuple(
        [(x.shape, x.dtype, x.is_contiguous() or x.stride(), x.get_device()) for x in given]
    ),
    "jax": lambda given: tuple([(type(x), x.shape, x.dtype) for x in given]),
}
_ARRAY_CLASSES = {"numpy": "ndarray", "cupy": "ndarray", "torch": "Tensor", "jax": "Array"}
#: The gates give a CUDA kernel aligned arrays, so it may read them in vectors of this size.
_ALIGNMENT_BYTES = 16


def form_reader(operands: Sequence[Any]) -> FormReader:
    """Raises InputError unless all are arrays of one library."""
    libraries = list(dict.fromkeys(map(_library_of, operands)))
    if len(libraries) > 1:
        raise InputError(f"expected arrays of one library; found {' and '.join(libraries)}")
    return _FORM_READERS[libraries[0]]


def _library_of(array: Any) -> str:
    for library, name in _ARRAY_CLASSES.items():
        if library in sys.modules and isinstance(array, getattr(sys.modules[library], name)):
            return library
    raise InputError(f"expected an array of {', '.join(_ARRAY_CLASSES)}; found {type(array)}")


class UserCall:
    """One form of call. It refuses any dtype or shape that the certificate does not cover."""

    def __init__(self, key: Key, sizes: Sizes, operands: Sequence[Any], layouts: list[str]) -> None:
        self._key, self._sizes, self._layouts = key, sizes, layouts
        self._types, self._shapes = element_types(key), stored_shapes(key, sizes)
        self._operands = dict(zip(self._shapes, operands, strict=True))
        self._library = _library_of(operands[0])
        for name, array in self._operands.items():
            kinds, shape = {type_name(self._types[name])}, self._shapes[name]
            if self._types[name] == "bf16" and self._library in ("numpy", "cupy"):
                kinds.add("uint16")
            found = str(array.dtype).removeprefix("torch."), tuple(array.shape)
            if found[0] not in kinds or _trimmed(found[1]) != _trimmed(shape):
                wanted = f"{name} to be {' or '.join(sorted(kinds))} {shape}, as it was certified"
                raise InputError(f"expected {wanted}; found {found[0]} {found[1]}")
        #: The output gains or loses leading dimensions of 1 as the first operand does.
        self._out_shape = shape = key.out_shape(sizes)
        extra = operands[0].ndim - len(next(iter(self._shapes.values())))
        dropped = min(max(-extra, 0), len(shape) - max(len(_trimmed(shape)), 1))
        self._result_shape = (1,) * extra + shape[dropped:]
        floats = (array for name, array in self._operands.items() if self._types[name] == key.dtype)
        self._result_type = next(floats).dtype

    def to_callable(self, runner: CallableRunner, library: str) -> Plan:
        if self._library != library:
            raise InputError(f"expected {library}'s arrays, as certified; found {self._library}'s")
        arrays, function = runner.arrays, runner.function
        steps = [self._to_certified(name, arrays.dense) for name in self._operands]
        for array in self._operands.values():
            arrays.require_on_device(array)
        finish = _reshaping(self._out_shape, self._result_shape)
        if library == "numpy" and self._key.dtype == "bf16":  # A callable takes and gives bits.
            steps = [
                _then(step, _viewing(np.uint16)) if self._types[name] == "bf16" else step
                for name, step in zip(self._operands, steps, strict=True)
            ]
            finish = _then(_viewing(self._result_type), finish)
        if runner.takes_out:
            function = partial(
                _into, function, partial(arrays.empty, self._out_shape, self._key.dtype)
            )
        if not (finish or any(steps)):
            return function

        def plan(*given: Any) -> Any:
            out = function(*[step(a) if step else a for step, a in zip(steps, given)])  # noqa: B905
            return finish(out) if finish else out

        return plan

    def _to_certified(self, name: str, dense: Callable[[Any], Any]) -> Step:
        """The operand is copied only if its layout is not one that was certified."""
        array, shape = self._operands[name], self._shapes[name]
        reshape = _reshaping(tuple(array.shape), shape)
        if self._library == "jax":
            return _then(dense, reshape)
        return reshape if self._strides(name) else _then(dense, reshape)

    def _strides(self, name: str) -> tuple[int, ...] | None:
        """The operand's strides at its certified shape, or None if it needs a dense copy."""
        array, shape = self._operands[name], self._shapes[name]
        found = (
            array.stride()
            if self._library == "torch"
            else [s / array.itemsize for s in array.strides]
        )
        allowed = [dense_strides(shape)]
        if "transposed" in self._layouts and len(shape) > 1:
            allowed.append((*allowed[0][:-2], 1, shape[-2]))
        for strides in allowed:
            pairs = zip(shape[::-1], strides[::-1], found[::-1], strict=False)
            if all(length == 1 or stride == step for length, stride, step in pairs):
                return strides
        return None

    def to_kernel(self, runner: KernelRunner, device: Device) -> Plan:
        places = {str(getattr(array, "device", "cpu")) for array in self._operands.values()}
        if self._library != "jax" and places == {"cpu"}:
            self._operands = {}  # The plan holds this object, and must keep no array alive.
            return partial(self._through_host, runner)
        here = {f"cuda:{device.index}", f"<CUDA Device {device.index}>"}
        if device.backend != "cuda" or self._library == "jax" or not places <= here:
            on_gpu = f", or PyTorch's or CuPy's on cuda:{device.index}" * (device.backend == "cuda")
            raise InputError(
                f"expected NumPy's or PyTorch's arrays on the host{on_gpu}; "
                f"found {self._library}'s on {' and '.join(sorted(places))}"
            )
        return self._on_device(runner, device.index)

    def _through_host(self, runner: KernelRunner, *given: Any) -> Any:
        bits = {}
        for (name, shape), array in zip(self._shapes.items(), given, strict=True):
            if self._library == "torch":
                array = array.detach().contiguous().view(sys.modules["torch"].uint8).numpy()
            element = self._types[name]
            kind = f"uint{DTYPES[element].width}" if element in DTYPES else element
            bits[name] = np.ascontiguousarray(array).view(kind).reshape(shape)
        with runners.as_system_failure():
            call = lay_out_call(self._key, Case("a user's call", self._sizes, bits))
            out = np.array(runner.run(call).out).view(np.uint8)
        raw = sys.modules["torch"].from_numpy(out) if self._library == "torch" else out
        return raw.view(self._result_type).reshape(self._result_shape)

    def _on_device(self, runner: KernelRunner, index: int) -> Plan:
        """Launch on the library's current stream, so the call is ordered like its own."""
        from ...backends.cuda.gpu import Gpu
        from ..candidates.runners.cuda import Starter

        library, names = sys.modules[self._library], [*self._operands, OUT]
        shape, kind = self._result_shape, self._result_type
        stream: Callable[[], int]
        if self._library == "torch":
            address_of, stream = library.Tensor.data_ptr, partial(_torch_stream, library, index)
            dense = partial(library.clone, memory_format=library.contiguous_format)
            empty = partial(library.empty, shape, dtype=kind, device=library.device("cuda", index))
        else:
            address_of, stream = (
                operator.attrgetter("data.ptr"),
                lambda: library.cuda.get_current_stream().ptr,
            )
            dense, empty = partial(library.array, order="C"), partial(library.empty, shape, kind)
        found = [self._strides(name) for name in self._operands]
        strides = {
            n: s or dense_strides(self._shapes[n])
            for n, s in zip(self._operands, found, strict=True)
        }
        launch = runner.launch_for(self._sizes, strides | {OUT: dense_strides(self._out_shape)})
        start, doing = Starter(runner.kernel, launch), Gpu(index, others_stream=0).doing

        def plan(*given: Any) -> Any:
            arrays = [
                a if is_usable else dense(a) for a, is_usable in zip(given, found, strict=True)
            ]
            arrays = [_aligned(a) if address_of(a) % _ALIGNMENT_BYTES else a for a in arrays]
            arrays.append(empty())
            with doing("starting a kernel"):
                start(dict(zip(names, map(address_of, arrays), strict=True)), stream())
            return arrays[-1]

        return plan


def _torch_stream(torch: Any, index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)


def _aligned(array: Any) -> Any:
    """A copy with the same strides."""
    return array.clone() if hasattr(array, "clone") else array.copy(order="K")


def _into(function: Callable[..., Any], empty: Callable[[], Any], *operands: Any) -> Any:
    function(*operands, out=(out := empty()))
    return out


def _trimmed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape without its leading dimensions of 1."""
    return next((shape[axis:] for axis, length in enumerate(shape) if length != 1), ())


def _reshaping(found: tuple[int, ...], wanted: tuple[int, ...]) -> Step:
    """Add or drop leading dimensions of 1. Indexing is the quickest way, in every library."""
    extra = len(wanted) - len(found)
    index = (None,) * extra if extra > 0 else (0,) * -extra
    return operator.itemgetter(index[0] if len(index) == 1 else index) if extra else None


def _viewing(kind: Any) -> Step:
    return operator.methodcaller("view", kind)


def _then(first: Step, second: Step) -> Step:
    return (lambda array: second(first(array))) if first and second else first or second
