"""One whole capture: run the kernels, here or on a cluster's worker, and publish the run."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from rich import filesize

from .. import backends
from ..backends import DeviceChoice, Session, Variant
from ..backends.build import build
from ..backends.cluster_devices import WorkerGroup, one_worker_group
from ..catalogue import Catalogue, Kernel
from ..exceptions import SystemFailure
from ..parallel.progress import progress
from ..warehouse import Run, RunWriter, Warehouse
from ..warehouse.index import publish
from ..warehouse.staging import staging
from .failures import recording_failure
from .operands import OperandOptions, Operands

_BYTES_PER_VALUE = 4


def run_capture(
    device: DeviceChoice,
    variant: Variant,
    options: OperandOptions,
    target: Warehouse,
    cluster: str | WorkerGroup | None = None,
) -> Run:
    with ExitStack() as stack:
        stage = None if cluster is None else stack.enter_context(staging(target, is_remote=True))
        operands = stack.enter_context(options.open(target.root, stage))
        variant.check_kernels(list(operands.sizes))
        _require_disk_space(target, operands.sizes)
        if cluster is None or stage is None:
            dtype = Catalogue.holding(operands.sizes).dtype
            recording = recording_failure(target, device, variant, operands.sizes, is_sweep=False)
            with recording as chosen:
                session = backends.connect(chosen, variant, dtype)
                run = _write_run(operands, variant, target, session)
        else:
            with one_worker_group(cluster, device, target.root) as group:
                (staged,) = group.run([partial(_write_run, operands, variant, stage)])
            run = stage.move_run_in(staged, target)
        # A worker must not publish: if Dask ran its task twice, there would be two runs.
        publish(target, [run.to_fact()])
    return run


def _write_run(operands: Operands, variant: Variant, target: Warehouse, session: Session) -> Run:
    """Write the run's data files, but do not publish it."""
    built = build(session, list(operands.sizes), variant)
    total = sum(operands.sizes[kernel] for kernel in built.programs)
    with RunWriter(target) as writer, progress(total) as show:
        for kernel, program in list(built.programs.items()):
            for lanes in operands.batches(kernel):
                try:
                    out_bits = program.run(lanes.operand_bits[: kernel.arity])
                except SystemFailure as failure:
                    built.fail(kernel, failure)
                    break
                writer.add(replace(lanes, out_bits=out_bits))
                show(kernel.name, len(lanes))
        built.require_programs()
        return writer.finish(built.provenance())


def _require_disk_space(target: Warehouse, sizes: dict[Kernel, int]) -> None:
    """Lanes are stored uncompressed, so their size is known before the device starts."""
    needed = sum(lanes * (kernel.arity + 1) * _BYTES_PER_VALUE for kernel, lanes in sizes.items())
    data = target.data.absolute()
    free = shutil.disk_usage(next(path for path in (data, *data.parents) if path.exists())).free
    if needed > free:
        raise SystemFailure(
            f"{sum(sizes.values()):,} lanes need {filesize.decimal(needed)}, but the disk of the "
            f"warehouse {target.root} has {filesize.decimal(free)} free. Capture fewer, or use "
            f"`ulpmap sweep`, which stores statistics and not every lane."
        )
