"""`tune`: judge and time every config of each candidate."""

import logging
import os
from collections.abc import Sequence

from ..exceptions import require_between
from ..lanes.identity import content_id
from ..lanes.times import parse_duration
from ..ml import export
from ..ml.admission import judge
from ..ml.admission_result import AdmissionResult
from ..ml.candidates import discovery
from ..ml.candidates.candidate import configs_to_try
from ..ml.gates.settings import TIMEOUT_S, TrialSettings
from ..ml.ops.key_lists import chosen_keys
from ..ml.ops.op_choice import NamedOp
from ..ml.ops.spelling import Shape
from ..ml.ops.tolerances import STRICT, load_tolerances
from ..query.run_names import Location
from ..warehouse import Warehouse

log = logging.getLogger(__name__)


def tune(
    candidates: discovery.Named = (),
    *,
    backend: str | None = None,
    op: NamedOp | None = None,
    shape: Shape | None = None,
    shapes: Sequence[Shape] = (),
    dtype: object = None,
    batch: int | None = None,
    quant: str | None = None,
    keys: Location = None,
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    timeout: float = TIMEOUT_S,
    latency: str | None = None,
    budget: str | float | None = None,
    max_trials: int | None = None,
    workers: int | None = None,
    again: bool = False,
    output: Location = None,
    warehouse: Location = None,
) -> AdmissionResult:
    """Judge and time every config that has no verdict on this device. The fastest admitted wins.

    If every key has a winner, their certificates are exported to `output`.
    """
    listed = chosen_keys(keys, backend, op, dtype, shape, shapes, batch, quant)
    matrix = load_tolerances(tolerance)
    require_between("--max-trials", 1 if max_trials is None else max_trials, 1)
    require_between("--workers", 1 if workers is None else workers, 1, 64)
    budget_s = None if budget is None else parse_duration(budget)
    configs = configs_to_try(discovery.for_keys(candidates, listed, matrix), {})
    if budget is not None or max_trials is not None:  # Shuffle, to try a fair sample first.
        for each in configs.values():
            each.sort(key=lambda config: content_id(config.candidate.name, config.config))
    path, target = None if output is None else export.checked_path(output), Warehouse.at(warehouse)
    settings = TrialSettings.from_options(listed, matrix, oracle, device, timeout, latency)
    result = judge(
        configs, settings, target, again, workers=workers, budget_s=budget_s, max_trials=max_trials
    )
    if path and all(result.winners.values()):
        export.write(target, path, listed)
    elif path:
        log.warning("%s was not written, since a key has no winner", path)
    return result
