"""Running a Python callable. It is imported from its bundle, so what runs is what was hashed."""

import base64
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ....exceptions import SystemFailure
from ....parallel import child
from ...ops.dtypes import DTYPES
from ...ops.key import Key
from .. import environment
from ..bundle import Bundle, Config
from ..memory import OUT, Call, GuardedArray
from ..read_watcher import ReadWatcher
from .contract import Outcome, RunConditions, Timed
from .frameworks import NumPy
from .recent_results import RecentResults

#: How long may be spent on extra calls that look for a ring of reused result buffers.
_RING_SEARCH_NS = 100_000_000


class CallableRunner:
    def __init__(
        self, arrays: NumPy, key: Key, bundle: Bundle, config: Config, folder: Path
    ) -> None:
        self.arrays, self._key, self._bundle = arrays, key, bundle
        self._watcher = _watcher(bundle.text, folder)
        self._function, self._before, self._after = _imported(bundle.text, folder)
        if self._watcher:
            self._watcher.configured(config.values())
        taken = _parameters(self._function)
        settings = {"op": key.op_name, **key.settings} | ({"block": key.block} if key.block else {})
        self._keywords = {n: v for n, v in settings.items() if n in taken} | dict(config)
        self.takes_out = OUT in taken
        self._results = RecentResults(arrays)
        self._first: _Operands | None = None
        self._calls_like_first = 0
        self._has_searched_for_ring = self.takes_out

    def call(self, operands: Sequence[Any], out: Any) -> Any:
        """Call the function and return its output. `out` is used only if it `takes_out`."""
        if not self.takes_out:
            return self._function(*operands, **self._keywords)
        self._function(*operands, out=out, **self._keywords)
        return out

    def run(self, call: Call) -> Outcome:
        is_replay = self._first is not None and self._first.call is call
        operands, guarded = self._operands_for(call), call.arrays[OUT]
        out_memory = self.arrays.upload(guarded)
        out_view = self.arrays.view(out_memory, guarded)
        with _tracing(self._watcher):
            result, elapsed_ns = self._timed(operands, out_view, guarded)
        out = self.arrays.download(result, guarded.memory)
        memories = {**operands.memories, OUT: out_memory}
        after = {n: self.arrays.download(memories[n], p.memory) for n, p in call.arrays.items()}
        memory_fault = call.stray_write(after) or self._results.memory_fault(
            result, operands.memories
        )
        self._results.keep(result, guarded.memory)
        if is_replay and not (memory_fault or self._has_searched_for_ring):
            self._has_searched_for_ring = True
            memory_fault = self._search_for_ring(operands, guarded)
        return Outcome(out, elapsed_ns, memory_fault)

    def prepare_timing(self, call: Call) -> Timed:
        """Every timed call gets new operand values, so a memoised result gains nothing."""
        self._results = RecentResults(self.arrays)
        operands, guarded = _Operands(self.arrays, call), call.arrays[OUT]
        out = self.arrays.view(self.arrays.upload(guarded), guarded)
        # No seed is used, since the candidate's other configs are timed in this process too.
        random = np.random.default_rng()

        def timed() -> int:
            scrambled = {n: _scrambled(p, random) for n, p in call.arrays.items() if n != OUT}
            operands.refill(Call(call.sizes, scrambled))
            result, elapsed_ns = self._timed(operands, out, guarded)
            self.arrays.overwrite(result)
            return elapsed_ns

        return timed

    def conditions(self) -> RunConditions:
        if self._watcher:
            self._watcher.called()
        now = {name: environment.switches().get(name) for name in self._after}
        untracked = [
            f"it imports {name}: list that in `files`" for name in _unlisted_modules(self._bundle)
        ]
        if changed := environment.changes(self._after, now):
            untracked.append(f"a call changed a precision switch: {changed}")
        both = {name: (self._before.get(name), after) for name, after in self._after.items()}
        return RunConditions(self.arrays.clock, both, untracked)

    def _operands_for(self, call: Call) -> "_Operands":
        """Reuse the first call's arrays for two of every three calls that have the same shapes.

        This catches a callable that caches contents by their address, or an address by the shape.
        """
        if self._first is None:
            self._first = _Operands(self.arrays, call)
            return self._first
        if self._first.fits(call):
            self._calls_like_first += 1
            if self._calls_like_first % 3:
                self._first.refill(call)
                return self._first
        return _Operands(self.arrays, call)

    def _timed(self, operands: "_Operands", out: Any, guarded: GuardedArray) -> tuple[Any, int]:
        result, elapsed_ns = self.arrays.timed(functools.partial(self.call, operands.views, out))
        wanted = (self.arrays.type_of(guarded.element), guarded.shape)
        found = (getattr(result, "dtype", type(result)), tuple(getattr(result, "shape", ())))
        if found != wanted:
            raise SystemFailure("expected a result of {} {}; found {} {}".format(*wanted, *found))
        return result, elapsed_ns

    def _search_for_ring(self, operands: "_Operands", guarded: GuardedArray) -> str | None:
        """A ring may have more buffers than the gates make calls of one shape."""
        spent_ns = 0
        for _ in range(self._results.room_for(guarded.memory.nbytes)):
            result, elapsed_ns = self._timed(operands, None, guarded)
            if memory_fault := self._results.memory_fault(result, operands.memories):
                return memory_fault
            self._results.keep(result, guarded.memory)
            spent_ns += elapsed_ns
            if spent_ns > _RING_SEARCH_NS:
                break
        return None


class _Operands:
    """A call's operands, as arrays of the callable's library."""

    def __init__(self, arrays: NumPy, call: Call) -> None:
        self._arrays, self.call = arrays, call
        self.memories = {n: arrays.upload(p) for n, p in call.arrays.items() if n != OUT}
        self.views = self._views()

    def fits(self, call: Call) -> bool:
        return all(self.call.arrays[n][1:] == call.arrays[n][1:] for n in self.memories)

    def refill(self, call: Call) -> None:
        for name, memory in self.memories.items():
            self._arrays.refill(memory, call.arrays[name].memory)
        if not self._arrays.has_views or not self._are_intact():
            self.views = self._views()

    def _views(self) -> list[Any]:
        return [self._arrays.view(m, self.call.arrays[n]) for n, m in self.memories.items()]

    def _are_intact(self) -> bool:
        """A callable may reshape an operand in place."""
        shapes = [self.call.arrays[name].shape for name in self.memories]
        return shapes == [tuple(view.shape) for view in self.views]


def _scrambled(guarded: GuardedArray, random: np.random.Generator) -> GuardedArray:
    """A copy with new fraction bits in every element. The signs and magnitudes hardly change."""
    bits = DTYPES[guarded.element].fraction_width if guarded.element in DTYPES else 7
    memory = guarded.memory.copy()
    elements = memory[guarded.start : -guarded.start]
    elements ^= random.integers(1 << bits, size=elements.size, dtype=memory.dtype)
    return guarded._replace(memory=memory)


@functools.cache
def _watcher(text: str, folder: Path) -> ReadWatcher | None:
    """Only a worker is watched, since the hooks stay until the process ends."""
    return ReadWatcher(Bundle.from_text(text), folder) if child.has_parent() else None


def _tracing(watcher: ReadWatcher | None) -> AbstractContextManager[None]:
    """The calls whose times rank a candidate are never traced."""
    return watcher.tracing() if watcher else nullcontext()


@functools.cache
def _imported(text: str, folder: Path) -> tuple[Callable[..., Any], dict[str, str], dict[str, str]]:
    """Import the function, and return it with the precision switches from before and after.

    The bundle is written to files first, since Triton reads a function's source from its file.
    """
    bundle, before = Bundle.from_text(text), environment.switches()
    watcher, folder = _watcher(text, folder), folder / bundle.id
    contents = {name: source.encode() for name, source in bundle.files}
    contents |= {name: base64.b64decode(data) for name, data in bundle.binary_files.items()}
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    module, _, attributes = bundle.entry.partition(":")
    own_names = environment.own_modules(bundle.files)
    with _only_from(folder, own_names):
        with _tracing(watcher):
            function: Any = importlib.import_module(module)
        if watcher:
            own = [m for n, m in sys.modules.items() if n.partition(".")[0] in own_names]
            watcher.imported(value for each in own for value in vars(each).values())
    function = functools.reduce(getattr, attributes.split("."), function)
    return function, before, environment.switches()


@contextmanager
def _only_from(folder: Path, names: set[str]) -> Iterator[None]:
    """Import the modules from `folder`, even if others of the same names are loaded."""

    def taken_out() -> dict[str, Any]:
        loaded = [name for name in sys.modules if name.partition(".")[0] in names]
        return {name: sys.modules.pop(name) for name in loaded}

    others = taken_out()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        taken_out()
        sys.modules.update(others)


def _unlisted_modules(bundle: Bundle) -> list[str]:
    """The imported modules that come neither from the bundle nor from a library with a version."""
    named = {bundle.entry.partition(":")[0].partition(".")[0], *environment.imports(bundle.files)}
    named -= environment.own_modules(bundle.files) | sys.stdlib_module_names
    return sorted(n for n in named if n in sys.modules and not environment.distributions([n]))


def _parameters(function: Callable[..., Any]) -> set[str]:
    with suppress(ValueError):  # Some built-in functions have no signature.
        return set(inspect.signature(function).parameters)
    return set()
