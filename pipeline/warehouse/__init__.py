"""The data folder: append-only facts, and the references and tables derived from them."""

from .facts import Facts
from .run import Run
from .store import Warehouse
from .writer import RunWriter

__all__ = ["Facts", "Run", "RunWriter", "Warehouse"]
