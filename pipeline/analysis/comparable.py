"""Whether two runs can be compared: a kernel's name must mean the same function in both."""

from collections.abc import Collection

from ..exceptions import InputError
from ..warehouse import Run


def require_comparable(first: Run, second: Run, kernels: Collection[str] = ()) -> None:
    """Refuse runs of different formats, or with two definitions of a kernel that both have.

    If `kernels` names any, only their definitions matter.
    """
    if first.dtype != second.dtype:
        raise InputError(
            f"expected runs of one dtype; found {first.dtype.name} and {second.dtype.name}, whose "
            "bits cannot be compared"
        )
    sides = [dict(run.provenance.definitions) for run in (first, second)]
    for name in sorted(first.arities.keys() & second.arities.keys()):
        ours, theirs = (side.get(name) for side in sides)
        if ours != theirs and (name in kernels or not kernels):
            found = (_meaning(run, name) for run in (first, second))
            raise InputError(
                f"expected one definition of {name} in both runs; found {' and '.join(found)}. "
                "Choose the other kernels with --kernel."
            )


def _meaning(run: Run, name: str) -> str:
    if text := dict(run.provenance.definitions).get(name):
        return repr(text)
    return "the shipped kernel" if name in run.known_kernels else "none"
