"""Judging the outputs that one trial has given, under one tolerance matrix."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...floats import Bits
from ..ops.cases import Case
from ..ops.key import Key
from ..ops.sizes import Sizes
from . import error_statistics, large_outputs
from .error_statistics import ErrorSums
from .golden import Allowance, Comparison, Golden, share_text

#: Each output's comparison and error sums, by its case, its allowance and its hash.
ScoreCache = dict[tuple[Case, Allowance, bytes], tuple[Comparison, ErrorSums | None]]


class Scores:
    def __init__(self, key: Key, allowance: Allowance, cache: ScoreCache) -> None:
        """Trials share `cache`, since most configs of a kernel give exactly the same bits."""
        self._key, self._allowance, self._cache = key, allowance, cache
        self._line_axis = key.axis if key.declaration.reduces_lines else None
        self.compared: dict[Case, Comparison] = {}
        #: For a case made of copies, the first and the last copy each have their sums.
        self._error_sums: dict[Case, list[ErrorSums]] = {}

    def add(self, case: Case, output: Bits, golden: Golden) -> Comparison:
        key = self._key
        comparison, sums = self._score(case, large_outputs.first_copy(key, case, output), golden)
        every_sum = [sums]
        if case.copies:
            comparison = large_outputs.with_other_copies(
                comparison, key, case, output, golden, self._allowance
            )
            if sums is not None:
                last = large_outputs.last_copy(key, case, output)
                every_sum.append(self._score(case, last, golden)[1])
        self.compared[case] = comparison
        self._error_sums[case] = [each for each in every_sum if each is not None]
        return comparison

    def failure(self, cases: Sequence[Case]) -> str | None:
        """Why these cases' outputs are wrong, or None if they are right."""
        totals = self.totals(cases)
        if totals["violations"]:
            failed = dict.fromkeys(case.name for case in cases if self.compared[case].violations)
            counts = f"{totals['violations']:,} of {totals['elements']:,} elements are wrong"
            return f"{counts} ({', '.join(failed)}); the worst is in {totals['worst']}"
        return self._inconsistent_masking(cases) or self._implausible_errors(cases)

    def evidence(self, cases: Sequence[Case]) -> str:
        totals = self.totals(cases)
        text = f"{totals['elements']:,} elements, using at most "
        text += share_text(totals["allowance_used"])
        if undefined := sum(self.compared[case].undefined for case in cases):
            text += f"; for {undefined:,} more the reference has no value"
        return text

    def totals(self, cases: Sequence[Case] | None = None) -> dict[str, Any]:
        """The fields of a trial, over these cases or over all that have been added."""
        compared = self.compared if cases is None else {c: self.compared[c] for c in cases}
        totals: dict[str, Any] = dict.fromkeys(("worst", "worst_bits", "worst_golden_bits"))
        for name in ("elements", "tier4_elements", "violations", "incomparable"):
            totals[name] = sum(getattr(each, name) for each in compared.values())
        for name in ("max_ulp", "golden_max_ulp"):
            distances = (getattr(each, name) for each in compared.values())
            totals[name] = max((steps for steps in distances if steps is not None), default=None)
        if compared:
            case = max(compared, key=lambda case: compared[case].worst.share)
            worst = compared[case].worst
            totals |= {
                "worst": f"{case}: {worst.text}",
                "worst_bits": worst.bits,
                "worst_golden_bits": worst.golden_bits,
                "worst_abs_error": worst.abs_error,
                "worst_rel_error": worst.rel_error,
                "allowance_used": worst.share if np.isfinite(worst.share) else None,
            }
        return totals

    def _score(
        self, case: Case, output: Bits, golden: Golden
    ) -> tuple[Comparison, ErrorSums | None]:
        allowance, limit = self._allowance, self._allowance.limit
        entry = case, allowance, hashlib.sha256(np.ascontiguousarray(output).data).digest()
        if entry not in self._cache:
            inputs, sums = large_outputs.same_shaped_input(self._key, case), None
            comparison = golden.compare(output, allowance, inputs)
            if case.is_random and limit.statistics and not (limit.bits or comparison.violations):
                sums = error_statistics.error_sums(
                    output, golden.reference, allowance, self._line_axis
                )
            self._cache[entry] = comparison, sums
        return self._cache[entry]

    def _inconsistent_masking(self, cases: Sequence[Case]) -> str | None:
        answers = {answer: case for case in cases for answer in self.compared[case].masked_as}
        if len(answers) < 2:
            return None
        both = " and ".join(f"{answer} at {case.sizes}" for answer, case in sorted(answers.items()))
        return f"a fully masked row may be zeros or NaN, but must always be the same; it is {both}"

    def _implausible_errors(self, cases: Sequence[Case]) -> str | None:
        groups: dict[tuple[str, Sizes, int], list[ErrorSums]] = {}
        for case in cases:
            for copy, sums in enumerate(self._error_sums[case]):
                groups.setdefault((case.name, case.sizes, copy), []).append(sums)
        for (name, sizes, _), calls in groups.items():
            if why := error_statistics.failure(calls):
                return f"{name}, {sizes}: {why}"
        return None
