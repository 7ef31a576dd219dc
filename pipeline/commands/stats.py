"""`stats`: how far each float kernel is from the reference."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Unpack, get_args

from ..analysis.stats import sweep_comparison
from ..analysis.stats.lane_stats import Split
from ..analysis.stats.run_stats import Stats, measure
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..floats.text import Range
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened


def stats(
    run: RunName,
    baseline: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    by: Split | None = None,
    range: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Stats:
    """Measure a run against the reference, or against a baseline run on the inputs they share.

    Two sweeps are each measured against the reference, and the result says which is better.
    """
    if by is not None and by not in get_args(Split):
        raise InputError(f"expected to split by binade or class; found {by!r}")
    within = None if range is None else Range.parse(range)
    with ExitStack() as stack:
        subject = stack.enter_context(opened(run, warehouse, kernels=kernels, **reading))
        sources, other = [describe(run, subject)], None
        if baseline is not None:
            other = stack.enter_context(opened(baseline, warehouse, kernels=kernels, **reading))
            if subject.sweep and other.sweep and not within:
                sources = [f"left: {sources[0]}", f"right: {describe(baseline, other)}"]
                named = chosen_kernels(kernels, [subject, other]) if kernels else []
                return sweep_comparison.compare(subject, other, sources, named, by)
            sources.append(f"against {describe(baseline, other)}")
        return measure(subject, sources, chosen_kernels(kernels, [subject]), by, within, other)
