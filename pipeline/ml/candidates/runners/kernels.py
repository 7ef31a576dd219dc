"""Running OpenCL, CUDA or WGSL source on any `Queue`."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ....backends import sources
from ....exceptions import BuildError
from ...ops.key import Key
from ..bundle import Bundle, Config
from ..memory import GUARD_BYTES, OUT, Array, Frame
from ..signature import Launch, constants, launch_of
from .clocks import CheckedClock
from .contract import Outcome, Surroundings, Timed
from .limits import ENDS_LOOPS

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*("[^"\n]*"|<(?:/|\.\.)[^>\n]*>)')
_SEARCH_PATH = re.compile(r"(?:^|\s)(-I|-include|--include-path|--pre-include)")
#: For an operand that the key lacks, so that one kernel can serve keys with and without it.
_NOTHING = np.zeros(2 * GUARD_BYTES, np.uint8)


#: Runs a kernel, and tells whether the device ended any of its loops early.
LoopWatch = Callable[[Launch, Mapping[str, Any]], bool]


class Queue(Protocol):
    """An open device. Kernels and buffers are whatever it likes. Each step may meet a limit."""

    clock: CheckedClock

    def compile(self, bundle: Bundle, constants: Config) -> Any: ...

    def upload(self, memory: Array) -> Any: ...

    def download(self, buffer: Any, like: Array) -> Array: ...

    def prepare(self, kernel: Any, launch: Launch, buffers: Mapping[str, Any]) -> Timed:
        """The kernel sees each buffer from the end of its first guard."""


@runtime_checkable
class WatchingQueue(Queue, Protocol):
    """A queue whose device may be llvmpipe, which ends long loops and raises no error."""

    def watch_loops(self, bundle: Bundle, constants: Config) -> LoopWatch:
        """Build the kernel inside another, which then tries a loop of three turns.

        Once a work-item has used up llvmpipe's turns, each further loop ends after one.
        """


class KernelRunner:
    def __init__(self, queue: Queue, key: Key, bundle: Bundle, config: Config) -> None:
        self._queue, self._key, self._bundle, self._config = queue, key, bundle, config
        self._kernel = queue.compile(bundle, {**constants(key), **config})

    def run(self, frame: Frame) -> Outcome:
        launch, buffers = self._prepared(frame)
        elapsed_ns = launch()
        after = {
            name: self._queue.download(buffers[name], placed.memory)
            for name, placed in frame.arrays.items()
        }
        return Outcome(frame.arrays[OUT].within(after[OUT]), elapsed_ns, frame.trespass(after))

    def staged(self, frame: Frame) -> Timed:
        return self._prepared(frame)[0]

    def surroundings(self) -> Surroundings:
        included = (name for _, text in self._bundle.files for name in _INCLUDE.findall(text))
        leaks = [f"it includes {name}: list that in `source` instead" for name in included]
        if option := _SEARCH_PATH.search(self._bundle.options):
            leaks.append(f"its option {option[1]} reads files that the cache would not hold")
        return Surroundings(self._queue.clock.name, {}, leaks)

    def loop_limit(self, frame: Frame) -> str | None:
        """How the device's limit on loops spoils this call. None if it does not."""
        try:
            watch = self._loop_watch
        except BuildError:
            return f"{ENDS_LOOPS}, and this kernel could not be checked for that"
        return f"{ENDS_LOOPS}, and this kernel needs more" if watch(*self._loaded(frame)) else None

    @cached_property
    def _loop_watch(self) -> LoopWatch:
        assert isinstance(self._queue, WatchingQueue)
        return self._queue.watch_loops(self._bundle, {**constants(self._key), **self._config})

    def _prepared(self, frame: Frame) -> tuple[Timed, dict[str, Any]]:
        launch, buffers = self._loaded(frame)
        return self._queue.prepare(self._kernel, launch, buffers), buffers

    def _loaded(self, frame: Frame) -> tuple[Launch, dict[str, Any]]:
        strides = {name: placed.strides for name, placed in frame.arrays.items()}
        launch = launch_of(self._bundle, self._config, self._key, frame.sizes, strides)
        memories = {name: _NOTHING for name in launch.arguments if isinstance(name, str)}
        memories |= {name: placed.memory for name, placed in frame.arrays.items()}
        return launch, {name: self._queue.upload(memory) for name, memory in memories.items()}


def c_source(bundle: Bundle, constants: Config) -> str:
    text = "".join(sources.marked(name, text) for name, text in bundle.files)
    return sources.with_macros(constants, text)
