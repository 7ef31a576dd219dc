"""A probe's operands, as the tables and constants from which kernels/probe/sample.c makes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from ...captures.operands import patterns_within
from ...catalogue import Kernel
from ...catalogue.inputs import special_lanes
from ...catalogue.inputs.sample import Parts, batches
from ...floats import F32, Bits
from ...floats.mode import default_mode
from ...floats.text import Range

_ALL = "all"
_NULL = "0"


class Batch(NamedTuple):
    state: int
    increment: int
    parts: Parts


class Domain(NamedTuple):
    """The interval from `low` to `low + span`, in units of 2^exponent."""

    low: int
    span: int
    exponent: int

    @classmethod
    def of(cls, low: float, high: float) -> Self:
        with default_mode():
            start, span = Fraction(low), Fraction(float(high) - low)
        scale = max(start.denominator, span.denominator)
        return cls(int(start * scale), int(span * scale), 1 - scale.bit_length())


class Sample(NamedTuple):
    """The fields of `probe_sample`. A table is given by its name."""

    batches: list[Batch]
    own: str
    own_count: int
    shared: str
    special_count: int
    exponents: str
    takes_floats: bool
    domains: list[Domain]


@dataclass
class Inputs:
    """Each kernel has a sample, a list of operands or neither, and then every one of the spans."""

    spans: Sequence[range] = ()
    samples: dict[Kernel, Sample] = field(default_factory=dict)
    #: The name of the table that has a kernel's operands, lane by lane.
    listed: dict[Kernel, str] = field(default_factory=dict)
    #: The number of lanes in a kernel's sample or list.
    lanes: dict[Kernel, int] = field(default_factory=dict)
    #: The name of each distinct table.
    tables: dict[tuple[int, ...], str] = field(default_factory=dict)

    def lanes_of(self, kernel: Kernel) -> int:
        return self.lanes.get(kernel, 0) + sum(map(len, self.spans))

    def add_list(self, kernel: Kernel, operand_bits: Bits) -> None:
        self.listed[kernel] = self._table(operand_bits.T.ravel().tolist())
        self.lanes[kernel] = operand_bits.shape[1]

    def add_samples(self, kernels: Sequence[Kernel], lanes: int, seed: int) -> None:
        planned = {kernel: _batches(kernel, lanes, seed) for kernel in kernels}
        specials = {k: special_lanes(k)[:, : planned[k][0].parts.special] for k in kernels}
        common = _common_values(specials)
        for kernel, special in specials.items():
            values, exponents = _ranked_values(kernel, special)
            shared = common if _shares_values(kernel) else set()
            own = [value for value in values if value not in shared]
            self.lanes[kernel] = lanes
            self.samples[kernel] = Sample(
                planned[kernel], self._table(own), len(own), self._table(sorted(shared)),
                len(values), self._table(exponents), kernel.operands == "float",
                [Domain.of(*kernel.domain_of(operand)) for operand in range(kernel.arity)],
            )  # fmt: skip

    def _table(self, words: Sequence[int]) -> str:
        if not words:
            return _NULL
        return self.tables.setdefault(tuple(words), f"probe_table{len(self.tables)}")


def spans_of(ranges: Iterable[str]) -> list[range]:
    """The bit patterns in ranges such as `1:2`, each once. `all` has the NaNs too."""
    spans: list[range] = []
    for text in ranges:
        is_all = str(text).strip().lower() == _ALL
        spans += [range(1 << F32.width)] if is_all else patterns_within(Range.parse(text), F32)
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def _batches(kernel: Kernel, lanes: int, seed: int) -> list[Batch]:
    found = ((stream.state["state"], parts) for stream, parts in batches(kernel, lanes, seed))
    return [Batch(state["state"], state["inc"], parts) for state, parts in found]


def _ranked_values(kernel: Kernel, special: Bits) -> tuple[list[int], list[int]]:
    """The values that the special lanes combine, and the integers that a last operand has instead.

    Each value first appears as the last operand, beside the first value.
    """
    whole = special_lanes(kernel)
    ranks = next(n for n in range(1, special.shape[1] + 1) if n**kernel.arity >= special.shape[1])
    values = list(dict.fromkeys(whole[0].tolist()))[:ranks]
    firsts = np.arange(ranks) ** kernel.arity
    return values, whole[-1, firsts].tolist() if kernel.ends_with_integer else []


def _shares_values(kernel: Kernel) -> bool:
    """With one operand the order of the special values is free, and most are common to all."""
    return kernel.arity == 1 and kernel.operands == "float"


def _common_values(specials: Mapping[Kernel, Bits]) -> set[int]:
    each = [set(bits[0].tolist()) for kernel, bits in specials.items() if _shares_values(kernel)]
    return set.intersection(*each) if each else set()
