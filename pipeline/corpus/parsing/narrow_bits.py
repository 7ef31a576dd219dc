"""Noticing the bits of a narrow format in a file that states no dtype.

Read as float32 they would all be subnormals, and nearly every output would be wrong.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ...catalogue import Catalogue, casts
from ...exceptions import InputError
from ...floats import F32, FORMATS
from ...lanes import Lanes
from ..widths import are_too_wide
from .plausibility import estimate_outputs

_NARROW_BITS = 16
#: The sample has this many lanes from each of the file's first blocks.
_LANES_A_BLOCK, _BLOCKS = 512, 16
#: An output this near its estimate shows that the format fits, even on an inaccurate device.
_NEAR_ULP = 4
_ADVICE = "give --dtype, or state the dtype in the file. If they are float32, give --dtype f32"


@dataclass
class NarrowBitsCheck:
    """Watches the lanes of one file, which are being read as float32."""

    catalogue: Catalogue
    _is_float32: bool = False
    _sample: list[Lanes] = field(default_factory=list)

    def add(self, lanes: Lanes) -> None:
        if self._is_float32 or not len(lanes):
            return
        known = self.catalogue.known(lanes.kernels).values()
        self._is_float32 = (
            any(not kernel.is_float or kernel.operands == "bits" for kernel in known)
            or _is_wide(lanes.out_bits)
            or _is_wide(
                lanes.only({k.name for k in lanes.kernels} - {*casts.NAMES}).operand_bits[0]
            )
        )
        if not self._is_float32 and len(self._sample) < _BLOCKS:
            self._sample.append(lanes[np.arange(0, len(lanes), len(lanes) // _LANES_A_BLOCK | 1)])

    def warning(self) -> str | None:
        """Refuse the file if a narrow format explains its outputs, and float32 does not.

        A test of float32's subnormals has such bits too, so any other file only gets a warning.
        """
        if self._is_float32 or not self._sample:
            return None
        lanes = Lanes.concat(self._sample)
        near = {
            name: _near_outputs(replace(self.catalogue, dtype=dtype), lanes)
            for name, dtype in FORMATS.items()
        }
        found = f"it states no dtype, and all its values fit in {_NARROW_BITS} bits"
        if max(near.values()) > max(near[F32.name], len(lanes) / 2):
            best = " or ".join(name for name in near if near[name] == max(near.values()))
            raise InputError(f"{found}, which seem to be {best}: {_ADVICE}")
        if not lanes.out_bits.any():
            return None
        return f"{found}, so they were read as float32 subnormals. For a narrow format, {_ADVICE}"


def _is_wide(bits: np.ndarray) -> bool:
    return bool(bits.max(initial=0) >> _NARROW_BITS)


def _near_outputs(catalogue: Catalogue, lanes: Lanes) -> int:
    """How many outputs are about right, if the lanes have this catalogue's format."""
    if are_too_wide(catalogue, lanes).any():
        return 0
    dtype, (values, known) = catalogue.dtype, estimate_outputs(catalogue, lanes)
    ulp = dtype.ulp(dtype.round(values), lanes.out_bits)
    return int((known & (ulp >= 0) & (ulp <= _NEAR_ULP)).sum())
