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
from ....floats import FORMATS
from ....parallel import child
from ...ops.key import Key
from .. import environment
from ..bundle import Bundle, Config
from ..memory import OUT, Frame, Placed
from ..read_watcher import ReadWatcher
from .contract import Outcome, Surroundings, Timed
from .frameworks import NumPy
from .results import RecentResults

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
        """Its output. `out` is for a callable that `takes_out`."""
        if not self.takes_out:
            return self._function(*operands, **self._keywords)
        self._function(*operands, out=out, **self._keywords)
        return out

    def run(self, frame: Frame) -> Outcome:
        is_replay = self._first is not None and self._first.frame is frame
        operands, placed = self._operands_for(frame), frame.arrays[OUT]
        out_memory = self.arrays.upload(placed)
        out_view = self.arrays.view(out_memory, placed)
        with _tracing(self._watcher):
            result, elapsed_ns = self._timed(operands, out_view, placed)
        out = self.arrays.download(result, placed.memory)
        memories = {**operands.memories, OUT: out_memory}
        after = {n: self.arrays.download(memories[n], p.memory) for n, p in frame.arrays.items()}
        trespass = frame.trespass(after) or self._results.trespass(result, operands.memories)
        self._results.keep(result, placed.memory)
        if is_replay and not (trespass or self._has_searched_for_ring):
            self._has_searched_for_ring = True
            trespass = self._search_for_ring(operands, placed)
        return Outcome(out, elapsed_ns, trespass)

    def staged(self, frame: Frame) -> Timed:
        """Every call has operands that it has never seen, so no remembered result can serve."""
        self._results = RecentResults(self.arrays)
        operands, placed = _Operands(self.arrays, frame), frame.arrays[OUT]
        out = self.arrays.view(self.arrays.upload(placed), placed)
        # It has no seed, since other configs of the candidate are timed in this process too.
        random = np.random.default_rng()

        def timed() -> int:
            scrambled = {n: _scrambled(p, random) for n, p in frame.arrays.items() if n != OUT}
            operands.refill(Frame(frame.sizes, scrambled))
            result, elapsed_ns = self._timed(operands, out, placed)
            self.arrays.spoil(result)
            return elapsed_ns

        return timed

    def surroundings(self) -> Surroundings:
        if self._watcher:
            self._watcher.called()
        now = {name: environment.switches().get(name) for name in self._after}
        leaks = [f"it imports {name}: list that in `files`" for name in _strays(self._bundle)]
        if changed := environment.changes(self._after, now):
            leaks.append(f"a call changed a precision switch: {changed}")
        both = {name: (self._before.get(name), after) for name, after in self._after.items()}
        return Surroundings(self.arrays.clock, both, leaks)

    def _operands_for(self, frame: Frame) -> "_Operands":
        """The first call's arrays are refilled for two in three of the calls that they fit.

        A callable that takes an address for the contents then fails, and so does one that takes a
        shape for the address.
        """
        if self._first is None:
            self._first = _Operands(self.arrays, frame)
            return self._first
        if self._first.fits(frame):
            self._calls_like_first += 1
            if self._calls_like_first % 3:
                self._first.refill(frame)
                return self._first
        return _Operands(self.arrays, frame)

    def _timed(self, operands: "_Operands", out: Any, placed: Placed) -> tuple[Any, int]:
        result, elapsed_ns = self.arrays.timed(functools.partial(self.call, operands.views, out))
        wanted = (self.arrays.type_of(placed.element), placed.shape)
        found = (getattr(result, "dtype", type(result)), tuple(getattr(result, "shape", ())))
        if found != wanted:
            raise SystemFailure("expected it to give {} {}; found {} {}".format(*wanted, *found))
        return result, elapsed_ns

    def _search_for_ring(self, operands: "_Operands", placed: Placed) -> str | None:
        """A ring may have more buffers than the gates make calls of one shape."""
        spent_ns = 0
        for _ in range(self._results.room_for(placed.memory.nbytes)):
            result, elapsed_ns = self._timed(operands, None, placed)
            if trespass := self._results.trespass(result, operands.memories):
                return trespass
            self._results.keep(result, placed.memory)
            spent_ns += elapsed_ns
            if spent_ns > _RING_SEARCH_NS:
                break
        return None


class _Operands:
    """A frame's operands, as the callable's library has them."""

    def __init__(self, arrays: NumPy, frame: Frame) -> None:
        self._arrays, self.frame = arrays, frame
        self.memories = {n: arrays.upload(p) for n, p in frame.arrays.items() if n != OUT}
        self.views = self._views()

    def fits(self, frame: Frame) -> bool:
        return all(self.frame.arrays[n][1:] == frame.arrays[n][1:] for n in self.memories)

    def refill(self, frame: Frame) -> None:
        for name, memory in self.memories.items():
            self._arrays.refill(memory, frame.arrays[name].memory)
        if not self._arrays.has_views or not self._are_intact():
            self.views = self._views()

    def _views(self) -> list[Any]:
        return [self._arrays.view(m, self.frame.arrays[n]) for n, m in self.memories.items()]

    def _are_intact(self) -> bool:
        """A callable may reshape an operand in place."""
        shapes = [self.frame.arrays[name].shape for name in self.memories]
        return shapes == [tuple(view.shape) for view in self.views]


def _scrambled(placed: Placed, random: np.random.Generator) -> Placed:
    """With new fraction bits in every element. The signs and the sizes stay much as they were."""
    bits = FORMATS[placed.element].fraction_width if placed.element in FORMATS else 7
    memory = placed.memory.copy()
    elements = memory[placed.start : -placed.start]
    elements ^= random.integers(1 << bits, size=elements.size, dtype=memory.dtype)
    return placed._replace(memory=memory)


@functools.cache
def _watcher(text: str, folder: Path) -> ReadWatcher | None:
    """Only a worker is watched. It runs one candidate, and its hooks stay until it ends."""
    return ReadWatcher(Bundle.from_text(text), folder) if child.has_parent() else None


def _tracing(watcher: ReadWatcher | None) -> AbstractContextManager[None]:
    """Never for the calls whose times rank a candidate."""
    return watcher.tracing() if watcher else nullcontext()


@functools.cache
def _imported(text: str, folder: Path) -> tuple[Callable[..., Any], dict[str, str], dict[str, str]]:
    """The function, and the switches before and after. Triton needs its source in a file."""
    bundle, before = Bundle.from_text(text), environment.switches()
    watcher, folder = _watcher(text, folder), folder / bundle.id
    contents = {name: source.encode() for name, source in bundle.files}
    contents |= {name: base64.b64decode(data) for name, data in bundle.binary_files.items()}
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    module, _, attributes = bundle.entry.partition(":")
    with _only_from(folder, _own_modules(bundle)):
        with _tracing(watcher):
            function: Any = importlib.import_module(module)
        if watcher:
            own = [m for n, m in sys.modules.items() if n.partition(".")[0] in _own_modules(bundle)]
            watcher.imported(value for each in own for value in vars(each).values())
    function = functools.reduce(getattr, attributes.split("."), function)
    return function, before, environment.switches()


@contextmanager
def _only_from(folder: Path, names: set[str]) -> Iterator[None]:
    """Two candidates, and the program that deploys them, may each have a module of one name."""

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


def _own_modules(bundle: Bundle) -> set[str]:
    return {Path(name).parts[0].removesuffix(".py") for name, _ in bundle.files}


def _strays(bundle: Bundle) -> list[str]:
    """Modules that it names, and that neither its files nor a library with a version provide."""
    named = {bundle.entry.partition(":")[0].partition(".")[0]}
    named.update(*(environment.imports(t) for name, t in bundle.files if name.endswith(".py")))
    named -= _own_modules(bundle) | sys.stdlib_module_names
    return sorted(n for n in named if n in sys.modules and not environment.distributions([n]))


def _parameters(function: Callable[..., Any]) -> set[str]:
    with suppress(ValueError):  # Some that are built in have no signature.
        return set(inspect.signature(function).parameters)
    return set()
