"""`Sizes`: the length of each named dimension in one call of an op."""

from collections.abc import Callable, Iterator, Mapping

BATCH = "batch"

_ALIGNMENTS = tuple(2**power for power in range(9))


class Sizes(Mapping[str, int]):
    """The batch comes first, and then the op's dimensions in the order of a key's shape."""

    def __init__(self, batch: int = 1, **dimensions: int) -> None:
        self._lengths = {BATCH: batch, **dimensions}

    def __getitem__(self, name: str) -> int:
        return self._lengths[name]

    def __getattr__(self, name: str) -> int:
        if name.startswith("_") or name not in self._lengths:
            raise AttributeError(f"there is no dimension named {name}")
        return self._lengths[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lengths)

    def __len__(self) -> int:
        return len(self._lengths)

    def __hash__(self) -> int:
        return hash(tuple(self._lengths.values()))

    def __repr__(self) -> str:
        return f"{self.shape} batch {self.batch}"

    @property
    def shape(self) -> str:
        """The sizes as a key spells them, without the batch."""
        return "x".join(str(length) for name, length in self.items() if name != BATCH)

    def but(self, **changes: int) -> "Sizes":
        return Sizes(**self._lengths | changes)


#: Whether an op and a candidate both accept these sizes.
Fits = Callable[[Sizes], bool]


def nearest(wanted: Sizes, known_to_fit: Sizes, fits: Fits) -> Sizes:
    """Round each size in turn up to a multiple that fits. If none does, keep the known size."""
    if fits(wanted):
        return wanted
    sizes = known_to_fit
    for name, length in wanted.items():
        tries = (sizes.but(**{name: -(-length // step) * step}) for step in _ALIGNMENTS)
        sizes = next(filter(fits, tries), sizes)
    return sizes
