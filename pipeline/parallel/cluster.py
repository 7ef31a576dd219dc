"""Tasks on a Dask cluster. Dask places them, and runs those of a dead worker again.

It is only told which workers a task may go to: those that have been vetted.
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
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import distributed

from ..exceptions import SystemFailure
from . import dask_worker
from .worker_registry import Question, Roster, opened
from .tasks import Result, Task, in_order

Future: TypeAlias = "distributed.Future[bytes | None]"

_CONNECTING_S = 5
#: How long to wait for a first worker; and for another, such as a restarted one, after the last.
_FIRST_WORKER_S = 5
_NEXT_WORKER_S = 30
_POLL_S = 0.5
_FETCHING_S = 30
_AHEAD_FOR_A_THREAD = 4


@dataclass
class _Sent:
    call: bytes
    future: Future
    #: The workers that it may run on.
    among: set[str]


@dataclass(frozen=True)
class Cluster:
    roster: Roster
    #: Set for a part of the cluster: what each worker is asked, and the answers that let it in.
    _test: tuple[Question, Callable[[Any], bool]] | None = None

    is_remote = True

    def answers(self, question: Question) -> dict[str, Any]:
        """Each worker's answer, or the UlpmapError that it raised, by its address. Never empty."""
        while not (found := self.roster.answers(question)):
            self.members()
        return found

    def those(self, question: Question, fits: Callable[[Any], bool]) -> Self:
        """Only the workers, present and to come, whose answer fits."""
        return replace(self, _test=(question, fits))

    def members(self) -> dict[str, int]:
        """The workers that may be given tasks, with their threads. There is at least one."""
        deadline = time.monotonic() + _NEXT_WORKER_S
        while not (found := self._members()):
            if time.monotonic() > deadline:
                raise SystemFailure(
                    f"no worker at {self.roster.address} that can do this is left, and none has "
                    f"come in {_NEXT_WORKER_S} s. The same command will carry on."
                )
            time.sleep(_POLL_S)
        return found

    def results(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        members, reviewed_at = self.members(), time.monotonic()
        pending: deque[_Sent] = deque()

        def start(task: Task[Result]) -> _Sent:
            call = pickle.dumps(task.call)
            return _Sent(call, self._submit(call, members), set(members))

        def review() -> None:
            """Dask would wait for ever with a task whose workers have all gone."""
            nonlocal members, reviewed_at
            members, reviewed_at = self.members(), time.monotonic()
            for sent in pending:
                if not sent.among & members.keys() and not sent.future.done():
                    self._send_again(sent, members)

        def finish(sent: _Sent) -> Result:
            while True:
                if time.monotonic() - reviewed_at > _POLL_S:
                    review()
                with suppress(TimeoutError):
                    if (reply := self._fetch(sent.future)) is not None:
                        result: Result = opened(reply)
                        return result
                    for name in sent.among:
                        self.roster.forget(name)  # One is a stranger, so all are vetted again.
                    review()
                    self._send_again(sent, members)

        try:
            ahead = _AHEAD_FOR_A_THREAD * sum(members.values())
            yield from in_order(tasks, start, finish, pending, ahead)
        finally:
            for sent in pending:
                sent.future.release()

    def call_off(self) -> None:
        """Threads that wait for results give up, and let go of their tasks."""
        self.roster.is_called_off = True

    def _members(self) -> dict[str, int]:
        if self._test is None:
            return self.roster.admitted()
        question, fits = self._test
        fitting = {name for name, answer in self.roster.answers(question).items() if fits(answer)}
        return {name: n for name, n in self.roster.admitted().items() if name in fitting}

    def _submit(self, call: bytes, among: Iterable[str]) -> Future:
        key, roster = f"ulpmap-{uuid.uuid4().hex}", self.roster
        try:
            future: Future = roster.client.submit(
                dask_worker.perform, roster.command, call, key=key, workers=list(among)
            )
        except Exception:  # A client that is cut off raises no type of its own.
            roster.present()
            raise
        return future

    def _send_again(self, sent: _Sent, among: Iterable[str]) -> None:
        sent.future.release()
        sent.among = set(among)
        sent.future = self._submit(sent.call, sent.among)

    def _fetch(self, future: Future) -> bytes | None:
        """Raises TimeoutError if it is not there yet."""
        try:
            if not future.done():
                future.exception(_POLL_S)
            reply: bytes | None = future.result(_FETCHING_S)
        except distributed.KilledWorker as killed:
            raise SystemFailure(
                f"{killed.allowed_failures + 1} workers died in turn on one task, the last being "
                f"{killed.last_worker.address}: its log may say why"
            ) from None
        except CancelledError:
            raise SystemFailure(
                f"the scheduler at {self.roster.address} has gone, or has cancelled the work"
            ) from None
        return reply


@contextmanager
def connected(address: str, shared: Path) -> Iterator[Cluster]:
    """`shared` is made if need be, but only once there are workers to look for it."""
    client = _client(address)
    try:
        roster = Roster(client, address, shared.absolute())
        _await_a_worker(roster)
        shared.mkdir(parents=True, exist_ok=True)
        if not roster.admitted():
            reasons = "; ".join(dict.fromkeys(roster.refused.values()))
            raise SystemFailure(f"every worker at {address} is refused: {reasons}")
        yield Cluster(roster)
    finally:
        _close(client)


def _close(client: distributed.Client) -> None:
    """Closing cancels any attempt to reach a lost scheduler, which Dask logs as an error."""

    def is_news(record: logging.LogRecord) -> bool:
        return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))

    log = logging.getLogger("distributed.client")
    log.addFilter(is_news)
    try:
        with suppress(OSError):
            client.close(timeout=_CONNECTING_S)
    finally:
        log.removeFilter(is_news)


def _client(address: str) -> distributed.Client:
    try:
        security = distributed.Security()
        # Found here, since a client that finds it cannot be closed.
        is_certified = security.get_connection_args("client")["ssl_context"] is not None
        if address.startswith("tls://") and not is_certified:
            raise ValueError("Dask's configuration (distributed.comm.tls) names no certificate")
        return distributed.Client(
            address, timeout=_CONNECTING_S, set_as_default=False, security=security
        )
    except (OSError, RuntimeError, ValueError) as error:
        reason = re.sub("^in <.*>: ", "", str(error.__cause__ or "")) or error
        raise SystemFailure(f"cannot reach a Dask scheduler at {address}: {reason}") from None


def _await_a_worker(roster: Roster) -> None:
    deadline = time.monotonic() + _FIRST_WORKER_S
    while not roster.present():
        if time.monotonic() > deadline:
            raise SystemFailure(
                f"the scheduler at {roster.address} has no workers: start some with "
                f"`dask worker {roster.address}`"
            )
        time.sleep(_POLL_S)
