"""Ids that depend on what a run holds, and not on how it was batched or stored."""

import hashlib
import json
from collections import Counter
from typing import Any

import numpy as np

from ..floats import F32
from .batch import MAX_ARITY, Lanes, Signature
from .provenance import Provenance

_SCHEME = "ulpmap-1"
ID_DIGITS = 20


class Fingerprint:
    """A running hash of lanes, in order. Lane numbers are left out."""

    def __init__(self) -> None:
        #: The number of lanes of each kernel, in order of first appearance.
        self.counts: Counter[Signature] = Counter()
        self._inputs = [hashlib.sha256() for _ in range(1 + MAX_ARITY)]
        self._outputs = hashlib.sha256()

    def add(self, lanes: Lanes) -> None:
        counts = np.bincount(lanes.codes, minlength=len(lanes.kernels))
        present = np.flatnonzero(counts).tolist()
        if sum(lanes.kernels[code] not in self.counts for code in present) > 1:
            first = dict(zip(*np.unique(lanes.codes, return_index=True), strict=True))
            present.sort(key=first.__getitem__)
        for code in present:
            self.counts[lanes.kernels[code]] += int(counts[code])
        codes = lanes.recoded({kernel: code for code, kernel in enumerate(self.counts)})
        columns = (codes, *lanes.operand_bits, lanes.out_bits)
        for digest, column in zip((*self._inputs, self._outputs), columns, strict=True):
            digest.update(np.ascontiguousarray(column, "<u4").data)

    def input_set(self, provenance: Provenance) -> str:
        """Equal for runs with the same kernels and operands, row for row.

        Kernels are the same only if they have the same format and the same definition.
        """
        digests = [digest.hexdigest() for digest in self._inputs]
        defined = self.own(provenance).definitions
        return content_id(provenance.dtype or F32.name, list(self.counts), digests, *defined)

    def lane_set(self, provenance: Provenance) -> str:
        """Equal for runs that have the same outputs too."""
        return content_id(self.input_set(provenance), self._outputs.hexdigest())

    def run_id(self, provenance: Provenance) -> str:
        stated = self.own(provenance).to_json()
        return content_id(self.input_set(provenance), self._outputs.hexdigest(), stated)

    def own(self, provenance: Provenance) -> Provenance:
        """The provenance, with the definitions of these lanes' kernels only."""
        return provenance.of_kernels({name for name, _ in self.counts})


def content_id(*parts: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    text = json.dumps([_SCHEME, *parts], sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:ID_DIGITS]
