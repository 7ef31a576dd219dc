"""Where a device is approximate, and by how much. Each command is the function of the same name."""

import importlib
from typing import TYPE_CHECKING

from .exceptions import InputError, SystemFailure, UlpmapError

if TYPE_CHECKING:
    from .jobs.capturing import capture
    from .jobs.diffing import diff
    from .jobs.exporting import export, ref
    from .jobs.listing import devices, kernels
    from .jobs.main_job import run
    from .jobs.measuring import stats
    from .jobs.querying import refresh, sql
    from .jobs.sweeping import sweep

__all__ = [
    "InputError",
    "SystemFailure",
    "UlpmapError",
    "capture",
    "devices",
    "diff",
    "export",
    "kernels",
    "ref",
    "refresh",
    "run",
    "sql",
    "stats",
    "sweep",
]

# Each is imported on first use: a device host may lack polars and DuckDB, and --help needs nothing.
_JOBS = {
    "capture": "capturing",
    "devices": "listing",
    "diff": "diffing",
    "export": "exporting",
    "kernels": "listing",
    "ref": "exporting",
    "refresh": "querying",
    "run": "main_job",
    "sql": "querying",
    "stats": "measuring",
    "sweep": "sweeping",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _JOBS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".jobs.{_JOBS[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
