"""`kernels`: list the catalogue."""

from ..catalogue import CATALOGUE, Kernel


def kernels() -> list[Kernel]:
    """Every kernel in the catalogue."""
    return list(CATALOGUE.values())
