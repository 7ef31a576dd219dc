"""A Dask worker's side. Calls cross as bytes, so that only a worker that is let in opens them.

`introduce` is asked of workers of any version, so its name and its answer must never change.
"""

import asyncio
import logging
import pickle
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from ..exceptions import SystemFailure, UlpmapError
from .versions import versions

Note = tuple[int, str]

_notes = ContextVar[list[Note]]("notes")
#: The commands that this very process has been introduced to.
_commands: set[str] = set()


@dataclass(frozen=True)
class Reply:
    notes: list[Note]
    result: Any = None
    failure: UlpmapError | None = None


async def introduce(command: str, token: str) -> tuple[dict[str, str], str | None]:
    """Its versions, and what keeps it from the folder in which the file `token` has been left."""
    found = await asyncio.to_thread(lambda: (versions(), _obstacle(Path(token))))
    _commands.add(command)
    return found


async def answer(call: bytes) -> bytes:
    """Beside its tasks, so that a busy worker answers too."""
    return await asyncio.to_thread(_reply, call)


def perform(command: str, call: bytes) -> bytes | None:
    """None from a process that has taken over another's address, and so is not yet vetted."""
    return _reply(call) if command in _commands else None


def stop_if_called_off() -> None:
    """Dask cannot end a task that has begun, so a long one asks whether it is still wanted."""
    worker = distributed.get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise SystemFailure("the command has ended")


def _obstacle(token: Path) -> str | None:
    try:
        if not token.exists():
            there = "another folder is" if token.parent.exists() else "nothing is"
            return f"it cannot see the warehouse: {there} at {token.parent} on that machine"
        tempfile.TemporaryFile(dir=token.parent).close()
    except OSError as error:
        return f"it cannot write to the warehouse {token.parent}: {error.strerror}"
    return None


def _reply(call: bytes) -> bytes:
    notes: list[Note] = []
    before = _notes.set(notes)
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.addHandler(_COLLECTOR)
    try:
        function: Callable[[], object] = pickle.loads(call)
        reply = Reply(notes, function())
    except UlpmapError as failure:
        reply = Reply(notes, failure=failure)
    except (ImportError, OSError, MemoryError) as error:
        where = distributed.get_worker().address
        reply = Reply(notes, failure=SystemFailure(f"on {where}: {str(error) or 'out of memory'}"))
    finally:
        _notes.reset(before)
    return pickle.dumps(reply)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notes.get([]).append((record.levelno, record.getMessage()))


_COLLECTOR = _Collector()
