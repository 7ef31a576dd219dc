"""Settling a question by ruling out every answer but one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...catalogue import Kernel
from ...floats import Mask
from ...oracle import Sample
from .evidence import Finding, Groups, Witness

#: The finding when the lanes rule out every answer.
OTHER = "other"

Test = Callable[[Sample], Mask]


@dataclass(frozen=True)
class Question:
    #: Usually one. Traits that only show together are asked together.
    traits: tuple[str, ...]
    #: Each has a finding for each trait.
    answers: Sequence[tuple[str, ...]]
    #: Which lanes are worth asking.
    concerns: Test
    #: For each answer, the lanes that it explains.
    explains: Callable[[Sample], Sequence[Mask]]
    #: Whether each answer includes those before it, so that the first one left is the finding.
    is_ladder: bool = False
    #: How good a witness each lane makes.
    weight: Callable[[Sample], NDArray[Any]] | None = None


def asking(trait: str, concerns: Test, answers: Mapping[str, Test]) -> Question:
    names = [(name,) for name in answers]
    return Question((trait,), names, concerns, lambda s: [fits(s) for fits in answers.values()])


class Elimination:
    def __init__(self, kernel: Kernel, question: Question) -> None:
        self._kernel, self._question = kernel, question
        # By the answers that explain a lane, with a bit for each.
        self._groups = Groups()

    def add(self, sample: Sample) -> None:
        question = self._question
        sample = sample[question.concerns(sample)]
        if not len(sample):
            return
        fits = np.array(question.explains(sample))
        telling = np.array(~fits.all(axis=0) | question.is_ladder)
        sample, keys = sample[telling], (1 << np.arange(len(fits))) @ fits[:, telling]
        self._groups.add(sample, keys, question.weight(sample) if question.weight else None)

    def findings(self) -> list[Finding]:
        return [self._finding(position) for position in range(len(self._question.traits))]

    def _finding(self, position: int) -> Finding:
        question, lanes = self._question, self._groups.lanes.total()
        about = question.traits[position], self._kernel.name
        every = range(len(question.answers))
        left = [answer for answer in every if not self._against(answer)]
        if not lanes:
            return Finding(*about)
        if question.is_ladder:
            keys = self._against(left[0] - 1) if left[0] else [*self._groups.lanes]
            rung = question.answers[left[0]][position]
            return Finding(*about, rung, lanes, [self._groups.witness(*keys)])
        findings = self._findings(left, position) or self._findings_alone(position)
        if len(findings) <= 1:
            rivals = [a for a in every if question.answers[a][position] not in findings]
            return Finding(*about, next(iter(findings), OTHER), lanes, self._witnesses(rivals))
        if all(len(self._findings(left, other)) > 1 for other in range(len(question.traits))):
            witnesses = self._witnesses([answer for answer in every if answer not in left])
            return Finding(*about, lanes=lanes, witnesses=witnesses, note=self._doubt(left))
        return Finding(*about)  # These lanes settle another trait, and say nothing of this one.

    def _findings(self, answers: list[int], position: int) -> list[str]:
        return list(dict.fromkeys(self._question.answers[answer][position] for answer in answers))

    def _findings_alone(self, position: int) -> list[str]:
        """With no whole answer left, what each lane still admits of one trait.

        A lane that no answer explains tells only against the first.
        """
        every = range(len(self._question.answers))
        keys = [key for key in self._groups.lanes if key or not position]
        admitted = [self._findings([a for a in every if key >> a & 1], position) for key in keys]
        return [
            f for f in self._findings([*every], position) if all(f in some for some in admitted)
        ]

    def _against(self, answer: int) -> list[int]:
        return [key for key in self._groups.lanes if not key >> answer & 1]

    def _witnesses(self, rivals: list[int]) -> list[Witness]:
        """A few lanes that between them rule out all of these answers."""
        witnesses = []
        while rivals:
            key = min(self._groups.lanes, key=lambda k: (sum(k >> r & 1 for r in rivals), k))
            witnesses.append(self._groups.witness(key))
            rivals = [rival for rival in rivals if key >> rival & 1]
        return witnesses

    def _doubt(self, left: list[int]) -> str:
        answers = (", ".join(self._question.answers[answer]) for answer in left)
        traits = self._question.traits
        subject = f"({', '.join(traits)}) is " if len(traits) > 1 else ""
        return f"{subject}one of: {'; '.join(answers)}"
