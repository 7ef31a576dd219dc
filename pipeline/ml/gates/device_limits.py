"""Whether a wrong output comes from a limit of the device, and so says nothing of the kernel."""

import math

import numpy as np

from ...floats import F32
from ...floats.mode import default_mode
from ..candidates.runners.contract import Outcome
from ..candidates.worker import Worker
from ..ops.cases import Case
from .golden import Allowance, Golden
from .settings import TrialSettings

#: The largest factor by which an op's cases multiply a flushed value. silu(-104) multiplies
#: exp(-104) by 104, and matmul's subnormal case sums 64 products with normal deviates.
_MOST_GAIN = 2**10


def limit_behind(
    case: Case, outcome: Outcome, golden: Golden, settings: TrialSettings, worker: Worker
) -> str | None:
    """The limit that explains this wrong output, if any. The worker must still hold the case."""
    device = settings.device
    if "llvmpipe" in device.name and (limit := worker.loop_limit(case)):  # Vulkan and OpenCL alike.
        return limit
    # CUDA flushes only if a kernel asks it to, and WGSL always may. No probe could rule flushing
    # out: Rusticl keeps subnormals in sums, and flushes them in `exp`.
    if device.backend == "cuda" or device.subnormals == "supported" or outcome.memory_fault:
        return None
    if _is_wrong_only_by_flushing(case, outcome, golden, settings):
        return "the device does not promise to keep subnormals, and this kernel needs them"
    return None


def _is_wrong_only_by_flushing(
    case: Case, outcome: Outcome, golden: Golden, settings: TrialSettings
) -> bool:
    allowance = Allowance.of(settings.key, settings.tolerances)
    # A norm divides a line of subnormals by the root of eps.
    eps = settings.key.settings.get("eps", 1)
    largest_error = F32.smallest_normal * _MOST_GAIN / math.sqrt(eps)
    with default_mode():
        errors = np.abs(allowance.dtype.values(outcome.out) - golden.reference.value)
    corrected = np.where((errors > 0) & (errors <= largest_error), golden.bits, outcome.out)
    before, after = (
        golden.compare(output, allowance, case.operands.get("x")).violations
        for output in (outcome.out, corrected)
    )
    return before > 0 and after == 0
