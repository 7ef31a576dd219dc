"""The elementwise activations: `silu` and `gelu`, which are catalogue kernels, and `swiglu`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...catalogue import CATALOGUE
from ...floats import F16, F32, Doubles, Mask
from .derived.declaration import op
from .derived.elementwise import may_round, sigmoid
from .interface import Limit, Setting, row_interface
from .op import FLUSH_ERROR, Context, Estimate, Op, by_element
from .recipes import PATTERNS, Draw, Operands, Recipe, from_normal, trimmed
from .sizes import Sizes

#: The relative error of those kernels' formulas in float64, none of which cancels. It allows for an
#: exponent of up to 120 that is off by a few roundings, and for a few hundred roundings in erfc.
_UNCERTAINTY = 2.0**-40
_GELUS = {"erf": "gelu", "tanh": "gelu_tanh"}
_MOST_CALLS = 32


def _silu(context: Context, x: Doubles) -> Estimate:
    y, size = CATALOGUE["silu"].evaluate(x), np.abs(x)
    shortfall = CATALOGUE["sigmoid"].evaluate(-x)
    bound = np.abs(y) * (8 + 2 * size * shortfall) + FLUSH_ERROR * np.maximum(size / 2, 1)
    # Allow x/2 (1 + tanh(x/2)), which cancels only where f16's range ends.
    if context.dtype is F16:
        bound += np.where(size < 32, 2 * size, 0)
    return Estimate(y, np.abs(y) * _UNCERTAINTY, bound, may_overflow=_overflows_float32(x))


def _gelu(context: Context, x: Doubles, form: str) -> Estimate:
    y = CATALOGUE[_GELUS[form]].evaluate(x)
    bound = 8 * np.abs(x) + FLUSH_ERROR
    # oneDNN, which PyTorch calls on CPUs with AVX-512, also gives NaN at +inf.
    return Estimate(
        y, np.abs(y) * _UNCERTAINTY, bound, may_overflow=_overflows_float32(x) | np.isinf(x)
    )


def _overflows_float32(x: Doubles) -> Mask:
    """Float32 gives NaN for -inf times a gate of 0, and x (1 + erf) overflows before halving."""
    return np.isneginf(x) | ((x >= F32.overflow / 2) & (x < np.inf))


def _precise(kernel: str, mp: Any) -> Callable[[Any], Any]:
    from ...oracle.definitions import lanes  # This loads FLINT, which few cases need.

    expression = CATALOGUE[kernel].expression
    assert expression
    return lambda x: lanes.precise(expression, [float(x)], mp)


def _precise_silu(mp: Any, line: Doubles) -> Callable[[Any], Any]:
    return _precise("silu", mp)


def _precise_gelu(mp: Any, line: Doubles, form: str) -> Callable[[Any], Any]:
    return _precise(_GELUS[form], mp)


def _recipes(sizes: Sizes) -> Iterator[Recipe]:
    yield from_normal("tails", sizes, lambda draw, x: draw.random.uniform(-16, 16, x.shape))
    yield Recipe("whole numbers", Sizes(m=2, n=110), lambda d: d.packed(np.arange(-110.0, 110)))
    special = np.array([0.0, -0.0, np.nan, 1, np.inf, -np.inf, -1])
    yield Recipe("zeros, NaN and infinities", trimmed(sizes), lambda draw: draw.packed(special))
    is_small = sizes.batch * sizes.m * sizes.n * _MOST_CALLS < PATTERNS
    yield Recipe("every input", Sizes(m=256, n=256) if is_small else trimmed(sizes), _every_input)


def _every_input(draw: Draw) -> Iterator[Operands]:
    return draw.packed(draw.patterns())


_FORM = Setting("form", "erf", {"erf": "erf", "tanh": "tanh"})
_LIMITS = {"strict": Limit(2), "practical": Limit(2, factor=1)}

SILU = Op(
    row_interface("silu", **_LIMITS),
    version=2, estimate=_silu, precise=by_element(_precise_silu), recipes=_recipes,
)  # fmt: skip
GELU = Op(
    row_interface("gelu", settings=(_FORM,), **_LIMITS),
    version=2, estimate=_gelu, precise=by_element(_precise_gelu), recipes=_recipes,
    aliases={"gelu_erf": "gelu(form=erf)", "gelu_tanh": "gelu(form=tanh)"},
)  # fmt: skip


@op(a="batch, m, n", b="batch, m, n", independent="m, n")
def swiglu(a: Any, b: Any) -> Any:
    return may_round(a * sigmoid(a)) * b


OPS = (SILU, GELU, swiglu)
