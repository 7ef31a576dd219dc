"""The data folder: facts that only grow, and what is derived from them."""

from .run import Run
from .store import Warehouse
from .writer import RunWriter

__all__ = ["Run", "RunWriter", "Warehouse"]
