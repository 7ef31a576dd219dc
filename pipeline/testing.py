"""Assertions for tests of numerical code."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .analysis.assertions import (
    Limit,
    assert_accurate,
    assert_sample,
    assert_ulp,
    require_judged,
    require_references,
)
from .analysis.user_arrays import declared_kernel
from .backends import connect, layouts
from .backends.build import build
from .backends.variant_options import parse_variant
from .catalogue import Define, Kernel
from .catalogue.inputs.sample import has_few_inputs, packed_operands
from .exceptions import InputError
from .floats import Bits
from .floats.distance import Class
from .floats.text import Range
from .lanes import Lanes
from .oracle import Sample
from .query.run_names import Location
from .warehouse import sweep_facts

if TYPE_CHECKING:
    from .sweeps.job import Sweep

__all__ = ["assert_accurate", "assert_exhaustive", "assert_ulp"]

_MOST_INPUT_BITS = 32


def assert_exhaustive(
    kernel: str,
    function: Callable[..., Any],
    *,
    dtype: object = "f32",
    max_ulp: float | None = None,
    max_error: float | None = None,
    profile: Location = None,
    define: Define = None,
    arrays: str | None = None,
    range: str | None = None,
) -> None:
    """Fail unless a vectorised function computes the kernel accurately on every input of `dtype`.

    The limits are those of `assert_accurate`. `arrays` says what the function is given: `numpy`,
    `torch` or `cuda`. `range`, such as `"-1:1"`, is for a kernel of one operand.
    """
    __tracebackhide__ = True
    limit, chosen = Limit(max_ulp, max_error, profile), declared_kernel(kernel, define, dtype)
    if not callable(function):
        raise InputError(f"expected a function to test; found {type(function).__name__}")
    if not chosen.is_float and profile is None:
        raise InputError(f"{chosen.name} is an integer kernel, with no ulp: give profile='exact'")
    if chosen.input_bits > _MOST_INPUT_BITS:
        raise InputError(
            f"{chosen.name} has 2^{chosen.input_bits} inputs in {chosen.dtype.name}, and at most "
            f"2^{_MOST_INPUT_BITS} can be tried: use assert_accurate, or ulpmap.sweep to search"
        )
    if has_few_inputs(chosen):
        variant, operands = parse_variant(arrays=arrays), _every_input(chosen, range)
        program = build(connect(function, variant), [chosen], variant).programs[chosen]
        with _warning_of_untried_layouts():
            out_bits = program.run(operands)
        assert_sample(Sample.of(chosen, operands, out_bits), limit)
        return

    from .commands.sweep import sweep  # Slow to import, and most assertions do without it.

    own = {chosen.name: chosen.definition} if chosen.is_users else None
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as scratch, _warning_of_untried_layouts():
        swept = partial(
            sweep, device=function, kernels=[chosen.name], dtype=chosen.dtype.name, define=own,
            arrays=arrays, range=range, warehouse=Path(scratch, "warehouse"),
        )  # fmt: skip
        if profile is None:
            _assert_within(chosen, limit, swept, Path(scratch, "limit.toml"))
        else:
            _assert_allowed(chosen, limit, swept(profile=profile))


@contextmanager
def _warning_of_untried_layouts() -> Iterator[None]:
    """pytest shows a warning for a test that passes, and does not show its log."""
    untried: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        untried.extend([record.getMessage()] * (record.msg == layouts.NOT_TRIED))
        return True

    layouts.log.addFilter(note)
    try:
        yield
    finally:
        layouts.log.removeFilter(note)
    for message in untried:
        warnings.warn(message, stacklevel=4)


def _every_input(kernel: Kernel, within: str | None) -> Bits:
    operands = packed_operands(kernel, np.arange(1 << kernel.input_bits, dtype=np.uint32))
    if within is not None:
        if kernel.arity > 1:
            raise InputError(f"range is for kernels of one operand, and not for {kernel.name}")
        low, high = Range.parse(within).ordinals_in(kernel.operand_dtype)
        if low > high:
            raise InputError(f"no {kernel.operand_dtype.name} lies in the range {within}")
        first = kernel.operand_dtype.ordinal(operands[0])
        operands = operands[:, (low <= first) & (first <= high)]
    return operands


def _assert_within(
    kernel: Kernel, limit: Limit, swept: Callable[..., "Sweep"], profile_path: Path
) -> None:
    """Judge by a sweep's statistics, whose witnesses are among the lanes that it keeps."""
    __tracebackhide__ = True
    run = swept().run
    whole = sweep_facts.read(run, "sweep_stats").to_pylist()[0]
    inputs = sum(sweep_facts.read(run, "sweep_blocks")["lanes"].to_pylist())
    largest = whole["max_error" if limit.max_ulp is None else "max_ulp"] or 0
    elements = f"{inputs:,} {kernel.dtype.name} elements"
    heading = f"some of {elements} are over {limit.number:g} {limit.unit}"
    if whole["incomparable"] or largest > limit.number:
        lanes = Lanes.concat(list(run.batches()))
        _fail(Sample.of(kernel, lanes.operand_bits, lanes.out_bits), limit, heading)

    # The statistics clamp an overflow, so the largest float looks near to a value that is far
    # beyond it. If there may be such a lane, sweep again with the limit as a profile.
    classes = dict(zip(Class, whole["classes"], strict=False))
    may_overflow = classes[Class.INFINITE] or classes[Class.FLUSHED]
    if largest >= 1 and (may_overflow or not kernel.dtype.has_infinity):
        key = "ulp" if limit.max_ulp is None else "steps"
        profile_path.write_text(
            f'format = 1\nname = "limit"\nversion = 1\nsource = "an assertion"\n'
            f'[kernels]\n{kernel.name} = {{ {key} = {limit.number!r}, prescribed = "none" }}\n'
        )
        row = _verdict(swept(profile=profile_path))
        if row["verdict"] != "pass":
            _fail_at_worst(kernel, limit, row, heading)
    require_references(kernel.name, whole["lanes"], inputs)


def _assert_allowed(kernel: Kernel, limit: Limit, result: "Sweep") -> None:
    __tracebackhide__ = True
    row, name = _verdict(result), limit.profile_for(kernel).name
    if row["verdict"] == "fail":
        counts = f"{row['violations']:,} of {row['lanes']:,} {kernel.dtype.name} elements"
        _fail_at_worst(kernel, limit, row, f"{counts} violate {name}")
    require_judged(row, name)


def _verdict(result: "Sweep") -> dict[str, Any]:
    assert result.verdicts is not None
    return dict(result.verdicts.to_pylist()[0])


def _fail_at_worst(kernel: Kernel, limit: Limit, row: dict[str, Any], heading: str) -> None:
    __tracebackhide__ = True
    if not row["worst_inputs"]:
        raise AssertionError(f"{kernel.name} did not pass: {row['note']}")
    *operands, out = np.array([*row["worst_inputs"], row["worst_output"]], np.uint32)[:, None]
    _fail(Sample.of(kernel, np.array(operands), out), limit, heading)


def _fail(witnesses: Sample, limit: Limit, heading: str) -> None:
    __tracebackhide__ = True
    assert_sample(witnesses, limit, heading=heading)
    raise AssertionError(heading)
