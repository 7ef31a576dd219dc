"""The ML ops. Each is one `Op` declaration, from which its keys, cases and references follow."""

from . import activations, add_and_concat, matmul, reductions

_SHIPPED = [
    matmul.MATMUL,
    reductions.SOFTMAX,
    reductions.LAYER_NORM,
    reductions.RMS_NORM,
    activations.SILU,
    activations.GELU,
    add_and_concat.ADD,
    add_and_concat.CONCAT,
]
OPS = {op.name: op for op in _SHIPPED}


def versions() -> dict[str, int]:
    return {name: op.version for name, op in OPS.items()}
