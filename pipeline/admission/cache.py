"""An exported cache, in memory."""

import numpy as np

from ..ops.cases import CONTIGUOUS
from ..ops.key import Key, Shape
from ..ops.tolerances import Tolerances
from . import cache_file, choosing
from .lookup import Demand, Hit, Miss, look_up
from .trial import Place

# A server may see any number of shapes.
_MOST_ANSWERS = 1 << 16


class Cache:
    """Each question is worked out once, and is then a dictionary access."""

    def __init__(
        self,
        contents: cache_file.Contents,
        tolerances: Tolerances,
        tier: int | None,
        here: Place | None,
        same_device: bool,
    ) -> None:
        self._by_key = choosing.grouped(contents.certificates, lambda trial: trial.key)
        self._bundles = contents.bundles
        self._tolerances, self._tier = tolerances, tier
        self._here, self._same_device = here, same_device
        self._answers: dict[object, Hit | Miss] = {}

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
    ) -> Hit | Miss:
        try:
            return self._answers[backend, op, dtype, shape, batch, quant, layout]
        except KeyError:
            pass
        except TypeError:
            if not isinstance(shape, list | np.ndarray):
                raise
            return self.lookup(backend, op, dtype, tuple(shape), batch, quant, layout)
        key = Key.of(backend, op, dtype, shape, batch, quant)
        demand = Demand(
            key, self._tolerances, layout, self._tier, None, self._here, self._same_device
        )
        if len(self._answers) >= _MOST_ANSWERS:
            self._answers.clear()
        answer = look_up(demand, self._by_key, self._bundles)
        self._answers[backend, op, dtype, shape, batch, quant, layout] = answer
        return answer
