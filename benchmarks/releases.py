"""Running sweeps with this ulpmap or with an earlier release, and reading what they stored.

Each runs in a new process, as a user would have it. Only pyarrow reads the results, so neither
release interprets the other's, and a device host needs neither polars nor DuckDB.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

Row = dict[str, Any]

_OVER_RANGES = """
import json, sys, ulpmap
settings, kernels, ranges, rounds = json.loads(sys.argv[1])
totals = dict.fromkeys(kernels, 0.0)
for kernel in kernels:
    for within in ranges:
        sweeps = (ulpmap.sweep(kernels=[kernel], range=within, **settings) for _ in range(rounds))
        totals[kernel] += min(swept.sweep_seconds for swept in sweeps)
print(json.dumps(totals))
"""


class Unfinished(Exception):
    """A sweep failed, or ran past its time limit."""


class Timing(NamedTuple):
    #: From the start of the process to its exit.
    whole_seconds: float
    #: From the first launch to the stored result.
    core_seconds: float
    device: str
    judged_on: frozenset[str]
    #: False if a profile said no.
    passed: bool = True


@dataclass(frozen=True)
class Release:
    """The ulpmap that this Python has installed."""

    python: str = sys.executable
    limit_s: float | None = None

    def listing(self, command: str, environment: Mapping[str, str] = {}) -> list[Row]:
        done = self._run(["-m", "ulpmap", command, "--format=json"], environment)
        rows: list[Row] = json.loads(done.stdout)
        return rows

    def unary_kernels(self) -> list[str]:
        return [row["kernel"] for row in self.listing("kernels") if row["arity"] == 1]

    def sweep(
        self, arguments: Sequence[str], warehouse: Path, environment: Mapping[str, str] = {}
    ) -> Timing:
        """Time one whole command. It prints the core's time to the nearest millisecond."""
        started = time.perf_counter()
        command = ["-m", "ulpmap", "sweep", *arguments, f"--warehouse={warehouse}"]
        done = self._run(command, environment)
        whole_seconds = time.perf_counter() - started
        if not (core := re.search(r"swept in ([\d.]+) s", done.stdout)):
            raise Unfinished(f"sweep {' '.join(arguments)} failed:\n{done.stderr}")
        return Timing(whole_seconds, float(core[1]), *_where(warehouse), done.returncode == 0)

    def over_ranges(
        self,
        kernels: Sequence[str],
        ranges: Sequence[str],
        rounds: int,
        environment: Mapping[str, str] = {},
        **settings: Any,
    ) -> dict[str, Timing]:
        """Sweep each range in one process. A kernel's core time is the sum of each one's best."""
        with scratch_folder() as warehouse:
            job = json.dumps([settings | {"warehouse": str(warehouse)}, kernels, ranges, rounds])
            done = self._run(["-c", _OVER_RANGES, job], environment)
            if done.returncode:
                raise Unfinished(f"nothing was swept with {settings}:\n{done.stderr}")
            where = _where(warehouse)
        return {
            name: Timing(math.nan, core, *where) for name, core in json.loads(done.stdout).items()
        }

    def _run(
        self, arguments: Sequence[str], environment: Mapping[str, str]
    ) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                [self.python, *arguments],
                env={**os.environ, **environment},
                timeout=self.limit_s,
                capture_output=True,
                text=True,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Unfinished(f"a sweep had not ended after {self.limit_s:g} s") from None
        if done.returncode not in (0, 1):
            raise Unfinished(f"{self.python} ended with status {done.returncode}:\n{done.stderr}")
        return done


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder on a real disk, because syncing is part of a sweep's time."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        yield Path(folder).absolute()


def stored_rows(warehouse: Path, role: str) -> list[Row]:
    """The rows of every run's `sweep_stats` or `sweep_blocks`."""
    paths = (warehouse / run["files"][role]["path"] for run in _runs(warehouse))
    return [row for path in paths for row in pq.ParquetFile(path).read().to_pylist()]


def _runs(warehouse: Path) -> list[Row]:
    manifests = sorted(warehouse.glob("facts/log/run-*.json"))
    return [json.loads(path.read_bytes())["facts"][0]["body"] for path in manifests]


def _where(warehouse: Path) -> tuple[str, frozenset[str]]:
    """The device's name, and where its outputs were judged."""
    places = frozenset(row["judged_on"] for row in stored_rows(warehouse, "sweep_stats"))
    return _runs(warehouse)[0]["provenance"]["device"], places
