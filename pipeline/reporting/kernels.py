"""The kernels on the page, each with its results and its limits."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from ..catalogue import Kernel
from ..floats import F32, FORMATS
from .curves import Limits
from .results import results
from .scope import KernelsByRun, Row, Scope


def kernels(
    scope: Scope, wanted: KernelsByRun, latest: KernelsByRun, numbers: Mapping[str, int]
) -> list[Row]:
    """In order of format and heading. A result names its run by its number in `numbers`."""
    limits = Limits(scope)
    found: dict[Kernel, list[Row]] = defaultdict(list)
    for run, kernel, result in results(scope, wanted, limits):
        is_latest = kernel.name in latest.get(run.run_id, ())
        found[kernel].append({"run": numbers[run.run_id], "is_latest": is_latest} | result)
    rows = [
        _description(kernel, heading) | {"results": found[kernel]}
        | {"limits": limits.by_kernel[kernel]}
        for kernel, heading in _headings([*found]).items()
    ]  # fmt: skip
    return sorted(rows, key=lambda row: ([*FORMATS].index(row["dtype"]), row["heading"]))


def _headings(shown: list[Kernel]) -> dict[Kernel, str]:
    """A different text for each kernel, though some have the same name.

    Examples: `exp`, `exp:bf16`, `mish:defined` and, for another definition, `mish:defined-2`.
    """
    headings, seen = {}, Counter[str]()
    for kernel in sorted(shown, key=lambda kernel: kernel.definition):
        words = [kernel.dtype.name] * (kernel.dtype != F32) + ["defined"] * kernel.is_users
        heading = ":".join([kernel.name, *words])
        seen[heading] += 1
        headings[kernel] = heading + f"-{seen[heading]}" * (seen[heading] > 1)
    return headings


def _description(kernel: Kernel, heading: str) -> Row:
    return {
        "heading": heading,
        "name": kernel.name,
        "aliases": kernel.aliases,
        "dtype": kernel.dtype.name,
        "operand_dtype": kernel.operand_dtype.name,
        "definition": kernel.definition,
        "arity": kernel.arity,
        "float_operands": kernel.float_operands,
        "ends_with_integer": kernel.ends_with_integer,
        "has_errors": kernel.is_float,
        "gives_float": kernel.is_float or kernel.whole_float,
    }
