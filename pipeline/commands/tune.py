"""`tune`: judge and time every config of each candidate."""

import os

from ..exceptions import require_between
from ..lanes.identity import content_id
from ..lanes.times import parse_duration
from ..ml.admission import AdmissionResult, judge
from ..ml.candidates import discovery
from ..ml.gates.settings import TIMEOUT_S, TrialSettings
from ..ml.ops.key import Key, Shape
from ..ml.ops.tolerances import STRICT, load_tolerances
from ..query.run_names import Location
from ..warehouse import Warehouse


def tune(
    candidates: discovery.Named = (),
    *,
    backend: str,
    op: str,
    shape: Shape,
    dtype: object = "f32",
    batch: int = 1,
    quant: str = "none",
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    timeout: float = TIMEOUT_S,
    latency: str | None = None,
    budget: str | float | None = None,
    max_trials: int | None = None,
    workers: int | None = None,
    again: bool = False,
    warehouse: Location = None,
) -> AdmissionResult:
    """Judge and time every config that has no verdict on this device. The fastest admitted wins."""
    key, matrix = Key.of(backend, op, dtype, shape, batch, quant), load_tolerances(tolerance)
    require_between("--max-trials", 1 if max_trials is None else max_trials, 1)
    require_between("--workers", 1 if workers is None else workers, 1, 64)
    budget_s = None if budget is None else parse_duration(budget)
    chosen = discovery.named_or_shipped(candidates, key, matrix)
    configs = [each for candidate in chosen for each in candidate.configs_to_try(key, {})]
    if budget is not None or max_trials is not None:  # Shuffle, to try a fair sample first.
        configs.sort(key=lambda each: content_id(each.candidate.name, each.config))
    settings = TrialSettings.from_options(key, matrix, oracle, device, timeout, latency)
    return judge(
        configs, settings, Warehouse.at(warehouse), again,
        workers=workers, budget_s=budget_s, max_trials=max_trials,
    )  # fmt: skip
