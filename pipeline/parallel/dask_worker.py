"""The functions that run on a Dask worker.

A call is sent as pickled bytes, so that a worker unpickles it only after passing its checks.
`introduce` is called on workers of any version, so its name and its result must never change.
"""

import asyncio
import logging
import pickle
import tempfile
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import distributed

from ..exceptions import SystemFailure, UlpmapError
from .versions import versions

log = logging.getLogger(__name__)

#: The level and text of each message that the current call has logged.
_messages = ContextVar[list[tuple[int, str]]]("messages")
#: The ids of the commands that have checked this process.
_checked_by: set[str] = set()


async def introduce(command_id: str, token: str) -> tuple[dict[str, str], str | None]:
    """This worker's versions, and why it cannot use the folder of the file `token`, if so."""
    found = await asyncio.to_thread(lambda: (versions(), _folder_problem(Path(token))))
    _checked_by.add(command_id)
    return found


async def answer(call: bytes) -> bytes:
    """Run a call outside the task queue, so that a busy worker answers too."""
    return await asyncio.to_thread(_reply_to, call)


def run_task(command_id: str, call: bytes) -> bytes | None:
    """Run a call. An unchecked process, which has reused a worker's address, returns None."""
    return _reply_to(call) if command_id in _checked_by else None


def unpack(reply: bytes) -> Any:
    """On the client: log the call's messages, then return its result or raise its error."""
    messages, result, failure = pickle.loads(reply)
    for level, text in messages:
        log.log(level, "%s", text)
    if failure:
        raise failure
    return result


def raise_if_cancelled() -> None:
    """Dask cannot stop a running task, so a long task calls this from time to time."""
    worker = distributed.get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise SystemFailure("the command has ended")


def _folder_problem(token: Path) -> str | None:
    try:
        if not token.exists():
            there = "another folder is" if token.parent.exists() else "nothing is"
            return f"it cannot see the warehouse: {there} at {token.parent} on that machine"
        tempfile.TemporaryFile(dir=token.parent).close()
    except OSError as error:
        return f"it cannot write to the warehouse {token.parent}: {error.strerror}"
    return None


def _reply_to(call: bytes) -> bytes:
    messages: list[tuple[int, str]] = []
    previous = _messages.set(messages)
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_COLLECTOR)
    result = failure = None
    try:
        result = pickle.loads(call)()
    except UlpmapError as error:
        failure = error
    except (ImportError, OSError, MemoryError) as error:
        address = distributed.get_worker().address
        failure = SystemFailure(f"on {address}: {str(error) or 'out of memory'}")
    finally:
        _messages.reset(previous)
    return pickle.dumps((messages, result, failure))


class _MessageCollector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _messages.get([]).append((record.levelno, record.getMessage()))


_COLLECTOR = _MessageCollector()
