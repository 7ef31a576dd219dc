"""`Cache`: an exported cache in memory, which remembers its answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..gates.trial import DeviceId, Trial
from ..ops.cases import CONTIGUOUS
from ..ops.key import Key, Shape
from ..ops.tolerances import Tolerances
from . import cache_file, ranking
from .certified_kernel import changes_since
from .lookup import Hit, Miss, Request, look_up

# A server may see any number of shapes.
_MOST_ANSWERS = 1 << 16


class _Remembered(NamedTuple):
    answer: Hit | Miss
    #: The certificates of the key's callables, and what had changed for each when the answer was
    #: made.
    watched: list[Trial]
    changes: list[str]


@dataclass(eq=False, repr=False)
class Cache:
    """Each look-up is computed once, and again only if something that a callable reads changes."""

    _contents: cache_file.Contents
    _tolerances: Tolerances
    _tier: int | None
    _here: DeviceId | None
    _same_device: bool
    _batch_invariant: bool

    def __post_init__(self) -> None:
        self._by_key = ranking.grouped(self._contents.certificates, lambda trial: trial.key)
        self._bundles = self._contents.bundles
        self._answers: dict[object, _Remembered] = {}

    def keys(self) -> list[Key]:
        return sorted(self._by_key)

    def lookup(
        self,
        backend: str,
        op: str,
        dtype: object,
        shape: Shape,
        batch: int = 1,
        quant: str = "none",
        layout: str = CONTIGUOUS,
        batch_invariant: bool = False,
    ) -> Hit | Miss:
        question = backend, op, dtype, shape, batch, quant, layout, batch_invariant
        try:
            answer, watched, changes = self._answers[question]
        except KeyError:
            pass
        except TypeError:
            if not isinstance(shape, list | np.ndarray):
                raise
            return self.lookup(backend, op, dtype, tuple(shape), *question[4:])
        else:
            if not watched or list(map(changes_since, watched)) == changes:
                return answer
        key = Key.of(backend, op, dtype, shape, batch, quant)
        request = Request(
            key, self._tolerances, layout, self._tier, None, self._here, self._same_device,
            batch_invariant or self._batch_invariant,
        )  # fmt: skip
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers.clear()
        callables = (t for t in self._by_key.get(key, ()) if self._bundles[t.candidate_id].arrays)
        watched = list({(t.candidate_id, t.reads, t.switches): t for t in callables}.values())
        changes = list(map(changes_since, watched))
        answer = look_up(request, self._by_key, self._bundles)
        self._answers[question] = _Remembered(answer, watched, changes)
        return answer
