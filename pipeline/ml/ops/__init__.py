"""The ML ops. Each is one `Op` declaration, from which its keys, cases and references follow."""

from . import activations, add_and_concat, matmul, reductions
from .op import Op

_MODULES = (matmul, reductions, activations, add_and_concat)
OPS: dict[str, Op] = {op.name: op for module in _MODULES for op in module.OPS}


def versions() -> dict[str, int]:
    return {name: op.version for name, op in OPS.items()}
