"""`model`: a small C function that gives a device's bits for a unary kernel."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from .. import backends
from ..analysis.completeness import unreadable_lines
from ..backends import DeviceChoice, Variant
from ..backends.variant_options import parse_variant
from ..catalogue import Catalogue, Kernel
from ..corpus import ReadOptions
from ..emulation.model.job import DEFAULT_MOST_BYTES, Model, model_of_device, model_of_runs
from ..exceptions import InputError, require_between
from ..query.run_names import (
    Location,
    RunName,
    chosen_kernels,
    describe,
    opened,
    require_read_options,
)
from ..sweeps.domain import parse_ranges
from ..warehouse import Run, Warehouse
from ..warehouse.output_files import output_file
from ..wording import plural


def model(
    run: RunName | Sequence[RunName] | None = None,
    output: Location = None,
    *,
    kernel: str | None = None,
    device: DeviceChoice = None,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    via_f32: bool = False,
    arrays: str | None = None,
    range: str | None = None,
    max_bytes: int = DEFAULT_MOST_BYTES,
    allow_rejects: bool = False,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Model:
    """Model a kernel from the lanes of one or more runs, or by asking a device.

    The C is compiled and compared with every lane, or with the device on every input in `range`.
    It is written to `output` only if it passes. Otherwise this raises GateFailure, as it does if
    the model's data would take more than `max_bytes`. A run with lines that could not be read is
    refused, unless `allow_rejects` is set.
    """
    require_read_options(reading)
    require_between("--max-bytes", max_bytes, 0)
    names = [run] if isinstance(run, str | os.PathLike | Run) else list(run or ())
    variant = parse_variant(1, options, native, expr, source, entry, via_f32, arrays)
    if bool(names) == (device is not None):
        raise InputError(f"expected a RUN or a --device; found {'both' if names else 'neither'}")
    if names and (variant != Variant() or range is not None):
        raise InputError(
            "--range and the options of a variant go with --device, and not with a RUN"
        )
    if allow_rejects and not names:
        raise InputError("--allow-rejects goes with a RUN, and not with --device")
    with ExitStack() as stack:
        inputs = [*names, source]
        draft = None if output is None else stack.enter_context(output_file(Path(output), inputs))
        if names:
            asked = [kernel] if kernel else []
            runs = {}
            for name in names:
                found = stack.enter_context(opened(name, warehouse, kernels=asked, **reading))
                runs[describe(name, found)] = found
                if not allow_rejects:
                    _require_readable(found)
            made = model_of_runs(runs, _kernel_of([*runs.values()], asked), max_bytes)
        else:
            chosen = _kernel_for_device(kernel, reading)
            within = parse_ranges(range, [chosen])
            session = backends.connect(device, variant, chosen.dtype)
            target = Warehouse.at(warehouse)
            made = model_of_device(session, variant, chosen, within, max_bytes, target)
        if draft:
            draft.write_text(made.source, encoding="ascii")
    return made


def _require_readable(run: Run) -> None:
    """A lost line leaves a probe's checksum unchecked, and a model copies any damaged lane."""
    if lines := unreadable_lines(run):
        raise InputError(
            f"expected an undamaged capture; found {plural(lines, 'line')} that could not be read, "
            "so other lanes may be wrong too. Capture it again, or give --allow-rejects."
        )


def _kernel_of(runs: Sequence[Run], asked: Sequence[str]) -> Kernel:
    first, *others = chosen_kernels(asked, runs)
    if others:
        raise InputError(f"choose one kernel with --kernel; found {', '.join([first, *others])}")
    if not all(first in run.arities for run in runs):
        raise InputError(f"expected lanes of {first} in every run; found a run with none")
    meanings = {run.known_kernels.get(first) for run in runs}
    if len(meanings) > 1:
        raise InputError(f"expected {first} to have one dtype and one definition in all the runs")
    if len(devices := {run.provenance.device for run in runs} - {None}) > 1:
        raise InputError(
            f"expected runs of one device; found {' and '.join(sorted(map(str, devices)))}"
        )
    if (kernel := meanings.pop()) is None:
        raise InputError(f"{first} is not a kernel that ulpmap knows: give its --define")
    return _unary(kernel)


def _kernel_for_device(name: str | None, reading: ReadOptions) -> Kernel:
    if for_files := sorted(reading.keys() - {"dtype", "define"}):
        raise InputError(f"--{for_files[0].replace('_', '-')} goes with a file, and not --device")
    catalogue = Catalogue.of(reading.get("dtype"), reading.get("define"))
    if name is None and len(catalogue.definitions) != 1:
        raise InputError("say which kernel to model, as in --kernel rcp")
    return _unary(catalogue.named(name or catalogue.definitions[0][0]))


def _unary(kernel: Kernel) -> Kernel:
    if kernel.arity != 1:
        raise InputError(
            f"expected a kernel of one operand; found {kernel.name}, which has "
            f"{plural(kernel.arity, 'operand')}"
        )
    return kernel
