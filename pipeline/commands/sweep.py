"""`sweep`: judge every input of kernels that have at most 2^32, or search those of the others."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

from ..analysis.error_limit import limit_or_profile
from ..backends import DeviceChoice
from ..backends.cluster_devices import WorkerGroup
from ..backends.variant_options import parse_variant
from ..captures.failures import recording_failure
from ..catalogue import Catalogue, Define
from ..exceptions import require_between
from ..query.run_names import Location
from ..sweeps import worst_inputs
from ..sweeps.domain import RangeOption, parse_ranges
from ..sweeps.job import Sweep, run_sweep
from ..sweeps.request import Request
from ..sweeps.runners import open_runner
from ..warehouse import Warehouse


def sweep(
    *,
    device: DeviceChoice = None,
    kernels: Sequence[str] = (),
    dtype: object = None,
    define: Define = None,
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    range: RangeOption = None,
    order: Literal["mixed", "adjacent"] = "mixed",
    lanes: int | None = None,
    search: Literal["adaptive", "fresh", "random"] | None = None,
    seed: int | None = None,
    worst: int | None = None,
    profile: Location = None,
    max_ulp: float | None = None,
    max_error: float | None = None,
    cluster: str | WorkerGroup | None = None,
    warehouse: Location = None,
) -> Sweep:
    """Sweep kernels (by default all the unary ones) and store the result as one run.

    With a `profile` (`default` for the one that the device calls for), every input gets a verdict.
    `max_ulp` and `max_error` take the place of a profile.
    `range` is `LO:HI` or, to limit each operand, a mapping such as `{"x": "1:2", "y": "1e3:1e6"}`.
    After an interruption, the same call resumes where the sweep stopped.
    With `cluster`, a Dask scheduler's address, the workers that have the device share the sweep.
    """
    target, rules = Warehouse.at(warehouse), limit_or_profile(profile, max_ulp, max_error)
    if worst is not None:
        require_between("--worst", worst, 1, worst_inputs.MOST_LANES)
    catalogue = Catalogue.of(dtype, define)
    is_named = bool(kernels or catalogue.definitions)
    selected = [k for k in catalogue.select(kernels) if is_named or k.arity == 1]
    variant = parse_variant(width, options, native, expr, source, entry, via_f32, arrays)
    ranges = parse_ranges(range, selected)
    request = Request.of(selected, variant, ranges, order, lanes, seed or 0, search)
    recording = recording_failure(
        target, device, variant, selected, is_sweep=True, sweep_range=request.settings.range or ""
    )
    with (
        recording if cluster is None else nullcontext(device) as chosen,
        open_runner(request, chosen, cluster, target.root) as runner,
    ):
        return run_sweep(runner, rules, target, named=is_named, worst=worst or 0)
