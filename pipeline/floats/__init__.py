"""Floating-point formats: bit patterns, rounding, distances, and how values are written."""

from .format import BF16 as BF16
from .format import E4M3 as E4M3
from .format import E5M2 as E5M2
from .format import F16 as F16
from .format import F32 as F32
from .format import FORMATS as FORMATS
from .format import INCOMPARABLE as INCOMPARABLE
from .format import Bits as Bits
from .format import Doubles as Doubles
from .format import FloatFormat as FloatFormat
from .format import Mask as Mask
from .format import Selection as Selection
from .format import format_named as format_named
