"""Powers, such as 1 / x and sqrt(x): a table gives the fraction, and the exponent is computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ....catalogue import Kernel
from ..c_file import CFile, unsigned
from ..evidence import Evidence, Observed
from ..float_steps import Rounding, normalised, normalised_in_c
from ..rules import BinadeTable
from ..tables import Integers, Table
from .gathering import OPERANDS, best_rounding, exact_values, finite_samples, is_normal

_LONGEST_PERIOD = 4
#: Added to a binade's exponent, in periods, so that C divides a number that is not negative.
_ADDED = 256


@dataclass(frozen=True)
class Scaling:
    """f(2^period x) = 2^step f(x), so each binade of one period has a table."""

    step: int
    #: The magnitudes for the binades from 1 up.
    outputs: tuple[BinadeTable, ...]
    #: The result's sign bit for a positive and for a negative input.
    signs: tuple[int, int]
    rounding: Rounding
    #: What the lanes showed of underflow and overflow, in sentences.
    limits: tuple[str, ...] = ()
    is_complete: bool = True

    @property
    def tables(self) -> Sequence[Table]:
        return [each.table for each in self.outputs]

    def __call__(self, inputs: Integers) -> Integers:
        dtype = self.rounding.dtype
        fraction, binade = normalised(dtype, inputs)
        periods, place = np.divmod(binade, len(self.outputs))
        looked_up = np.empty_like(inputs)
        for each, table in enumerate(self.outputs):
            looked_up[place == each] = table(fraction[place == each])
        sign = np.where(inputs & dtype.sign, self.signs[1], self.signs[0])
        return self.rounding.rescaled(looked_up, periods * self.step) | sign

    def expression(self, c: CFile) -> str:
        dtype, period = self.rounding.dtype, len(self.outputs)
        *earlier, last = (table.call(c, "fraction") for table in self.outputs)
        body, periods = normalised_in_c(c, dtype), "binade"
        if earlier:
            periods = "periods"
            body += [
                f"int periods = (binade + {_ADDED * period}) / {period} - {_ADDED};",
                f"int place = binade - periods * {period};",
            ]
        choices = "".join(f"place == {place} ? {call} : " for place, call in enumerate(earlier))
        if_positive, if_negative = map(unsigned, self.signs)
        binades = {1: periods, -1: f"-{periods}"}.get(self.step, f"{periods} * {self.step}")
        body += [
            f"uint32_t magnitude = {choices}{last};",
            f"uint32_t sign = bits & {unsigned(dtype.sign)} ? {if_negative} : {if_positive};",
            f"return sign | {self.rounding.rescaled_call(c, 'magnitude', binades)};",
        ]
        c.function(self.explanation()[0], "static uint32_t $scaled(uint32_t bits)", body)
        return "$scaled(bits)"

    def explanation(self) -> list[str]:
        period = len(self.outputs)
        tables = "a table" if period == 1 else f"one of {period} tables"
        return [
            f"Multiplying the input by {2**period} multiplies the result by 2^{self.step}, so "
            f"{tables} on the fraction gives every binade.",
            *self.limits,
        ]

    def __str__(self) -> str:
        return "the table, scaled by the exponent"


@dataclass(frozen=True)
class Scalings:
    kernel: Kernel
    period: int
    step: int

    @classmethod
    def of(cls, kernel: Kernel) -> Self | None:
        values = exact_values(kernel)
        for period in range(1, _LONGEST_PERIOD + 1):
            with np.errstate(all="ignore"):
                steps = np.log2(exact_values(kernel, OPERANDS * 2**period) / values)
            step = np.rint(steps[0])
            if np.isfinite(step) and step and np.allclose(steps, step, rtol=0, atol=1e-9):
                return cls(kernel, period, int(step))
        return None

    @property
    def needed_range(self) -> str:
        return f"1:{2**self.period}"

    def fit(self, evidence: Evidence) -> Scaling | None:
        dtype = self.kernel.dtype
        sources = [self._source(evidence, place) for place in range(self.period)]
        if not all(sources):
            return None
        outputs = tuple(BinadeTable.fit(self.kernel, lanes) for lanes in sources if lanes)
        samples = finite_samples(evidence)
        signs = self._sign_for(samples, 1), self._sign_for(samples, -1)
        with_rounding = partial(Scaling, self.step, outputs, signs)
        return with_rounding(*best_rounding(with_rounding, dtype, samples))

    def _source(self, evidence: Evidence, place: int) -> Observed | None:
        """The known binade nearest to 1 that has this place in a period, scaled to the first."""
        dtype = self.kernel.dtype
        exponents = range(dtype.min_exponent, dtype.max_exponent + 1)
        for exponent in sorted((e for e in exponents if e % self.period == place), key=abs):
            for binade in (exponent + dtype.bias, exponent + dtype.bias + dtype.binades // 2):
                sample = evidence.samples[binade] if evidence.is_whole(binade) else None
                if sample and len(is_normal(dtype, sample.outputs % dtype.sign)) == len(sample):
                    lanes, binades = evidence.lanes(binade), exponent // self.period * self.step
                    moved = lanes.outputs - (binades << dtype.fraction_width)
                    return Observed(lanes.inputs, moved & dtype.magnitude_mask)
        return None

    def _sign_for(self, samples: Observed, side: int) -> int:
        """The device's usual sign for inputs on one side of zero, or else the exact function's."""
        dtype = self.kernel.dtype
        is_on_side = (samples.inputs >= dtype.sign) == (side < 0)
        outputs = samples.outputs[is_on_side & ~dtype.is_nan(samples.outputs)]
        negative = (
            outputs >= dtype.sign
            if len(outputs)
            else exact_values(self.kernel, side * OPERANDS) < 0
        )
        return dtype.sign * bool(negative.mean() > 0.5)
