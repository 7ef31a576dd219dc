"""Running OpenCL, CUDA or WGSL source on any `Queue`."""

import re
from typing import Any

import numpy as np

from ...backends import sources
from ...ops.key import Key
from ..bundle import Bundle, Config
from ..calling import constants, launch_of
from ..memory import GUARD_BYTES, OUT, Frame
from .contract import Outcome, Queue, Surroundings, Timed

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*("[^"\n]*"|<(?:/|\.\.)[^>\n]*>)')
_SEARCH_PATH = re.compile(r"(?:^|\s)(-I|-include|--include-path|--pre-include)")
#: For an operand that the key lacks, so that one kernel can serve keys with and without it.
_NOTHING = np.zeros(2 * GUARD_BYTES, np.uint8)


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
        return Surroundings(self._queue.clock, {}, leaks)

    def _prepared(self, frame: Frame) -> tuple[Timed, dict[str, Any]]:
        strides = {name: placed.strides for name, placed in frame.arrays.items()}
        launch = launch_of(self._bundle, self._config, self._key, frame.sizes, strides)
        memories = {name: _NOTHING for name in launch.arguments if isinstance(name, str)}
        memories |= {name: placed.memory for name, placed in frame.arrays.items()}
        buffers = {name: self._queue.upload(memory) for name, memory in memories.items()}
        return self._queue.prepare(self._kernel, launch, buffers), buffers


def c_source(bundle: Bundle, constants: Config) -> str:
    text = "".join(sources.marked(name, text) for name, text in bundle.files)
    return sources.with_macros(constants, text)
