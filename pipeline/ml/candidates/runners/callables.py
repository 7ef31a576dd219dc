"""Running a Python callable. It is imported from its bundle, so what runs is what was hashed."""

import base64
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....exceptions import SystemFailure
from ....parallel import child
from ...ops.copies import BLOCK_ELEMENTS, Block, for_each_block
from ...ops.dtypes import DTYPES
from ...ops.interface import OUT
from ...ops.key import Key
from .. import environment
from ..bundle import Bundle, Config
from ..memory import Call, GuardedArray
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
        taken, optional = _parameters(self._function), key.interface.optional_operands
        settings = {"op": key.op_name, **key.settings} | ({"block": key.block} if key.block else {})
        keywords = {n: v for n, v in settings.items() if n in taken and n not in optional}
        self.takes_out = OUT in taken
        #: Takes the operands in order, and `out` as a keyword if it `takes_out`.
        self.function = functools.partial(self._function, **keywords, **config)
        # An optional operand goes by its name, since an earlier one may be absent.
        if by_name := [name for name in key.operands if name in optional and name in taken]:
            self.function = functools.partial(_with_names, self.function, key.operands, by_name)
        self._has_searched_for_ring = self.takes_out
        self.release_arrays()

    def release_arrays(self) -> None:
        self._results = RecentResults(self.arrays)
        self._first: _Operands | None = None
        self._calls_like_first = 0

    def _call(self, operands: Sequence[Any], out: Any) -> Any:
        if not self.takes_out:
            return self.function(*operands)
        self.function(*operands, out=out)
        return out

    def run(self, call: Call) -> Outcome:
        is_like_first = self._first is not None and self._first.title == (call.name, call.sizes)
        operands, guarded = self._operands_for(call), call.arrays[OUT]
        memories, out_view = dict(operands.memories), None
        if self.takes_out:
            memories[OUT] = self.arrays.upload(guarded)
            out_view = self.arrays.view(memories[OUT], guarded)
        with _tracing(self._watcher):
            result, elapsed_ns = self._timed(operands, out_view, guarded)
        out = self.arrays.download(result, guarded.memory)
        given = replace(call, arrays={name: call.arrays[name] for name in memories})
        memory_fault = given.stray_write(
            lambda name: self.arrays.inspect(memories[name], call.arrays[name].memory)
        ) or self._results.memory_fault(result, operands.memories)
        self._results.keep(result, guarded.memory)
        if is_like_first and not (memory_fault or self._has_searched_for_ring):
            self._has_searched_for_ring = True
            memory_fault = self._search_for_ring(operands, guarded)
        return Outcome(out, elapsed_ns, memory_fault)

    def prepare_timing(self, call: Call) -> Timed:
        """Every timed call gets new operand values, so a memoised result gains nothing.

        The call's own memory is changed for that.
        """
        self.release_arrays()
        operands, guarded = _Operands(self.arrays, call), call.arrays[OUT]
        out = self.arrays.view(self.arrays.upload(guarded), guarded) if self.takes_out else None
        # No seed is used, since the candidate's other configs are timed in this process too.
        random, declared = np.random.default_rng(), self._key.interface.operands
        # Other values could leave an operand's range, and an index could then be out of bounds.
        fixed = {n for n, o in declared.items() if (o.type, o.low, o.high) != ("float", None, None)}

        def timed() -> int:
            for name in operands.memories.keys() - fixed:
                _scramble(call.arrays[name], random)
            operands.refill(call)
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
        may_attend = self._key.op_name == "attention" or self._key.interface.is_users
        both = {
            name: (self._before.get(name), after)
            for name, after in self._after.items()
            if may_attend or environment.OF_ATTENTION not in name
        }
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
        result, elapsed_ns = self.arrays.timed(functools.partial(self._call, operands.views, out))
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
        self._arrays, self.title = arrays, (call.name, call.sizes)
        self.memories = {n: arrays.upload(p) for n, p in call.arrays.items() if n != OUT}
        # Only the shapes and the strides are kept, since the call's memory may be large.
        self._layouts = {n: p._replace(memory=p.memory[:0].copy()) for n, p in call.arrays.items()}
        self.views = self._views()

    def fits(self, call: Call) -> bool:
        return all(self._layouts[n][1:] == call.arrays[n][1:] for n in self.memories)

    def refill(self, call: Call) -> None:
        for name, memory in self.memories.items():
            self._arrays.refill(memory, call.arrays[name].memory)
        if not self._arrays.has_views or not self._are_intact():
            self.views = self._views()

    def _views(self) -> list[Any]:
        return [self._arrays.view(m, self._layouts[n]) for n, m in self.memories.items()]

    def _are_intact(self) -> bool:
        """A callable may reshape an operand in place."""
        shapes = [self._layouts[name].shape for name in self.memories]
        return shapes == [tuple(view.shape) for view in self.views]


def _scramble(guarded: GuardedArray, random: np.random.Generator) -> None:
    """Give every element new fraction bits. The signs and magnitudes hardly change."""
    bits = DTYPES[guarded.element].fraction_width if guarded.element in DTYPES else 7
    elements = guarded.memory[guarded.start : -guarded.start]
    noise = random.integers(
        1 << bits, size=min(elements.size, BLOCK_ELEMENTS), dtype=elements.dtype
    )

    def scramble(block: Block) -> None:
        elements[block] ^= noise[: len(elements[block])]

    for_each_block(scramble, elements.shape)


def _with_names(
    function: Callable[..., Any], names: list[str], by_name: list[str], *operands: Any, **out: Any
) -> Any:
    given = dict(zip(names, operands, strict=True))
    keywords = {name: given.pop(name) for name in by_name}
    return function(*given.values(), **keywords, **out)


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
