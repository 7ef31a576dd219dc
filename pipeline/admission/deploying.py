"""Calling a certified kernel on the user's own arrays, in this process."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..candidates import environment, placing, runners
from ..candidates.bundle import Bundle
from ..candidates.memory import frame_of
from ..candidates.runners.callables import CallableRunner
from ..candidates.runners.frameworks import NumPy
from ..exceptions import InputError
from ..floats.dtypes import DTYPES
from ..ops.storage import element_types, stored_shapes
from .trial import Trial


def switch_changes(certificate: Trial, *, is_loaded: bool) -> str:
    """How this process's precision switches are not those that a callable was judged with.

    Until it is loaded, those that it sets itself do not count.
    """
    now = environment.switches()
    then = {
        name: after
        for name, (before, after) in json.loads(certificate.switches).items()
        if name in now and (is_loaded or before == after)
    }
    return environment.changes(then, {name: now[name] for name in then})


class Kernel:
    """Takes the operands in order, with the key's shapes and dtype, and returns the output.

    A callable takes its own kind of arrays. Any other kernel takes NumPy's, and copies them to the
    device and back. With a batch of 1, that dimension may be left out.
    """

    def __init__(self, certificate: Trial, bundle: Bundle, device: str | None) -> None:
        self._certificate, self._key = certificate, certificate.key
        self._sizes, self._types = self._key.sizes, element_types(self._key)
        self._shapes = stored_shapes(self._key, self._sizes)
        place = placing.device_for(self._key.backend, device)
        placing.require_working(place)
        with runners.blaming():
            build = runners.builder(self._key, place, bundle.arrays)
            self._runner = build(bundle, certificate.parameters, Path(_scratch().name))
        self._arrays = (
            self._runner.arrays if isinstance(self._runner, CallableRunner) else NumPy(place)
        )

    def __call__(self, *operands: Any) -> Any:
        if len(operands) != len(self._shapes):
            raise InputError(f"expected {', '.join(self._shapes)}; found {len(operands)} operands")
        arrays = {n: self._checked(n, a) for n, a in zip(self._shapes, operands, strict=True)}
        if isinstance(self._runner, CallableRunner):
            if changes := switch_changes(self._certificate, is_loaded=True):
                raise InputError(f"{self._certificate.candidate} is not certified while {changes}")
            shape = self._key.out_shape(self._sizes)
            blank = self._arrays.empty(shape, self._key.dtype) if self._runner.takes_out else None
            with environment.without_autocast():
                out = self._runner.call(list(arrays.values()), blank)
        else:
            bits = {
                name: array.view(f"uint{8 * array.itemsize}")
                if self._types[name] in DTYPES
                else array
                for name, array in arrays.items()
            }
            with runners.blaming():
                out = self._runner.run(frame_of(self._key, self._sizes, bits)).out
            out = np.array(out).view(self._arrays.type_of(self._key.dtype))
        return out[0] if operands[0].ndim == 2 else out

    def _checked(self, name: str, array: Any) -> Any:
        """Nothing is converted: a certificate is for its key alone."""
        kind, shape = self._arrays.type_of(self._types[name]), self._shapes[name]
        found = getattr(array, "dtype", type(array)), tuple(getattr(array, "shape", ()))
        if found[0] != kind or shape not in (found[1], (1, *found[1])):
            raise InputError(
                "expected {} to be {} {}, as it was certified; found {} {}".format(
                    name, kind, shape, *found
                )
            )
        return self._arrays.dense(array).reshape(shape)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """For callables' files, until the process ends."""
    return tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
