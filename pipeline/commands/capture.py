"""`capture`: run kernels on a device and store the run."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np
from rich import filesize

from .. import catalogue
from ..backends import Variant
from ..backends.build import DeviceName, build, connect, require_between, variant_of
from ..backends.cluster_devices import Team, team_at
from ..catalogue import CATALOGUE, Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks, sample, special_lanes
from ..catalogue.inputs.sample import BATCH_LANES
from ..corpus import ReadOptions
from ..exceptions import InputError, SystemFailure
from ..floats.text import Range
from ..lanes import Lanes, Signature, rebatch
from ..parallel.progress import progress
from ..query.run_names import Location, RunName, chosen_kernels, opened, require_read_options
from ..warehouse import Run, RunWriter, Warehouse
from ..warehouse.files import Checked
from ..warehouse.index import publish
from ..warehouse.run import checked, lanes_in
from ..warehouse.staging import staging

log = logging.getLogger(__name__)

#: A kernel's lanes, whose outputs are still to be filled in.
Operands = Callable[[Kernel], Iterable[Lanes]]

_BYTES_A_VALUE = 4


@dataclass(frozen=True)
class _Capture:
    """The task: all that is to be run, on whichever machine has the device."""

    #: The lanes of each kernel.
    sizes: dict[Kernel, int]
    operands: Operands
    variant: Variant

    def take(self, target: Warehouse, device: DeviceName) -> Run:
        """The run, with its data written but its fact not yet published."""
        session = connect(device, self.variant)
        built = build(session, list(self.sizes), self.variant, session.compile)
        total = sum(self.sizes[kernel] for kernel in built.programs)
        with RunWriter(target) as writer, progress(total) as advance:
            for kernel, program in list(built.programs.items()):
                for lanes in self.operands(kernel):
                    try:
                        out_bits = program.run(lanes.operand_bits[: kernel.arity])
                    except SystemFailure as failure:
                        built.fail(kernel, failure)
                        break
                    writer.add(replace(lanes, out_bits=out_bits))
                    advance(kernel.name, len(lanes))
            built.require_some()
            return writer.finish(built.provenance())


def capture(
    *,
    device: DeviceName = None,
    kernels: Sequence[str] = (),
    width: int = 1,
    options: str = "",
    native: bool = False,
    expr: str | None = None,
    source: Location = None,
    entry: str | None = None,
    lanes: int | None = None,
    seed: int | None = None,
    inputs: RunName | None = None,
    every: str | None = None,
    cluster: str | Team | None = None,
    warehouse: Location = None,
    **reading: Unpack[ReadOptions],
) -> Run:
    """Run kernels on a sample, on the operands of `inputs`, or on `every` float in a range.

    A kernel that fails does not stop the others: it is named in the run's `failures`.
    With `cluster`, a Dask scheduler's address, one of the workers that have the device runs them.
    """
    require_read_options(reading)
    target = Warehouse.at(warehouse)
    if (inputs is not None) + (every is not None) + (lanes is not None or seed is not None) > 1:
        raise InputError("--inputs, --every, and --lanes or --seed cannot go with each other")
    with ExitStack() as stack:
        stage = None if cluster is None else stack.enter_context(staging(target, is_remote=True))
        if inputs is not None:
            replayed = stack.enter_context(opened(inputs, warehouse, kernels=kernels, **reading))
            selected = _replayable(replayed, kernels)
            sizes = {k: replayed.kernels[Signature(k.name, k.arity)] for k in selected}
            stored = checked(stage.lend(replayed) if stage else replayed)
            operands: Operands = partial(_replayed, stored, replayed.arities)
        else:
            selected = catalogue.select(kernels)
            if every is None:
                count = DEFAULT_LANES if lanes is None else lanes
                operands = _sampled(selected, count, seed or 0)
            else:
                operands, count = _every(selected, Range.parse(every))
            sizes = dict.fromkeys(selected, count)
        variant = variant_of(selected, width, options, native, expr, source, entry)
        _require_room(target, sizes)
        task = _Capture(sizes, operands, variant)
        if cluster is None or stage is None:
            run = task.take(target, device)
        else:
            # Published from here, since a task that is run again would be a second run.
            with team_at(cluster, device, target) as team:
                (staged,) = team.do([partial(task.take, stage)])
            run = stage.take_run(staged, target)
        publish(target, [run.to_fact()])
    return run


def _require_room(target: Warehouse, sizes: dict[Kernel, int]) -> None:
    """Lanes are stored uncompressed, so their size is known before the device is kept busy."""
    needed = sum(lanes * (kernel.arity + 1) * _BYTES_A_VALUE for kernel, lanes in sizes.items())
    data = target.data.absolute()
    free = shutil.disk_usage(next(path for path in (data, *data.parents) if path.exists())).free
    if needed > free:
        raise SystemFailure(
            f"{sum(sizes.values()):,} lanes need {filesize.decimal(needed)}, but the disk of the "
            f"warehouse {target.root} has {filesize.decimal(free)} free. Capture fewer, or use "
            f"`ulpmap sweep`, which stores statistics and not every lane."
        )


def _sampled(kernels: list[Kernel], count: int, seed: int) -> Operands:
    require_between("--lanes", count, 1)
    require_between("--seed", seed, 0)
    if any(special_lanes(kernel).shape[1] > count - count // 8 for kernel in kernels):
        log.info("%s lanes a kernel hold only the most important special values", f"{count:,}")
    return partial(_sample, count, seed)


def _sample(count: int, seed: int, kernel: Kernel) -> Iterator[Lanes]:
    for batch, bits in enumerate(sample(kernel, count, seed)):
        yield Lanes.of(kernel.name, bits, np.zeros_like(bits[0]), batch * BATCH_LANES)


def _every(kernels: list[Kernel], within: Range) -> tuple[Operands, int]:
    if any(kernel.arity > 1 for kernel in kernels):
        raise InputError("--every is for kernels of one operand: name them with --kernel")
    return partial(_all_within, within), int(blocks.sizes(blocks.every_pattern(within)).sum())


def _all_within(within: Range, kernel: Kernel) -> Iterable[Lanes]:
    def by_block() -> Iterator[Lanes]:
        first_lane = 0
        for block in blocks.every_pattern(within):
            bits = block["base"] + np.arange(block["first"], block["last"] + 1, dtype=np.uint32)
            yield Lanes.of(kernel.name, bits[None], np.zeros_like(bits), first_lane)
            first_lane += len(bits)

    return rebatch(by_block(), BATCH_LANES)


def _replayed(stored: Checked, arities: dict[str, int], kernel: Kernel) -> Iterable[Lanes]:
    return rebatch(lanes_in(stored, arities, kernel.name), BATCH_LANES)


def _replayable(source: Run, kernels: Sequence[str]) -> list[Kernel]:
    names = chosen_kernels(kernels, [source])
    known = [CATALOGUE[name] for name in names if name in CATALOGUE]
    if unknown := ", ".join(name for name in names if name not in CATALOGUE):
        if not known:
            raise InputError(f"nothing to replay: the catalogue does not have {unknown}")
        log.warning("skipped, as the catalogue does not have them: %s", unknown)
    return known
