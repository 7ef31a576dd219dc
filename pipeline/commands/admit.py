"""`admit`: judge one config of each candidate."""

import os
from collections.abc import Mapping
from typing import Any

from ..exceptions import InputError
from ..ml.admission import AdmissionResult, judge
from ..ml.candidates import discovery
from ..ml.gates.settings import TIMEOUT_S, TrialSettings
from ..ml.ops.key import Key, Shape
from ..ml.ops.tolerances import STRICT, load_tolerances
from ..query.run_names import Location
from ..warehouse import Warehouse


def admit(
    candidates: discovery.Named = (),
    *,
    backend: str,
    op: str,
    shape: Shape,
    dtype: object = "f32",
    batch: int = 1,
    quant: str = "none",
    config: Mapping[str, Any] | None = None,
    tolerance: str | os.PathLike[str] = STRICT,
    oracle: str | int | None = None,
    device: str | None = None,
    same_device: bool = False,
    timeout: float = TIMEOUT_S,
    latency: str | None = None,
    again: bool = False,
    warehouse: Location = None,
) -> AdmissionResult:
    """Judge each candidate's first config, or the first that has the values in `config`.

    An imported certificate is accepted in place of a trial, unless `same_device` is set. A
    rejection raises nothing: test the result's `admitted`.
    """
    key, matrix = Key.of(backend, op, dtype, shape, batch, quant), load_tolerances(tolerance)
    chosen, wanted = discovery.named_or_shipped(candidates, key, matrix), config or {}
    if unknown := wanted.keys() - {name for each in chosen for name in each.parameters}:
        raise InputError(f"no candidate has the parameter {min(unknown)}")
    configs = [candidate.configs_to_try(key, wanted)[0] for candidate in chosen]
    settings = TrialSettings.from_options(key, matrix, oracle, device, timeout, latency)
    return judge(configs, settings, Warehouse.at(warehouse), again, use_imported=not same_device)
