"""A unary kernel's inputs, cut into segments with proven limits.

Each binade starts as one segment. A segment is cut again if nothing is proven of it, or if its
inner and outer limits are further apart than those of a single input. Where the cuts fall decides
only how many lanes the host must judge. It never changes a verdict.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .... import array_cache, oracle
from ....backends import verdict_protocol
from ....backends.sweep_protocol import STRETCH_LANES
from ....backends.verdict_protocol import DISTANCES, KINDS, SEGMENT, Records, Status, with_status
from ....catalogue import Kernel, Kind
from ....catalogue.inputs.blocks import BINADES
from ....floats import F32, Bits, Doubles, distance
from ....floats.mode import default_mode
from ....floats.rounding import RESIDUAL_UNITS
from ....oracle import Sample
from ..judging.exact_value import UNCERTAINTY
from ..profiles.profile import Profile
from .clause_limits import limits_on
from .points import at_point
from .uniform_limits import uniform_segments

Patterns = NDArray[np.int64]

_BINADE_LANES = F32.smallest_normal_bits
_ALL_BINADES = range(BINADES)
_PIECES = 8
_MOST_ROUNDS = 7
#: In each round this many undecided segments are cut, and as many loose ones.
_CUTS_PER_ROUND = 256
#: A segment is not cut if that would save the host fewer lanes than this, by a rough estimate.
_LEAST_SAVING = 256
#: Lanes that may differ in status are judged on the device, but one at a time.
_COST_OF_MIXED_STATUS = 2.0**-8


@dataclass(frozen=True)
class SegmentLimits:
    #: `SEGMENT` records in the order of their inputs. They cover all 2^32 patterns.
    segments: Records
    #: Two more, for the operands +0 and -0 where they stand for a subnormal that was flushed.
    zeros: Records
    #: Whether a lane that passes without its reference's bits counts as an observation.
    counts_observations: bool

    def as_words(self) -> Bits:
        return verdict_protocol.as_words(self.segments, self.zeros, self.counts_observations)

    @property
    def sizes(self) -> Patterns:
        starts: Patterns = self.segments["start"].astype(np.int64)
        return np.diff(starts, append=2**32)

    def plain_statuses(self, sample: Sample) -> Bits:
        """Each lane's status, if its output is so near the reference that nothing else is needed.

        A JUDGED lane passes, and no such lane is badly wrong. All other lanes are UNDECIDED.
        """
        out, right = sample.out_bits, sample.right
        owners = np.searchsorted(self.segments["start"], sample.operand_bits[0], side="right") - 1
        statuses, sure_errors = (self.segments[name][owners] for name in ("status", "sure_error"))
        is_unjudged = statuses == Status.UNJUDGED
        is_plain = sample.is_right & (is_unjudged | (sure_errors > 0))
        if sample.kernel.is_float:
            is_near = ((out ^ right.bits) <= F32.fraction_mask) & (
                right.bits & F32.fraction_mask > 0
            )
            is_near &= (right.bits & F32.infinity < F32.infinity) & (out & F32.magnitude_mask > 0)
            lanes = np.flatnonzero(is_near & ~sample.is_right)
            errors = distance.error(F32, out[lanes], right.bits[lanes], right.residual[lanes])
            limits = np.where(is_unjudged[lanes], 4, sure_errors[lanes] / RESIDUAL_UNITS)
            is_plain[lanes] = errors + UNCERTAINTY < limits
            is_plain |= F32.is_nan(out) & F32.is_nan(right.bits) & (is_unjudged | (sure_errors > 0))
        return np.where(is_plain & right.defined, statuses, np.uint32(Status.UNDECIDED))


def segment_limits(
    profile: Profile, kernel: Kernel, binades: Iterable[int] = _ALL_BINADES
) -> SegmentLimits:
    """A binade is given by its sign bit and exponent field. The other binades are undecided."""
    profile.require_loaded_for(kernel)
    wanted, observes = sorted(set(binades)), kernel.kind is not Kind.APPROXIMATE
    if profile.limit:
        assert profile.has_segments(kernel)
        with default_mode():
            segments = _without_repeats(uniform_segments(profile.limit, kernel))
        return SegmentLimits(segments, np.zeros(2, SEGMENT), observes)  # Nothing is flushed.

    def build() -> array_cache.Arrays:
        with default_mode():
            zeros = [at_point(profile, kernel, zero, after_flush=True) for zero in (0, F32.sign)]
            segments = _segments(profile, kernel, wanted)
        return {"segments": segments, "zeros": np.concatenate(zeros)}

    if len(wanted) < len(_ALL_BINADES) // 4:
        return SegmentLimits(**build(), counts_observations=observes)
    rules_id, check = profile.rules_id(kernel.name), Path(__file__).parents[1]
    code = array_cache.digest_of(check / "segments", check / "judging", check / "profiles")
    code += array_cache.digest_of(Path(verdict_protocol.__file__))
    name = f"limits/{kernel.name}-{rules_id.partition(':')[0]}"
    arrays = array_cache.cached(name, [rules_id, oracle.VERSION, wanted, code], build)
    return SegmentLimits(**arrays, counts_observations=observes)


def _segments(profile: Profile, kernel: Kernel, binades: list[int]) -> Records:
    starts = np.array(_ALL_BINADES, np.int64) * _BINADE_LANES
    if kernel.operands == "float":
        cuts = np.array([STRETCH_LANES, F32.infinity + STRETCH_LANES, F32.quiet_nan])
        starts = np.sort(np.concatenate([starts, cuts, cuts + F32.sign]))
    sizes, magnitudes = np.diff(starts, append=2**32), starts & F32.magnitude_mask
    is_wanted = np.isin(starts // _BINADE_LANES, binades) & (kernel.defined in (None, np.isfinite))
    is_nan = is_wanted & (magnitudes > F32.infinity) & (kernel.operands == "float")
    is_finite = is_wanted & (
        ((magnitudes > 0) & (magnitudes < F32.infinity)) | (kernel.operands != "float")
    )

    # That leaves the stretches that start with a zero or an infinity.
    undecided = np.zeros(np.count_nonzero(~is_nan & ~is_finite), SEGMENT)
    undecided["start"] = starts[~is_nan & ~is_finite]
    with_status(undecided, Status.UNDECIDED)
    nans = [at_point(profile, kernel, int(start), after_flush=False) for start in starts[is_nan]]
    finite = _refined(profile, kernel, starts[is_finite], sizes[is_finite])
    segments = np.concatenate([undecided, *nans, finite])
    return _without_repeats(segments[np.argsort(segments["start"])])


def _refined(profile: Profile, kernel: Kernel, starts: Patterns, sizes: Patterns) -> Records:
    if not len(starts):
        return np.zeros(0, SEGMENT)
    records, savings = _with_savings(profile, kernel, starts, sizes)
    for _ in range(_MOST_ROUNDS):
        largest = np.argsort(-savings, axis=1, kind="stable")[:, :_CUTS_PER_ROUND]
        is_worthwhile = np.take_along_axis(savings, largest, axis=1) >= _LEAST_SAVING
        if not len(chosen := np.unique(largest[is_worthwhile])):
            break
        fractions = np.arange(_PIECES + 1) * (sizes[chosen, None] // STRETCH_LANES) // _PIECES
        edges = records["start"][chosen, None] + fractions * STRETCH_LANES
        new_starts, new_sizes = (
            edges[:, :-1][np.diff(edges) > 0],
            np.diff(edges)[np.diff(edges) > 0],
        )
        new_records, new_savings = _with_savings(profile, kernel, new_starts, new_sizes)
        records = np.concatenate([np.delete(records, chosen), new_records])
        sizes = np.concatenate([np.delete(sizes, chosen), new_sizes])
        savings = np.hstack([np.delete(savings, chosen, axis=1), new_savings])
    return records


def _with_savings(
    profile: Profile, kernel: Kernel, starts: Patterns, sizes: Patterns
) -> tuple[Records, Doubles]:
    """The records, and the lanes that each cut might save: undecided ones, and doubtful ones."""
    middles = starts + sizes // 2 + 1
    ends = np.array([[starts, middles], [starts + sizes - 1, middles]], np.uint32).reshape(2, -1)
    records, at_middles = np.split(limits_on(profile, kernel, *ends), 2)
    statuses = np.array([records[kind] for kind in KINDS])
    is_undecided = (statuses == Status.UNDECIDED).any(axis=0)
    looseness = np.zeros(len(records))
    for name in ("inner", "outer"):
        ours, best = records[name], at_middles[name]
        looseness[ours["allows"] != best["allows"]] = 1
        for field in DISTANCES:
            distances = np.array([ours[field], best[field]], np.float64)
            looseness = np.fmax(looseness, 1 - distances.min(axis=0) / distances.max(axis=0))
    looseness *= (statuses == Status.JUDGED).any(axis=0)
    looseness += _COST_OF_MIXED_STATUS * (records["status"] == Status.UNDECIDED)
    return records, np.array([is_undecided, looseness * ~is_undecided]) * sizes * (
        sizes > STRETCH_LANES
    )


def _without_repeats(segments: Records) -> Records:
    """Join neighbours that have equal limits, or that have no judged lane and equal statuses."""
    is_unused = np.logical_and.reduce([segments[kind] != Status.JUDGED for kind in KINDS])
    for name in ("side", "sure_error", "is_simple", "inner", "outer"):
        segments[name][is_unused] = 0
    words = segments.view(np.uint32).reshape(len(segments), -1)[:, 1:]
    return np.compress([True, *(words[1:] != words[:-1]).any(axis=1)], segments)
