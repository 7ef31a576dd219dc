"""Which of a cluster's workers may work for this command. Each is vetted when it is first seen."""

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

#: Asked once of each worker that is let in. It must pickle.
Question = Callable[[], Any]

_ANSWER_S = 120
_LISTING_S = 20
#: For the scheduler to notice that a worker has died.
_NOTICING_S = 1
_MOST_ASKED_AT_ONCE = 32


class _Silence(SystemFailure):
    """A worker did not answer a question."""


class Roster:
    def __init__(self, client: distributed.Client, address: str, shared: Path) -> None:
        self.client, self.address = client, address
        self.command = uuid.uuid4().hex
        #: Why each worker that is refused is.
        self.refused: dict[str, str] = {}
        self.is_called_off = False
        self._shared = shared
        self._threads: dict[str, int] = {}
        self._answers: dict[Question, dict[str, Any]] = {}
        self._lock = threading.RLock()

    def present(self) -> dict[str, int]:
        """Every worker, with its number of threads. Whoever waits for one keeps asking this."""
        if self.is_called_off:
            raise SystemFailure("the command has ended")
        try:
            threads: dict[str, int] = self.client.nthreads(callback_timeout=_LISTING_S)
        except (OSError, RuntimeError, AttributeError):  # As a client fails when it is cut off.
            raise SystemFailure(f"the scheduler at {self.address} has gone") from None
        return threads

    def admitted(self) -> dict[str, int]:
        """Those that are there now and are not refused."""
        with self._lock:
            present = self.present()
            for name in self._threads.keys() - present.keys():
                log.warning("worker %s has gone, so what it had not finished is done again", name)
                self.forget(name)
            self.refused = {name: why for name, why in self.refused.items() if name in present}
            if new := sorted(present.keys() - self._threads.keys() - self.refused.keys()):
                self._threads |= {name: present[name] for name in self._vet(new)}
            return dict(self._threads)

    def answers(self, question: Question) -> dict[str, Any]:
        """From each worker that is admitted: its answer, or the UlpmapError that it raised."""
        with self._lock:
            known = self._answers.setdefault(question, {})
            unasked = self.admitted().keys() - known.keys()
            for name, reply in self._ask(
                unasked, dask_worker.answer, pickle.dumps(question)
            ).items():
                known[name] = _answer(reply)
            if any(isinstance(known[name], _Silence) for name in unasked):
                time.sleep(_NOTICING_S)
                self.admitted()  # Forgets those that died before they could answer.
            return dict(sorted(known.items()))

    def forget(self, name: str) -> None:
        with self._lock:
            for known in (self._threads, *self._answers.values()):
                known.pop(name, None)

    def _vet(self, names: list[str]) -> list[str]:
        """A file that is new proves that they see this folder, and not a copy at the same path."""
        with tempfile.NamedTemporaryFile(dir=self._shared, prefix=".") as token:
            replies = self._ask(names, dask_worker.introduce, self.command, token.name)
        for name, reply in replies.items():
            if reason := _objection(reply):
                log.warning("worker %s is refused: %s", name, reason)
                self.refused[name] = reason
        return [name for name in replies if name not in self.refused]

    def _ask(
        self, names: Collection[str], function: Callable[..., Any], *arguments: object
    ) -> dict[str, Any]:
        """Each one's reply, or what went wrong. One that is stuck keeps no other's from us."""

        def ask(name: str) -> Any:
            try:
                return self.client.run(
                    function, *arguments, workers=[name], callback_timeout=_ANSWER_S
                )[name]
            except Exception as error:  # Another version's code may raise anything.
                return error

        pool = ThreadPoolExecutor(_MOST_ASKED_AT_ONCE)
        try:
            return dict(zip(sorted(names), pool.map(ask, sorted(names)), strict=True))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def opened(reply: bytes) -> Any:
    """A call's notes, its result and its UlpmapError all arrive as if it had run here."""
    found: dask_worker.Reply = pickle.loads(reply)
    for level, text in found.notes:
        log.log(level, "%s", text)
    if found.failure:
        raise found.failure
    return found.result


def _answer(reply: bytes | Exception) -> Any:
    if isinstance(reply, Exception):
        return _Silence(f"it gave no answer: {reply!r}")
    try:
        return opened(reply)
    except UlpmapError as failure:
        return failure


def _objection(reply: tuple[dict[str, str], str | None] | Exception) -> str | None:
    if isinstance(reply, OSError):
        return f"it does not answer ({reply!r})"
    if isinstance(reply, Exception):
        return f"it does not have this version of ulpmap ({reply!r})"
    theirs, obstacle = reply
    return versions.difference(theirs) or obstacle
