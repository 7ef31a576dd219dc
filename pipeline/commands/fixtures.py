"""`fixtures`: check a BLAS library on random and directed cases, and store every case."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..blas.results import Fixtures
from ..blas.routines import BLAS, DEFAULT_THRESHOLDS
from ..blas.routines.routine import Routine
from ..blas.runner.request import Request, RoutineName
from ..blas.runner.suite import run_suite
from ..exceptions import InputError
from ..query.run_names import Location
from ..warehouse import Warehouse

DEFAULT_RUNS = 100


def fixtures(
    *,
    routines: RoutineName | Sequence[RoutineName] = (),
    library: object = "builtin",
    device: str | None = None,
    options: str = "",
    runs: int | None = None,
    seed: int | None = None,
    subnormals: bool = False,
    case: str | None = None,
    thresholds: str = DEFAULT_THRESHOLDS,
    known_failures: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    store: bool = True,
    warehouse: Location = None,
) -> Fixtures:
    """Check the named routines of a library, or all 24. With `case`, replay one routine's case.

    `thresholds` is `wgblas`, or `blas` for the error bounds that hold for any order of summing.
    `known_failures` is a TOML file of the failures to expect.

    A shared library runs in a child process, where each case may take `timeout` seconds (300 by
    default). If `timeout` is given, so does any other library that is given by name.

    A failing routine raises no exception. In a test, call `require()` on the result.
    """
    given = [routines] if isinstance(routines, str | Routine) else routines
    names = [r.name if isinstance(r, Routine) and r is BLAS.get(r.name) else r for r in given]
    if case is not None and (not names or (runs, seed, subnormals) != (None, None, False)):
        raise InputError("--case needs one --routine, and no --runs, --seed or --subnormals")
    runs = DEFAULT_RUNS if runs is None else runs
    known = None if known_failures is None else Path(known_failures)
    request = Request(
        names, library, device, options, runs, seed or 0, subnormals, case, thresholds, known
    )
    return run_suite(request, timeout, Warehouse.at(warehouse) if store else None)
