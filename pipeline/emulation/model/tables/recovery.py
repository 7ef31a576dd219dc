"""Looking for the hardware's own pieces and arithmetic, which need no corrections."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....floats import Doubles
from .arithmetic import Squarer, cuts, squarers
from .coefficients import Choice, CoefficientSearch, across_pieces, with_constants
from .estimates import Estimate, spread_over
from .pieces import Pieces, Scheme
from .targets import Targets

#: A scheme is tried on this many pieces before it is tried on all.
_TRIAL_PIECES = 8
#: Squarers are ranked on this many pieces, and on this many values of x.
_RANKING_PIECES, _RANKING_XS = 64, 1 << 13
#: In shorter pieces, there are too few targets to tell one scheme from another.
_LEAST_X_BITS_FOR_SHORTCUTS = 11
#: Hardware's coefficients are at most this many bits finer than the step of its results.
_MOST_FINER_BITS = 12
#: The most steps that c2 is moved from its estimate, and the most outliers in a piece.
_WIDEST_REACH, _MOST_OUTLIERS = 6, 2


def recovered(targets: Targets, plain: Scheme) -> Iterator[Pieces]:
    """Pieces of the degree and length that `plain` has, in each way that makes most exact."""
    trial = targets[spread_over(len(targets), _TRIAL_PIECES)]
    for scheme in _plausible_schemes(targets, trial, plain):
        search = _search(targets, scheme)
        found = (
            _exact_choice(search, scheme, _WIDEST_REACH) if scheme.cut else _descend(search, scheme)
        )
        if found:
            yield _pieces(search, *found)


def _pieces(search: CoefficientSearch, scheme: Scheme, choice: Choice) -> Pieces:
    """A piece that is not exact may only have an outlier, so it is tried without its worst targets.

    Failing that, least squares is trusted, since the largest margin would follow the outliers.
    """
    c1, c2, targets = choice.c1.copy(), choice.c2.copy(), search.targets
    if len(inexact := np.flatnonzero(choice.margins <= 0)):
        trimmed, unknown = targets[inexact], Targets.unknown(1)
        ranks = np.argsort(_estimate(trimmed, scheme).misses)
        worst = np.arange(len(inexact))[:, None], ranks[:, -_MOST_OUTLIERS:]
        trimmed.low[worst], trimmed.high[worst] = unknown.low, unknown.high
        retry = _search(trimmed, scheme)
        c1[inexact], c2[inexact] = retry.rounded(scheme)
        if second := retry.checked(scheme, [retry.estimated], _WIDEST_REACH):
            is_exact = second.margins > 0
            c1[inexact[is_exact]], c2[inexact[is_exact]] = second.c1[is_exact], second.c2[is_exact]
    return with_constants(scheme, targets, c1, c2)


def _plausible_schemes(targets: Targets, trial: Targets, plain: Scheme) -> Iterator[Scheme]:
    """Those under which most of the trial pieces are exact."""
    has_shortcuts = plain.degree == 2 and plain.x_bits >= _LEAST_X_BITS_FOR_SHORTCUTS
    estimate = _estimate(targets[spread_over(len(targets), _RANKING_PIECES)], plain, _RANKING_XS)
    coarsest = round(math.log2(estimate.typical_width)) + 3
    plain = replace(plain, linear_exponent=coarsest, square_exponent=coarsest)
    likeliest = estimate.likeliest_squarers(2) if has_shortcuts else []
    for squarer in dict.fromkeys([*likeliest, Squarer()]):
        scheme = replace(plain, squarer=squarer)
        if found := _descend(_search(trial, scheme), scheme):
            yield _shifted(found[0], 1)
    if has_shortcuts:
        for squarer in dict.fromkeys([likeliest[0], Squarer()]):
            yield from _with_shortcuts(targets, trial, replace(plain, squarer=squarer))


def _descend(search: CoefficientSearch, scheme: Scheme) -> tuple[Scheme, Choice] | None:
    """Make the coefficients' grid finer until every piece is exact, or no more become so."""
    best: tuple[float, Scheme, Choice] | None = None
    centres = [search.estimated]
    last = finest = scheme.linear_exponent - _MOST_FINER_BITS - 3
    while scheme.linear_exponent >= last and (choice := search.checked(scheme, centres, reach=3)):
        share = float((choice.margins > 0).mean())
        if share >= 0.5 and (best is None or share > best[0]):
            best, last = (share, scheme, choice), max(finest, scheme.linear_exponent - 2)
        if share == 1:
            break
        centres, scheme = [search.estimated, across_pieces(scheme, choice)], _shifted(scheme, -1)
    return best and best[1:]


def _with_shortcuts(targets: Targets, trial: Targets, scheme: Scheme) -> Iterator[Scheme]:
    """Try every cut and every squarer in turn, and keep those that widen the margins most."""
    search = _search(trial, scheme)

    def margin(candidate: Scheme) -> float:
        choice = search.best_near(candidate, [search.estimated], reach=2)
        return float(np.minimum(choice.margins, 1e-9).mean()) if choice else -math.inf

    def with_best_cut(candidate: Scheme) -> Scheme:
        return max((replace(candidate, cut=each) for each in (None, *cuts())), key=margin)

    def with_best_squarer(candidate: Scheme) -> Scheme:
        others = (replace(candidate, squarer=each) for each in squarers(scheme.x_bits))
        return max([candidate, *others], key=margin)

    uncut = _likely_grids(targets, scheme)
    search.look_closer(uncut[-1])
    scheme = max(map(with_best_cut, uncut), key=margin)
    for improve in (with_best_squarer, with_best_cut) * 2:
        if _exact_choice(search, scheme):
            break
        if len(uncut) > 1 and margin(scheme) < margin(uncut[-1]) / 2:
            return  # Neither the grids nor a cut has shown itself.
        search.look_closer(scheme)
        scheme = improve(scheme)
    # A cut that was found before the right squarer may have been standing in for it.
    yield from (each for each in (replace(scheme, cut=None), scheme) if _exact_choice(search, each))


def _likely_grids(targets: Targets, scheme: Scheme) -> list[Scheme]:
    """A cut depends on the coefficients' exact values, so it can be found only on their own grids.

    A coarse grid shows in the estimates. For a finer one, there are a few guesses.
    """
    estimate = _estimate(targets[spread_over(len(targets), _RANKING_PIECES // 2)], scheme)
    linear, square = (_grid_exponent(each, scheme) for each in estimate.coefficients[:, 1:].T)
    step = round(math.log2(estimate.typical_width))
    pairs = [
        (guess if linear is None else linear, guess if square is None else square)
        for guess in range(step - 3, step - 8, -1)
    ]
    return [replace(scheme, linear_exponent=a, square_exponent=b) for a, b in dict.fromkeys(pairs)]


def _exact_choice(
    search: CoefficientSearch, scheme: Scheme, reach: int = 2
) -> tuple[Scheme, Choice] | None:
    choice = search.checked(scheme, [search.estimated], reach)
    return (scheme, choice) if choice and (choice.margins > 0).mean() >= 0.75 else None


def _grid_exponent(estimates: Doubles, scheme: Scheme) -> int | None:
    """The coarsest power of two of which the estimates are all nearly multiples, if any."""
    start = scheme.linear_exponent
    for exponent in range(start + 8, start - _MOST_FINER_BITS, -1):
        multiples = estimates / 2.0**exponent
        if np.abs(multiples - np.rint(multiples)).mean() < 0.13 and np.abs(multiples).max() > 2:
            return exponent  # By chance, the mean distance would be 0.25.
    return None


def _shifted(scheme: Scheme, bits: int) -> Scheme:
    linear, square = scheme.linear_exponent + bits, scheme.square_exponent + bits
    return replace(scheme, linear_exponent=linear, square_exponent=square)


def _search(targets: Targets, scheme: Scheme) -> CoefficientSearch:
    return CoefficientSearch.of(targets, _estimate(targets, scheme))


def _estimate(targets: Targets, scheme: Scheme, most_xs: int | None = None) -> Estimate:
    x = spread_over(1 << scheme.x_bits, most_xs or 1 << scheme.x_bits)
    chosen = targets[:, x] if most_xs else targets
    return Estimate.of(chosen, x, scheme.x_bits, scheme.degree, scheme.squarer)
