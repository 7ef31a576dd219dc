"""The ML ops. Each is one `Op` declaration, from which its keys, cases and references follow."""

from . import activations, add_and_concat, attention, matmul, norms, rope, softmax
from .derived.declaration import VERSION
from .op import Op

_MODULES = (matmul, softmax, norms, activations, add_and_concat, rope, attention)
OPS: dict[str, Op] = {op.name: op for module in _MODULES for op in module.OPS}


def versions() -> dict[str, int]:
    """Each op's current version. Every user's op has that of `@`, the sign in its spelling."""
    return {name: op.version for name, op in OPS.items()} | {"@": VERSION}
