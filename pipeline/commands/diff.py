"""`diff`: a bit-exact comparison of two runs, or of one run with the reference."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

from ..analysis.completeness import Completeness, waivers
from ..analysis.diff import run_diff
from ..analysis.diff.lane_diff import Diff, compare
from ..analysis.exports import REFERENCE_PROVENANCE
from ..corpus import ReadOptions
from ..exceptions import InputError
from ..query.run_names import Location, RunName, chosen_kernels, describe, opened


def diff(
    left: RunName,
    right: RunName | None = None,
    *,
    kernels: Sequence[str] = (),
    common: bool = False,
    strict: bool = False,
    allow_rejects: bool = False,
    allow_unknown_kernels: bool = False,
    same_device: bool = False,
    skip_other_device: bool = False,
    limit: int | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Diff:
    """Compare the outputs for equal kernels and operand bits. `common` ignores unshared inputs.

    A result with no differences means that everything asked for was compared: otherwise this
    raises InputError. With `strict`, it does so if anything at all is left out.
    `same_device` refuses runs of two different devices, unless `skip_other_device` is set.
    """
    if limit is not None and limit < 0:
        raise InputError(f"expected a limit from 0; found {limit}")
    if left == right == "-":
        raise InputError("only one of the two runs can come from standard input")
    if skip_other_device and not same_device:
        raise InputError("--skip-other-device goes with --same-device")
    if same_device and right is None:
        raise InputError("--same-device compares two runs: give the golden one and the fresh one")
    with ExitStack() as stack:
        given = [name for name in (left, right) if name is not None]
        runs = [
            stack.enter_context(opened(n, warehouse, kernels=kernels, **reading)) for n in given
        ]
        sources = (*map(describe, given, runs), str(REFERENCE_PROVENANCE))[:2]
        if same_device and (why := run_diff.device_mismatch(*runs)):
            if not skip_other_device:
                raise InputError(f"nothing was compared: {why}. --skip-other-device allows that.")
            nothing = compare(runs, [[], []], common, limit)
            return replace(nothing, sources=sources, skipped=(f"anything, as {why}",))
        names = chosen_kernels(kernels, runs, (name for run in runs for name in run.failures))
        waived = waivers(allow_rejects, allow_unknown_kernels)
        completeness = Completeness(names if kernels else (), waived)
        result = run_diff.diff_runs(runs, names, common, limit, completeness)
    problems = completeness.problems
    if strict and not problems and completeness.left_out.keys() - set(waived):
        problems = [f"left out {', '.join(completeness.omissions)}"]
    if problems and (strict or same_device or not result.differences):
        raise InputError(f"the comparison is not complete: {'; '.join(problems)}")
    return replace(result, sources=sources, skipped=(*completeness.omissions,))
