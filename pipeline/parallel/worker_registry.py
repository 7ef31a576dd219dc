"""Which of a cluster's workers may run tasks. Each worker is checked when it is first seen."""

# mypy: allow-untyped-calls

import logging
import pickle
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import distributed

from ..exceptions import SystemFailure, UlpmapError
from . import dask_worker, versions

log = logging.getLogger(__name__)

#: A function that is called once on each accepted worker. It must be picklable.
Question = Callable[[], Any]

_ANSWER_TIMEOUT_S = 120
_LISTING_TIMEOUT_S = 20
#: How long the scheduler may take to notice that a worker has died.
_DEATH_NOTICE_S = 1
_MOST_ASKED_AT_ONCE = 32


class _NoAnswer(SystemFailure):
    """A worker did not answer a question."""


class WorkerRegistry:
    """The workers that one command has accepted or refused, by their addresses."""

    def __init__(self, client: distributed.Client, address: str, shared: Path) -> None:
        self.client, self.address = client, address
        self.command_id = uuid.uuid4().hex
        #: The reason for each refusal.
        self.refused: dict[str, str] = {}
        self.is_cancelled = False
        self._shared = shared
        self._accepted: dict[str, int] = {}
        self._answers: dict[Question, dict[str, Any]] = {}
        self._lock = threading.RLock()

    def connected(self) -> dict[str, int]:
        """Every worker's thread count. Each waiting loop calls this, and so sees a cancellation."""
        if self.is_cancelled:
            raise SystemFailure("the command has ended")
        try:
            threads: dict[str, int] = self.client.nthreads(callback_timeout=_LISTING_TIMEOUT_S)
        except (OSError, RuntimeError, AttributeError):  # A disconnected client raises any of them.
            raise SystemFailure(f"the scheduler at {self.address} has gone") from None
        return threads

    def accepted(self) -> dict[str, int]:
        """Check any new workers, and return the thread count of each one that has passed."""
        with self._lock:
            connected = self.connected()
            for name in self._accepted.keys() - connected.keys():
                log.warning("worker %s has gone, so its unfinished tasks will be run again", name)
                self.forget(name)
            self.refused = {name: why for name, why in self.refused.items() if name in connected}
            if new := sorted(connected.keys() - self._accepted.keys() - self.refused.keys()):
                self._accepted |= {name: connected[name] for name in self._check(new)}
            return dict(self._accepted)

    def ask_all(self, question: Question) -> dict[str, Any]:
        """Each accepted worker's answer, or the UlpmapError that it raised."""
        with self._lock:
            answers = self._answers.setdefault(question, {})
            unasked = self.accepted().keys() - answers.keys()
            replies = self._call_on(unasked, dask_worker.answer, pickle.dumps(question))
            answers.update({name: _answer_in(reply) for name, reply in replies.items()})
            if any(isinstance(answers[name], _NoAnswer) for name in unasked):
                time.sleep(_DEATH_NOTICE_S)
                self.accepted()  # This forgets the workers that died before they could answer.
            return dict(sorted(answers.items()))

    def forget(self, name: str) -> None:
        with self._lock:
            for known in (self._accepted, *self._answers.values()):
                known.pop(name, None)

    def _check(self, names: list[str]) -> list[str]:
        """Return the workers that have our version of ulpmap and can use the shared folder."""
        # A worker that sees a new file has this very folder, and not a copy at the same path.
        with tempfile.NamedTemporaryFile(dir=self._shared, prefix=".") as token:
            replies = self._call_on(names, dask_worker.introduce, self.command_id, token.name)
        for name, reply in replies.items():
            if reason := _reason_to_refuse(reply):
                log.warning("worker %s is refused: %s", name, reason)
                self.refused[name] = reason
        return [name for name in replies if name not in self.refused]

    def _call_on(
        self, names: Collection[str], function: Callable[..., Any], *arguments: object
    ) -> dict[str, Any]:
        """Each worker's reply or exception. Separate calls let a stuck worker time out alone."""

        def call(name: str) -> Any:
            try:
                return self.client.run(
                    function, *arguments, workers=[name], callback_timeout=_ANSWER_TIMEOUT_S
                )[name]
            except Exception as error:  # Another version's code may raise anything.
                return error

        pool = ThreadPoolExecutor(_MOST_ASKED_AT_ONCE)
        try:
            return dict(zip(sorted(names), pool.map(call, sorted(names)), strict=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _answer_in(reply: bytes | Exception) -> Any:
    if isinstance(reply, Exception):
        return _NoAnswer(f"the worker gave no answer: {reply!r}")
    try:
        return dask_worker.unpack(reply)
    except UlpmapError as failure:
        return failure


def _reason_to_refuse(reply: tuple[dict[str, str], str | None] | Exception) -> str | None:
    if isinstance(reply, OSError):
        return f"it does not answer ({reply!r})"
    if isinstance(reply, Exception):
        return f"it does not have this version of ulpmap ({reply!r})"
    their_versions, folder_problem = reply
    return versions.difference(their_versions) or folder_problem
