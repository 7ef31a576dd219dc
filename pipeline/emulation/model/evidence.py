"""What is known of a device's outputs, one binade at a time: from runs, or by asking the device.

A binade is numbered by its sign bit and exponent field together, as `FloatFormat.binade` does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ...backends.contract import Program
from ...catalogue import Kernel
from ...exceptions import InputError
from ...floats import Selection
from ...lanes import Lanes
from .tables import Integers
from .tables.estimates import spread_over

#: A binade's sample has this many lanes spread over it, and this many more at each end.
_SPREAD, _AT_EACH_END = 1024, 8
#: NumPy is several times as quick on arrays that stay in the cache.
_CHUNK = 1 << 15
#: Lanes are dense if they are at least this share of their range, which is this share of a binade.
_LEAST_DENSITY, _LEAST_SHARE = 0.99, 1 / 64
_LONGEST_GAP = 256


@dataclass(frozen=True)
class Observed:
    """Lanes of one kernel, in order of their inputs' bits, each input once."""

    inputs: Integers
    outputs: Integers

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        none = np.zeros(0, np.int64)
        inputs = np.concatenate([none, *(part.inputs for part in parts)])
        return cls(inputs, np.concatenate([none, *(part.outputs for part in parts)]))

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, chosen: Selection) -> Self:
        return type(self)(self.inputs[chosen], self.outputs[chosen])

    def chunks(self) -> Iterator[Self]:
        return (self[start : start + _CHUNK] for start in range(0, len(self), _CHUNK))

    def missed_by(self, outputs_for: Callable[[Integers], Integers]) -> Self:
        return self.joined([c[outputs_for(c.inputs) != c.outputs] for c in self.chunks()])


class Evidence(ABC):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        #: For each binade that has any lanes, how many, and a few of them.
        self.counts: dict[int, int] = {}
        self.samples: dict[int, Observed] = {}
        #: For each binade in which nearly every input of a long range is known, that range.
        self.dense: dict[int, range] = {}

    @abstractmethod
    def lanes(self, binade: int) -> Observed:
        """All that can be known of a binade that has lanes."""

    def inputs_of(self, binade: int) -> range:
        size = self.kernel.operand_dtype.smallest_normal_bits
        return range(binade * size, (binade + 1) * size)

    def is_whole(self, binade: int) -> bool:
        """Whether nearly all its inputs are known."""
        return self.counts.get(binade, 0) >= _LEAST_DENSITY * len(self.inputs_of(binade))

    def _note_dense(self, binade: int, inputs: range, known: int) -> None:
        is_long = len(inputs) >= max(_LEAST_SHARE * len(self.inputs_of(binade)), 4)
        if self.is_whole(binade):
            self.dense[binade] = self.inputs_of(binade)
        elif is_long and known >= _LEAST_DENSITY * len(inputs):
            self.dense[binade] = inputs


class DeviceEvidence(Evidence):
    """The device is asked for a whole binade only when that is needed, and nothing is kept."""

    def __init__(self, kernel: Kernel, program: Program, ranges: Sequence[range]) -> None:
        super().__init__(kernel)
        self._program = program
        self._ranges: dict[int, range] = {}
        for binade in range(kernel.operand_dtype.binades):
            for allowed in ranges:
                if part := overlap(allowed, self.inputs_of(binade)):
                    self._ranges[binade], self.counts[binade] = part, len(part)
                    self._note_dense(binade, part, len(part))
        chosen = [part.start + _sampled(len(part)) for part in self._ranges.values()]
        ends = np.cumsum([len(inputs) for inputs in chosen])
        outputs = np.split(self._run(np.concatenate(chosen)).outputs, ends[:-1])
        self.samples = dict(zip(self._ranges, map(Observed, chosen, outputs), strict=True))

    def lanes(self, binade: int) -> Observed:
        part = self._ranges[binade]
        if len(self.samples[binade]) == len(part):
            return self.samples[binade]
        return self._run(np.arange(part.start, part.stop))

    def _run(self, inputs: Integers) -> Observed:
        return Observed(inputs, self._program.run(inputs.astype(np.uint32)[None]).astype(np.int64))


class RunEvidence(Evidence):
    """Lanes come in any order, so they are first sorted into a file for each binade."""

    def __init__(self, kernel: Kernel, batches: Iterable[Lanes], folder: Path) -> None:
        super().__init__(kernel)
        self._folder = folder
        #: The ranges of consecutive inputs that are known, but for the shortest.
        self.stretches: list[range] = []
        for lanes in batches:
            self._append(lanes.only([kernel.name]))
        for binade in sorted(int(path.name) for path in folder.iterdir()):
            self._settle(binade)

    def lanes(self, binade: int) -> Observed:
        pairs = np.fromfile(self._folder / str(binade), np.uint64)
        return Observed((pairs >> 32).astype(np.int64), pairs.astype(np.uint32).astype(np.int64))

    def _append(self, lanes: Lanes) -> None:
        pairs = np.sort(lanes.operand_bits[0].astype(np.uint64) << 32 | lanes.out_bits)
        binades = pairs >> 32 + self.kernel.operand_dtype.fraction_width
        for binade, start, count in zip(
            *np.unique(binades, return_index=True, return_counts=True), strict=True
        ):
            with (self._folder / str(binade)).open("ab") as file:
                pairs[start : start + count].tofile(file)

    def _settle(self, binade: int) -> None:
        """Sort a binade's lanes, drop the repeated ones, and note what they cover."""
        path = self._folder / str(binade)
        pairs = np.sort(np.fromfile(path, np.uint64))
        pairs[np.append(True, pairs[1:] != pairs[:-1])].tofile(path)
        lanes = self.lanes(binade)
        steps = np.diff(lanes.inputs)
        if len(repeats := np.flatnonzero(steps == 0)):
            raise self._not_a_function(lanes[repeats[0] : repeats[0] + 2])
        self.counts[binade], self.samples[binade] = len(lanes), lanes[_sampled(len(lanes))]

        def between_gaps(longest_step: int, shortest: int) -> list[Observed]:
            ends = np.concatenate([[0], np.flatnonzero(steps > longest_step) + 1, [len(lanes)]])
            return [lanes[ends[i] : ends[i + 1]] for i in np.flatnonzero(np.diff(ends) >= shortest)]

        shortest = min(_LONGEST_GAP, len(self.inputs_of(binade)))
        self.stretches += map(_range_of, between_gaps(1, shortest))
        longest = max(between_gaps(_LONGEST_GAP, 4), key=len, default=lanes)
        self._note_dense(binade, _range_of(longest), len(longest))

    def _not_a_function(self, two: Observed) -> InputError:
        kernel, (first, second) = self.kernel, two.outputs.tolist()
        return InputError(
            f"expected one output for each input; found {first:#x} and {second:#x} for "
            f"{kernel.name}({kernel.operand_dtype.shown(int(two.inputs[0]))}). No function gives "
            "both: check that the lanes are of one device and variant."
        )


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def merged(ranges: Iterable[range]) -> list[range]:
    """In order, with those that touch or overlap made one."""
    joined: list[range] = []
    for each in sorted(filter(None, ranges), key=lambda each: each.start):
        if joined and each.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, each.stop))
        else:
            joined.append(each)
    return joined


def _range_of(lanes: Observed) -> range:
    return range(int(lanes.inputs[0]), int(lanes.inputs[-1]) + 1)


def _sampled(count: int) -> Integers:
    if count <= 2 * _SPREAD:
        return np.arange(count)
    ends = np.arange(_AT_EACH_END)
    return np.unique(np.concatenate([ends, spread_over(count, _SPREAD), count - 1 - ends]))
