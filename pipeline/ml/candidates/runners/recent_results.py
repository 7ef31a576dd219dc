"""A callable's recent results, kept alive so that an allocator cannot reuse their memory."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..memory import Array
from .frameworks import Extent, NumPy

_MOST_KEPT = 130
_MOST_KEPT_BYTES = 1 << 28
#: This many of the latest results are also compared with their snapshots after each call.
_COMPARED = 3
#: Of a larger result, evenly spaced elements are compared.
_MOST_COMPARED_ELEMENTS = 1 << 18


class _Kept(NamedTuple):
    result: Any
    extent: Extent


class RecentResults:
    def __init__(self, arrays: NumPy) -> None:
        self._arrays = arrays
        self._kept = deque[_Kept]()
        self._snapshots = deque[tuple[Any, Array]](maxlen=_COMPARED)
        self._kept_bytes = 0

    def room_for(self, result_bytes: int) -> int:
        """How many results of this size are kept."""
        return min(_MOST_KEPT, _MOST_KEPT_BYTES // result_bytes)

    def memory_fault(self, result: Any, operands: Mapping[str, Any]) -> str | None:
        """Describe how the call that gave this result used memory that was not its own."""
        extent = self._arrays.extent(result)
        for name, operand in operands.items():
            if extent.overlaps(self._arrays.extent(operand)):
                return f"its result shares memory with its operand {name}"
        for calls, kept in enumerate(reversed(self._kept), 1):
            if extent.overlaps(kept.extent):
                when = "the last call" if calls == 1 else f"{calls} calls earlier"
                return f"its result shares memory with the result of {when}"
        for earlier, snapshot in self._snapshots:
            if not np.array_equal(self._snapshot(earlier, snapshot), snapshot):
                return "the call changed the result of an earlier call"
        return None

    def keep(self, result: Any, like: Array) -> None:
        """Keep the result. Overwrite it first, as its owner may, so no later call relies on it."""
        self._arrays.overwrite(result)
        self._snapshots.append((result, self._snapshot(result, like)))
        self._kept.append(_Kept(result, self._arrays.extent(result)))
        self._kept_bytes += self._kept[-1].extent.held_bytes
        while len(self._kept) > _MOST_KEPT or (
            self._kept_bytes > _MOST_KEPT_BYTES and len(self._kept) > _COMPARED
        ):
            self._kept_bytes -= self._kept.popleft().extent.held_bytes

    def _snapshot(self, result: Any, like: Array) -> Array:
        step = math.prod(result.shape) // _MOST_COMPARED_ELEMENTS | 1
        return self._arrays.download(result.reshape(-1)[::step], like)
