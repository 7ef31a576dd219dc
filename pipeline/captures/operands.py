"""The operands of a capture: a sample, every float in a range, or those of another run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import Catalogue, Define, Kernel
from ..catalogue.inputs import DEFAULT_LANES, has_few_inputs, sample, sample_size, special_lanes
from ..catalogue.inputs.sample import BATCH_LANES
from ..corpus import ReadOptions
from ..exceptions import InputError, require_between
from ..floats import FloatFormat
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
                known = _replayable_kernels(run, self.kernels, self.reading.get("define"))
                sizes = {k: run.kernels[Signature(k.name, k.arity)] for k in known}
                stored = checked(stage.share_with_workers(run) if stage else run)
                yield Operands(sizes, partial(_replayed_lanes, stored, run.arities))
            return
        kernels = kernels_asked({"kernels": self.kernels, **self.reading})
        if self.every is not None:
            yield _every_float(kernels, Range.parse(self.every))
        else:
            yield _sample(kernels, self.lanes, self.seed or 0)


def kernels_asked(options: Mapping[str, Any]) -> list[Kernel]:
    """The kernels that a job's keywords select. Its `inputs`, if any, must be open."""
    kernels, define = options.get("kernels") or options.get("kernel") or (), options.get("define")
    if (run := options.get("inputs")) is not None:
        return _replayable_kernels(run, kernels, define)
    return Catalogue.of(options.get("dtype"), define).select(kernels)


@contextmanager
def with_inputs_opened(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Replace `inputs` by an open run, in the keywords of a job that child processes will run.

    They cannot each open it: `latest` changes as runs are stored, and stdin can be read only once.
    """
    kernels = options.get("kernels") or ()
    if options.get("inputs") is None:
        kernels_asked(options)  # Report a wrong name before any device is opened.
        yield options
        return
    reading = {name: options[name] for name in options.keys() & ReadOptions.__optional_keys__}
    # The definitions are kept, because they also select the kernels.
    others = {name: options[name] for name in options.keys() - (reading.keys() - {"define"})}
    with opened(options["inputs"], options.get("warehouse"), kernels=kernels, **reading) as run:
        yield others | {"inputs": run}


def _sample(kernels: list[Kernel], lanes: int | None, seed: int) -> Operands:
    count = DEFAULT_LANES if lanes is None else lanes
    require_between("--lanes", count, 1)
    require_between("--seed", seed, 0)
    sampled = [kernel for kernel in kernels if not has_few_inputs(kernel)]
    if lanes is not None and len(sampled) < len(kernels):
        log.info("a kernel with at most 65,536 inputs gets them all, whatever --lanes says")
    if any(special_lanes(kernel).shape[1] > count - count // 8 for kernel in sampled):
        log.info("%s lanes a kernel hold only the most important special values", f"{count:,}")
    sizes = {kernel: sample_size(kernel, count) for kernel in kernels}
    return Operands(sizes, partial(_sampled_lanes, count, seed))


def _sampled_lanes(count: int, seed: int, kernel: Kernel) -> Iterator[Lanes]:
    for batch, bits in enumerate(sample(kernel, count, seed)):
        yield Lanes.of(kernel.name, bits, np.zeros_like(bits[0]), batch * BATCH_LANES)


def _every_float(kernels: list[Kernel], within: Range) -> Operands:
    if any(kernel.arity > 1 for kernel in kernels):
        raise InputError("--every is for kernels of one operand: name them with --kernel")
    sizes = {k: sum(map(len, patterns_within(within, k.operand_dtype))) for k in kernels}
    if empty := [kernel for kernel in kernels if not sizes[kernel]]:
        raise InputError(f"no {empty[0].operand_dtype.name} value is in the range of --every")
    return Operands(sizes, partial(_lanes_within, within))


def patterns_within(within: Range, dtype: FloatFormat) -> list[range]:
    """The bits of the operands that are not negative, and of those that are."""
    low, high = within.ordinals_in(dtype)
    if low > high:
        return []
    return [range(max(low, 0), high + 1), range(dtype.sign + max(-high, 0), dtype.sign - low + 1)]


def _lanes_within(within: Range, kernel: Kernel) -> Iterable[Lanes]:
    def by_block() -> Iterator[Lanes]:
        first_lane = 0
        for span in patterns_within(within, kernel.operand_dtype):
            for start in span[::BATCH_LANES]:
                bits = np.arange(start, min(start + BATCH_LANES, span.stop), dtype=np.uint32)
                yield Lanes.of(kernel.name, bits[None], np.zeros_like(bits), first_lane)
                first_lane += len(bits)

    return rebatch(by_block(), BATCH_LANES)


def _replayed_lanes(stored: Checked, arities: dict[str, int], kernel: Kernel) -> Iterable[Lanes]:
    return rebatch(lanes_in(stored, arities, kernel.name), BATCH_LANES)


def _replayable_kernels(run: Run, kernels: Sequence[str], define: Define) -> list[Kernel]:
    """As in `Catalogue.select`, the user's definitions are chosen too, unless one is named."""
    names = chosen_kernels(kernels, [run]) if kernels else []
    defined = [name for name, _ in Catalogue.of(define=define).definitions if name in run.arities]
    if not set(names) & set(defined):
        names += defined
    names, found = names or list(run.arities), run.known_kernels
    known = [found[name] for name in names if name in found]
    if unknown := ", ".join(name for name in names if name not in found):
        if not known:
            raise InputError(f"nothing to replay: the catalogue does not have {unknown}")
        log.warning("skipped, as the catalogue does not have them: %s", unknown)
    return known
