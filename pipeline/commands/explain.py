"""`explain`: everything that is known about one input."""

import logging
from dataclasses import replace
from typing import Unpack

import numpy as np

from ..analysis import explanation
from ..analysis.check import SHIPPED, load_profile
from ..analysis.user_arrays import declared_kernel
from ..backends import DeviceChoice, connect
from ..backends.build import build
from ..backends.variant_options import parse_variant
from ..catalogue import Catalogue
from ..corpus import ReadOptions
from ..exceptions import InputError, SystemFailure, require_between
from ..lanes import Provenance
from ..query.run_names import Location, RunName, chosen_kernels, opened, require_read_options
from ..warehouse import Warehouse
from ..warehouse.purging import read_beside_purges
from .schema import SCHEMA

log = logging.getLogger(__name__)


def explain(
    kernel: str,
    *operands: str | float,
    run: RunName | None = None,
    device: DeviceChoice = None,
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> explanation.Explanation:
    """Show the exact value, what each profile allows, and what devices return.

    An operand is a number, or text such as `"0x1.8p0"`. A `device` computes the input now, and
    its result is not stored. With `run`, only that run's outputs are shown, and they are the
    answer if the device is not here.
    """
    require_read_options(reading)
    require_between("--width", width, 1, 16)
    variant = parse_variant(width, options, native, expr, source, entry, via_f32, arrays)
    if run is None:
        chosen = declared_kernel(kernel, reading.get("define"), reading.get("dtype"))
        lane = explanation.reference_lane(chosen, operands)
        outputs = read_beside_purges(
            Warehouse.at(warehouse), lambda facts: [*explanation.stored_rows(lane, SCHEMA, facts)]
        )
        stored = explanation.Recorded(outputs, lane.operand_bits, [0])
    else:
        with opened(run, warehouse, kernels=[kernel], **reading) as subject:
            (name,) = chosen_kernels([kernel], [subject])
            lane = explanation.reference_lane(subject.catalogue.named(name), operands)
            stored = explanation.recorded(lane, subject, width)
    stated = Provenance(options=variant.options, form=variant.form)
    stated = stated.with_catalogue(Catalogue.holding([lane.kernel]))
    rows = [
        *explanation.value_rows(lane),
        *(explanation.profile_row(load_profile(each, stated), lane) for each in SHIPPED),
        *stored.rows,
    ]
    if device is None and not variant.user:
        return explanation.Explanation.of(lane, rows)
    try:
        session = connect(device, variant)
    except (InputError, SystemFailure) as absence:
        if run is None:
            raise
        log.warning("only the stored output is shown, since the device is not here: %s", absence)
    else:
        built = build(session, [lane.kernel], variant)
        live = built.programs[lane.kernel].run(stored.vectors)[stored.places]
        answers = (replace(lane, out_bits=bits) for bits in np.unique(live)[:, None])
        rows += (explanation.device_row("live", each, built.provenance()) for each in answers)
    return explanation.Explanation.of(lane, rows)
