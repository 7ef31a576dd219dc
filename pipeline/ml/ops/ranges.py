"""The sizes at which a key with a range is tried, and the buckets in which it is timed."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from .sizes import Fits, Sizes

if TYPE_CHECKING:
    from .key import Key

_SAMPLED_LENGTHS = 8
_POWERS_OF_TWO = tuple(2**power for power in range(31))
#: Lengths up to this are also tried beside the upper ends of the other ranges.
_SHORT = 65
#: Each bucket ends at a power of this.
_BUCKET_RATIO = 8
#: How far a length may move to meet a constraint, such as `m % 64 == 0`.
_MOST_SHIFT = 256


def ranged_dimensions(key: Key) -> list[str]:
    return [name for name, lengths in key.ranges.items() if len(lengths) > 1]


def ends(key: Key, fits: Fits) -> list[Sizes]:
    """The sizes that fit nearest to each corner of the key's ranges, with the largest first.

    There are none if nothing fits.
    """
    if not key.is_range:
        return [key.sizes] * fits(key.sizes)
    names, found = ranged_dimensions(key), []
    for corner in itertools.product((-1, 0), repeat=len(names)):
        lengths = {name: key.ranges[name][end] for name, end in zip(names, corner, strict=True)}
        inward = _inward(key.ranges[names[0]], lengths[names[0]])
        found.append(_near(key, names[0], inward, key.sizes.but(**lengths), fits))
    return list(dict.fromkeys(filter(None, found)))


def sample(key: Key, fits: Fits, tiles: Iterable[int] = ()) -> list[Sizes]:
    """Sizes on both sides of each tile's edge, and a seeded sample. `tiles` adds to the edges."""
    edges = {edge + step for edge in (*_POWERS_OF_TWO, *tiles) for step in (-1, 0, 1)}
    found = []
    for name in ranged_dimensions(key):
        first, last = key.ranges[name][0], key.ranges[name][-1]
        # In attention, these are a prompt, a step of decoding, and a few tokens after a long cache.
        tries = [
            (length, others)
            for length in sorted({first, last, *(n for n in edges if first <= n <= last)})
            for others in (_alike(key, length), _alike(key, 1), *[key.sizes] * (length <= _SHORT))
        ]
        random = np.random.default_rng(zlib.crc32(f"{key.shape} {name}".encode()))
        for even, by_powers in random.random((_SAMPLED_LENGTHS // 2, 2)):
            for length in (first + (last - first) * even, first * (last / first) ** by_powers):
                others = {n: int(random.integers(r[0], r[-1] + 1)) for n, r in key.ranges.items()}
                tries.append((int(length), Sizes(**others)))
        found += [_near(key, name, _around(length), others, fits) for length, others in tries]
    return list(dict.fromkeys(filter(None, found)))


def buckets(key: Key, fits: Fits) -> dict[int, Sizes]:
    """For each bucket of the first range, its last length and the sizes at which it is timed."""
    name = ranged_dimensions(key)[0]
    timed = {
        each[-1]: _near(key, name, _inward(each, each[-1]), key.sizes, fits)
        for each in _buckets(key)
    }
    return {last: sizes for last, sizes in timed.items() if sizes}


def bucket_shape(key: Key, last: int) -> str:
    """The part of the key's shape that a bucket covers."""
    (lengths,) = (each for each in _buckets(key) if each[-1] == last)
    return re.sub(
        r"\d+\.\.\d+", f"{lengths[0]}..{last}" if lengths[1:] else str(last), key.shape, count=1
    )


def _buckets(key: Key) -> list[range]:
    lengths = key.ranges[ranged_dimensions(key)[0]]
    starts = (_BUCKET_RATIO**power + 1 for power in range(11))
    edges = sorted({lengths.start, *(each for each in starts if each in lengths), lengths.stop})
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def _near(key: Key, name: str, lengths: Iterable[int], others: Sizes, fits: Fits) -> Sizes | None:
    """The first sizes in the key that fit as `name` takes these lengths. `others` come first."""
    tries = (
        sizes
        for length in lengths
        for sizes in dict.fromkeys(
            rest.but(**{name: length})
            for rest in (others, _alike(key, length), key.sizes, _alike(key, 1))
        )
    )
    return next((sizes for sizes in tries if key.contains(sizes) and fits(sizes)), None)


def _around(length: int) -> list[int]:
    return [length + shift for shift in sorted(range(-_MOST_SHIFT, _MOST_SHIFT + 1), key=abs)]


def _inward(lengths: range, end: int) -> Iterator[int]:
    """From one end of a range, the lengths at which a constraint is likely to begin to hold."""
    yield end
    step = _MOST_SHIFT * (len(lengths) // _MOST_SHIFT**2 + 1)
    multiples = range(lengths.start // step * step, lengths.stop + step, step)
    likely = {*_around(end), *range(4 * _MOST_SHIFT), *(n + d for n in multiples for d in (-1, 0))}
    yield from sorted((n for n in likely if n in lengths), key=lambda n: abs(n - end))


def _alike(key: Key, length: int) -> Sizes:
    """Each size as near to `length` as its range allows."""
    return Sizes(**{name: min(max(length, r[0]), r[-1]) for name, r in key.ranges.items()})
