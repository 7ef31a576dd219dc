"""The names for declaring an ML op of one's own. See docs/reference/ops.md."""

from .ml.ops.derived.declaration import op
from .ml.ops.derived.elementwise import erf, may_round, sigmoid
from .ml.ops.derived.sums import softmax
from .ml.ops.interface import Limit, Operand

__all__ = ["Limit", "Operand", "erf", "may_round", "op", "sigmoid", "softmax"]
