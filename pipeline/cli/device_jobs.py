"""Calling a command's function on the device that `--device` names, or on every device."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from .. import backends
from ..backends.child_session import connect_in_child
from ..captures.operands import with_inputs_opened
from ..commands.on_all_devices import on_all_devices, recording_crash
from ..exceptions import InputError, SystemFailure
from ..parallel import child
from ..parallel.progress import call_in_child
from ..warehouse import Run

Result = TypeVar("Result")


@dataclass(frozen=True)
class DeviceResults(Generic[Result]):
    #: At least one result.
    done: Sequence[Result]
    is_of_all_devices: bool = False
    #: The devices and backends that failed. Each has been reported already.
    failed: Sequence[str] = ()

    def require_complete(self, runs: Iterable[Run]) -> None:
        failed = list(self.failed)
        for run in filter(lambda run: run.failures, runs):
            where = f" on {run.provenance.device}" if self.is_of_all_devices else ""
            failed.append(", ".join(run.failures) + where)
        if failed:
            stored = "the rest" if self.is_of_all_devices else "the run"
            raise SystemFailure(f"{stored} is stored, but these failed: {'; '.join(failed)}")


def on_chosen_devices(
    job: Callable[..., Result],
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    **options: Any,
) -> DeviceResults[Result]:
    if cluster is not None:
        options |= {"cluster": cluster, "device": device}
    elif not backends.is_all(device):
        return DeviceResults([on_one_device(job, device, timeout, **options)])
    attempts = on_all_devices(job, timeout=child.time_limit(timeout), **options)
    unlisted = (f"the {name} backend" if cluster is None else name for name in attempts.unlisted)
    failed = [*map(str, attempts.failed), *unlisted]
    if not attempts.done:
        raise SystemFailure(f"nothing is stored, as these failed: {'; '.join(failed)}")
    return DeviceResults(list(attempts.done.values()), is_of_all_devices=True, failed=failed)


def on_one_device(
    job: Callable[..., Result], device: str | None, timeout: float | None = None, **options: Any
) -> Result:
    """Call a job. Any code of the user's own runs in a child process, under the time limit."""
    if device is not None and backends.loads_user_code(device):
        with connect_in_child(device, child.time_limit(timeout), options.get("arrays")) as session:
            return job(device=session, **options)
    if device is not None and backends.names_user_code(device):  # It has children of its own.
        return job(device=backends.connect(device, timeout_s=child.time_limit(timeout)), **options)
    source, expr = options.get("source"), options.get("expr")
    if not (source or expr) and timeout is not None:
        raise InputError(
            "--timeout goes with --device all, --device python:MODULE:FUNCTION, --device c, "
            "--expr, --source or --cluster"
        )
    # A source that is not a file is one of our pipes, which a child could not read.
    if not (Path(source).is_file() if source else expr):
        return job(device=device, **options)
    timeout_s = child.time_limit(timeout)
    code = f"{options.get('entry')} of {source}" if source else "your expression"
    with with_inputs_opened(options) as keywords, child.crash_context(f"running {code} failed"):
        keywords |= {"device": device, "source": source and Path(source).resolve()}
        with recording_crash(job, keywords, device):
            return call_in_child(partial(job, **keywords), timeout_s, echoes=True)
