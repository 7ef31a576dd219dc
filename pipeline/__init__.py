"""Where a device is approximate, and by how much. Each command is the function of the same name."""

import importlib
from typing import TYPE_CHECKING

from .exceptions import InputError, SystemFailure, UlpmapError

if TYPE_CHECKING:
    from .jobs.admitting import admit, tune
    from .jobs.all_devices import on_all_devices
    from .jobs.array_functions import reference, ulp_distance
    from .jobs.caching import cache_export, cache_import, cache_lookup
    from .jobs.capturing import capture
    from .jobs.deploying import load_cache
    from .jobs.diffing import diff
    from .jobs.explaining import explain
    from .jobs.exporting import export, ref
    from .jobs.fixturing import fixtures
    from .jobs.gating import check
    from .jobs.history import history
    from .jobs.inferring import behaviour
    from .jobs.ingesting import ingest
    from .jobs.listing import devices, kernels
    from .jobs.main_job import run
    from .jobs.measuring import stats
    from .jobs.querying import connect, scan, sql
    from .jobs.refreshing import refresh
    from .jobs.reporting import report
    from .jobs.retiring import restore, retire
    from .jobs.selecting import runs
    from .jobs.sweeping import sweep
    from .jobs.verifying import verify

__all__ = [
    "InputError",
    "SystemFailure",
    "UlpmapError",
    "admit",
    "behaviour",
    "cache_export",
    "cache_import",
    "cache_lookup",
    "capture",
    "check",
    "connect",
    "devices",
    "diff",
    "explain",
    "export",
    "fixtures",
    "history",
    "ingest",
    "kernels",
    "load_cache",
    "on_all_devices",
    "ref",
    "reference",
    "refresh",
    "report",
    "restore",
    "retire",
    "run",
    "runs",
    "scan",
    "sql",
    "stats",
    "sweep",
    "tune",
    "ulp_distance",
    "verify",
]

# Each is imported on first use: a device host may lack polars and DuckDB, and --help needs nothing.
_JOBS = {
    "admit": "admitting",
    "behaviour": "inferring",
    "cache_export": "caching",
    "cache_import": "caching",
    "cache_lookup": "caching",
    "capture": "capturing",
    "check": "gating",
    "connect": "querying",
    "devices": "listing",
    "diff": "diffing",
    "explain": "explaining",
    "export": "exporting",
    "fixtures": "fixturing",
    "history": "history",
    "ingest": "ingesting",
    "kernels": "listing",
    "load_cache": "deploying",
    "on_all_devices": "all_devices",
    "ref": "exporting",
    "reference": "array_functions",
    "refresh": "refreshing",
    "report": "reporting",
    "restore": "retiring",
    "retire": "retiring",
    "run": "main_job",
    "runs": "selecting",
    "scan": "querying",
    "sql": "querying",
    "stats": "measuring",
    "sweep": "sweeping",
    "tune": "admitting",
    "ulp_distance": "array_functions",
    "verify": "verifying",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _JOBS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".jobs.{_JOBS[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
