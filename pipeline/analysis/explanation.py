"""The rows of `explain`: one input's exact value, what profiles allow, and what devices return."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from .. import oracle
from ..catalogue import Catalogue, Kernel
from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Bits, distance
from ..floats.arrays import bits_of
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS
from ..floats.text import decimal_text, parse_float
from ..lanes import Provenance
from ..oracle import Sample
from ..query.connections import connected
from ..query.run_names import stored_run
from ..warehouse import Facts, Run, engine
from ..warehouse.tables import Schema
from .check import SHIPPED, Profile, fitting_names, judge, load_profile
from .check.judging import bounds
from .check.judging.exact_value import Exact, bits_at, value_at
from .user_arrays import parse_int32

_DIGITS = 24

_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("what", "name", "value")),
        *((name, pa.uint32()) for name in ("bits", "allowed_low", "allowed_high")),
        ("ulp", pa.int64()),
        ("error", pa.float64()),
        ("violates", pa.list_(pa.string())),
        *((name, pa.string()) for name in ("run_id", "note")),
    ]
)

Row = dict[str, Any]


@dataclass(frozen=True)
class Explanation:
    kernel: str
    #: The operands' bits.
    inputs: tuple[int, ...]
    #: The column `what` is `exact`, `below`, `above`, `reference`, `profile`, `stored` or `live`.
    rows: pl.DataFrame
    #: The kernel itself, with its formats and its definition.
    declaration: Kernel

    @classmethod
    def of(cls, lane: Sample, rows: Iterable[Row]) -> "Explanation":
        frame = pl.DataFrame(pa.Table.from_pylist([*rows], _SCHEMA))
        return cls(lane.kernel.name, (*lane.operand_bits[:, 0].tolist(),), frame, lane.kernel)


def reference_lane(kernel: Kernel, operands: tuple[str | float, ...]) -> Sample:
    """One lane with these operands, whose output is the reference."""
    if len(operands) != kernel.arity:
        raise InputError(f"{kernel.name} takes {kernel.arity} operand(s); found {len(operands)}")
    operand_bits = np.array([[_parsed(kernel, *each)] for each in enumerate(operands)], np.uint32)
    right = oracle.reference(kernel, operand_bits)
    if not right.defined[0]:
        which = "an infinity or a NaN"
        if kernel.expression:
            which = "this input, where its definition has no value that can be settled"
        raise InputError(f"{kernel.name} has no reference for {which}")
    return Sample(kernel, operand_bits, right.bits, right)


def value_rows(lane: Sample) -> Iterator[Row]:
    """The exact value, the floats around it, and the reference."""
    kernel, right = lane.kernel, lane.right
    note = None
    if kernel.is_float:
        with default_mode():
            exact = Exact.of(kernel, lane.operand_bits, right)
            digits = oracle.digits(kernel, lane.operand_bits[:, 0], _DIGITS)
            ends = bounds.neighbours(exact) if np.isfinite(exact.value[0]) else ()
        is_between = ends and ends[0] != ends[1]
        # The value is no float, but is so near one that its digits look exact, as for tanh(1000).
        looks_exact = is_between and "..." not in digits and abs(right.residual[0]) <= 1
        looks_exact = looks_exact and abs(exact.value[0]) < kernel.dtype.overflow
        caveat = "to within 1e-200" if looks_exact else None
        yield {"what": "exact", "value": digits, "note": caveat}
        if is_between:
            sign = right.bits & kernel.dtype.sign
            for what, steps in zip(("below", "above"), ends, strict=True):
                yield {"what": what, **_shown(kernel, bits_at(kernel.dtype, steps) | sign)}
            note = _midpoint_note(exact)
        if exact.overflows_to_nan[0]:
            note = "it overflows, so a NaN is right too"
    yield {"what": "reference", "note": note, **_shown(kernel, right.bits)}


def profile_row(profile: Profile, lane: Sample) -> Row:
    """The range of outputs that a profile allows."""
    row: Row = {"what": "profile", "name": profile.name}
    judged = judge(profile, lane)
    if judged.unjudged[0]:
        return row | {"note": "nothing is promised"}
    edges = ((judged.low_bits, -1), (judged.high_bits, 1))
    ends = [_shown(lane.kernel, _exact_edge(profile, lane, *edge)) for edge in edges]
    row |= {"allowed_low": ends[0]["bits"], "allowed_high": ends[1]["bits"]}
    row["value"] = " to ".join(dict.fromkeys(end["value"] for end in ends))
    kernel, bits = lane.kernel, lane.operand_bits
    flushed = np.where(kernel.subnormal_operands(bits), kernel.operand_dtype.flush(bits), bits)
    zeroed = oracle.reference(kernel, flushed).bits
    others = (replace(lane, out_bits=bits) for bits in (zeroed, np.zeros(1, np.uint32)))
    if any(judge(profile, other).flushed[0] for other in others):
        row["note"] = "or what flushing gives"
    return row


def stored_rows(lane: Sample, schema: Schema, facts: Facts) -> Iterator[Row]:
    """Each output that a stored run of a device has for this input."""
    kernel, query = lane.kernel, engine.statement("explain")
    operands = dict(zip("abc", [*lane.operand_bits[:, 0].tolist(), 0, 0], strict=False))
    facts.require_all("run")
    run_ids = [
        run.run_id
        for run in facts.runs()
        if run.known_kernels.get(kernel.name) is kernel and run.provenance.kind == "device"
    ]
    if not run_ids:
        return
    with connected(schema, facts, query, run_ids) as connection:
        definition = kernel.definition if kernel.is_users else None
        meaning = {"kernel": kernel.name, "dtype": kernel.dtype.name, "definition": definition}
        found = connection.execute(query, meaning | operands).fetchall()
    for out_bits, run_id in found:
        answered = replace(lane, out_bits=np.array([out_bits], np.uint32))
        row = device_row("stored", answered, stored_run(run_id, facts).provenance)
        yield row | {"run_id": run_id}


@dataclass(frozen=True)
class Recorded:
    """One input's lanes in one run."""

    rows: list[Row]
    #: The operands of the vectors that held the input, and its places among them. A driver may let
    #: one lane of a vector affect another. A lane that the run does not have is zero.
    vectors: Bits
    places: list[int]


def recorded(lane: Sample, run: Run, width: int) -> Recorded:
    """It is an error if the run has no lane with this input."""
    found: dict[int, int] = {}
    for numbers, operand_bits, out_bits in _lanes_of(lane.kernel, run):
        is_asked = (operand_bits == lane.operand_bits).all(axis=0)
        found |= zip(out_bits[is_asked].tolist(), numbers[is_asked].tolist(), strict=True)
    if not found:
        why = " A sweep keeps only its worst lanes." if run.sweep else ""
        raise InputError(f"the run has no lane of {lane.kernel.name} with that input.{why}")
    answers = (replace(lane, out_bits=np.array([bits], np.uint32)) for bits in sorted(found))
    rows = [device_row("stored", each, run.provenance) | {"run_id": run.run_id} for each in answers]
    if width == 1 or run.sweep:
        return Recorded(rows, lane.operand_bits, [0])
    vectors = np.zeros((lane.kernel.arity, len(found), width), np.uint32)
    for numbers, operand_bits, _ in _lanes_of(lane.kernel, run):
        for vector, number in enumerate(found.values()):
            beside = numbers // width == number // width
            vectors[:, vector, numbers[beside] % width] = operand_bits[:, beside]
    places = [vector * width + number % width for vector, number in enumerate(found.values())]
    flat = vectors.reshape(lane.kernel.arity, -1)
    flat[:, places] = lane.operand_bits  # A file may give several lanes one number.
    return Recorded(rows, flat, places)


def _lanes_of(kernel: Kernel, run: Run) -> Iterator[tuple[NDArray[np.int64], Bits, Bits]]:
    for batch in run.batches():
        for (name, arity), where in batch.by_kernel():
            if (name, arity) == (kernel.name, kernel.arity):
                yield batch.lane[where], batch.operand_bits[:arity, where], batch.out_bits[where]


def device_row(what: str, lane: Sample, stated: Provenance) -> Row:
    """A device's output, its distance from the reference, and the profiles that it violates."""
    fitting, stated = fitting_names(stated), stated.with_catalogue(Catalogue.holding([lane.kernel]))
    # A device with no language is judged by every profile, since a blank would look like a pass.
    profiles = (load_profile(name, stated) for name in (fitting if len(fitting) > 1 else SHIPPED))
    row = {"what": what, "name": str(stated), **_shown(lane.kernel, lane.out_bits)}
    row["violates"] = [profile.name for profile in profiles if judge(profile, lane).violates[0]]
    if lane.kernel.is_float:
        steps = int(lane.kernel.dtype.ulp(lane.out_bits, lane.right.bits)[0])
        if steps == INCOMPARABLE:
            return row | {"note": "a NaN against a number"}
        error = distance.error(
            lane.kernel.dtype, lane.out_bits, lane.right.bits, lane.right.residual
        )
        row |= {"ulp": steps, "error": float(error[0])}
    return row


def _parsed(kernel: Kernel, position: int, operand: str | float) -> int:
    if kernel.ends_with_integer and position == kernel.arity - 1:
        return parse_int32(operand)
    if kernel.operands == "bits":
        try:
            return int(np.uint32(int(str(operand), 0)))
        except (ValueError, OverflowError):
            raise InputError(
                f"expected an unsigned integer of 32 bits; found {operand!r}"
            ) from None
    dtype = kernel.operand_dtype
    if isinstance(operand, str):
        return dtype.quiet_nan if operand.strip().lower() == "nan" else parse_float(operand, dtype)
    bits = bits_of(operand, dtype)
    if dtype.is_nan(bits) and not F32.is_nan(bits_of(operand)):
        raise InputError(f"the largest {dtype.name} is {dtype.largest:g}; found {operand!r}")
    return int(bits)


def _shown(kernel: Kernel, bits: Bits) -> Row:
    pattern = int(bits[0])
    is_float = kernel.is_float or kernel.whole_float
    return {
        "bits": pattern,
        "value": decimal_text(pattern, kernel.dtype) if is_float else str(pattern),
    }


def _midpoint_note(exact: Exact) -> str:
    dtype = exact.kernel.dtype
    if not abs(exact.value[0]) < dtype.overflow:
        return "it overflows"
    apart = 0.5 - abs(int(exact.residual[0])) / RESIDUAL_UNITS
    if apart >= 1e-5:
        return f"the exact value is {apart:.5f} of a gap from the midpoint"
    below, above = (Fraction(value_at(dtype, steps)[0]) for steps in bounds.neighbours(exact))
    if not oracle.compare(exact.kernel, exact.operand_bits[:, 0], (below + above) / 2):
        return "the exact value is the midpoint, so it goes to the even float"
    return "the exact value is within 0.00001 of a gap of the midpoint"


def _exact_edge(profile: Profile, lane: Sample, edge: Bits, outward: int) -> Bits:
    """`judge` works out an edge exactly only for an output that lies there, so try those nearby."""
    dtype = lane.kernel.dtype
    if lane.kernel.is_float and not dtype.is_nan(edge)[0]:
        for bits in (bits_at(dtype, dtype.ordinal(edge) + step) for step in (outward, 0, -outward)):
            judged = judge(profile, replace(lane, out_bits=bits))
            if not (judged.violates[0] or judged.flushed[0] or dtype.is_nan(bits)[0]):
                return edge if dtype.ordinal(bits) == dtype.ordinal(edge) else bits
    return edge
