"""The verdicts of runs that have all their lanes. Runs with the same rules are judged at once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from itertools import product

import numpy as np
import xxhash
from numpy.typing import NDArray

from ...floats import Mask
from ...oracle import Sample
from ...warehouse.run_batches import MOST_RUNS, RunBatch
from .judging.lane_verdicts import judge, unjudged_if_right
from .judging.tally import Tally, add_by_run
from .profiles.profile import Profile

# Most lanes have the reference's bits, so the only question is whether they are judged at all.
# The answer is the same for every run with the same inputs, so it is cached, at one bit a lane.
_unjudged_masks: dict[tuple[bytes, str], NDArray[np.uint8]] = {}
_MOST_MASKS = 2048  # Each covers at most one block, which makes 32 MiB in all.


def sample_tallies(
    batch: RunBatch, profiles: Sequence[Sequence[Profile]], kernels: Collection[str] | None = None
) -> list[dict[str, Tally]]:
    """For each run, a tally for each kernel under each of that run's profiles, by `rules_id`."""
    found = [dict[str, Tally]() for _ in batch.runs]
    # For each kernel and rules id: a profile that has those rules, and the tallies by run number.
    work = defaultdict[str, dict[str, tuple[Profile, dict[int, Tally]]]](dict)
    for number, run in enumerate(batch.runs):
        known = run.known_kernels
        for profile, ((name, _), lanes) in product(profiles[number], run.kernels.items()):
            if kernels is None or name in kernels:
                rules_id = profile.rules_id(name)
                tally = found[number][rules_id] = Tally(name)
                if name in known:
                    work[name].setdefault(rules_id, (profile, {}))[1][number] = tally
                else:
                    tally.add_unseen(lanes, unjudged=lanes)
    for sample in batch.samples():
        # Most rules apply to the same runs, so the lanes of those runs are prepared only once.
        of_runs = cache(partial(_RunsLanes, sample))
        for profile, by_run in work[sample.kernel.name].values():
            of_runs(tuple(by_run)).add_to(by_run, profile)
    return found


class _RunsLanes:
    """Some runs' lanes of one kernel. A lane that several of the runs have is judged once."""

    def __init__(self, sample: Sample, run_numbers: tuple[int, ...]) -> None:
        self._all = sample[np.isin(np.arange(MOST_RUNS), run_numbers).take(sample.runs)]
        self._pattern, self._repeats = _repeated_inputs(self._all)
        self._is_right = self._all.is_right
        self._right_lanes = self._all.count_by_run(self._is_right)
        self._others = self._all[~self._is_right]
        self._distinct, self._places = self._others.distinct()

    def add_to(self, by_run: Mapping[int, Tally], profile: Profile) -> None:
        if not len(self._all):
            return
        if profile.may_reject_reference(self._all.kernel.name):
            add_by_run(by_run, judge(profile, self._all))
            return
        if_right = np.tile(_unjudged_if_right(profile, self._pattern), self._repeats)
        unjudged = self._all.count_by_run(self._is_right & if_right)
        for number, tally in by_run.items():
            tally.add_unseen(self._right_lanes[number], unjudged[number])
        if len(self._others):
            judged = judge(profile, self._distinct)
            add_by_run(by_run, judged.spread_over(self._others, self._places))


def _repeated_inputs(sample: Sample) -> tuple[Sample, int]:
    """The first run's lanes and the number of runs, if all have the same operands; or all, once."""
    if len(sample):
        first = sample[sample.runs == sample.runs[0]]
        repeats = len(sample) // len(first)
        if np.array_equal(np.tile(first.operand_bits, repeats), sample.operand_bits):
            return first, repeats
    return sample, 1


def _unjudged_if_right(profile: Profile, sample: Sample) -> Mask:
    """`unjudged_if_right`, from the cache if possible."""
    operands = xxhash.xxh3_128_digest(np.ascontiguousarray(sample.operand_bits).data)
    key = operands, profile.rules_id(sample.kernel.name)
    if (packed := _unjudged_masks.get(key)) is None:
        packed = np.packbits(unjudged_if_right(profile, sample))
        if len(_unjudged_masks) >= _MOST_MASKS:
            _unjudged_masks.clear()
        _unjudged_masks[key] = packed
    return np.unpackbits(packed, count=len(sample)).view(bool)
