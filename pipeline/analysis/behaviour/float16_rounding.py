"""How a device rounds to float16."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...catalogue.conversions import half_outputs
from ...floats import F16, F32, Doubles, Mask
from ...oracle import Sample
from .elimination import Question, one_trait


@dataclass(frozen=True)
class _Halves:
    """Operands, their float16 outputs, and the float16s around them. A row for each operand."""

    given: Doubles
    out: Doubles
    inward: Doubles
    outward: Doubles

    @classmethod
    def of(cls, sample: Sample) -> Self:
        given = F32.values(sample.operand_bits)
        return cls(given, half_outputs(sample.kernel, sample.out_bits), *F16.neighbours(given))

    def is_between(self, least: float, most: float) -> Mask:
        return (np.abs(self.given) >= least) & (np.abs(self.given) < most)

    @property
    def is_normal(self) -> Mask:
        return self.is_between(F16.smallest_normal, F16.largest)

    @property
    def is_tie(self) -> Mask:
        return np.equal(self.inward + self.outward, 2 * self.given)


def is_a_choice(sample: Sample) -> Mask:
    """The lanes that `float16_ties` or `float16_subnormals` is about, and those past the range.

    Only an output that one of their answers could give counts.
    """
    halves = _Halves.of(sample)
    is_neighbour = (halves.out == halves.inward) | (halves.out == halves.outward)
    is_flushed = halves.is_between(0, F16.smallest_normal) & (halves.out == 0)
    is_past = ~halves.is_between(0, F16.largest)
    is_open = (halves.is_tie & (halves.inward != halves.outward) & is_neighbour) | is_flushed
    return np.array((is_open | is_past).any(axis=0))


_Test = Callable[[_Halves], Mask]


def _question(trait: str, is_relevant: _Test, answers: Mapping[str, _Test]) -> Question:
    def any_relevant(sample: Sample) -> Mask:
        return np.array(is_relevant(_Halves.of(sample)).any(axis=0))

    def explains(fits: _Test, sample: Sample) -> Mask:
        halves = _Halves.of(sample)
        return np.array((fits(halves) | ~is_relevant(halves)).all(axis=0))

    return one_trait(
        trait, any_relevant, {name: partial(explains, fits) for name, fits in answers.items()}
    )


def _is_nearest(halves: _Halves) -> Mask:
    return np.equal(halves.out, halves.given.astype(np.float16))


_DIRECTED: dict[str, _Test] = {
    "toward zero": lambda h: h.out == h.inward,
    "away from zero": lambda h: h.out == h.outward,
    "up": lambda h: h.out == np.maximum(h.inward, h.outward),
    "down": lambda h: h.out == np.minimum(h.inward, h.outward),
}

QUESTIONS = [
    _question(
        "float16_direction", lambda h: h.is_normal & ~h.is_tie, {"nearest": _is_nearest} | _DIRECTED
    ),
    _question(
        "float16_ties", lambda h: h.is_normal & h.is_tie, {"to even": _is_nearest} | _DIRECTED
    ),
    _question(
        "float16_subnormals",
        lambda h: h.is_between(
            F16.smallest_subnormal, F16.smallest_normal - F16.smallest_subnormal
        ),
        {
            "kept": lambda h: (h.out == h.inward) | (h.out == h.outward),
            "flushed": lambda h: h.out == 0,
        },
    ),
]
