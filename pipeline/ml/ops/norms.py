"""The ops `layer_norm` and `rms_norm`, with and without their weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...floats import Doubles
from .derived.declaration import derived
from .derived.elementwise import may_round
from .interface import AXIS, EPS, Operand, Setting, row_interface
from .lines import UNCERTAINTY, constant_lines, not_finite, sparse, sum_errors
from .op import Context, Estimate, Op, any_along, by_element
from .recipes import Draw, Operands, Recipe, for_first_operand, from_normal, spread, trimmed
from .sizes import Sizes

_CONSTANTS = 32


def _layer_norm(context: Context, x: Doubles, eps: float) -> Estimate:
    centred = x - _mean(x)
    centred -= _mean(centred)  # What the first mean lost to a large offset.
    deviation = np.sqrt(_mean(centred**2) + eps)
    y = centred / deviation
    size, (worst, typical) = np.abs(y), sum_errors(x)
    condition = _mean(np.abs(x)) / deviation
    of_mean = condition * (1 + size)
    uncertainty = (size + _mean(size)) * UNCERTAINTY
    of_offset = np.abs(_mean(x)) / deviation * np.sqrt(x.shape[-1]) / 4
    bound = worst * (size + of_mean)
    if context.is_exact:  # Only a running mean can be far off, which hardly moves the variance.
        bound = np.minimum(bound, worst * (size + condition) + 16 * of_mean)
    return Estimate(y, uncertainty, bound, typical * size + 4 * of_mean + of_offset)


def _rms_norm(context: Context, x: Doubles, eps: float) -> Estimate:
    y = x / np.sqrt(_mean(x**2) + eps)
    size, (_, typical) = np.abs(y), sum_errors(x)
    # Beside an infinity the formula gives 0, and a kernel that scales by the maximum gives NaN.
    has_infinity = any_along(np.isinf(x), -1)
    bound = size * (np.count_nonzero(x, -1, keepdims=True) / 2 + 8)
    return Estimate(y, size * UNCERTAINTY, bound, size * typical, may_be_nan=has_infinity)


def _mean(x: Doubles) -> Doubles:
    means: Doubles = x.mean(-1, keepdims=True)
    return means


def _precise_norm(mp: Any, line: Doubles, eps: float, *, centred: bool) -> Callable[[Any], Any]:
    count, total = len(line), _exact_sum(mp, line) if centred else mp.zero
    # A float64 holds a float32's square exactly, so this difference does not cancel to noise.
    variance = (count * _exact_sum(mp, line * line) - total * total) / count**2
    deviation = mp.sqrt(variance + eps)
    return lambda x: (x * count - total) / count / deviation


def _exact_sum(mp: Any, terms: Doubles) -> Any:
    """Each round of `fsum` takes the next 53 bits of the sum."""
    rest, total = terms.tolist(), mp.zero
    while part := math.fsum(rest):
        total += part
        rest.append(-part)
    return total


def _weighted_rms_norm(x: Any, weight: Any, eps: float) -> Any:
    return may_round(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps)) * weight


def _weighted_layer_norm(x: Any, eps: float, weight: Any = None, bias: Any = None) -> Any:
    y = may_round((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps))
    if weight is None or bias is None:
        return y * weight if bias is None else y + bias
    return may_round(y * weight) + bias


def _norm_recipes(sizes: Sizes, *, centred: bool) -> Iterator[Recipe]:
    few_rows, few_terms = trimmed(sizes), partial(sparse, 2, 0, centred=centred)
    yield Recipe("few terms at a time", sizes, few_terms, is_exact=True)
    yield from_normal("offset row of 4", Sizes(m=1, n=4), _offset_steps)
    yield from_normal("offset rows", sizes, lambda draw, x: _offset(draw) + 2 * x)
    yield Recipe("slightly offset rows", few_rows, _slightly_offset, is_random=True)
    yield Recipe("constant rows", few_rows, _constant)
    yield Recipe("nearly constant rows", few_rows, _nearly_constant, is_exact=True)
    yield from_normal("large values", few_rows, _large)
    yield from_normal("zeros", sizes, lambda _, x: np.zeros_like(x))
    yield from_normal("variance near eps", sizes, lambda _, x: x / 512)
    yield from_normal("outliers", sizes, _with_outliers)
    yield Recipe("NaN and infinities", few_rows, partial(not_finite, (np.nan, np.inf, -np.inf)))
    yield from_normal(
        "huge", sizes, lambda d, x: x * 2.0 ** (d.dtype.max_exponent - 3), is_extreme=True
    )
    yield from_normal(
        "subnormal", sizes, lambda d, x: x * d.dtype.smallest_normal / 8, is_extreme=True
    )


def _constant(draw: Draw) -> Iterator[Operands]:
    """Rows whose squares do not sum exactly, so that a one-pass variance can be negative."""
    drawn = draw.random.choice([-1, 1], _CONSTANTS) * 10 ** draw.random.uniform(-1, 4, _CONSTANTS)
    return constant_lines(draw, np.concatenate([[3, 0.1, 1234], drawn]))


def _nearly_constant(draw: Draw) -> Iterator[Operands]:
    """One element is a step above the rest. No other 16-bit row makes a variance cancel badly."""
    dtype, n, count = draw.dtype, draw.sizes.n, _CONSTANTS // 4
    bits = dtype.round(draw.random.uniform(100, 2000, count))
    lines = np.repeat(dtype.values(bits)[:, None], n, axis=1)
    lines[np.arange(count), spread(n, count)] = dtype.values(bits + 1)
    one_hot = np.eye(1, n, n // 2) * 100  # This gives a norm's largest possible output.
    return draw.among_normal(np.concatenate([lines, one_hot]))


def _large(draw: Draw, x: Doubles) -> Doubles:
    """Values far past f16's range, unless the dtype is f16. Their squares still sum in float32."""
    return np.ldexp(x, min(40, draw.dtype.max_exponent - 4))


def _offset(draw: Draw) -> float:
    return min(40000, 2.0**draw.dtype.fraction_width)


def _slightly_offset(draw: Draw) -> Iterator[Operands]:
    """The largest offset at which a serial sum still resolves the spread.

    At the larger `_offset`, a long line's bound allows any result. At this one, a variance that
    cancels shows in the statistics of the errors.
    """
    offset = min(_offset(draw), 2**22 / draw.sizes.n)
    return ((offset + draw.normal()[0],) for _ in draw.random_calls)


def _offset_steps(draw: Draw, x: Doubles) -> Doubles:
    return np.broadcast_to(_offset(draw) + np.arange(draw.sizes.n) % 4, x.shape)


def _with_outliers(draw: Draw, x: Doubles) -> Doubles:
    """Outliers whose squares overflow f16."""
    scales = np.where(draw.random.random(x.shape) < 0.02, 2000, 1)
    x[:, 0, -1], scales[:, 0, -1] = 1, 2000
    return x * scales


def _norm(
    name: str, estimate: Callable[..., Estimate], weighted: Callable[..., Any], *optional: str
) -> Op:
    """Without weights, the bounds are worked out by hand and the result is correctly rounded."""
    centred = estimate is _layer_norm
    interface = row_interface(
        name,
        operands={"x": Operand("batch, m, n")} | dict.fromkeys(optional, Operand("n")),
        settings=(AXIS, EPS, *(Setting(each, False) for each in optional)),
    )
    recipes, general = partial(_norm_recipes, centred=centred), derived(interface, weighted)

    def weighted_recipes(sizes: Sizes) -> Iterator[Recipe]:
        yield from general.recipes(trimmed(sizes))
        for recipe in recipes(sizes):
            if recipe.name not in {each.name for each in general.recipes(sizes)}:
                yield for_first_operand(recipe)

    version = 2  # It stands for both declarations, so raise it when `derived` changes too.
    return Op(
        interface, version=version, aliases={name.replace("_", ""): name}, estimate=estimate,
        precise=by_element(partial(_precise_norm, centred=centred)), recipes=recipes,
        reduces_lines=True,
        with_optional_operands=replace(general, version=version, recipes=weighted_recipes),
    )  # fmt: skip


OPS = (
    _norm("layer_norm", _layer_norm, _weighted_layer_norm, "weight", "bias"),
    _norm("rms_norm", _rms_norm, _weighted_rms_norm, "weight"),
)
