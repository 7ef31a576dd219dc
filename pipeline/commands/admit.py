"""`admit`: judge one config of each candidate."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..exceptions import InputError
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


def admit(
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
    listed = chosen_keys(keys, backend, op, dtype, shape, shapes, batch, quant)
    matrix = load_tolerances(tolerance)
    chosen, wanted = discovery.for_keys(candidates, listed, matrix), config or {}
    parameters = {name for each in chosen.values() for found in each for name in found.parameters}
    if unknown := wanted.keys() - parameters:
        raise InputError(f"no candidate has the parameter {min(unknown)}")
    configs = configs_to_try(chosen, wanted, most=1)
    settings = TrialSettings.from_options(listed, matrix, oracle, device, timeout, latency)
    return judge(configs, settings, Warehouse.at(warehouse), again, use_imported=not same_device)
