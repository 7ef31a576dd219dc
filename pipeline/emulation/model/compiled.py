"""A model's C, compiled and run by the C backend, and its comparison with what a device gave."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ... import backends
from ...backends import UserSource, Variant
from ...backends.build import build
from ...backends.c.program import CProgram
from ...backends.contract import Program, UnsupportedVariant
from ...catalogue import CATALOGUE
from ...catalogue.inputs.blocks import BLOCK_LANES
from ...exceptions import SystemFailure
from ...floats import Bits
from ...parallel.c_worker import Span
from ...parallel.progress import progress
from ...parallel.tasks import cores
from ...sweeps.tally import checksum
from ...warehouse import Run, sweep_facts
from .evidence import Observed

#: Any kernel from bits to bits would do: it only gives the model's function its C type.
_OF_BITS = CATALOGUE["bitreverse"]
_CHUNK = 1 << 16


class Block(NamedTuple):
    """Consecutive inputs, and the checksum of their outputs that a sweep would store."""

    inputs: range
    checksum: int


def compile_model(source: str, function: str) -> Program:
    variant = Variant(options="-O2", user=UserSource(source, function))
    try:
        return build(backends.connect("c", variant), [_OF_BITS], variant).programs[_OF_BITS]
    except UnsupportedVariant as failure:
        raise SystemFailure(
            f"the model could not be compiled, so it is not checked: {failure}"
        ) from None


def missed_lanes(model: Program, lanes: Observed) -> Observed:
    return lanes[model.run(lanes.inputs.astype(np.uint32)[None]) != lanes.outputs]


def differing_blocks(model: Program, blocks: Sequence[Block]) -> list[range]:
    ours = swept(model, [block.inputs for block in blocks], "checking the model")
    return [theirs.inputs for our, theirs in zip(ours, blocks, strict=True) if our != theirs]


def stored_blocks(sweep: Run, kernel: str) -> list[Block]:
    """Those of a sweep's blocks that hold every input from their first to their last."""
    blocks = []
    for row in sweep_facts.read(sweep, "sweep_blocks").to_pylist():
        inputs = range(row["first_bits"], row["last_bits"] + 1)
        if row["kernel"] == kernel and row["key"] == 0 and row["lanes"] == len(inputs):
            blocks.append(Block(inputs, row["checksum"]))
    return blocks


def in_blocks(ranges: Sequence[range]) -> list[range]:
    """Cut where a sweep cuts them."""
    return [
        range(max(start, inputs.start), min(start + BLOCK_LANES, inputs.stop))
        for inputs in ranges
        for start in range(inputs.start - inputs.start % BLOCK_LANES, inputs.stop, BLOCK_LANES)
    ]


def swept(program: Program, blocks: Sequence[range], label: str) -> list[Block]:
    """Run every input of some blocks. Unlike `ulpmap sweep`, this judges no output."""
    done: list[Block] = []
    with progress(len(blocks)) as show, ThreadPoolExecutor(cores()) as threads:
        for inputs, outputs in _launches(program, blocks):
            done += threads.map(_summed, inputs, outputs)
            show(label, len(inputs))
    return done


def _launches(
    program: Program, blocks: Sequence[range]
) -> Iterator[tuple[Sequence[range], list[Bits]]]:
    """Some blocks and their outputs at a time. The next launch may overwrite the outputs."""
    if not (isinstance(program, CProgram) and program.can_count):
        for block in blocks:
            yield [block], [program.run(np.arange(block.start, block.stop, dtype=np.uint32)[None])]
        return
    for start in range(0, len(blocks), program.workers.blocks):
        some = blocks[start : start + program.workers.blocks]
        spans = [Span(row * BLOCK_LANES, len(each), each.start) for row, each in enumerate(some)]
        program.fill(spans, is_counting=True)
        yield some, [program.workers.rows[0, s.start : s.start + s.lanes] for s in spans]


def _summed(inputs: range, outputs: Bits) -> Block:
    keys = np.arange(inputs.start, inputs.stop, dtype=np.uint32)
    chunks = (slice(start, start + _CHUNK) for start in range(0, len(keys), _CHUNK))
    return Block(inputs, sum(checksum(keys[each], outputs[each]) for each in chunks) % 2**32)
