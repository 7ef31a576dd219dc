"""BLAS level 2: a matrix and vectors."""

import numpy as np

from ..floats.bits import Doubles
from .metrics import BACKWARD, FORWARD, Equation, Exact, product
from .operands import Matrix, Symmetric, Triangular, Vector
from .routine import Routine
from .scalars import ALPHA, BETA, DIAG, LAYOUT, TRANS, UPLO, Size

M, N = Size("m"), Size("n")
X, Y = Vector("x", times="alpha"), Vector("y", times="alpha")
NEW_X, NEW_A = Vector("x", role="inout"), Symmetric("a", role="inout")


def op(matrix: Doubles, trans: str) -> Doubles:
    return matrix.T if trans == "T" else matrix


def _sger(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    return Exact(update + a, abs(update) + abs(a))


def _ssyr2(alpha: float, x: Doubles, y: Doubles, a: Doubles) -> Exact:
    update = alpha * np.multiply.outer(x, y)
    return Exact(update + update.T + a, abs(update) + abs(update.T) + abs(a))


def _ssymv(n: int, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    total, size = product(a, x)
    return Exact(alpha * total + beta * y, (n + 2) * abs(alpha) * size + 2 * abs(beta * y))


def _strmv(trans: str, a: Doubles, x: Doubles) -> Exact:
    total, size = product(op(a, trans), x)
    return Exact(total, (len(x) + 1) * size)


def _sgemv(trans: str, alpha: float, a: Doubles, x: Doubles, beta: float, y: Doubles) -> Exact:
    total, size = product(op(a, trans), x)
    return Exact(alpha * total + beta * y, (len(x) + 1) * abs(alpha) * size + abs(beta * y))


def _strsv(trans: str, a: Doubles, x: Doubles) -> Equation:
    return Equation(lambda solution: _strmv(trans, a, solution), x)


ROUTINES = (
    Routine(
        "sger",
        (LAYOUT, M, N, ALPHA, Vector("x", "m", times="alpha"), Y, Matrix("a", "m", role="inout")),
        _sger, FORWARD, 2,
    ),
    Routine(
        "ssyr", (LAYOUT, UPLO, N, ALPHA, X, NEW_A),
        lambda alpha, x, a: _sger(alpha, x, x, a), FORWARD, 2,
    ),
    Routine("ssyr2", (LAYOUT, UPLO, N, ALPHA, X, Y, NEW_A), _ssyr2, FORWARD, 2),
    Routine(
        "ssymv",
        (
            LAYOUT, UPLO, N, ALPHA, Symmetric("a", times="alpha"), X,
            BETA, Vector("y", role="inout", times="beta"),
        ),
        _ssymv, FORWARD, 2,
    ),
    Routine("strmv", (LAYOUT, UPLO, TRANS, DIAG, N, Triangular("a"), NEW_X), _strmv, FORWARD, 2),
    Routine(
        "sgemv",
        (
            LAYOUT, TRANS, M, N, ALPHA, Matrix("a", "m", "n", times="alpha"),
            Vector("x", lambda s: s["m" if s["trans"] == "T" else "n"], times="alpha"), BETA,
            Vector("y", lambda s: s["n" if s["trans"] == "T" else "m"], role="inout", times="beta"),
        ),
        _sgemv, FORWARD, 4,
        # Unlike sgemm, it does not scale its output when the sums are empty.
        is_idle=lambda s: 0 in (s["m"], s["n"]),
    ),
    Routine(
        "strsv", (LAYOUT, UPLO, TRANS, DIAG, N, Triangular("a", solvable=True), NEW_X),
        _strsv, BACKWARD, 3,
    ),
)  # fmt: skip
