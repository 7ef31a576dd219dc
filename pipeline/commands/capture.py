"""`capture`: run kernels on a device and store the run."""

from collections.abc import Sequence
from typing import Unpack

from ..backends import DeviceChoice
from ..backends.cluster_devices import WorkerGroup
from ..backends.variant_options import parse_variant
from ..captures.job import run_capture
from ..captures.operands import OperandOptions
from ..corpus import ReadOptions
from ..query.run_names import Location, RunName
from ..warehouse import Run, Warehouse


def capture(
    *,
    device: DeviceChoice = None,
    kernels: Sequence[str] = (),
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    lanes: int | None = None,
    seed: int | None = None,
    inputs: RunName | None = None,
    every: str | None = None,
    cluster: str | WorkerGroup | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Run:
    """Run kernels on a sample, on the operands of `inputs`, or on `every` float in a range.

    A kernel that fails does not stop the others: it is named in the run's `failures`.
    With `cluster`, a Dask scheduler's address, one of the workers that have the device runs them.
    """
    operands = OperandOptions(kernels, lanes, seed, inputs, every, reading)
    variant = parse_variant(width, options, native, expr, source, entry, via_f32, arrays)
    return run_capture(device, variant, operands, Warehouse.at(warehouse), cluster)
