"""The child processes that call one C library, and the memory that they share with us.

Each core gets a process, and not a thread. So a function may keep state in globals, a crash has
only one possible input, and nothing that the library does can reach the judge.
"""

import logging
import mmap
import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from typing import Any

import numpy as np

from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import SystemFailure
from ...floats import Bits
from ...parallel import c_worker, child
from ...parallel.c_worker import HEAD_WORDS, IDLE, ROWS, Function, Loaded, Span
from ...parallel.tasks import cores
from . import compiler

log = logging.getLogger(__name__)

_BLOCKS_PER_CORE = 8
_MOST_BLOCKS = 256
#: Fewer lanes than this are not worth starting another process for.
_LANES_PER_WORKER = 1 << 15


class Workers:
    def __init__(self, library: str | bytes, timeout_s: float) -> None:
        """Load a library, given its name or its content. Raises InputError if that is refused."""
        self._library, self._timeout_s = library, timeout_s
        self._most = min(cores(), c_worker.MOST_WORKERS)
        #: A sweep's launch has at most this many blocks. One more after them is for `run`.
        self.blocks = min(_BLOCKS_PER_CORE * self._most, _MOST_BLOCKS)
        # Memory is used only where it is written.
        self._descriptor = os.memfd_create("ulpmap-lanes")
        os.ftruncate(self._descriptor, 4 * (HEAD_WORDS + ROWS * (self.blocks + 1) * BLOCK_LANES))
        words = np.frombuffer(mmap.mmap(self._descriptor, 0), np.uint32)
        self._head = words[:HEAD_WORDS]
        #: The outputs, and then each operand.
        self.rows: Bits = words[HEAD_WORDS:].reshape(ROWS, -1)
        self._children: list[child.Child] = []
        self._threads = ThreadPoolExecutor(self._most)
        weakref.finalize(self, _close, self._children, self._descriptor)
        #: Why each lane must go through ctypes, if it must.
        self.why_slow: str | None = None
        try:
            self._loop: bytes | None = compiler.loop()
        except SystemFailure as reason:
            self._loop, self.why_slow = None, str(reason)
        self._has_warned = False
        (self.loaded,) = self._start(1)

    def owners(self, symbols: Sequence[str]) -> dict[str, str]:
        """For each symbol that the library or one of its dependencies has, the defining file."""
        found: dict[str, str] = self._call(self._children[0], "owners", symbols)
        return found

    def run(
        self,
        function: Function,
        spans: Sequence[Span],
        describe: Callable[[Bits], str],
        *,
        is_counting: bool = False,
        is_careful: bool = False,
    ) -> None:
        """Fill the spans' outputs. `describe` turns the operands of a lane that crashed into words.

        kernels/c/loop.c says what counting and being careful are.
        """
        if not (lanes := sum(span.lanes for span in spans)):
            return
        count = min(-(-lanes // _LANES_PER_WORKER), self._most)
        if any(loaded.hashes != self.loaded.hashes for loaded in self._start(count)):
            _close(self._children)
            raise SystemFailure(f"{self.loaded.path} was rebuilt while it was in use")

        def share(number: int) -> bool:
            asked = function, spans, is_counting, is_careful, count
            try:
                return bool(self._call(self._children[number], "run", *asked))
            except child.Crash as crash:
                if (at := int(self._head[c_worker.slot_of(number)])) == IDLE:
                    raise
                operands = self.rows[1:, at].copy()
                if is_counting:
                    span = next(s for s in spans if s.start <= at < s.start + s.lanes)
                    operands[0] = span.first + at - span.start
                raise type(crash)(f"{describe(operands)}: {crash}") from None

        self._head[0] = 0
        if any(self._each(share, range(count))) and not self._has_warned:
            self._has_warned = True
            log.warning(
                "the C function leaves the floating-point mode changed, so the mode is put back "
                "after every call"
            )

    def _start(self, count: int) -> list[Loaded]:
        """Start workers until there are so many, and return what the new ones have loaded."""
        new = range(len(self._children), count)
        for number in new:
            self._head[c_worker.slot_of(number)] = IDLE
            self._children.append(
                child.Child(runs_user_code=True, echoes=True, descriptors=[self._descriptor])
            )
        return self._each(self._load, new)

    def _load(self, number: int) -> Loaded:
        self._children[number].call(c_worker.start, self._descriptor, number, self._loop)
        with child.crash_context("loading the library failed"):
            loaded: Loaded = self._call(self._children[number], "load", self._library)
        return loaded

    def _call(self, process: child.Child, method: str, *arguments: object) -> Any:
        return process.call(c_worker.call, method, *arguments, timeout_s=self._timeout_s)

    def _each(self, work: Callable[[int], Any], numbers: range) -> list[Any]:
        """If one worker fails, all are ended. The next job starts new ones."""
        futures = [self._threads.submit(work, number) for number in numbers]
        try:
            return [future.result() for future in as_completed(futures)]
        except BaseException:
            for process in self._children:
                process.kill()
            wait(futures)
            _close(self._children)
            raise


def _close(children: list[child.Child], descriptor: int | None = None) -> None:
    while children:
        children.pop().close()
    if descriptor is not None:
        os.close(descriptor)
