"""What the type of a binary file's column says about its values."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...floats import F32, FloatFormat
from ...floats.format import ARRAY_TYPE_NAMES
from ..reading import Notation
from ..type_names import shown_name
from .values import StoredType


@dataclass(frozen=True)
class ColumnType:
    heading: str
    stored: StoredType
    #: For integers: their width, and whether they have a sign.
    width: int = 0
    is_signed: bool = False
    #: Whether they are the bytes of an array whose type the file does not name.
    is_opaque: bool = False

    @property
    def holds_bits(self) -> bool:
        return self.is_opaque or "bits" in self.heading.lower()

    def notation(self, dtype: FloatFormat, told: Notation | None) -> Notation | None:
        """The notation of the column's digits. `told` is from `--values` or the heading."""
        if self.stored == "float64":
            return told if self.holds_bits else "decimal"
        if self.holds_bits or told == "hex" or (self.width, self.is_signed) == (32, False):
            return "uint"
        # NumPy and PyTorch view a narrow float's bits as integers of its width.
        return told or ("uint" if dtype != F32 and self.width == dtype.width else None)

    def why_unfit(self, dtype: FloatFormat, is_asked_for: bool) -> str | None:
        """Why the column cannot hold values of a format, which `--dtype` may have asked for."""
        is_widened = dtype == F32 and self.stored != F32 and not is_asked_for
        if is_widened and isinstance(self.stored, FloatFormat):
            return (
                f"expected float32 values in {self.heading}; found {ARRAY_TYPE_NAMES[self.stored]}"
                f". Give the outputs' format, as --dtype {self.stored.name} or --dtype f32."
            )
        if not self.holds_bits or self.stored in ("float64", dtype):
            return None
        if self.width == dtype.width or (self.width > dtype.width and not self.is_opaque):
            return None
        if isinstance(self.stored, FloatFormat):
            found = f"{shown_name(self.stored)}. If they are values, take `bits` out of its name"
        else:
            kind = "items of " if self.is_opaque else "int" if self.is_signed else "uint"
            found = f"{kind}{self.width}{' bits' * self.is_opaque}. Give their format with --dtype"
        return (
            f"expected {dtype.width}-bit integers in {self.heading}, for {shown_name(dtype)}; "
            f"found {found}"
        )


def dtype_of_columns(types: Mapping[str, ColumnType]) -> str | None:
    """The name of the narrow format that the outputs are stored in, if they are.

    A float32 column says nothing, since narrow values are often widened to be saved.
    """
    output = types.get("out_bits")
    if output and isinstance(output.stored, FloatFormat) and output.stored != F32:
        return output.stored.name
    return None
