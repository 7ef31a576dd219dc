"""`explain`: everything that is known about one input."""

from dataclasses import replace

from ..analysis import explanation
from ..analysis.check import SHIPPED, load_profile
from ..analysis.user_arrays import declared_kernel
from ..backends import DeviceChoice, connect
from ..backends.build import build
from ..backends.variant_options import parse_variant
from ..catalogue import Catalogue, Define
from ..lanes import Provenance
from ..query.run_names import Location
from ..warehouse import Warehouse
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA


def explain(
    kernel: str,
    *operands: str | float,
    dtype: object = None,
    define: Define = None,
    device: DeviceChoice = None,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    warehouse: Location = None,
) -> explanation.Explanation:
    """Show the exact value, what each profile allows, and what devices return.

    An operand is a number, or text such as `"0x1.8p0"`. A `device` computes the input now, and
    its result is not stored.
    """
    chosen = declared_kernel(kernel, define, dtype)
    lane = explanation.reference_lane(chosen, operands)
    variant = parse_variant(1, options, native, expr, source, entry, via_f32, arrays)
    stated = Provenance(options=variant.options, form=variant.form)
    stated = stated.with_catalogue(Catalogue.holding([chosen]))
    rows = [
        *explanation.value_rows(lane),
        *(explanation.profile_row(load_profile(each, stated), lane) for each in SHIPPED),
        *read_beside_purges(
            Warehouse.at(warehouse), lambda facts: [*explanation.stored_rows(lane, SCHEMA, facts)]
        ),
    ]
    if device is not None or variant.user:
        built = build(connect(device, variant), [chosen], variant)
        answered = replace(lane, out_bits=built.programs[chosen].run(lane.operand_bits))
        rows.append(explanation.device_row("live", answered, built.provenance()))
    return explanation.Explanation.of(lane, rows)
