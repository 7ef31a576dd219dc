"""A sweep that the device judges: its programs, buffers and launches, on any API.

On a GPU, a unary function is fused with the judge, so its outputs never reach memory. Otherwise one
program writes the outputs, and the judge reads them back. A search, or a narrow format, has a third
program between those two, which computes its references.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BLOCK_LANES
from ..exceptions import BuildError, SystemFailure
from ..floats import Bits
from ..lanes import MAX_ARITY
from . import sweep_protocol
from .contract import Outcomes, Sweeper, Variant
from .sweep_protocol import (
    BLOCK_RESULT,
    BLOCK_SPEC,
    LAUNCH_RESULT,
    PICK,
    SLICES,
    Records,
    Role,
    ScreenResult,
    has_table,
    words,
)
from .sweep_sources import Geometry, JudgeParts, why_no_float64

#: The driver's own objects.
Buffer: TypeAlias = Any
Entry: TypeAlias = Any

#: The device works on one launch while the host certifies the results of another.
_LAUNCHES_IN_FLIGHT = 3
_MOST_FUSED_BLOCKS = 2048
#: Fusing saves a GPU some 10 ms for each kernel, but its first build takes about a second longer.
_MOST_FUSED_KERNELS = 8
#: The most lanes that `DeviceSweeper.evaluate` takes.
MOST_AUDITED_LANES = 1 << 15
#: A search needs this many words for each block, besides its outputs.
_SEARCH_WORDS = 3 * BLOCK_LANES


class Buffers(NamedTuple):
    """What every entry point is given. One that does not need a buffer gets a small stand-in."""

    specs: Buffer
    table: Buffer
    limits: Buffer
    outputs: Buffer
    slice_picks: Buffer
    results: Buffer
    #: The deferred lanes for which `results` has no room.
    deferred: Buffer


class Subject(NamedTuple):
    """The program that writes the outputs of the function under test."""

    entry: Entry
    source: str


@dataclass
class Driver(ABC):
    """The calls to one API. Work runs in the order in which it is started."""

    geometry: Geometry
    variant: Variant
    blocks_per_vector: int

    @abstractmethod
    def doing(self, what: str) -> AbstractContextManager[None]:
        """The context for the calls below `build_*`. It turns errors into SystemFailure."""

    @abstractmethod
    def subject_source(self, kernel: Kernel) -> str:
        """What `build_subjects` would compile, if the function is not in a user's file."""

    @abstractmethod
    def build_subjects(self, kernels: Sequence[Kernel]) -> Outcomes[Subject]: ...

    @abstractmethod
    def build_fused(self, parts: dict[Kernel, JudgeParts]) -> Outcomes[Entry]:
        """Build each function together with a judge, under the user's options."""

    @abstractmethod
    def build_judge(self, parts: JudgeParts, names: Sequence[str]) -> list[Entry]:
        """Build the judge alone, and return the entry points of these names. Raises BuildError."""

    @abstractmethod
    def build_searches(
        self, kernels: Sequence[Kernel]
    ) -> dict[Kernel, list[Entry] | SystemFailure]:
        """For each kernel, its `ulpmap_reference` and `ulpmap_evaluate`, or why it has none."""

    @abstractmethod
    def allocate(self, word_count: int) -> Buffer: ...

    def allocate_outputs(self) -> Buffer:
        """The buffer that `start_subject` fills."""
        return self.allocate(self.geometry.blocks * BLOCK_LANES)

    @abstractmethod
    def write(self, buffer: Buffer, data: Bits) -> None: ...

    @abstractmethod
    def clear(self, buffer: Buffer, word_count: int) -> None: ...

    @abstractmethod
    def start(self, entry: Entry, groups: tuple[int, int], buffers: Buffers) -> None: ...

    def start_subject(
        self, entry: Entry, specs: Records, groups: tuple[int, int], buffers: Buffers
    ) -> None:
        """Start filling `buffers.outputs` with the outputs of these blocks."""
        self.start(entry, groups, buffers)

    @abstractmethod
    def start_reading(self, buffer: Buffer, word_count: int) -> Callable[[], Bits]:
        """Return a function that waits for the start of the buffer, as it will be by then."""


def most_blocks(spare_bytes: int, compute_units: int, blocks_per_vector: int = 1) -> int:
    """`Geometry.blocks`, which is a whole number of block sets."""
    blocks = min(spare_bytes // (4 * BLOCK_LANES), 8 * compute_units, 1024)
    return max(blocks // blocks_per_vector, 1) * blocks_per_vector


def compile_all(driver: Driver, kernels: Sequence[Kernel], has_verdicts: bool) -> Outcomes[Sweeper]:
    """A function that does not compile with the judge is compiled alone, to show its own error."""
    may_fuse = len(kernels) <= _MOST_FUSED_KERNELS and _may_fuse(driver.geometry, driver.variant)
    fusable = [kernel for kernel in kernels if has_table(kernel) and may_fuse]
    attempts = driver.build_fused({k: JudgeParts.fused_with(k, has_verdicts) for k in fusable})
    fused = {k: entry for k, entry in attempts.items() if not isinstance(entry, BuildError)}
    apart = [kernel for kernel in kernels if kernel not in fused]
    outcomes = driver.build_subjects(apart) if apart else {}
    subjects = {k: each for k, each in outcomes.items() if not isinstance(each, BuildError)}
    sweepers: Outcomes[Sweeper] = {
        k: it for k, it in outcomes.items() if isinstance(it, BuildError)
    }
    if fused or subjects:
        searches = build_searches(driver, [k for k in subjects if not has_table(k)])
        parts = JudgeParts(False, has_verdicts, has_screen=bool(subjects), dtype=kernels[0].dtype)
        shared = _Shared(driver, parts)
        for k in (*fused, *subjects):
            sweepers[k] = DeviceSweeper(shared, k, fused.get(k), subjects.get(k), searches.get(k))
    return sweepers


def build_searches(
    driver: Driver, kernels: Sequence[Kernel]
) -> dict[Kernel, list[Entry] | SystemFailure]:
    """`Driver.build_searches`, for kernels of which some may have no reference in float64."""
    lacking = {k: SystemFailure(reason) for k in kernels if (reason := why_no_float64(k))}
    return driver.build_searches([k for k in kernels if k not in lacking]) | lacking


def _may_fuse(geometry: Geometry, variant: Variant) -> bool:
    """Names that the user defines could clash with the judge's, or change their meaning."""
    defines_names = bool(variant.user and (variant.user.entry or "#" in variant.user.text))
    defines_names |= any(option in variant.options for option in ("-D", "define", "include"))
    return variant.width == geometry.judge_width == 1 and not defines_names


class _Shared:
    """The judge that is not fused, and the buffers, which all the kernels of a sweep share."""

    def __init__(self, driver: Driver, parts: JudgeParts) -> None:
        self.driver = driver
        names = ["ulpmap_gather", "ulpmap_audit", *["ulpmap_screen"] * parts.has_screen]
        self.entries: list[Entry] | BuildError
        try:
            self.entries = driver.build_judge(parts, names)
        except BuildError as failure:
            self.entries = failure
        self.search_blocks = max(driver.geometry.blocks // 4 // driver.blocks_per_vector, 1)
        self.search_blocks *= driver.blocks_per_vector

    @cached_property
    def launch_buffers(self) -> "itertools.cycle[Buffers]":
        """The gathering of picks runs in whole work-groups, so there is room for a group more."""
        allocate, blocks = self.driver.allocate, _MOST_FUSED_BLOCKS + self.driver.geometry.group
        stand_ins = allocate(4), allocate(4), allocate(4)
        slice_picks = allocate(blocks * SLICES * len(Role) * words(PICK))
        specs = max(blocks * words(BLOCK_SPEC), MAX_ARITY * MOST_AUDITED_LANES)
        results = max(words(LAUNCH_RESULT) + blocks * words(BLOCK_RESULT), 4 * MOST_AUDITED_LANES)
        deferred = 2 * sweep_protocol.DEFERRED_LANES
        return itertools.cycle(
            [
                Buffers(
                    allocate(specs), *stand_ins, slice_picks, allocate(results), allocate(deferred)
                )
                for _ in range(_LAUNCHES_IN_FLIGHT + 1)
            ]
        )

    @cached_property
    def outputs(self) -> Buffer:
        return self.driver.allocate_outputs()

    @cached_property
    def search_lists(self) -> Buffer:
        return self.driver.allocate(self.search_blocks * _SEARCH_WORDS)


class DeviceSweeper:
    """A `Sweeper` that is also its own `Judge`."""

    most_in_flight = _LAUNCHES_IN_FLIGHT

    def __init__(
        self,
        shared: _Shared,
        kernel: Kernel,
        fused: Entry | None,
        subject: Subject | None,
        search: list[Entry] | SystemFailure | None,
    ) -> None:
        self._shared, self._driver, self._kernel = shared, shared.driver, kernel
        self._fused, self._subject, self._search = fused, subject, search
        #: The buffers that are this kernel's own, by their names in `Buffers`.
        self._own: dict[str, Buffer] = {}
        geometry = self._driver.geometry
        #: A run's hash covers the function under test, and is the same whether it is fused or not.
        self.source = subject.source if subject else self._driver.subject_source(kernel)
        self.launch_size, self.judge_width = geometry.group, geometry.judge_width
        unfused_blocks = shared.search_blocks if search else geometry.blocks
        self.most_blocks = _MOST_FUSED_BLOCKS if fused else unfused_blocks

    def outputs(self, specs: Records) -> Bits:
        if self._subject is None:  # A fused function is compiled alone only if it must be.
            (outcome,) = self._driver.build_subjects([self._kernel]).values()
            if isinstance(outcome, BuildError):
                raise outcome
            self._subject = outcome
        with self._driver.doing("running a kernel"):
            buffers = self._buffers_with(specs)._replace(outputs=self._shared.outputs)
            self._start_subject(specs, buffers)
            out_bits = self._driver.start_reading(buffers.outputs, len(specs) * BLOCK_LANES)()
        return out_bits.reshape(len(specs), BLOCK_LANES)

    def judge(self, table: Bits | None, limits: Bits | None) -> Self:
        for program in (self._shared.entries, self._search):
            if isinstance(program, SystemFailure):
                raise program
        driver = self._driver
        with driver.doing("allocating a sweep's buffers"):
            self._own = {} if self._fused else {"outputs": self._shared.outputs}
            if self._search:
                self._own["table"] = self._shared.search_lists
            for name, data in {"table": table, "limits": limits}.items():
                if data is not None:
                    self._own[name] = driver.allocate(len(data))
                    driver.write(self._own[name], data)
        # Drivers finish compiling and allocating on first use, so warm up with empty launches.
        idle = np.zeros(driver.blocks_per_vector, BLOCK_SPEC)
        idle["first"] = BLOCK_LANES
        for wait in [self.launch(idle) for _ in range(_LAUNCHES_IN_FLIGHT + 1)]:
            wait()
        self.evaluate(np.zeros((1, 1), np.uint32))()
        return self

    def evaluate(self, operand_bits: Bits) -> Callable[[], Bits]:
        (arity, count), group = operand_bits.shape, self.launch_size
        assert count <= MOST_AUDITED_LANES
        operands = np.zeros((count + -count % group, MAX_ARITY if self._search else 1), np.uint32)
        operands[:count, :arity] = operand_bits.T
        audit = _built(self._search)[1] if self._search else _built(self._shared.entries)[1]
        with self._driver.doing("auditing its judge"):
            buffers = self._buffers_with(operands)
            self._driver.start(audit, (len(operands) // group, 1), buffers)
            finish = self._driver.start_reading(buffers.results, 4 * count)

        def wait() -> Bits:
            with self._driver.doing("auditing its judge"):
                return finish().reshape(count, 4)

        return wait

    def launch(self, specs: Records) -> Callable[[], ScreenResult]:
        driver, (gather, _, *screen) = self._driver, _built(self._shared.entries)
        result_words = words(LAUNCH_RESULT) + len(specs) * words(BLOCK_RESULT)
        with driver.doing("starting a sweep's launch"):
            buffers = self._buffers_with(specs)
            driver.clear(buffers.results, result_words)
            if not self._fused:
                self._start_subject(specs, buffers)
            if self._search:
                groups = self._groups_for(specs, self.judge_width)
                driver.start(_built(self._search)[0], (groups, len(specs)), buffers)
            driver.start(self._fused or screen[0], (SLICES, len(specs)), buffers)
            driver.start(gather, (-(-len(specs) * len(Role) // self.launch_size), 1), buffers)
            finish = driver.start_reading(buffers.results, result_words)

        def wait() -> ScreenResult:
            with driver.doing("running a sweep's launch"):
                head, rest = np.split(finish(), [words(LAUNCH_RESULT)])
                (found,) = head.view(LAUNCH_RESULT)
                deferred = self._deferred(found, buffers.deferred)
            counts = found["counts"].astype(np.int64)
            counts[:, sweep_protocol.TOTAL_ULP] += counts[:, -1] << 32
            return ScreenResult(counts[:, :-1], rest.view(BLOCK_RESULT), deferred)

        return wait

    def _deferred(self, found: np.void, buffer: Buffer) -> Bits | None:
        count = int(found["deferred_count"][0])
        if count > sweep_protocol.DEFERRED_LANES:
            return None
        lanes: Bits = found["deferred"][:count]
        if count > len(lanes):
            rest = self._driver.start_reading(buffer, 2 * count)().reshape(count, 2)
            return np.concatenate([lanes, rest[len(lanes) :]])
        return lanes

    def _buffers_with(self, specs: Records | Bits) -> Buffers:
        """The next launch's buffers, with these specs on their way to the device."""
        buffers = next(self._shared.launch_buffers)._replace(**self._own)
        self._driver.write(buffers.specs, np.ascontiguousarray(specs).view(np.uint32).ravel())
        return buffers

    def _start_subject(self, specs: Records, buffers: Buffers) -> None:
        assert self._subject
        set_size = self._driver.blocks_per_vector
        if set_size > 1 and not specs["step"][0]:  # Scrambled offsets lie anywhere in a block.
            specs = specs.copy()
            specs["last"] = BLOCK_LANES - 1
        groups = self._groups_for(specs, self._driver.variant.width // set_size)
        grid = groups, len(specs) // set_size
        self._driver.start_subject(self._subject.entry, specs, grid, buffers)

    def _groups_for(self, specs: Records, offsets_per_vector: int) -> int:
        """The work-groups that reach the last offset of every block."""
        group_lanes = self.launch_size * self._driver.geometry.turns * offsets_per_vector
        return int(specs["last"].max()) // group_lanes + 1


def _built(entries: list[Entry] | SystemFailure | None) -> list[Entry]:
    """Entry points that `DeviceSweeper.judge` has already found to exist."""
    assert isinstance(entries, list)
    return entries
