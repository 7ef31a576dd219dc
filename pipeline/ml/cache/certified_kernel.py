"""Calling a certified kernel on the user's own arrays, in this process."""

import functools
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...exceptions import InputError
from ...lanes.identity import content_id
from ..candidates import device_choice, runners
from ..candidates.bundle import Bundle
from ..candidates.candidate import accepts
from ..candidates.runners.callables import CallableRunner
from ..candidates.runners.kernels import KernelRunner
from ..gates.trial import Trial
from ..ops.operands import stored_shapes
from ..ops.sizes import Sizes
from . import changes
from .user_arrays import FormReader, Plan, UserCall, form_reader

# A server may see any number of shapes.
_MOST_PLANS = 1 << 12


class CertifiedKernel:
    """Takes the operands in order, with the key's dtype and a shape that it covers.

    Everything that follows from the operands' types, shapes and strides is checked and worked out
    once, and kept as a plan. A later call with the same ones only looks that plan up.
    """

    def __init__(self, certificate: Trial, bundle: Bundle, device: str | None) -> None:
        self._certificate, self._key, self._bundle = certificate, certificate.key, bundle
        if changed := changes.changes_since(certificate):
            raise self._refusal(changed)
        # A module keeps what it read when imported, so each set of reads needs its own import.
        folder = Path(_scratch().name, content_id(certificate.reads))
        self._device = device_choice.device_for(self._key.backend, device)
        device_choice.require_working(self._device)
        with runners.as_system_failure():
            build = runners.builder(self._device, bundle.arrays)
            self._runner = build(self._key, bundle, certificate.parameters, folder)
        self._read_changes, self._switch_changes = changes.checks_when_loaded(certificate)
        self._form_of: FormReader = lambda operands: ()
        self._plans: dict[object, Plan] = {}
        self._may_autocast = _autocast_test(bundle)

    def __call__(self, *operands: Any) -> Any:
        try:
            plan = self._plans[self._form_of(operands)]
        except (KeyError, AttributeError, TypeError):
            plan = None
        plan = plan or self._new_plan(operands)
        # A GPU is still working when the call returns, so checking afterwards costs no time there.
        try:
            return _without_autocast(plan, operands) if self._may_autocast() else plan(*operands)
        finally:
            if self._read_changes() or self._switch_changes():
                self._require_unchanged()

    def _require_unchanged(self) -> None:
        if changed := ", ".join(self._read_changes()) or self._switch_changes():
            raise self._refusal(changed)

    def _refusal(self, changed: str) -> InputError:
        return InputError(
            f"{self._certificate.candidate} is not certified while {changed}. "
            f"Undo that, or run `ulpmap tune` again."
        )

    def _new_plan(self, operands: Sequence[Any]) -> Plan:
        # A callable may compile or load something for a new form, so this check comes first.
        self._require_unchanged()
        key, runner = self._key, self._runner
        if len(operands) != len(names := stored_shapes(key, key.sizes)):
            raise InputError(f"expected {', '.join(names)}; found {len(operands)} operands")
        self._form_of = form_of = form_reader(operands)
        if plan := self._plans.get(form_of(operands)):
            return plan
        call = UserCall(key, self._sizes_of(operands), operands, self._bundle.layouts)
        if isinstance(runner, CallableRunner):
            plan = call.to_callable(runner, str(self._bundle.arrays))
        else:
            assert isinstance(runner, KernelRunner)
            plan = call.to_kernel(runner, self._device)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[form_of(operands)] = plan
        return plan

    def _sizes_of(self, operands: Sequence[Any]) -> Sizes:
        """Each ranged dimension has its length in the first operand that has it as an axis."""
        key, found = self._key, dict[str, int]()
        if not key.is_range:
            return key.sizes
        for name, array in zip(key.operands, operands, strict=False):
            axes = key.axes_of(name)
            lengths = ((1,) * len(axes) + tuple(array.shape))[-len(axes) :]
            found = dict(zip(axes, lengths, strict=True)) | found
        sizes = key.sizes.but(**{n: found[n] for n, each in key.ranges.items() if len(each) > 1})
        if not key.contains(sizes):
            raise InputError(f"expected a shape in {key.shape}, as certified; found {sizes.shape}")
        if not accepts(self._bundle, key, self._certificate.parameters, sizes):
            needs = key.broken_constraint(sizes) or " and ".join(self._bundle.size_constraints)
            raise InputError(f"{self._certificate.label} needs {needs}; found {sizes.shape}")
        return sizes


def _autocast_test(bundle: Bundle) -> Callable[[], bool]:
    """A quick test that is true whenever `torch.autocast` may be on for a callable."""
    if not (bundle.arrays and (torch := sys.modules.get("torch"))):
        return lambda: False
    quick: Callable[[], bool] | None = getattr(torch._C, "_is_any_autocast_enabled", None)
    # That function leaves Apple's GPUs out.
    return quick if quick and not torch.backends.mps.is_built() else lambda: True


def _without_autocast(plan: Plan, operands: Sequence[Any]) -> Any:
    """A caller's `torch.autocast` would narrow what was certified in float32."""
    torch = sys.modules["torch"]
    with ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        return plan(*operands)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """The folder for callables' files. It lasts until the process ends."""
    return tempfile.TemporaryDirectory(prefix="ulpmap-", ignore_cleanup_errors=True)
