"""Which lanes of a search can fail if a profile allows "any number".

A binade's statistics can rule out wrong NaNs and missed overflows. That leaves the prescribed
results, and the operands alone show where those are. So the other lanes need no reference.
"""

from collections.abc import Iterable

from ...catalogue import Kernel, Kind
from ...floats import Bits, Mask
from ...floats.distance import Class
from ...floats.mode import default_mode
from .judging.prescribed import is_listed
from .judging.tally import BADLY_WRONG
from .profiles.profile import Profile
from .segments.binades import Row, count_of, position_of


def plain_binades(profile: Profile, kernel: Kernel, rows: Iterable[Row]) -> frozenset[int]:
    """Binades in which every lane passes, and none is badly wrong, unless it `may_fail`."""
    clauses = profile.clauses.get(kernel.name, ())
    has_all_references = not (kernel.defined or kernel.expression)
    if not (clauses and has_all_references and kernel.kind is Kind.APPROXIMATE):
        return frozenset()
    last = clauses[-1]
    is_plain = last.allows_any_number and last.judges_all_finite_lanes
    if not (is_plain and last.rules.specials == "required" and kernel.dtype.has_infinity):
        return frozenset()
    return frozenset(
        position_of(kernel.operand_dtype, row)
        for row in rows
        if not (row["incomparable"] or count_of(row, Class.INFINITE, Class.FLUSHED))
        and row["max_error"] <= BADLY_WRONG
    )


def may_fail(profile: Profile, kernel: Kernel, operand_bits: Bits) -> Mask:
    """The lanes that have a prescribed result, or that an earlier clause may take."""
    *earlier, last = profile.clauses[kernel.name]
    with default_mode():
        operands = kernel.operand_values(operand_bits)
        found = is_listed(kernel, operands, last.rules)
        for clause in earlier:
            found |= clause.where(operands) != 0 if clause.where else True
    return found
