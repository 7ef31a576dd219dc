"""What a run is made of: batches of lanes, and the provenance that says where they came from."""

from .batch import MAX_ARITY, Lanes, Signature, rebatch
from .provenance import Provenance

__all__ = ["MAX_ARITY", "Lanes", "Provenance", "Signature", "rebatch"]
