"""Answering a question about a kernel by ruling out every answer but one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...catalogue import Kernel
from ...floats import Mask
from ...oracle import Sample
from .evidence import NOT_DETERMINED, Finding, GroupsByRun, LaneGroups, Witness

#: The finding when the lanes rule out every answer.
OTHER = "other"

Test = Callable[[Sample], Mask]


@dataclass(frozen=True)
class Question:
    #: Usually one trait. Traits that can only be observed together share a question.
    traits: tuple[str, ...]
    #: Each answer has a finding for each trait.
    answers: Sequence[tuple[str, ...]]
    #: Selects the lanes that the question is about.
    is_relevant: Test
    #: For each answer, the lanes that it explains.
    explains: Callable[[Sample], Sequence[Mask]]
    #: Whether the first answer left is the finding. The last must then explain every lane.
    is_ranked: bool = False
    #: How good a witness each lane makes.
    weight: Callable[[Sample], NDArray[Any]] | None = None


def one_trait(trait: str, is_relevant: Test, answers: Mapping[str, Test]) -> Question:
    names = [(name,) for name in answers]
    return Question((trait,), names, is_relevant, lambda s: [fits(s) for fits in answers.values()])


class Elimination:
    def __init__(self, kernel: Kernel, question: Question) -> None:
        self._kernel, self._question = kernel, question
        # A lane's key has one bit set for each answer that explains the lane.
        self._groups = GroupsByRun()

    def add(self, sample: Sample) -> None:
        question = self._question
        sample = sample[question.is_relevant(sample)]
        if not len(sample):
            return
        fits = np.array(question.explains(sample))
        informative = np.array(~fits.all(axis=0) | question.is_ranked)
        keys = np.zeros(len(sample), np.int32)
        for answer, explained in enumerate(fits):
            keys |= explained.astype(np.int32) << answer
        weights = question.weight(sample) if question.weight else None
        self._groups.add(sample, informative, keys, weights)

    def findings(self, run: int) -> list[Finding]:
        conclusion = _Conclusion(self._kernel, self._question, self._groups[run])
        return [conclusion.finding(position) for position in range(len(self._question.traits))]


class _Conclusion:
    """What one run's groups of lanes say about a question."""

    def __init__(self, kernel: Kernel, question: Question, groups: LaneGroups) -> None:
        self._kernel, self._question, self._groups = kernel, question, groups

    def finding(self, position: int) -> Finding:
        question, lanes = self._question, self._groups.lanes.total()
        about = question.traits[position], self._kernel.name
        if not lanes:
            return Finding(*about)
        every = range(len(question.answers))
        left = [answer for answer in every if not self._against(answer)]
        if question.is_ranked:
            level = question.answers[left[0]][position]
            return Finding(*about, level, lanes, self._witnesses_for_rank(left[0]))
        remaining = frozenset(question.answers[answer] for answer in left)
        findings = self._findings(left, position) or self._findings_alone(position)
        if len(findings) <= 1:
            others = [a for a in every if question.answers[a][position] not in findings]
            finding = next(iter(findings), OTHER)
            return Finding(*about, finding, lanes, self._witnesses(others), None, remaining)
        if not left and len(question.traits) == 1:  # Each lane fits, but no answer fits them all.
            return Finding(*about, OTHER, lanes, self._witnesses([*every]), None, remaining)
        if all(len(self._findings(left, other)) > 1 for other in range(len(question.traits))):
            witnesses = self._witnesses([answer for answer in every if answer not in left])
            note = self._remaining_answers(left)
            return Finding(*about, NOT_DETERMINED, lanes, witnesses, note, remaining)
        return Finding(*about)  # These lanes settle another trait, and say nothing of this one.

    def _findings(self, answers: list[int], position: int) -> list[str]:
        return list(dict.fromkeys(self._question.answers[answer][position] for answer in answers))

    def _findings_alone(self, position: int) -> list[str]:
        """The findings for one trait that every lane allows, when no whole answer is left.

        A lane that no answer explains counts only against the question's first trait.
        """
        every = range(len(self._question.answers))
        keys = [key for key in self._groups.lanes if key or not position]
        allowed = [self._findings([a for a in every if key >> a & 1], position) for key in keys]
        findings = self._findings([*every], position)
        return [finding for finding in findings if all(finding in some for some in allowed)]

    def _against(self, answer: int) -> list[int]:
        """The keys of the groups that rule out this answer."""
        return [key for key in self._groups.lanes if not key >> answer & 1]

    def _witnesses(self, others: list[int]) -> list[Witness]:
        """A few lanes that between them rule out all of these answers."""
        witnesses = []
        while others:
            key = min(self._groups.lanes, key=lambda k: (sum(k >> r & 1 for r in others), k))
            witnesses.append(self._groups.witness(key))
            others = [other for other in others if key >> other & 1]
        return witnesses

    def _witnesses_for_rank(self, rank: int) -> list[Witness]:
        """The best lanes that between them rule out the answers before this one."""
        before, witnesses = (1 << rank) - 1, []
        while before:
            fewest = min((key & before).bit_count() for key in self._groups.lanes)
            keys = [key for key in self._groups.lanes if (key & before).bit_count() == fewest]
            witnesses.append(self._groups.witness(*keys))
            before &= next(key for key in keys if self._groups.witness(key) == witnesses[-1])
        return witnesses or [self._groups.witness(*self._groups.lanes)]

    def _remaining_answers(self, left: list[int]) -> str:
        answers = dict.fromkeys(", ".join(self._question.answers[answer]) for answer in left)
        traits = self._question.traits
        subject = f"({', '.join(traits)}) is " if len(traits) > 1 else ""
        return f"{subject}one of: {'; '.join(answers)}"
