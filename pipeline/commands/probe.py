"""`probe`: write a C program that captures a device which cannot run ulpmap."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from ..captures.operands import OperandOptions
from ..catalogue import Kernel
from ..corpus import ReadOptions
from ..emulation.probe import Function, Inputs, function_for, program, spans_of
from ..exceptions import InputError
from ..floats import F32
from ..query.run_names import Location, RunName
from ..warehouse.output_files import output_file

log = logging.getLogger(__name__)

#: Listed operands take 12 bytes of source each, and a sample takes a line for each batch.
_MOST_LISTED_LANES, _MOST_SAMPLED_LANES = 1 << 21, 1 << 32
_MOST_NAME_BYTES = 200


@dataclass(frozen=True)
class Probe:
    #: The C program.
    source: str
    #: `kernel, function, lanes, libm, stand_in`, for each kernel.
    rows: pl.DataFrame


def probe(
    output: Location = None,
    *,
    kernels: Sequence[str] = (),
    name: str = "",
    lanes: int | None = None,
    seed: int | None = None,
    inputs: RunName | None = None,
    every: str | Sequence[str] = (),
    binary: bool = False,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Probe:
    """Make a C99 program that prints an OBS log, or a `binary` dump, and write it to `output`.

    Its operands are those that `capture` would use. With `every`, they are every float in those
    ranges, after a sample if `lanes` or `seed` is given.
    """
    if not name.isprintable() or "|" in name or len(name.encode()) > _MOST_NAME_BYTES:
        raise InputError(
            f"expected --name to be printable, with no | and at most {_MOST_NAME_BYTES} bytes; "
            f"found {name!r}"
        )
    if inputs is not None and (lanes, seed) != (None, None):
        raise InputError("--inputs cannot go with --lanes or --seed")
    planned = Inputs(spans_of([every] if isinstance(every, str) else every))
    with OperandOptions(kernels, lanes, seed, inputs, None, reading).open(warehouse, None) as given:
        chosen, count = list(given.sizes), max(given.sizes.values())
        _require_supported(chosen, planned)
        if inputs is not None:
            _require_at_most(_MOST_LISTED_LANES, sum(given.sizes.values()), "from --inputs")
            for kernel in chosen:
                bits = [batch.operand_bits[: kernel.arity] for batch in given.batches(kernel)]
                planned.add_list(kernel, np.hstack(bits))
        elif not planned.spans or (lanes, seed) != (None, None):
            _require_at_most(_MOST_SAMPLED_LANES, count, "in a kernel's sample")
            planned.add_samples(chosen, count, seed or 0)
    functions = [function_for(kernel) for kernel in chosen]
    source = program(functions, planned, name.strip(), binary)
    if output is not None:
        with output_file(Path(output), [inputs]) as draft:
            draft.write_text(source, encoding="ascii")
    if stand_ins := [function.name for function in functions if function.is_stand_in]:
        log.info("C99 lacks %s: replace the stand-ins by the device's own", ", ".join(stand_ins))
    return Probe(source, pl.DataFrame([_row(function, planned) for function in functions]))


def _require_supported(kernels: Sequence[Kernel], planned: Inputs) -> None:
    if (dtype := kernels[0].dtype) != F32:
        raise InputError(f"expected f32, the only dtype that C99 has; found {dtype.name}")
    if planned.spans and any(kernel.arity > 1 for kernel in kernels):
        raise InputError("--every is for kernels of one operand: name them with --kernel")


def _require_at_most(most: int, lanes: int, where: str) -> None:
    if lanes > most:
        raise InputError(
            f"expected at most {most:,} lanes {where}; found {lanes:,}. Choose fewer, or give "
            f"a range with --every."
        )


def _row(function: Function, planned: Inputs) -> dict[str, object]:
    return {
        "kernel": function.kernel.name,
        "function": f"probe_{function.name}",
        "lanes": planned.lanes_of(function.kernel),
        "libm": " ".join(function.libm),
        "stand_in": function.is_stand_in,
    }
