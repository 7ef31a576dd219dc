"""Judging the outputs that one trial has given, under one tolerance matrix."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...floats import Bits
from ..ops.cases import Case
from ..ops.key import Key
from ..ops.recipes import Sizes
from . import error_statistics
from .error_statistics import ErrorSums
from .golden import Allowance, Comparison, Golden, share_text

#: Each output's comparison and error sums, by its case, its allowance and its hash.
ScoreCache = dict[tuple[Case, Allowance, bytes], tuple[Comparison, ErrorSums | None]]


class Scores:
    def __init__(
        self, key: Key, allowance: Allowance, goldens: Mapping[Case, Golden], cache: ScoreCache
    ) -> None:
        """Trials share `cache`, since most configs of a kernel give exactly the same bits."""
        self._allowance, self._goldens, self._cache = allowance, goldens, cache
        self._line_axis = key.axis if key.declaration.reduces_lines else None
        self._compared: dict[Case, Comparison] = {}
        self._error_sums: dict[Case, ErrorSums] = {}

    def add(self, case: Case, output: Bits) -> None:
        entry = case, self._allowance, hashlib.sha256(output.tobytes()).digest()
        if entry not in self._cache:
            self._cache[entry] = self._score(case, output)
        self._compared[case], sums = self._cache[entry]
        if sums is not None:
            self._error_sums[case] = sums

    def failure(self, cases: Sequence[Case]) -> str | None:
        """Why these cases' outputs are wrong, or None if they are right."""
        totals = self.totals(cases)
        if totals["violations"]:
            failed = dict.fromkeys(case.name for case in cases if self._compared[case].violations)
            counts = f"{totals['violations']:,} of {totals['elements']:,} elements are wrong"
            return f"{counts} ({', '.join(failed)}); the worst is in {totals['worst']}"
        return self._inconsistent_masking(cases) or self._implausible_errors(cases)

    def evidence(self, cases: Sequence[Case]) -> str:
        totals = self.totals(cases)
        return (
            f"{totals['elements']:,} elements, using at most {share_text(totals['allowance_used'])}"
        )

    def totals(self, cases: Sequence[Case] | None = None) -> dict[str, Any]:
        """The fields of a trial, over these cases or over all that have been added."""
        compared = self._compared if cases is None else {c: self._compared[c] for c in cases}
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

    def _score(self, case: Case, output: Bits) -> tuple[Comparison, ErrorSums | None]:
        golden, allowance, limit = self._goldens[case], self._allowance, self._allowance.limit
        comparison = golden.compare(output, allowance, case.operands.get("x"))
        if not (case.is_random and limit.statistics) or limit.bits or comparison.violations:
            return comparison, None
        sums = error_statistics.error_sums(output, golden.reference, allowance, self._line_axis)
        return comparison, sums

    def _inconsistent_masking(self, cases: Sequence[Case]) -> str | None:
        answers = {answer: case for case in cases for answer in self._compared[case].masked_as}
        if len(answers) < 2:
            return None
        both = " and ".join(f"{answer} at {case.sizes}" for answer, case in sorted(answers.items()))
        return f"a fully masked row may be zeros or NaN, but must always be the same; it is {both}"

    def _implausible_errors(self, cases: Sequence[Case]) -> str | None:
        groups: dict[tuple[str, Sizes], list[Case]] = {}
        for case in filter(self._error_sums.__contains__, cases):
            groups.setdefault((case.name, case.sizes), []).append(case)
        for calls in groups.values():
            if why := error_statistics.failure([self._error_sums[case] for case in calls]):
                return f"{calls[0]}: {why}"
        return None
