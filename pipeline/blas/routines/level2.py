"""BLAS level 2: a matrix and vectors."""

from dataclasses import replace

import numpy as np

from ...arrays.metrics import BACKWARD, FORWARD, Equation, Exact
from ...floats import Doubles
from .operands import Matrix, Symmetric, Triangular, Vector
from .routine import Routine
from .scalars import ALPHA, BETA, DIAG, LAYOUT, TRANS, UPLO, Size

M, N = Size("m"), Size("n")
X, Y = Vector("x", times="alpha"), Vector("y", times="alpha")
NEW_X, NEW_A = Vector("x", role="inout"), Symmetric("a", role="inout")


def op(matrix: Doubles, trans: str) -> Doubles:
    return matrix if trans == "N" else matrix.T


def product(left: Doubles, right: Doubles) -> tuple[Doubles, Doubles]:
    """A matrix times a matrix or vector, and the same product of their absolute values.

    A product of two float32s is exact in float64, so a sum of n is off by under n 2^-53 of the
    second result. That is 2^-30 of what a threshold of 1 allows. Unoptimised, einsum calls no BLAS.
    """
    subscripts = "ip,p->i" if right.ndim == 1 else "ip,pj->ij"
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    return np.einsum(subscripts, left, right), np.einsum(subscripts, abs(left), abs(right))


def solve(triangle: Doubles, right: Doubles) -> Doubles:
    """Solve `triangle` X = `right` by substitution, which never multiplies by the zero triangle."""
    if np.triu(triangle, 1).any():
        return solve(np.tril(triangle[::-1, ::-1]), right[::-1])[::-1]
    solution = np.array(right, order="C")
    for i, row in enumerate(triangle):
        solution[i] = (solution[i] - np.einsum("p,p...->...", row[:i], solution[:i])) / row[i]
    return solution


def scaled_sum(
    alpha: float,
    total: Doubles,
    abs_sum: Doubles,
    old: Doubles,
    terms: int,
    weights: tuple[int, int],
) -> Exact:
    """alpha * `total` + `old`. In the bound, the two parts are multiplied by the two `weights`.

    A term is rounded once as a product, once when alpha scales it, and in up to `terms` additions.
    """
    abs_new, abs_old = abs(alpha) * abs_sum, abs(old)
    bound = weights[0] * abs_new + weights[1] * abs_old
    return Exact(alpha * total + old, bound, abs_sum=abs_new + abs_old, roundings=terms + 2)


def _sger(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    abs_sum = abs(update) + abs(a)
    return Exact(update + a, abs_sum, abs_sum=abs_sum, roundings=3)


def _ssyr2(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    abs_sum = abs(update) + abs(update.T) + abs(a)
    return Exact(update + update.T + a, abs_sum, abs_sum=abs_sum, roundings=4)


def _ssymv(n: int, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    return scaled_sum(alpha, *product(a, x), beta * y, n, weights=(n + 2, 2))


def _strmv(trans: str, a: Doubles, x: Doubles) -> Exact:
    total, abs_sum = product(op(a, trans), x)
    return Exact(total, (len(x) + 1) * abs_sum, abs_sum=abs_sum, roundings=max(1, len(x)))


def _sgemv(trans: str, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    return scaled_sum(alpha, *product(op(a, trans), x), beta * y, len(x), weights=(len(x) + 1, 1))


def _strsv(trans: str, a: Doubles, x: Doubles) -> Equation:
    return Equation(
        # One more rounding, since a library may multiply by the diagonal's reciprocal.
        lambda solution: replace(_strmv(trans, a, solution), roundings=len(x) + 1),
        x,
        solution=lambda: solve(op(a, trans), x),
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
        # Unlike sgemm, sgemv does not scale its output when the sums are empty.
        is_idle=lambda s: 0 in (s["m"], s["n"]),
    ),
    Routine(
        "strsv", (LAYOUT, UPLO, TRANS, DIAG, N, Triangular("a", solvable=True), NEW_X),
        _strsv, BACKWARD, 3, skips_zeros=True,
    ),
)  # fmt: skip
