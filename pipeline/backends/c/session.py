"""An open C library, or a C compiler for the user's source."""

import logging
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import backends
from ...catalogue import Kernel
from ...exceptions import BuildError, InputError, SystemFailure
from ...parallel.c_worker import Function
from .. import sources
from ..contract import Outcomes, Program, Session, Sweeper, UnsupportedVariant, Variant
from ..sweep_streamed import StreamingSession
from . import compiler, description, functions
from .description import Selector
from .program import CProgram
from .workers import Workers

log = logging.getLogger(__name__)


def open_selector(text: str, arrays: str | None, timeout_s: float) -> Session:
    selector = Selector.parse(text)
    if sys.platform != "linux":
        raise SystemFailure(f"the c backend needs Linux; found {sys.platform}")
    if not selector.library:
        return _SourceSession(description.of_source(), _Judge(), timeout_s)
    try:
        workers = Workers(selector.library, timeout_s)
    except InputError as error:
        is_here = "/" not in selector.library and Path(selector.library).exists()
        hint = f". For the file in this folder, write c:./{selector}" if is_here else ""
        raise InputError(f"cannot load the C library: {error}{hint}") from None
    symbols = _own_symbols(selector, workers)
    device = description.of_library(selector, workers.loaded)
    return _LibrarySession(device, _Judge(), workers, symbols, selector.symbol)


def _own_symbols(selector: Selector, workers: Workers) -> frozenset[str]:
    """The wanted symbols that the library defines itself, and does not only pass on."""
    library, symbol, path = selector.library, selector.symbol, workers.loaded.path
    standard = functions.all_standard_names()
    owners = workers.owners([symbol] if symbol else standard)
    own = frozenset(name for name, owner in owners.items() if owner == path)
    if not symbol and not own:
        raise InputError(
            f"{library} defines no function with a standard name, such as expf: name one as in "
            f"--device c:{library}:SYMBOL, with the --kernel that it computes"
        )
    if symbol and symbol not in owners:
        raise InputError(
            f"{library} exports no symbol {symbol}. `nm -D --defined-only {path}` lists its own."
        )
    if symbol and not own:
        raise InputError(f"{library} does not define {symbol}: it only links to {owners[symbol]}")
    if symbol and f"{symbol}f" in standard:
        raise InputError(f"{symbol} is C's function of doubles; the one of floats is {symbol}f")
    return own


@dataclass
class _Judge:
    """The OpenCL device that judges sweeps. It is opened when the first sweep needs it."""

    _opened: Session | SystemFailure | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def open(self) -> Any:
        """An OpenCL session, or why there is none."""
        with self._lock:
            if self._opened is None:
                try:
                    self._opened = backends.connect("opencl")
                except SystemFailure as reason:
                    self._opened = SystemFailure(f"no OpenCL device can judge it ({reason})")
            return self._opened


@dataclass(frozen=True)
class _CSession(StreamingSession):
    _judge: _Judge

    @property
    def needs_tables(self) -> bool:  # type: ignore[override]
        return isinstance(self._judge.open(), Session)

    @property
    def why_no_judge(self) -> str:  # type: ignore[override]
        return str(self._judge.open())

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        variant.refuse_arrays()
        variant.check_width("C", (1,))
        if variant.native:
            raise UnsupportedVariant("C has no native forms: leave out --native")
        return not sources.needs_own_type(kernel, variant)

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        if not self.needs_tables:
            return super().compile_sweeps(kernels, variant, blocks_per_vector, has_verdicts)
        from . import sweeper

        outcomes = self.compile(kernels, variant)
        programs = {k: each for k, each in outcomes.items() if isinstance(each, CProgram)}
        errors = {k: each for k, each in outcomes.items() if isinstance(each, BuildError)}
        if not programs:
            return {**errors}
        if why_slow := next(iter(programs.values())).workers.why_slow:
            log.warning("each lane is called from Python, which is slow: %s", why_slow)
        return sweeper.compile_all(self._judge.open().queue, programs, has_verdicts) | errors


@dataclass(frozen=True)
class _LibrarySession(_CSession):
    _workers: Workers
    _symbols: frozenset[str]
    #: The one symbol that the selector names, if it does.
    _chosen: str | None

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if variant.options or variant.user:
            raise UnsupportedVariant(
                "a C library is built already: --options, --source and --expr go with --device c"
            )
        return super().supports(kernel, variant) and self._symbol_for(kernel) is not None

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        if self._chosen and len(kernels) != 1:
            raise InputError(f"{self._chosen} needs exactly one --kernel: the one that it computes")
        programs: Outcomes[Program] = {}
        for kernel in kernels:
            symbol = self._symbol_for(kernel)
            assert symbol
            function = Function(symbol, functions.signature_in_library(kernel))
            programs[kernel] = CProgram(kernel, self._workers, function, symbol, variant.via_f32)
        return programs

    def _symbol_for(self, kernel: Kernel) -> str | None:
        names = [self._chosen] if self._chosen else functions.standard_names(kernel)
        return next((name for name in names if name in self._symbols), None)


@dataclass(frozen=True)
class _SourceSession(_CSession):
    _timeout_s: float
    #: A sweep compiles for its blocks and for its sample, and both must get the same code.
    _compiled: dict[tuple[Kernel, Variant], Program | BuildError] = field(default_factory=dict)

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        if not variant.user:
            raise UnsupportedVariant(
                "--device c needs code to run: give --source FILE.c and --entry FUNCTION, or "
                "--expr, or name a library as in --device c:libm.so.6"
            )
        return super().supports(kernel, variant)

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        for kernel in kernels:
            if (kernel, variant) not in self._compiled:
                self._compiled[kernel, variant] = self._program(kernel, variant)
        return {kernel: self._compiled[kernel, variant] for kernel in kernels}

    def _program(self, kernel: Kernel, variant: Variant) -> Program | BuildError:
        assert variant.user
        try:
            library, function = compiler.compile_user(kernel, variant, self._timeout_s)
            workers = Workers(library, self._timeout_s)
        except BuildError as failure:
            return failure
        except InputError as refusal:  # Such as a function that is declared, and never defined.
            return BuildError(str(refusal).rpartition("/proc/self/fd/")[2].lstrip("0123456789: "))
        name = variant.user.entry or "your expression"
        return CProgram(kernel, workers, function, name, variant.via_f32)
