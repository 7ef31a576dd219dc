"""Choosing a rule for each binade, and listing the lanes that break it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ... import oracle
from ...exceptions import GateFailure
from ...parallel.progress import with_progress
from .evidence import Evidence, Observed
from .reductions import family_of
from .rules import BinadeTable, Masked, Rule, Tabulated, Unknown
from .structure import Span, Structure, outputs_by_rule, range_text
from .tables import Corrections

#: A binade may get its own table if its rule misses more than this share of its lanes.
_MOST_MISSED = 2.0**-10
#: In a sparse binade, it takes this many lanes to show a rule that nothing else suggests.
_LEAST_SPARSE_LANES = 8


@dataclass(frozen=True)
class _Decision:
    #: In order. Together they hold the binade.
    spans: tuple[Span, ...]
    exceptions: Observed
    exception_bytes: int


class Inference:
    """A binade is judged by its sample, unless that breaks every rule or it is read whole."""

    def __init__(self, evidence: Evidence, most_bytes: int) -> None:
        self._evidence, self._kernel, self._most_bytes = evidence, evidence.kernel, most_bytes
        family = family_of(self._kernel)
        self.reduction = family.fit(evidence) if family else None
        self._decisions: dict[int, _Decision] = {}
        self._tabulated: list[Tabulated] = []

    def read_samples(self) -> None:
        self._read(self._evidence.samples, is_whole=False)

    def read_whole(self, binades: Iterable[int]) -> None:
        self._read(binades, is_whole=True)

    def structure(self) -> Structure:
        spans: list[Span] = []
        for binade in range(self._kernel.operand_dtype.binades):
            for inputs, rule in self._spans_of(binade):
                if spans and spans[-1].rule == rule:
                    inputs = range(spans.pop().inputs.start, inputs.stop)
                spans.append(Span(inputs, rule))
        found = (decision.exceptions for decision in self._decisions.values())
        exceptions = Observed.joined([*found, self._unseen_specials(spans)])
        structure = Structure(
            self._kernel, spans, exceptions[np.argsort(exceptions.inputs)], self.reduction
        )
        self._require_small(structure.size, "in all")
        return structure

    def _read(self, binades: Iterable[int], *, is_whole: bool) -> None:
        # Dense binades come first, so that any sparse one can share their tables.
        in_order = sorted(binades, key=lambda binade: (binade not in self._evidence.dense, binade))
        for binade in with_progress(in_order, "modelling"):
            self._decisions[binade] = self._decide(binade, is_whole)
            size = sum(each.exception_bytes for each in self._decisions.values())
            size += sum(rule.outputs.table.size for rule in self._tabulated)
            inputs = range_text(self._kernel, self._evidence.inputs_of(binade))
            self._require_small(size, f"for the inputs up to the binade {inputs}")

    def _decide(self, binade: int, is_whole: bool) -> _Decision:
        evidence, sample = self._evidence, self._evidence.samples[binade]
        inputs = evidence.inputs_of(binade)
        rule, missed = self._best_rule(binade, sample)
        # A binade's first input is often special: it is zero, infinity or a power of two.
        if is_whole or (missed.inputs != inputs.start).any():
            lanes = evidence.lanes(binade)
            missed = lanes.missed_by(rule)
        by_rule = _Decision((Span(inputs, rule),), missed, _bytes_for(missed, rule))
        if binade not in evidence.dense or len(missed) <= max(_MOST_MISSED * len(inputs), 2):
            return by_rule

        dense = evidence.dense[binade]
        is_inside = (lanes.inputs >= dense.start) & (lanes.inputs < dense.stop)
        outputs = BinadeTable.fit(self._kernel, lanes[is_inside])
        if outputs.table.size >= by_rule.exception_bytes and not isinstance(rule, Unknown):
            return by_rule
        own, other = Tabulated(outputs, len(inputs) - 1), self._guess(binade)
        self._tabulated.append(own)
        spans = [
            Span(range(inputs.start, dense.start), other),
            Span(dense, own),
            Span(range(dense.stop, inputs.stop), other),
        ]
        missed = lanes[~is_inside].missed_by(other)
        return _Decision(tuple(s for s in spans if s.inputs), missed, _bytes_for(missed, other))

    def _best_rule(self, binade: int, sample: Observed) -> tuple[Rule, Observed]:
        """The first of those that miss the least of a sample, and what it misses."""
        best: tuple[Rule, Observed] | None = None
        for rule in self._candidates(binade, sample):
            missed = sample.missed_by(rule)
            if best is None or len(missed) < len(best[1]):
                best = rule, missed
            if not missed:
                break
        assert best
        return best

    def _candidates(self, binade: int, sample: Observed) -> Iterator[Rule]:
        """Those that need no new table. The first is the one to keep if nothing fits better."""
        guess, is_whole = self._guess(binade), self._evidence.is_whole(binade)
        if not (is_whole and isinstance(guess, Unknown)):
            yield guess
        rest = sample[sample.inputs != self._evidence.inputs_of(binade).start]
        if not rest:
            return
        reduction = None if self._is_last(binade) or guess is self.reduction else self.reduction
        if reduction and (is_whole or reduction.is_complete):
            yield reduction
        before = self._decisions.get(binade - 1)
        is_plausible = is_whole or self._expected[binade] is not None
        if before and is_plausible and type(before.spans[-1].rule) is Masked:
            yield before.spans[-1].rule
        if is_whole or self._could_be_masked(binade, rest):
            yield from Masked.candidates(self._kernel, rest)
        if is_whole or len(rest) >= _LEAST_SPARSE_LANES:
            moved = (rule.moved_to(rest) for rule in reversed(self._tabulated))
            yield from (rule for rule in moved if not rest.missed_by(rule))

    def _could_be_masked(self, binade: int, lanes: Observed) -> bool:
        """Whether a few lanes are grounds for a constant, or the like, throughout their binade."""
        dtype = self._kernel.dtype
        magnitudes = lanes.outputs & dtype.magnitude_mask
        is_special = (magnitudes == 0) | (magnitudes >= dtype.largest_bits)
        is_likely = self._expected[binade] is not None or is_special.all()
        if not (is_likely or len(lanes) >= _LEAST_SPARSE_LANES):
            return False
        return any(not lanes.missed_by(rule) for rule in Masked.candidates(self._kernel, lanes))

    def _spans_of(self, binade: int) -> tuple[Span, ...]:
        if binade in self._decisions:
            return self._decisions[binade].spans
        rule, expected = self._guess(binade), self._expected[binade]
        if rule is expected:  # Such as a NaN, whose bits the device may have shown nearby.
            alike = [b for b in self._decisions if self._expected[b] == expected]
            for other in sorted(alike, key=lambda other: abs(other - binade)):
                if isinstance(shown := self._decisions[other].spans[-1].rule, Masked):
                    return (Span(self._evidence.inputs_of(binade), shown),)
        return (Span(self._evidence.inputs_of(binade), rule),)

    def _guess(self, binade: int) -> Rule:
        """The rule for a binade in which nothing was seen."""
        expected, dtype = self._expected[binade], self._kernel.dtype
        is_reducible = expected != Masked(0, dtype.quiet_nan) and not self._is_last(binade)
        if self.reduction and self.reduction.is_complete and is_reducible:
            return self.reduction
        return expected or Unknown(0, dtype.quiet_nan if self._kernel.is_float else 0)

    def _is_last(self, binade: int) -> bool:
        """Whether it holds an infinity and NaNs, which no reduction handles."""
        dtype = self._kernel.operand_dtype
        return not dtype.is_finite(np.array(self._evidence.inputs_of(binade).start))

    @cached_property
    def _expected(self) -> list[Masked | None]:
        """For each binade, the simple rule that the correctly rounded results follow, if any."""
        dtype = self._kernel.operand_dtype
        fractions = np.unique(np.linspace(1, dtype.fraction_mask, 7).astype(np.int64))
        inputs = (np.arange(dtype.binades)[:, None] << dtype.fraction_width) + fractions
        right = oracle.reference(self._kernel, inputs.astype(np.uint32).reshape(1, -1))
        outputs = right.bits.astype(np.int64).reshape(inputs.shape)
        rules: list[Masked | None] = []
        for lanes, is_defined in zip(
            map(Observed, inputs, outputs), right.defined.reshape(inputs.shape), strict=True
        ):
            fitting = (r for r in Masked.candidates(self._kernel, lanes) if not lanes.missed_by(r))
            rules.append(next(fitting, None) if is_defined.all() else None)
        return rules

    def _unseen_specials(self, spans: list[Span]) -> Observed:
        """The exact results at the zeros and infinities that were not seen, if the rules differ."""
        kernel, dtype = self._kernel, self._kernel.operand_dtype
        magnitudes = [0, dtype.infinity] if dtype.has_infinity else [0]
        seen = Observed.joined([*self._evidence.samples.values()]).inputs
        inputs = np.setdiff1d([sign | m for sign in (0, dtype.sign) for m in magnitudes], seen)
        right = oracle.reference(kernel, inputs.astype(np.uint32)[None])
        exact = Observed(inputs, right.bits.astype(np.int64))
        by_rule = outputs_by_rule(spans, inputs)
        differs = kernel.dtype.ulp(by_rule, exact.outputs) != 0
        differs |= kernel.dtype.is_zero(by_rule) & (by_rule != exact.outputs)
        return exact[differs & right.defined]

    def _require_small(self, size: int, where: str) -> None:
        if size > self._most_bytes:
            raise GateFailure(
                f"expected a model of at most {self._most_bytes:,} bytes; found that it needs "
                f"{size:,} {where}. The outputs have little structure that ulpmap knows. Model "
                "fewer inputs, with --range or a smaller capture, or raise --max-bytes."
            )


def _bytes_for(missed: Observed, rule: Rule) -> int:
    amounts = (missed.outputs - rule(missed.inputs)).astype(np.int32).astype(np.int64)
    return Corrections(missed.inputs, amounts).size
