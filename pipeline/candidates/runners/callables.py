"""Running a Python callable. It is imported from its bundle, so what runs is what was hashed."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...exceptions import SystemFailure
from ...ops.key import Key
from .. import environment
from ..bundle import Bundle, Config
from ..memory import OUT, Frame
from .contract import Outcome, Surroundings, Timed
from .frameworks import NumPy


class CallableRunner:
    def __init__(
        self, arrays: NumPy, key: Key, bundle: Bundle, config: Config, folder: Path
    ) -> None:
        self.arrays, self._key, self._bundle = arrays, key, bundle
        self._function, self._before, self._after = _imported(bundle.text, folder)
        taken = _parameters(self._function)
        settings = {"op": key.op_name, **key.settings} | ({"block": key.block} if key.block else {})
        self._keywords = {n: v for n, v in settings.items() if n in taken} | dict(config)
        self.takes_out = OUT in taken

    def call(self, operands: Sequence[Any], out: Any) -> Any:
        """Its output. `out` is for a callable that `takes_out`."""
        if not self.takes_out:
            return self._function(*operands, **self._keywords)
        self._function(*operands, out=out, **self._keywords)
        return out

    def run(self, frame: Frame) -> Outcome:
        call, memories = self._prepared(frame)
        result, elapsed_ns = self.arrays.timed(call)
        placed = frame.arrays[OUT]
        wanted = (self.arrays.type_of(placed.element), placed.shape)
        found = (getattr(result, "dtype", type(result)), tuple(getattr(result, "shape", ())))
        if found != wanted:
            raise SystemFailure("expected it to give {} {}; found {} {}".format(*wanted, *found))
        out = self.arrays.download(result, placed.memory)
        after = {n: self.arrays.download(memories[n], p.memory) for n, p in frame.arrays.items()}
        self.arrays.spoil(result)
        return Outcome(out, elapsed_ns, frame.trespass(after))

    def staged(self, frame: Frame) -> Timed:
        call, _ = self._prepared(frame)

        def timed() -> int:
            result, elapsed_ns = self.arrays.timed(call)
            self.arrays.spoil(result)
            return elapsed_ns

        return timed

    def surroundings(self) -> Surroundings:
        now = {name: environment.switches().get(name) for name in self._after}
        leaks = [f"it imports {name}: list that in `files`" for name in _strays(self._bundle)]
        if changed := environment.changes(self._after, now):
            leaks.append(f"a call changed a precision switch: {changed}")
        both = {name: (self._before.get(name), after) for name, after in self._after.items()}
        return Surroundings(self.arrays.clock, both, leaks)

    def _prepared(self, frame: Frame) -> tuple[Callable[[], Any], dict[str, Any]]:
        memories = {name: self.arrays.upload(placed) for name, placed in frame.arrays.items()}
        *operands, out = (self.arrays.view(memories[n], p) for n, p in frame.arrays.items())
        return functools.partial(self.call, operands, out), memories


@functools.cache
def _imported(text: str, folder: Path) -> tuple[Callable[..., Any], dict[str, str], dict[str, str]]:
    """The function, and the switches before and after. Triton needs its source in a file."""
    bundle, before = Bundle.from_text(text), environment.switches()
    folder /= bundle.id
    for name, content in bundle.files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    module, _, attributes = bundle.entry.partition(":")
    with _only_from(folder, _own_modules(bundle)):
        function: Any = importlib.import_module(module)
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
