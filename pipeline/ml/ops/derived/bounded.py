"""`Bounded`: a float64 array that also knows how far float32 arithmetic could be from it.

A reference is run on these arrays. Each NumPy function has a rule, which computes the value, adds
the error of that step, and carries on the errors of its operands. The same analysis, scaled by
2^-29, bounds the error of the float64 value itself.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from ....exceptions import InputError
from ....floats import Doubles, Mask
from ..op import Context

Rule = TypeVar("Rule", bound=Callable[..., Any])

#: The flags of an element. Whatever is computed from an element inherits its flags.
#: Undefined: the formula gave 0/0 or the like, or overflowed float64, so any output is accepted.
UNDEFINED = 1
#: The element is 0 because its whole line was masked. A kernel may give NaN, if it always does.
MASKED = 2
#: An infinity took part in a way that a kernel may turn into a NaN.
MAY_BE_NAN = 4

MOST_ELEMENTS = 2**26

_RULES: dict[str, Callable[..., Any]] = {}


class Errors(NamedTuple):
    """Arrays that broadcast to the value's shape, or None for zero. The unit is 2^-23."""

    #: The largest error of careful float32 arithmetic, with the allowed roundings to 16 bits.
    worst: Any = None
    #: The root mean square of the float32 errors. It is computed only for random operands.
    typical: Any = None
    #: The mean square of the 16-bit roundings' errors, which are taken to be independent.
    variance: Any = None
    flags: Any = None


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Register what the NumPy or SciPy functions of these names do to a `Bounded`."""

    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


class Bounded(NDArrayOperatorsMixin):
    def __init__(self, value: Any, context: Context, errors: Errors | None = None) -> None:
        self.value: Doubles = np.asarray(value, np.float64)
        self.context, self.errors = context, errors or Errors()
        #: Whether NumPy would have made this a view of another array.
        self.is_view = False

    @functools.cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value).all())

    def spread(self, errors: Any) -> NDArray[Any]:
        """One of the `errors`, at the value's shape."""
        return np.broadcast_to(np.uint8(0) if errors is None else errors, self.shape)

    def flagged(self, where: Mask | np.bool_, flag: int) -> "Bounded":
        if not where.any():
            return self
        flags = either([self.errors.flags, where * np.uint8(flag)])
        return Bounded(self.value, self.context, self.errors._replace(flags=flags))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__":
            _refuse(f"{ufunc.__name__}.{method}")
        if options:
            raise InputError(
                f"a reference cannot give `{min(options)}` to {ufunc.__name__}. "
                f"To add to a plain array, write `total = total + x`"
            )
        return _apply(ufunc.__name__, *operands)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any, options: Any
    ) -> Any:
        return _apply(function.__name__, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        """`x.sum(0)` is `np.sum(x, 0)`, and so on."""
        if name in ("shape", "ndim", "size"):
            return getattr(self.value, name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a NumPy array has no attribute {name!r}")
        if name in ("T", "mT"):
            return np.transpose(self) if name == "T" else np.swapaxes(self, -1, -2)
        if name in ("astype", "dtype", "view"):
            raise InputError(
                f"a reference has no `{name}`, since it is always computed precisely. "
                f"To allow a rounding to the key's dtype, use ops.may_round"
            )
        if name in ("reshape", "transpose"):
            return lambda *axes: _apply(name, self, axes[0] if len(axes) == 1 else axes or None)
        return functools.partial(_apply, name, self)

    def __getitem__(self, index: Any) -> Any:
        return _apply("getitem", self, index)

    def __setitem__(self, index: Any, values: Any) -> None:
        _apply("setitem", self, index, values)

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            "a reference cannot turn its operands into plain numbers or arrays, since their error "
            "bounds would be lost. Use NumPy's functions in place of `math`, np.where in place of "
            "`if` or a mask as an index, and np.stack or np.zeros_like(x) to build an array"
        )

    __bool__ = __float__ = __int__ = __index__ = __array__
    # `x += y` makes a new array, so it never changes an operand or a view.
    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__
    __iand__, __ior__ = NDArrayOperatorsMixin.__and__, NDArrayOperatorsMixin.__or__
    __ipow__ = NDArrayOperatorsMixin.__pow__


def _apply(name: str, /, *arguments: Any, **options: Any) -> Any:
    if name not in _RULES:
        _refuse(name)
    return _RULES[name](*arguments, **options)


def _refuse(name: str) -> NoReturn:
    known = ", ".join(sorted(_RULES.keys() - {"getitem", "setitem"}))
    raise InputError(f"ulpmap has no error bound for {name}. A reference may use: {known}")


def lifted(*operands: Any) -> list[Bounded]:
    """Make constants `Bounded` too. At least one of the operands must be so already."""
    context = next(each.context for each in operands if isinstance(each, Bounded))
    return [each if isinstance(each, Bounded) else constant(each, context) for each in operands]


def constant(given: Any, context: Context) -> Bounded:
    """A kernel may compute a constant in float32, in a few steps or as an exponential."""
    value = np.asarray(given, np.float64)
    is_inexact = (value.astype(np.float32) != value) & np.isfinite(value)
    if not is_inexact.any():
        return Bounded(value, context)
    size = np.where(is_inexact, np.abs(value), 1)
    worst = is_inexact * size * (4 + np.abs(np.log(size)))
    return Bounded(value, context, Errors(worst, worst if context.is_random else None))


def total(terms: Iterable[Any]) -> Any:
    """The sum of the terms that are not None, or None if all are."""
    return _combined(np.add, terms)


def either(flags: Iterable[Any]) -> Any:
    return _combined(np.bitwise_or, flags)


def _combined(function: np.ufunc, arrays: Iterable[Any]) -> Any:
    present = [each for each in arrays if each is not None]
    return functools.reduce(function, present) if present else None


def settled(result: Bounded, had_nan: Any, had_infinity: Any) -> Bounded:
    """Finish a step in which a NaN or an infinity took part or arose.

    The masks say, for each element of the result, whether its operands held one. A NaN or an
    infinity that the step made itself is undefined: it shows that the formula has no value there.
    """
    value = result.value
    is_special = had_nan | had_infinity | ~np.isfinite(value)
    errors = [
        each if each is None else np.where(is_special, np.nan_to_num(each, posinf=0), each)
        for each in result.errors[:3]
    ]
    is_new = (np.isnan(value) & ~had_nan) | (np.isinf(value) & ~had_infinity)
    cleaned = Bounded(value, result.context, Errors(*errors, result.errors.flags))  # type: ignore[call-arg]
    return cleaned.flagged(is_new, UNDEFINED)


def require_room(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_ELEMENTS:
        raise InputError(
            f"expected a reference's arrays to have at most {MOST_ELEMENTS:,} elements; found "
            f"{'x'.join(map(str, shape))}. Declare more dimensions `independent`, or use a loop"
        )
