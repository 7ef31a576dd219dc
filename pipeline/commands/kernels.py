"""`kernels`: list the catalogue."""

from ..catalogue import Catalogue, Define, Kernel


def kernels(*, dtype: object = None, define: Define = None) -> list[Kernel]:
    """Every kernel of one format, with the user's own. Only a narrow format has the casts."""
    return list(Catalogue.of(dtype, define).kernels.values())
