"""Whether a wrong output comes from a limit of the device, and so says nothing of the kernel."""

import math

import numpy as np

from ...floats import F32
from ...floats.mode import default_mode
from ..candidates.runners.contract import Outcome
from ..candidates.worker import Worker
from ..ops.cases import Case
from . import large_outputs
from .golden import Allowance, Golden
from .settings import TrialSettings

#: The largest factor by which an op's cases multiply a flushed value. silu(-104) multiplies
#: exp(-104) by 104, and matmul's subnormal case sums 64 products with normal deviates.
_MOST_GAIN = 2**10


def limit_behind(
    case: Case, wrong: tuple[Outcome, Golden] | None, settings: TrialSettings, worker: Worker
) -> str | None:
    """The limit that explains a failure, if any. `wrong` is given if some elements are wrong."""
    device = settings.device
    if "llvmpipe" in device.name and (limit := worker.loop_limit(case)):  # Vulkan and OpenCL alike.
        return limit
    # CUDA flushes only if a kernel asks it to, and WGSL always may. No probe could rule flushing
    # out: Rusticl keeps subnormals in sums, and flushes them in `exp`.
    if device.backend == "cuda" or device.subnormals == "supported" or not wrong:
        return None
    if not wrong[0].memory_fault and _is_wrong_only_by_flushing(case, *wrong, settings):
        return "the device does not promise to keep subnormals, and this kernel needs them"
    return None


def _is_wrong_only_by_flushing(
    case: Case, outcome: Outcome, golden: Golden, settings: TrialSettings
) -> bool:
    allowance = Allowance.of(settings.key, settings.tolerances)
    # A norm divides a line of subnormals by the root of eps.
    eps = settings.key.settings.get("eps") or 1
    largest_error = F32.smallest_normal * _MOST_GAIN / math.sqrt(eps)
    out = large_outputs.first_copy(settings.key, case, outcome.out)
    with default_mode():
        errors = np.abs(allowance.dtype.values(out) - golden.reference.value)
    corrected = np.where((errors > 0) & (errors <= largest_error), golden.bits, out)
    inputs = large_outputs.same_shaped_input(settings.key, case)
    before, after = (
        golden.compare(each, allowance, inputs).violations for each in (out, corrected)
    )
    return before > 0 and after == 0
