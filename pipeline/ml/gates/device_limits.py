"""Whether a wrong output comes from a limit of the device, and so says nothing of the kernel."""

import math

import numpy as np

from ...floats import F32
from ...floats.mode import default_mode
from ..candidates.runners import limits
from ..candidates.runners.contract import Outcome
from ..candidates.worker import Worker
from ..ops.cases import Case
from .golden import Allowance, Golden
from .settings import Terms

#: The most by which an op's inputs multiply a value that was flushed. silu(-104) multiplies
#: exp(-104) by 104, and matmul's subnormal case sums 64 products with normal deviates.
_MOST_GAIN = 2**10


def limit_behind(
    case: Case, outcome: Outcome, golden: Golden, terms: Terms, worker: Worker
) -> str | None:
    """The limit that spoilt this call of a kernel, which the worker still holds. None if none."""
    if limits.may_end_loops(terms.device) and (limit := worker.loop_limit(case)):
        return limit
    if not limits.may_flush(terms.device) or outcome.trespass:
        return None
    if _is_wrong_only_by_flushing(case, outcome, golden, terms):
        return f"{limits.FLUSHES}, and this kernel needs them"
    return None


def _is_wrong_only_by_flushing(case: Case, outcome: Outcome, golden: Golden, terms: Terms) -> bool:
    allowance = Allowance.of(terms.key, terms.tolerances)
    # A norm divides a line of subnormals by the root of eps.
    reach = F32.smallest_normal * _MOST_GAIN / math.sqrt(terms.key.settings.get("eps", 1))
    with default_mode():
        errors = np.abs(allowance.dtype.values(outcome.out) - golden.reference.value)
    mended = np.where((errors > 0) & (errors <= reach), golden.bits, outcome.out)
    before, after = (
        golden.compare(output, allowance, case.operands.get("x")).violations
        for output in (outcome.out, mended)
    )
    return before > 0 and after == 0
