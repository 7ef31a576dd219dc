"""Running OpenCL, CUDA or WGSL source on any `Queue`."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ....backends import sources
from ....exceptions import BuildError
from ...ops.interface import OUT
from ...ops.key import Key
from ...ops.sizes import Sizes
from ..bundle import Bundle, Config
from ..memory import GUARD_BYTES, Array, Call
from ..signature import Kind, Launch, argument_kinds, constants, launch_of
from .clocks import CheckedClock
from .contract import Outcome, RunConditions, Timed

_ENDS_LOOPS = "llvmpipe silently ends a work-item's loops after 65,535 iterations in all"
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*("[^"\n]*"|<(?:/|\.\.)[^>\n]*>)')
_SEARCH_PATH = re.compile(r"(?:^|\s)(-I|-include|--include-path|--pre-include)")
#: Stands for an operand that the key lacks, so that one kernel serves keys with and without it.
_NOTHING = np.zeros(2 * GUARD_BYTES, np.uint8)

#: Runs a kernel, and tells whether the device ended any of its loops early.
LoopWatch = Callable[[Launch, Mapping[str, Any]], bool]


class Queue(Protocol):
    """An open device, with its own types of kernel and buffer. Any step may raise DeviceLimit."""

    clock: CheckedClock

    def compile(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> Any: ...

    def upload(self, memory: Array) -> Any: ...

    def download(self, buffer: Any, like: Array) -> Array: ...

    def prepare(self, kernel: Any, launch: Launch, buffers: Mapping[str, Any]) -> Timed:
        """The kernel sees each buffer from the end of its first guard."""

    def watch_loops(self, bundle: Bundle, constants: Config, kinds: Sequence[Kind]) -> LoopWatch:
        """Build a wrapper that calls the kernel and then tries a loop of three iterations.

        Once a work-item has used up llvmpipe's limit, each later loop ends after one iteration.
        A queue that is never on llvmpipe needs no wrapper.
        """
        return lambda launch, buffers: False


class KernelRunner:
    def __init__(self, queue: Queue, key: Key, bundle: Bundle, config: Config) -> None:
        self._queue, self._key, self._bundle, self._config = queue, key, bundle, config
        self._source = bundle, {**constants(key), **config}, argument_kinds(bundle, config, key)
        self.kernel = queue.compile(*self._source)

    def run(self, call: Call) -> Outcome:
        launch, buffers = self._prepared(call)
        elapsed_ns = launch()

        def memory_of(name: str) -> Array:
            return self._queue.download(buffers[name], call.arrays[name].memory)

        out = memory_of(OUT)
        memory_fault = call.stray_write(lambda name: out if name == OUT else memory_of(name))
        return Outcome(call.arrays[OUT].within(out), elapsed_ns, memory_fault)

    def prepare_timing(self, call: Call) -> Timed:
        return self._prepared(call)[0]

    def conditions(self) -> RunConditions:
        included = (name for _, text in self._bundle.files for name in _INCLUDE.findall(text))
        untracked = [f"it includes {name}: list that in `source` instead" for name in included]
        if option := _SEARCH_PATH.search(self._bundle.options):
            untracked.append(f"its option {option[1]} reads files that the cache would not hold")
        return RunConditions(self._queue.clock.name, {}, untracked)

    def release_arrays(self) -> None:
        """A kernel keeps none."""

    def loop_limit(self, call: Call) -> str | None:
        """Describe how the device cut this call's loops short, or return None if it did not."""
        try:
            watch = self._loop_watch
        except BuildError:
            return f"{_ENDS_LOOPS}, and this kernel could not be checked for that"
        return f"{_ENDS_LOOPS}, and this kernel needs more" if watch(*self._loaded(call)) else None

    @cached_property
    def _loop_watch(self) -> LoopWatch:
        return self._queue.watch_loops(*self._source)

    def launch_for(self, sizes: Sizes, strides: Mapping[str, tuple[int, ...]]) -> Launch:
        return launch_of(self._bundle, self._config, self._key, sizes, strides)

    def _prepared(self, call: Call) -> tuple[Timed, dict[str, Any]]:
        launch, buffers = self._loaded(call)
        return self._queue.prepare(self.kernel, launch, buffers), buffers

    def _loaded(self, call: Call) -> tuple[Launch, dict[str, Any]]:
        strides = {name: guarded.strides for name, guarded in call.arrays.items()}
        launch = self.launch_for(call.sizes, strides)
        memories = {name: _NOTHING for name in launch.arguments if isinstance(name, str)}
        memories |= {name: guarded.memory for name, guarded in call.arrays.items()}
        return launch, {name: self._queue.upload(memory) for name, memory in memories.items()}


def c_source(bundle: Bundle, constants: Config) -> str:
    text = "".join(sources.marked(name, text) for name, text in bundle.files)
    return sources.with_macros(constants, text)
