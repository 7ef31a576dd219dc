"""Running tasks on a Dask cluster.

Dask places the tasks, and reruns those of a worker that dies. This module only tells Dask which
workers a task may go to: those that passed the checks in `worker_registry`.
"""

# mypy: allow-untyped-calls

import asyncio
import logging
import pickle
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import distributed
from distributed.comm.core import CommClosedError

from ..exceptions import SystemFailure
from . import dask_worker
from .tasks import Result, Task, in_order
from .worker_registry import Question, WorkerRegistry

Future: TypeAlias = "distributed.Future[bytes | None]"

_CONNECT_TIMEOUT_S = 5
_FIRST_WORKER_TIMEOUT_S = 5
#: How long to wait for another worker, such as a restarted one, when the last has gone.
_NEXT_WORKER_TIMEOUT_S = 30
_FETCH_TIMEOUT_S = 30
_POLL_S = 0.5
_QUEUED_TASKS_PER_THREAD = 4
_DASK_LOGS = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched", "core")]


@dataclass
class _SubmittedTask:
    call: bytes
    future: Future
    allowed_workers: set[str]


@dataclass(frozen=True)
class Cluster:
    registry: WorkerRegistry
    #: If this is set, a worker is used only if its answer to the question passes the test.
    worker_filter: tuple[Question, Callable[[Any], bool]] | None = None

    is_remote = True

    def ask_all(self, question: Question) -> dict[str, Any]:
        """As `WorkerRegistry.ask_all`, but wait until at least one worker has answered."""
        while not (answers := self.registry.ask_all(question)):
            self.usable_workers()
        return answers

    def usable_workers(self) -> dict[str, int]:
        """The thread count of each worker that may be given tasks. Waits for there to be one."""
        return _wait_for_workers(
            self._usable_now,
            _NEXT_WORKER_TIMEOUT_S,
            f"no worker at {self.registry.address} that can do this is left, and none has joined "
            f"in {_NEXT_WORKER_TIMEOUT_S} s. Run the same command again to resume.",
        )

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        workers, listed_at = self.usable_workers(), time.monotonic()
        pending: deque[_SubmittedTask] = deque()

        def start(task: Task[Result]) -> _SubmittedTask:
            call = pickle.dumps(task.call)
            return _SubmittedTask(call, self._submit(call, workers), set(workers))

        def resubmit_orphans() -> None:
            """Dask would wait for ever with a task whose allowed workers have all gone."""
            nonlocal workers, listed_at
            workers, listed_at = self.usable_workers(), time.monotonic()
            for task in pending:
                if not task.allowed_workers & workers.keys() and not task.future.done():
                    self._resubmit(task, workers)

        def finish(task: _SubmittedTask) -> Result:
            while True:
                if time.monotonic() - listed_at > _POLL_S:
                    resubmit_orphans()
                with suppress(TimeoutError):
                    if (reply := self._fetch(task.future)) is not None:
                        result: Result = dask_worker.unpack(reply)
                        return result
                    # An unchecked process took the task. Its address is unknown, so check all.
                    for name in task.allowed_workers:
                        self.registry.forget(name)
                    resubmit_orphans()
                    self._resubmit(task, workers)

        try:
            most_pending = _QUEUED_TASKS_PER_THREAD * sum(workers.values())
            yield from in_order(tasks, start, finish, pending, most_pending)
        finally:
            for task in pending:
                task.future.release()

    def cancel(self) -> None:
        """Make every thread that waits for results release its tasks and raise SystemFailure."""
        self.registry.is_cancelled = True

    def _usable_now(self) -> dict[str, int]:
        if self.worker_filter is None:
            return self.registry.accepted()
        question, test = self.worker_filter
        passed = {name for name, answer in self.registry.ask_all(question).items() if test(answer)}
        return {name: n for name, n in self.registry.accepted().items() if name in passed}

    def _submit(self, call: bytes, workers: Iterable[str]) -> Future:
        key, registry = f"ulpmap-{uuid.uuid4().hex}", self.registry
        try:
            future: Future = registry.client.submit(
                dask_worker.run_task, registry.command_id, call, key=key, workers=list(workers)
            )
        except Exception:  # Dask has no exception type for a lost scheduler.
            registry.connected()  # This raises a clear error if the scheduler is the cause.
            raise
        return future

    def _resubmit(self, task: _SubmittedTask, workers: Iterable[str]) -> None:
        task.future.release()
        task.allowed_workers = set(workers)
        task.future = self._submit(task.call, task.allowed_workers)

    def _fetch(self, future: Future) -> bytes | None:
        """Get a task's reply. Raises TimeoutError if the task has not finished yet."""
        try:
            if not future.done():
                future.exception(_POLL_S)
            reply: bytes | None = future.result(_FETCH_TIMEOUT_S)
        except distributed.KilledWorker as killed:
            raise SystemFailure(
                f"{killed.allowed_failures + 1} workers died while running the same task. The log "
                f"of the last one, {killed.last_worker.address}, may say why."
            ) from None
        except CancelledError:
            raise SystemFailure(
                f"the scheduler at {self.registry.address} has gone, or has cancelled the work"
            ) from None
        return reply


@contextmanager
def connected(address: str, shared: Path) -> Iterator[Cluster]:
    """Connect and check the workers. The folder `shared` is created only once there are some."""
    client = _client(address)
    for log in _DASK_LOGS:
        log.addFilter(_is_news)
    try:
        registry = WorkerRegistry(client, address, shared.absolute())
        _wait_for_workers(
            registry.connected,
            _FIRST_WORKER_TIMEOUT_S,
            f"the scheduler at {address} has no workers: start some with `dask worker {address}`",
        )
        shared.mkdir(parents=True, exist_ok=True)
        if not registry.accepted():
            reasons = "; ".join(dict.fromkeys(registry.refused.values()))
            raise SystemFailure(f"every worker at {address} is refused: {reasons}")
        yield Cluster(registry)
    finally:
        with suppress(OSError):
            client.close(timeout=_CONNECT_TIMEOUT_S)
        for log in _DASK_LOGS:
            log.removeFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a traceback if it writes to a scheduler that has gone, or if closing the client
    cancels an attempt to reconnect. The command reports a lost scheduler in its own words.
    """
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, CommClosedError | asyncio.CancelledError)


def _client(address: str) -> distributed.Client:
    try:
        security = distributed.Security()
        # Check first, because a client that fails for lack of a certificate cannot be closed.
        has_certificate = security.get_connection_args("client")["ssl_context"] is not None
        if address.startswith("tls://") and not has_certificate:
            raise ValueError("Dask's configuration (distributed.comm.tls) names no certificate")
        return distributed.Client(
            address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False, security=security
        )
    except (OSError, RuntimeError, ValueError) as error:
        reason = re.sub("^in <.*>: ", "", str(error.__cause__ or "")) or error
        raise SystemFailure(f"cannot reach a Dask scheduler at {address}: {reason}") from None


def _wait_for_workers(
    list_workers: Callable[[], dict[str, int]], timeout_s: float, message: str
) -> dict[str, int]:
    deadline = time.monotonic() + timeout_s
    while not (workers := list_workers()):
        if time.monotonic() > deadline:
            raise SystemFailure(message)
        time.sleep(_POLL_S)
    return workers
