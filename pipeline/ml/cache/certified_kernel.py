"""Calling a certified kernel on the user's own arrays, in this process."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ...exceptions import InputError
from ...lanes.identity import content_id
from ..candidates import device_choice, environment, reads, runners
from ..candidates.bundle import Bundle
from ..candidates.memory import lay_out_call
from ..candidates.runners.callables import CallableRunner
from ..candidates.runners.frameworks import NumPy
from ..gates.trial import Trial
from ..ops.dtypes import DTYPES
from ..ops.operands import element_types, stored_shapes


def changes_since(trial: Trial, *, is_loaded: bool = False) -> str:
    """Describe how variables, files and switches have changed since a callable was judged.

    Until the callable is loaded, those that it sets itself do not count. "" means no change.
    """
    return read_changes(trial, is_loaded=is_loaded) or _switch_changes(trial.switches, is_loaded)


def read_changes(trial: Trial, *, is_loaded: bool = False) -> str:
    if trial.reads is None:
        return ""
    return ", ".join(reads.checker(trial.reads, trial.candidate_id, is_loaded).changes())


def _switch_changes(switches: str, is_loaded: bool) -> str:
    then = _required_switches(switches, is_loaded)
    if not then or (now := environment.switches()).items() >= then.items():
        return ""
    shared = then.keys() & now.keys()
    return environment.changes({n: then[n] for n in shared}, {n: now[n] for n in shared})


@functools.cache
def _required_switches(switches: str, is_loaded: bool) -> dict[str, str]:
    both = json.loads(switches).items()
    return {name: after for name, (before, after) in both if is_loaded or before == after}


class CertifiedKernel:
    """Takes the operands in order, with the key's shapes and dtype, and returns the output.

    A callable takes its own kind of arrays. Any other kernel takes NumPy's, and copies them to the
    device and back. With a batch of 1, that dimension may be left out.
    """

    def __init__(self, certificate: Trial, bundle: Bundle, device: str | None) -> None:
        self._certificate, self._key = certificate, certificate.key
        self._sizes, self._types = self._key.sizes, element_types(self._key)
        self._shapes = stored_shapes(self._key, self._sizes)
        self._require_unchanged(is_loaded=False)
        # A module keeps what it read when imported, so each set of reads needs its own import.
        folder = Path(_scratch().name, content_id(certificate.reads))
        self._out_shape = self._key.out_shape(self._sizes)
        found = device_choice.device_for(self._key.backend, device)
        device_choice.require_working(found)
        with runners.as_system_failure():
            build = runners.builder(self._key, found, bundle.arrays)
            self._runner = build(bundle, certificate.parameters, folder)
        self._arrays = (
            self._runner.arrays if isinstance(self._runner, CallableRunner) else NumPy(found)
        )

    def __call__(self, *operands: Any) -> Any:
        if len(operands) != len(self._shapes):
            raise InputError(f"expected {', '.join(self._shapes)}; found {len(operands)} operands")
        arrays = {n: self._checked(n, a) for n, a in zip(self._shapes, operands, strict=True)}
        if isinstance(self._runner, CallableRunner):
            self._require_unchanged(is_loaded=True)
            shape = self._out_shape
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
            with runners.as_system_failure():
                out = self._runner.run(lay_out_call(self._key, self._sizes, bits)).out
            out = np.array(out).view(self._arrays.type_of(self._key.dtype))
        return out[0] if operands[0].ndim == 2 else out

    def _require_unchanged(self, *, is_loaded: bool) -> None:
        if changes := changes_since(self._certificate, is_loaded=is_loaded):
            raise InputError(
                f"{self._certificate.candidate} is not certified while {changes}. "
                f"Undo that, or run `ulpmap tune` again."
            )

    def _checked(self, name: str, array: Any) -> Any:
        """Refuse any other dtype or shape, since a certificate holds only for its key."""
        kind, shape = self._arrays.type_of(self._types[name]), self._shapes[name]
        found = getattr(array, "dtype", type(array)), tuple(getattr(array, "shape", ()))
        if found[0] != kind or shape not in (found[1], (1, *found[1])):
            wanted = f"{name} to be {kind} {shape}, as it was certified"
            raise InputError(f"expected {wanted}; found {found[0]} {found[1]}")
        return self._arrays.dense(array).reshape(shape)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """The folder for callables' files. It lasts until the process ends."""
    return tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
