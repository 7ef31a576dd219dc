"""The operands of a capture: a sample, every float in a range, or those of another run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import catalogue
from ..catalogue import CATALOGUE, Kernel
from ..catalogue.inputs import DEFAULT_LANES, blocks, sample, special_lanes
from ..catalogue.inputs.sample import BATCH_LANES
from ..corpus import ReadOptions
from ..exceptions import InputError, require_between
from ..floats.text import Range
from ..lanes import Lanes, Signature, rebatch
from ..query.run_names import Location, RunName, chosen_kernels, opened, require_read_options
from ..warehouse import Run
from ..warehouse.files import Checked
from ..warehouse.run import checked, lanes_in
from ..warehouse.staging import Stage

log = logging.getLogger(__name__)


class Operands(NamedTuple):
    #: The number of lanes of each kernel.
    sizes: dict[Kernel, int]
    #: Gives a kernel's lanes, with their outputs still to be filled in. It is picklable.
    batches: Callable[[Kernel], Iterable[Lanes]]


@dataclass(frozen=True)
class OperandOptions:
    """The options of `capture` and `run` that choose the operands."""

    kernels: Sequence[str]
    lanes: int | None
    seed: int | None
    inputs: RunName | None
    every: str | None
    reading: ReadOptions

    def __post_init__(self) -> None:
        require_read_options(self.reading)
        is_sample = self.lanes is not None or self.seed is not None
        if (self.inputs is not None) + (self.every is not None) + is_sample > 1:
            raise InputError("--inputs, --every, and --lanes or --seed cannot go with each other")

    @contextmanager
    def open(self, warehouse: Location, stage: Stage | None) -> Iterator[Operands]:
        """With a `stage`, a file's lanes are copied there, so that workers can read them."""
        if self.inputs is not None:
            with opened(self.inputs, warehouse, kernels=self.kernels, **self.reading) as run:
                known = _replayable_kernels(run, self.kernels)
                sizes = {k: run.kernels[Signature(k.name, k.arity)] for k in known}
                stored = checked(stage.share_with_workers(run) if stage else run)
                yield Operands(sizes, partial(_replayed_lanes, stored, run.arities))
        elif self.every is not None:
            yield _every_float(catalogue.select(self.kernels), Range.parse(self.every))
        else:
            count = DEFAULT_LANES if self.lanes is None else self.lanes
            yield _sample(catalogue.select(self.kernels), count, self.seed or 0)


@contextmanager
def with_inputs_opened(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Replace `inputs` by an open run, in the keywords of a job that child processes will run.

    They cannot each open it: `latest` changes as runs are stored, and stdin can be read only once.
    """
    kernels = options.get("kernels") or ()
    if options.get("inputs") is None:
        catalogue.select(kernels)  # Report a wrong name before any device is opened.
        yield options
        return
    reading = {name: options[name] for name in options.keys() & ReadOptions.__optional_keys__}
    others = {name: value for name, value in options.items() if name not in reading}
    with opened(options["inputs"], options.get("warehouse"), kernels=kernels, **reading) as run:
        yield others | {"inputs": run}


def _sample(kernels: list[Kernel], count: int, seed: int) -> Operands:
    require_between("--lanes", count, 1)
    require_between("--seed", seed, 0)
    if any(special_lanes(kernel).shape[1] > count - count // 8 for kernel in kernels):
        log.info("%s lanes a kernel hold only the most important special values", f"{count:,}")
    return Operands(dict.fromkeys(kernels, count), partial(_sampled_lanes, count, seed))


def _sampled_lanes(count: int, seed: int, kernel: Kernel) -> Iterator[Lanes]:
    for batch, bits in enumerate(sample(kernel, count, seed)):
        yield Lanes.of(kernel.name, bits, np.zeros_like(bits[0]), batch * BATCH_LANES)


def _every_float(kernels: list[Kernel], within: Range) -> Operands:
    if any(kernel.arity > 1 for kernel in kernels):
        raise InputError("--every is for kernels of one operand: name them with --kernel")
    count = int(blocks.sizes(blocks.every_pattern(within)).sum())
    return Operands(dict.fromkeys(kernels, count), partial(_lanes_within, within))


def _lanes_within(within: Range, kernel: Kernel) -> Iterable[Lanes]:
    def by_block() -> Iterator[Lanes]:
        first_lane = 0
        for block in blocks.every_pattern(within):
            bits = block["base"] + np.arange(block["first"], block["last"] + 1, dtype=np.uint32)
            yield Lanes.of(kernel.name, bits[None], np.zeros_like(bits), first_lane)
            first_lane += len(bits)

    return rebatch(by_block(), BATCH_LANES)


def _replayed_lanes(stored: Checked, arities: dict[str, int], kernel: Kernel) -> Iterable[Lanes]:
    return rebatch(lanes_in(stored, arities, kernel.name), BATCH_LANES)


def _replayable_kernels(run: Run, kernels: Sequence[str]) -> list[Kernel]:
    names = chosen_kernels(kernels, [run])
    known = [CATALOGUE[name] for name in names if name in CATALOGUE]
    if unknown := ", ".join(name for name in names if name not in CATALOGUE):
        if not known:
            raise InputError(f"nothing to replay: the catalogue does not have {unknown}")
        log.warning("skipped, as the catalogue does not have them: %s", unknown)
    return known
