"""BLAS level 2: a matrix and vectors."""

from dataclasses import replace

import numpy as np

from ...arrays.metrics import BACKWARD, FORWARD, Equation, Exact, product, substituted
from ...floats import Doubles
from .operands import Matrix, Symmetric, Triangular, Vector
from .routine import Routine
from .scalars import ALPHA, BETA, DIAG, LAYOUT, TRANS, UPLO, Size

M, N = Size("m"), Size("n")
X, Y = Vector("x", times="alpha"), Vector("y", times="alpha")
NEW_X, NEW_A = Vector("x", role="inout"), Symmetric("a", role="inout")


def op(matrix: Doubles, trans: str) -> Doubles:
    return matrix if trans == "N" else matrix.T


def scaled_sum(
    alpha: float, total: Doubles, size: Doubles, old: Doubles, terms: int, weights: tuple[int, int]
) -> Exact:
    """alpha `total` + `old`. The bound gives the two their `weights`.

    A term is rounded as a product, by alpha, and by up to `terms` additions.
    """
    new_size, old_size = abs(alpha) * size, abs(old)
    bound = weights[0] * new_size + weights[1] * old_size
    return Exact(alpha * total + old, bound, size=new_size + old_size, roundings=terms + 2)


def _sger(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    size = abs(update) + abs(a)
    return Exact(update + a, size, size=size, roundings=3)


def _ssyr2(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    size = abs(update) + abs(update.T) + abs(a)
    return Exact(update + update.T + a, size, size=size, roundings=4)


def _ssymv(n: int, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    return scaled_sum(alpha, *product(a, x), beta * y, n, weights=(n + 2, 2))


def _strmv(trans: str, a: Doubles, x: Doubles) -> Exact:
    total, size = product(op(a, trans), x)
    return Exact(total, (len(x) + 1) * size, size=size, roundings=max(1, len(x)))


def _sgemv(trans: str, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    return scaled_sum(alpha, *product(op(a, trans), x), beta * y, len(x), weights=(len(x) + 1, 1))


def _strsv(trans: str, a: Doubles, x: Doubles) -> Equation:
    return Equation(
        # One more rounding, since a library may multiply by the diagonal's reciprocal.
        lambda solution: replace(_strmv(trans, a, solution), roundings=len(x) + 1),
        x,
        solution=lambda: substituted(op(a, trans), x),
    )


ROUTINES = (
    Routine(
        "sger",
        (LAYOUT, M, N, ALPHA, Vector("x", "m", times="alpha"), Y, Matrix("a", "m", role="inout")),
        _sger, FORWARD, 2, skips_zeros=True,
    ),
    Routine(
        "ssyr", (LAYOUT, UPLO, N, ALPHA, X, NEW_A),
        lambda alpha, x, a: _sger(alpha, x, x, a), FORWARD, 2, skips_zeros=True,
    ),
    Routine("ssyr2", (LAYOUT, UPLO, N, ALPHA, X, Y, NEW_A), _ssyr2, FORWARD, 2, skips_zeros=True),
    Routine(
        "ssymv",
        (
            LAYOUT, UPLO, N, ALPHA, Symmetric("a", times="alpha"), X,
            BETA, Vector("y", role="inout", times="beta"),
        ),
        _ssymv, FORWARD, 2,
    ),
    Routine(
        "strmv", (LAYOUT, UPLO, TRANS, DIAG, N, Triangular("a"), NEW_X),
        _strmv, FORWARD, 2, skips_zeros=True,
    ),
    Routine(
        "sgemv",
        (
            LAYOUT, TRANS, M, N, ALPHA, Matrix("a", "m", "n", times="alpha"),
            Vector("x", lambda s: s["n" if s["trans"] == "N" else "m"], times="alpha"), BETA,
            Vector("y", lambda s: s["m" if s["trans"] == "N" else "n"], role="inout", times="beta"),
        ),
        _sgemv, FORWARD, 4,
        # Unlike sgemm, it does not scale its output when the sums are empty.
        is_idle=lambda s: 0 in (s["m"], s["n"]),
    ),
    Routine(
        "strsv", (LAYOUT, UPLO, TRANS, DIAG, N, Triangular("a", solvable=True), NEW_X),
        _strsv, BACKWARD, 3, skips_zeros=True,
    ),
)  # fmt: skip
