"""BLAS level 3: matrices."""

from dataclasses import replace

import numpy as np

from ...arrays.metrics import BACKWARD, FORWARD, Equation, Exact
from ...floats import Doubles
from .level2 import M, N, op, product, scaled_sum, solve
from .operands import Matrix, Operand, Symmetric, Triangular
from .routine import Routine
from .scalars import ALPHA, BETA, DIAG, LAYOUT, SIDE, TRANS, UPLO, Scalar, Scalars, Size

K = Size("k")
TRANSA, TRANSB = replace(TRANS, name="transa"), replace(TRANS, name="transb")
A, B = (Matrix(name, "n", "k", transposed_by="trans", times="alpha") for name in "ab")
RIGHT_B = Matrix("b", "k", "n", transposed_by="transb", times="alpha")
NEW_B = Matrix("b", "m", "n", role="inout", times="alpha")
NEW_C = Matrix("c", "m", "n", role="inout", times="beta")
HALF_C = Symmetric("c", role="inout", times="beta")


def _order(scalars: Scalars) -> int:
    """The order of the square matrix, which multiplies an m by n one from the left or right."""
    return int(scalars["m" if scalars["side"] == "L" else "n"])


def _identity_cases(sizes: str, fixed: str) -> dict[str, str]:
    """1024.5 needs 11 fraction bits, and TF32 has 10. A library may use TF32 at some sizes."""
    return {
        f"identity of order {order}": ",".join([*(f"{size}={order}" for size in sizes), fixed])
        for order in (1, 16, 64, 256)
    }


def _update(alpha: float, left: Doubles, right: Doubles, beta: float, c: Doubles) -> Exact:
    terms = len(right)
    return scaled_sum(alpha, *product(left, right), beta * c, terms, weights=(terms + 1, 1))


def _sgemm(
    transa: str, transb: str, alpha: float, a: Doubles, b: Doubles, beta: float, c: Doubles
) -> Exact:
    return _update(alpha, op(a, transa), op(b, transb), beta, c)


def _ssyrk(trans: str, alpha: float, a: Doubles, beta: float, c: Doubles) -> Exact:
    return _update(alpha, op(a, trans), op(a, trans).T, beta, c)


def _ssymm(side: str, alpha: float, a: Doubles, b: Doubles, beta: float, c: Doubles) -> Exact:
    return _update(alpha, a, b, beta, c) if side == "L" else _update(alpha, b, a, beta, c)


def _ssyr2k(
    trans: str, k: int, alpha: float, a: Doubles, b: Doubles, beta: float, c: Doubles
) -> Exact:
    total, abs_ab = product(op(a, trans), op(b, trans).T)
    bound = abs(alpha) * ((k + 3) * abs_ab + (k + 2) * abs_ab.T) + 3 * abs(beta * c)
    abs_sum = abs(alpha) * (abs_ab + abs_ab.T) + abs(beta * c)
    return Exact(alpha * (total + total.T) + beta * c, bound, abs_sum=abs_sum, roundings=2 * k + 2)


def _strmm(side: str, transa: str, alpha: float, a: Doubles, b: Doubles) -> Exact:
    return replace(_ssymm(side, alpha, op(a, transa), b, 0, np.zeros_like(b)), roundings=len(a) + 1)


def _strsm(side: str, transa: str, alpha: float, a: Doubles, b: Doubles) -> Equation:
    # At alpha = 0, A is not read and the answer is 0. Any X would solve 0 X = 0.
    system = a if alpha else np.eye(len(a))
    op_a, right = op(system, transa), alpha * b
    return Equation(
        # Two more roundings than a plain product: a diagonal element's reciprocal, and alpha.
        lambda solution: replace(_strmm(side, transa, 1, system, solution), roundings=len(a) + 2),
        right,
        solution=lambda: solve(op_a, right) if side == "L" else solve(op_a.T, right.T).T,
    )


def _triangular(*, solvable: bool) -> tuple[Scalar | Operand, ...]:
    a = Triangular("a", _order, _order, times="alpha", solvable=solvable)
    return (LAYOUT, SIDE, UPLO, TRANSA, DIAG, M, N, ALPHA, a, NEW_B)


ROUTINES = (
    Routine(
        "sgemm",
        (
            LAYOUT, TRANSA, TRANSB, M, N, K, ALPHA,
            Matrix("a", "m", "k", transposed_by="transa", times="alpha"), RIGHT_B, BETA, NEW_C,
        ),
        _sgemm, FORWARD, 1,
        directed={
            **_identity_cases("mnk", "beta=0,a=1024.5,b=identity"),
            "cancellation": "k=3,beta=0,a=1e8:1:-1e8,b=1",
        },
    ),
    Routine(
        "sgemmtr",
        (
            LAYOUT, UPLO, TRANSA, TRANSB, N, K, ALPHA,
            Matrix("a", "n", "k", transposed_by="transa", times="alpha"), RIGHT_B, BETA, HALF_C,
        ),
        _sgemm, FORWARD, 1, directed=_identity_cases("nk", "beta=0,a=1024.5,b=identity"),
    ),
    Routine(
        "ssyrk", (LAYOUT, UPLO, TRANS, N, K, ALPHA, A, BETA, HALF_C), _ssyrk, FORWARD, 1,
        skips_zeros=True, directed=_identity_cases("nk", "beta=0,a=1024.5"),
    ),
    Routine(
        "ssymm",
        (
            LAYOUT, SIDE, UPLO, M, N, ALPHA, Symmetric("a", _order, _order, times="alpha"),
            Matrix("b", "m", "n", times="alpha"), BETA, NEW_C,
        ),
        _ssymm, FORWARD, 1, directed=_identity_cases("mn", "beta=0,a=identity,b=1024.5"),
    ),
    Routine(
        "ssyr2k", (LAYOUT, UPLO, TRANS, N, K, ALPHA, A, B, BETA, HALF_C), _ssyr2k, FORWARD, 1,
        skips_zeros=True, directed=_identity_cases("nk", "beta=0,a=1024.5,b=identity"),
    ),
    Routine(
        "strmm", _triangular(solvable=False), _strmm, FORWARD, 1, skips_zeros=True,
        directed=_identity_cases("mn", "a=identity,b=1024.5"),
    ),
    Routine(
        "strsm", _triangular(solvable=True), _strsm, BACKWARD, 5, skips_zeros=True,
        directed=_identity_cases("mn", "a=identity,b=1024.5"),
    ),
)  # fmt: skip
