"""`capture`: run kernels on a device and store the run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .. import catalogue
from ..backends import Program
from ..catalogue import CATALOGUE, Kernel
from ..exceptions import InputError, SystemFailure
from ..floats.text import Range
from ..inputs import DEFAULT_LANES, blocks, sample, special_lanes
from ..inputs.sample import BATCH_LANES
from ..records import Lanes, Signature, rebatch
from ..warehouse import Run, RunWriter, Warehouse
from .building import Build, build, connect, require_between, variant_of
from .progress import progress
from .resolving import Location, RunName, chosen_kernels, opened

log = logging.getLogger(__name__)

#: A kernel's lanes, whose outputs are still to be filled in.
Operands = Callable[[Kernel], Iterable[Lanes]]


def capture(
    *,
    device: str | None = None,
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
    warehouse: Location = None,
) -> Run:
    """Run kernels on a sample, on the operands of `inputs`, or on `every` float in a range.

    A kernel that fails does not stop the others: it is named in the run's `failures`.
    """
    target = Warehouse.at(warehouse)

    def compiled(selected: list[Kernel]) -> Build[Program]:
        variant = variant_of(selected, width, options, native, expr, source, entry)
        session = connect(device, variant)
        return build(session, selected, variant, session.compile)

    if (inputs is not None) + (every is not None) + (lanes is not None or seed is not None) > 1:
        raise InputError("--inputs, --every, and --lanes or --seed cannot go with each other")
    if inputs is None:
        selected = catalogue.select(kernels)
        if every is None:
            count = DEFAULT_LANES if lanes is None else lanes
            operands = _sampled(selected, count, seed or 0)
        else:
            operands, count = _every(selected, Range.parse(every))
        built = compiled(selected)
        return _store(built, operands, count * len(built.programs), target)
    with opened(inputs, warehouse) as replayed:
        selected = _replayable(replayed, kernels)
        built = compiled(selected)
        total = sum(replayed.kernels[Signature(k.name, k.arity)] for k in built.programs)
        return _store(built, partial(_replayed, replayed), total, target)


def _sampled(kernels: list[Kernel], count: int, seed: int) -> Operands:
    require_between("--lanes", count, 1)
    require_between("--seed", seed, 0)
    if any(special_lanes(kernel).shape[1] > count - count // 8 for kernel in kernels):
        log.info("%s lanes a kernel hold only the most important special values", f"{count:,}")

    def operands(kernel: Kernel) -> Iterator[Lanes]:
        for batch, bits in enumerate(sample(kernel, count, seed)):
            yield Lanes.of(kernel.name, bits, np.zeros_like(bits[0]), batch * BATCH_LANES)

    return operands


def _every(kernels: list[Kernel], within: Range) -> tuple[Operands, int]:
    if any(kernel.arity > 1 for kernel in kernels):
        raise InputError("--every is for kernels of one operand: name them with --kernel")
    chosen = blocks.every_pattern(within)

    def by_block(kernel: Kernel) -> Iterator[Lanes]:
        first_lane = 0
        for block in chosen:
            bits = block["base"] + np.arange(block["first"], block["last"] + 1, dtype=np.uint32)
            yield Lanes.of(kernel.name, bits[None], np.zeros_like(bits), first_lane)
            first_lane += len(bits)

    return lambda kernel: rebatch(by_block(kernel), BATCH_LANES), int(blocks.sizes(chosen).sum())


def _replayed(source: Run, kernel: Kernel) -> Iterable[Lanes]:
    return rebatch(source.batches(kernel.name), BATCH_LANES)


def _replayable(source: Run, kernels: Sequence[str]) -> list[Kernel]:
    names = chosen_kernels(kernels, [source])
    known = [CATALOGUE[name] for name in names if name in CATALOGUE]
    if unknown := ", ".join(name for name in names if name not in CATALOGUE):
        if not known:
            raise InputError(f"nothing to replay: the catalogue does not have {unknown}")
        log.warning("skipped, as the catalogue does not have them: %s", unknown)
    return known


def _store(built: Build[Program], operands: Operands, total: int, target: Warehouse) -> Run:
    with RunWriter(target) as writer, progress(total) as advance:
        for kernel, program in list(built.programs.items()):
            for lanes in operands(kernel):
                try:
                    out_bits = program.run(lanes.operand_bits[: kernel.arity])
                except SystemFailure as failure:
                    built.fail(kernel, failure)
                    break
                writer.add(replace(lanes, out_bits=out_bits))
                advance(kernel.name, len(lanes))
        built.require_some()
        return writer.commit(built.provenance())
