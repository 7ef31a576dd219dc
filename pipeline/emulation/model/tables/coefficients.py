"""Choosing each piece's integer coefficients, once the scheme is chosen.

For a given c1 and c2, each target allows a range of c0. A piece is exact if those ranges overlap,
and the size of the overlap is its *margin*. Only the few targets that are nearest to being missed
decide the margin, so a search looks only at those *tight* ones, and then checks the rest.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ....floats import Doubles
from .estimates import Estimate
from .packing import Integers
from .pieces import TERM_BITS, Pieces, Scheme
from .targets import Targets

#: The tightest target from above and from below is taken from each of this many parts of a piece.
_PARTS = 32
_MOST_CHECKS = 8


class Choice(NamedTuple):
    """One of each for every piece."""

    c1: Integers
    c2: Integers
    #: In units of the value. It is positive if the piece meets all the targets that were tried.
    margins: Doubles


@dataclass
class CoefficientSearch:
    #: A row for each piece.
    targets: Targets
    #: For each piece, what least squares says that c1 and c2 add across it.
    estimated: Doubles
    #: For each piece, the x of its tight targets. More are added as they are found.
    tight: Integers

    @classmethod
    def of(cls, targets: Targets, estimate: Estimate) -> Self:
        """The estimate must be of every x."""
        below, above = (estimate.residuals + side * estimate.widths / 2 for side in (-1, 1))
        return cls(targets, estimate.coefficients[:, 1:], _tightest(below, above))

    def rounded(self, scheme: Scheme) -> tuple[Integers, Integers]:
        return _on_grid(scheme, self.estimated, 0, 0)

    def best_near(self, scheme: Scheme, centres: Sequence[Doubles], reach: int) -> Choice | None:
        """The largest margins on the tight targets, with c2 up to `reach` from each centre.

        It is None if the scheme could overflow.
        """
        c2_steps = range(-reach, reach + 1) if scheme.degree > 1 else [0]
        steps = np.array([*itertools.product((0, -1, 1), c2_steps)]).T[..., None]
        tried = [_on_grid(scheme, centre, *steps) for centre in centres]
        c1, c2 = (np.concatenate(column) for column in zip(*tried, strict=True))
        if not scheme.has_room_for(c1, c2):
            return None
        pieces = np.arange(len(self.tight))
        tight = self.targets[pieces[:, None], self.tight]
        least, most = _allowed_c0(scheme, tight, c1, c2, self.tight)
        margins = _margins(scheme, least, most)
        best = margins.argmax(axis=0), pieces
        return Choice(c1[best], c2[best], margins[best])

    def checked(self, scheme: Scheme, centres: Sequence[Doubles], reach: int) -> Choice | None:
        """Like `best_near`, but a positive margin holds for all the piece's targets."""
        x = np.arange(1 << scheme.x_bits)
        for _ in range(_MOST_CHECKS):
            choice = self.best_near(scheme, centres, reach)
            if choice is None or (choice.margins > 0).mean() < 0.5:
                return choice and choice._replace(margins=np.minimum(choice.margins, 0))
            least, most = _allowed_c0(scheme, self.targets, choice.c1, choice.c2, x)
            margins = _margins(scheme, least, most)
            if np.array_equal(margins > 0, choice.margins > 0):
                break
            self.tight = np.hstack([self.tight, _tightest(least, most)])
        assert choice
        return choice._replace(margins=margins)

    def look_closer(self, scheme: Scheme) -> None:
        """Add the targets that are tight under a scheme."""
        x = np.arange(1 << scheme.x_bits)
        if choice := self.best_near(scheme, [self.estimated], reach=1):
            allowed = _allowed_c0(scheme, self.targets, choice.c1, choice.c2, x)
            self.tight = np.hstack([self.tight, _tightest(*allowed)])


def across_pieces(scheme: Scheme, choice: Choice) -> Doubles:
    """A choice in the units of an estimate, so that a finer search can start from it."""
    columns = choice.c1 * 2.0**scheme.linear_exponent, choice.c2 * 2.0**scheme.square_exponent
    return np.stack(columns, axis=1)


def rounded_pieces(scheme: Scheme, targets: Targets, estimate: Estimate) -> Pieces | None:
    """Pieces that are near their targets, with no search. None if the scheme could overflow."""
    c1, c2 = _on_grid(scheme, estimate.coefficients[:, 1:], 0, 0)
    if not scheme.has_room_for(c1, c2):
        return None
    slack = 2.0 ** (scheme.linear_exponent + scheme.fraction_bits - 2)
    return with_constants(scheme, targets, c1, c2, int(slack) if scheme.degree else 0)


def with_constants(
    scheme: Scheme, targets: Targets, c1: Integers, c2: Integers, slack: int = 0
) -> Pieces:
    """Add the c0 that miss few targets, or ones within `slack` of them that take fewer bits."""
    least, most = _allowed_c0(scheme, targets, c1, c2, np.arange(1 << scheme.x_bits))
    low, high = least.max(axis=1), most.min(axis=1)
    if len(inexact := np.flatnonzero(low > high)):
        # Give up the hardest targets, one from each side at a time, until the others agree.
        least, most = np.sort(least[inexact])[:, ::-1], np.sort(most[inexact])
        agreeing = np.arange(len(inexact)), (least <= most).argmax(axis=1)
        low[inexact], high[inexact] = least[agreeing], most[agreeing]
    limit = 1 << TERM_BITS - 1
    low, high = np.clip(low, -limit, limit), np.clip(high, -limit, limit)
    return Pieces(scheme, _on_coarsest_grid(low - slack, high + slack), c1, c2)


def _on_grid(
    scheme: Scheme, centre: Doubles, c1_step: Integers | int, c2_step: Integers | int
) -> tuple[Integers, Integers]:
    """Coefficients some steps from a centre. c1 makes up for c2, so that the piece's ends stay."""
    linear_unit, square_unit = 2.0**scheme.linear_exponent, 2.0**scheme.square_exponent
    c2 = np.rint(centre[:, 1] / square_unit) + c2_step
    c1 = np.rint((centre.sum(axis=1) - c2 * square_unit) / linear_unit) + c1_step
    limit = 2.0**TERM_BITS
    return np.clip(c1, -limit, limit).astype(np.int64), np.clip(c2, -limit, limit).astype(np.int64)


def _allowed_c0(
    scheme: Scheme, targets: Targets, c1: Integers, c2: Integers, x: Integers
) -> tuple[Integers, Integers]:
    """The least and the most c0 that each target allows."""
    terms, bits = scheme.terms(c1[..., None], c2[..., None], x), scheme.fraction_bits
    limit = 1 << TERM_BITS - bits  # Only an unknown target is beyond this.
    least = (np.maximum(targets.low, -limit) << bits) - terms
    return least, (np.minimum(targets.high, limit) + 1 << bits) - 1 - terms


def _margins(scheme: Scheme, least: Integers, most: Integers) -> Doubles:
    margins: Doubles = (most.min(axis=-1) + 1 - least.max(axis=-1)) / 2.0**scheme.fraction_bits
    return margins


def _tightest(least: Doubles | Integers, most: Doubles | Integers) -> Integers:
    pieces, length = least.shape
    parts = min(_PARTS, length)
    starts, shape = np.arange(0, length, length // parts), (pieces, parts, -1)
    return np.hstack(
        [starts + least.reshape(shape).argmax(axis=2), starts + most.reshape(shape).argmin(axis=2)]
    )


def _on_coarsest_grid(low: Integers, high: Integers) -> Integers:
    """A number in each range, such that as many low bits as possible are the same in all.

    Those bits need not be zero, since hardware adds one rounding bias to every piece.
    """
    chosen, spans = low, high - low
    for grid in (1 << bits for bits in range(1, TERM_BITS)):
        # Modulo the grid, each range is an arc of a circle. If all the arcs share a point, they
        # share the start of one of them.
        is_arc = spans < grid - 1
        starts = np.sort(low[is_arc] % grid)
        ends = np.sort(low[is_arc] % grid + spans[is_arc])
        covering = np.searchsorted(starts, starts, "right") - np.searchsorted(ends, starts)
        covering += len(ends) - np.searchsorted(ends, starts + grid)
        shared = starts[covering == len(starts)] if len(starts) else np.zeros(1, np.int64)
        if not len(shared):
            break
        chosen = low + (shared[0] - low) % grid
    return chosen
