"""BLAS level 1: vectors."""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays.metrics import DISTANCE, FORWARD, INDEX, Exact
from ...floats import Doubles, Mask
from .operands import Operand, Vector
from .routine import Routine
from .scalars import ALPHA, Choice, Real, Scalars, Size

N = Size("n", 4097)
X, Y = Vector("x"), Vector("y")
NEW_X, NEW_Y = Vector("x", role="inout"), Vector("y", role="inout")
# BLAS defines no negative stride for a routine that has only one vector.
ONLY_X = Vector("x", negative_stride=False)

# The values of h11, h21, h12 and h22 that each of srotm's flags implies. None means stored.
_IMPLIED = {
    -1: (None, None, None, None),
    0: (1, None, None, 1),
    1: (None, -1, 1, None),
    -2: (1, 0, 0, 1),
}


@dataclass(frozen=True)
class _Param(Operand):
    """srotm's five numbers: the flag, then the matrix by columns."""

    def shape(self, scalars: Scalars) -> tuple[int]:
        return (5,)

    def stored(self, scalars: Scalars) -> Mask:
        return np.array([True, *(value is None for value in _IMPLIED[scalars["flag"]])])

    def made_valid(self, values: Doubles, scalars: Scalars) -> Doubles:
        return np.array([scalars["flag"], *values[1:]], np.float64)

    def replaceable(self, scalars: Scalars) -> Mask:
        return self.stored(scalars) & (np.arange(5) > 0)

    def completed(self, values: Doubles, scalars: Scalars) -> Doubles:
        implied = [0, *(value or 0 for value in _IMPLIED[scalars["flag"]])]
        return np.where(self.stored(scalars), values, implied)


@dataclass(frozen=True)
class _NormVector(Vector):
    """snrm2's operand."""

    def made_exact(self, integers: Doubles, scalars: Scalars) -> Doubles:
        """Use 1 and 2, since a library may divide by any element to scale the sum.

        With no large element, one lost term shows even in the norm of a million elements.
        """
        return np.sign(integers) * np.where(abs(integers) > 4, 2, 1)


def _isamax(x: Doubles) -> int:
    """As in CBLAS, the index counts from 0, and is 0 for an empty vector.

    As in the reference BLAS, every comparison with NaN is false, so a NaN wins only at index 0.
    """
    return int(np.nanargmax(abs(x))) if len(x) and not np.isnan(x[0]) else 0


def _sum(terms: Doubles) -> float:
    """fsum is exact, but slow, and refuses opposite infinities. Integers do not need it."""
    is_plain = not np.isfinite(terms).all() or np.array_equal(terms, terms.astype(np.int32))
    return float(terms.sum()) if is_plain else math.fsum(terms)


def _sasum(n: int, x: Doubles) -> Exact:
    total = _sum(abs(x))
    return Exact(total, abs_sum=total, roundings=max(1, n))


def _snrm2(n: int, x: Doubles) -> Exact:
    """The square root halves the sum's relative error, which leaves room to scale each term."""
    norm = math.sqrt(_sum(x * x))
    return Exact(norm, abs_sum=norm, roundings=n + 4)


def _sdot(n: int, x: Doubles, y: Doubles) -> Exact:
    abs_sum = _sum(abs(x * y))
    return Exact(_sum(x * y), n * abs_sum, abs_sum=abs_sum, roundings=max(1, n))


def _combination(a: float, x: Doubles, b: float, y: Doubles) -> Exact:
    abs_sum = abs(a * x) + abs(b * y)
    return Exact(a * x + b * y, abs_sum, abs_sum=abs_sum, roundings=2)


def _srot(x: Doubles, y: Doubles, c: float, s: float) -> dict[str, Exact]:
    return {"x": _combination(c, x, s, y), "y": _combination(-s, x, c, y)}


def _srotm(x: Doubles, y: Doubles, param: Doubles) -> dict[str, Exact]:
    flag, h11, h21, h12, h22 = param
    if flag == -2:  # Nothing is multiplied, so a NaN in one vector does not reach the other.
        return {
            "x": _combination(1, x, 0, np.zeros_like(x)),
            "y": _combination(1, y, 0, np.zeros_like(y)),
        }
    return {"x": _combination(h11, x, h12, y), "y": _combination(h21, x, h22, y)}


def _rising_cases(operands: str) -> dict[str, str]:
    """Cases whose last element is the largest. In random data, losing that one seldom shows."""
    return {f"rising to {n}": f"n={n},{operands}" for n in (64, 67, 255, 1024, N.largest)}


ROUTINES = (
    Routine(
        "isamax", (N, ONLY_X), _isamax, INDEX, 0, returns="index",
        directed={
            "a tie": "n=2,x=3:3",
            "a tie of opposite signs": "n=3,x=1:-3:3",
            "ties in every work-group": "n=1025,x=1:2:0:-1:2:-3:3",
            "all zero": "n=70,x=-0.0:0",
            "the last by one step": "n=3,x=1:1:0x3f800001",
            **_rising_cases("x=ramp"),
        },
    ),
    Routine("scopy", (N, X, Vector("y", role="out")), lambda x: x, DISTANCE, 0),
    Routine("sswap", (N, NEW_X, NEW_Y), lambda x, y: {"x": y, "y": x}, DISTANCE, 0),
    Routine(
        "sscal", (N, ALPHA, Vector("x", role="inout", negative_stride=False)),
        lambda alpha, x: alpha * x, DISTANCE, 0,
        directed={
            "ties round to even": "n=2,alpha=1.5,x=0x3f800001:0x3f800003",
            "alpha one step over 1": "n=67,alpha=0x3f800001,x=1:-2",
            "alpha one step under 1": "n=67,alpha=0x3f7fffff,x=1:-2",
        },
    ),
    Routine(
        "sasum", (N, ONLY_X), _sasum, DISTANCE, 50, returns="real",
        directed={"huge": "n=2,x=1e38:-1e38", "tiny": "n=2,x=1e-37:-1e-37"},
    ),
    Routine(
        "snrm2", (N, _NormVector("x", negative_stride=False)), _snrm2, DISTANCE, 50,
        returns="real", ulp_when_exact=3,  # What OpenCL allows its sqrt.
        directed={
            "a square overflows": "n=1,x=1e20",
            "huge": "n=130,x=3e36:-4e36",
            "a square underflows": "n=1,x=1e-30",
            "tiny": "n=130,x=3e-30:-4e-30",
            "huge and tiny": "n=3,x=1e-30:1e30:1",
            "huge and tiny, strided": "n=3,incx=2,x=1e-30:1e30:1",
            "only the sum overflows": "n=5,x=1e19",
            "only the sum overflows, strided": "n=5,incx=2,x=1e19",
            "all zero": "n=3,x=0",
            "one huge element of many": "n=131135,x=1.2345678e30@70000",
        },
    ),
    Routine(
        "saxpy", (N, ALPHA, Vector("x", times="alpha"), NEW_Y),
        lambda alpha, x, y: _combination(alpha, x, 1, y), FORWARD, 1,
        # Fused, this is 2^-24; unfused, 0. Both are right.
        directed={"cancellation": "n=1,alpha=0x3f800800,x=0x3f800800,y=0xbf801000"},
    ),
    Routine(
        "sdot", (N, X, Y), _sdot, FORWARD, 1, returns="real",
        directed={"cancellation": "n=3,x=1e8:1:-1e8,y=1", **_rising_cases("x=ramp,y=ramp")},
    ),
    Routine("srot", (N, NEW_X, NEW_Y, Real("c"), Real("s")), _srot, FORWARD, 1),
    Routine(
        "srotm",
        (N, Choice("flag", tuple(_IMPLIED), passed=False), NEW_X, NEW_Y, _Param("param")),
        _srotm, FORWARD, 1,
    ),
)  # fmt: skip
