"""`explain`: all that is known of one input."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from .. import catalogue, oracle
from ..analysis.check import SHIPPED, Profile, bounds, fitting_names, judge, load_profile
from ..analysis.check.exact_value import Exact, bits_at, value_at
from ..backends.build import DeviceName, build, connect, variant_of
from ..catalogue import Kernel
from ..exceptions import InputError
from ..floats import F32, INCOMPARABLE, Bits, distance
from ..floats.arrays import bits_of
from ..floats.mode import default_mode
from ..floats.rounding import RESIDUAL_UNITS
from ..floats.text import decimal_text, parse_float
from ..lanes import Provenance
from ..oracle import Sample
from ..query.run_names import Location, stored_run
from ..warehouse import Facts, Warehouse, engine
from .sql import connected, failure_of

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
    #: By `what`: `exact`, `below`, `above`, `reference`, `profile`, `stored` and `live`.
    rows: pl.DataFrame


def explain(
    kernel: str,
    *operands: str | float,
    device: DeviceName = None,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    warehouse: Location = None,
) -> Explanation:
    """The exact value, what each profile allows, and what devices return.

    An operand is a number, or text as in a range. A `device` is asked now, and nothing is stored.
    """
    (chosen,) = catalogue.select([kernel])
    if len(operands) != chosen.arity:
        raise InputError(f"{chosen.name} takes {chosen.arity} operand(s); found {len(operands)}")
    operand_bits = np.array([[_parsed(chosen, operand)] for operand in operands], np.uint32)
    right = oracle.reference(chosen, operand_bits)
    if not right.defined[0]:
        raise InputError(f"{chosen.name} has no reference for an infinity or a NaN")
    lane = Sample(chosen, operand_bits, right.bits, right)
    variant = variant_of([chosen], 1, options, native, expr, source, entry)
    stated = Provenance(options=variant.options, form=variant.form)
    profiles = [load_profile(name, stated) for name in SHIPPED]

    rows = [*_value_rows(lane), *(_allowance(profile, lane) for profile in profiles)]
    rows += _stored(lane, Warehouse.at(warehouse))
    if device is not None or variant.user:
        session = connect(device, variant)
        built = build(session, [chosen], variant, session.compile)
        out_bits, live = built.programs[chosen].run(operand_bits), built.provenance()
        rows.append(_answer("live", str(live), replace(lane, out_bits=out_bits), live))
    frame = pl.DataFrame(pa.Table.from_pylist(rows, _SCHEMA))
    return Explanation(chosen.name, (*operand_bits[:, 0].tolist(),), frame)


def _parsed(kernel: Kernel, operand: str | float) -> int:
    if kernel.operands == "bits":
        try:
            return int(np.uint32(int(str(operand), 0)))
        except (ValueError, OverflowError):
            raise InputError(
                f"expected an unsigned integer of 32 bits; found {operand!r}"
            ) from None
    if not isinstance(operand, str):
        return int(bits_of(operand))
    return parse_float("0x7fc00000" if operand.strip().lower() == "nan" else operand)


def _shown(kernel: Kernel, bits: Bits) -> Row:
    pattern = int(bits[0])
    is_float = kernel.is_float or kernel.whole_float
    return {"bits": pattern, "value": decimal_text(pattern) if is_float else str(pattern)}


def _value_rows(lane: Sample) -> Iterator[Row]:
    kernel, right = lane.kernel, lane.right
    note = None
    if kernel.is_float:
        with default_mode():
            exact = Exact.of(kernel, lane.operand_bits, right)
            digits = oracle.digits(kernel, lane.operand_bits[:, 0], _DIGITS)
            ends = bounds.neighbours(exact) if np.isfinite(exact.value[0]) else ()
        is_between = ends and ends[0] != ends[1]
        is_hugging = is_between and "..." not in digits and abs(right.residual[0]) <= 1
        yield {
            "what": "exact",
            "value": digits,
            "note": "but for under 1e-200" if is_hugging else None,
        }
        if is_between:
            for what, steps in zip(("below", "above"), ends, strict=True):
                yield {"what": what, **_shown(kernel, bits_at(steps) | right.bits & F32.sign)}
            note = _midpoint_note(exact)
    yield {"what": "reference", "note": note, **_shown(kernel, right.bits)}


def _midpoint_note(exact: Exact) -> str:
    if not abs(exact.value[0]) < F32.overflow:
        return "it overflows"
    apart = 0.5 - abs(int(exact.residual[0])) / RESIDUAL_UNITS
    if apart >= 1e-5:
        return f"the exact value is {apart:.5f} of a gap from the midpoint"
    below, above = (Fraction(value_at(steps)[0]) for steps in bounds.neighbours(exact))
    if not oracle.compare(exact.kernel, exact.operand_bits[:, 0], (below + above) / 2):
        return "the exact value is the midpoint, so it goes to the even float"
    return "the exact value is within 0.00001 of a gap of the midpoint"


def _allowance(profile: Profile, lane: Sample) -> Row:
    row: Row = {"what": "profile", "name": profile.name}
    judged = judge(profile, lane)
    if judged.unjudged[0]:
        return row | {"note": "nothing is promised"}
    edges = ((judged.low_bits, -1), (judged.high_bits, 1))
    ends = [_shown(lane.kernel, _settled(profile, lane, *edge)) for edge in edges]
    row |= {"allowed_low": ends[0]["bits"], "allowed_high": ends[1]["bits"]}
    row["value"] = " to ".join(dict.fromkeys(end["value"] for end in ends))
    zeroed = oracle.reference(lane.kernel, F32.flush(lane.operand_bits)).bits
    others = (replace(lane, out_bits=bits) for bits in (zeroed, np.zeros(1, np.uint32)))
    if any(judge(profile, other).flushed[0] for other in others):
        row["note"] = "or what flushing gives"
    return row


def _settled(profile: Profile, lane: Sample, edge: Bits, outward: int) -> Bits:
    """The judge settles an edge exactly only for an output that lies there, so some are tried."""
    if lane.kernel.is_float and not F32.is_nan(edge)[0]:
        for bits in (bits_at(F32.ordinal(edge) + step) for step in (outward, 0, -outward)):
            judged = judge(profile, replace(lane, out_bits=bits))
            if not (judged.violates[0] or judged.flushed[0]):
                return edge if F32.ordinal(bits) == F32.ordinal(edge) else bits
    return edge


def _stored(lane: Sample, warehouse: Warehouse) -> list[Row]:
    facts, query = Facts.of(warehouse), engine.statement("explain")
    operands = dict(zip("abc", [*lane.operand_bits[:, 0].tolist(), 0, 0], strict=False))
    facts.require_all("run")
    having = [
        run.run_id
        for run in facts.runs()
        if lane.kernel.name in run.arities and run.provenance.kind == "device"
    ]
    if not having:
        return []
    try:
        with connected(facts, query, having) as connection:
            found = connection.execute(query, {"kernel": lane.kernel.name, **operands}).fetchall()
    except duckdb.Error as error:
        raise failure_of(error, facts) from None
    rows = []
    for out_bits, run_id in found:
        stated = stored_run(run_id, facts).provenance
        answered = replace(lane, out_bits=np.array([out_bits], np.uint32))
        rows.append(_answer("stored", str(stated), answered, stated) | {"run_id": run_id})
    return rows


def _answer(what: str, name: str, lane: Sample, stated: Provenance) -> Row:
    fitting = fitting_names(stated)
    # With no language to go by, a blank would read as a pass.
    profiles = (load_profile(name, stated) for name in (fitting if fitting[1:] else SHIPPED))
    row = {"what": what, "name": name, **_shown(lane.kernel, lane.out_bits)}
    row["violates"] = [profile.name for profile in profiles if judge(profile, lane).violates[0]]
    if lane.kernel.is_float:
        steps = int(F32.ulp(lane.out_bits, lane.right.bits)[0])
        if steps == INCOMPARABLE:
            return row | {"note": "a NaN against a number"}
        error = distance.error(lane.out_bits, lane.right.bits, lane.right.residual)
        row |= {"ulp": steps, "error": float(error[0])}
    return row
