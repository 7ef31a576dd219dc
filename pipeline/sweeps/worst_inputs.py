"""`--worst N`: the worst lanes of a finished sweep, in order.

A sweep knows the worst lane of each block. So the blocks are run again, worst first, and judged in
full on the host, until the next one can hold no lane that belongs on the list.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from ..backends.sweep_protocol import NO_LANE, Records, Role
from ..catalogue import Kernel
from ..catalogue.inputs.blocks import checksum_keys
from ..exceptions import SystemFailure
from ..floats import Bits, Doubles, Mask
from ..floats.text import hex_text
from ..oracle import Sample
from . import certified
from .results import KernelResult
from .tally import checksum, map_chunks, worse_of

MOST_LANES = 1000
#: Errors that differ by less than this count as equal, since a device's are estimates.
_TOLERANCE = 1e-6

SCHEMA = pa.schema(
    [
        ("kernel", pa.string()),
        ("rank", pa.int64()),
        ("inputs", pa.list_(pa.uint32())),
        *((name, pa.uint32()) for name in ("output", "reference")),
        ("ulp", pa.int64()),
        ("error", pa.float64()),
        ("hex_inputs", pa.list_(pa.string())),
        *((name, pa.string()) for name in ("hex_output", "hex_reference")),
    ]
)


def among_kept(result: KernelResult, count: int) -> Records:
    """The worst of the lanes that the host has. Those are all the lanes, if there are no blocks."""
    sampled = [] if result.sample is None else [_in_sample(result.sample, count)]
    return _worst_of(np.concatenate([result.tally.kept, *sampled]), count)


def find(
    result: KernelResult, count: int, run_again: Callable[[Mask], Iterable[tuple[int, Bits, Bits]]]
) -> Records:
    """`run_again` gives the position, the operands and the outputs of each wanted block."""
    kernel, tally = result.plan.kernel, result.tally
    found, peaks = among_kept(result, count), _peaks(result)
    for block in np.lexsort(-peaks.T[::-1]).tolist():
        ulp, error = peaks[block]
        is_full = len(found) == count
        if ulp < 0 or (
            is_full and (ulp, error) <= (found["ulp"][-1], found["error"][-1] + _TOLERANCE)
        ):
            break
        for _, operand_bits, out_bits in run_again(np.arange(len(peaks)) == block):
            if checksum(checksum_keys(kernel, operand_bits), out_bits) != tally.checksums[block]:
                raise SystemFailure("the device gave other bits when it ran some inputs again")
            found = _worst_of(
                np.concatenate([found, *_in_block(kernel, operand_bits, out_bits, count)]), count
            )
    return found


def rows(kernel: Kernel, lanes: Records) -> pa.Table:
    def text(bits: int, is_float: bool, of_operand: bool = False) -> str:
        if is_float:
            return hex_text(bits, kernel.operand_dtype if of_operand else kernel.dtype)
        return str(np.uint32(bits).view(np.int32)) if kernel.ends_with_integer else f"{bits:#010x}"

    listed = []
    for rank, lane in enumerate(lanes, start=1):
        inputs = lane["operands"][: kernel.arity].tolist()
        outputs = int(lane["out"]), int(lane["ref"])
        measures = (int(lane["ulp"]), float(lane["error"])) if kernel.is_float else (None, None)
        hex_inputs = [text(bits, n < kernel.float_operands, True) for n, bits in enumerate(inputs)]
        hex_outputs = (text(bits, kernel.is_float or kernel.whole_float) for bits in outputs)
        row = kernel.name, rank, inputs, *outputs, *measures, hex_inputs, *hex_outputs
        listed.append(dict(zip(SCHEMA.names, row, strict=True)))
    return pa.Table.from_pylist(listed, SCHEMA)


def _peaks(result: KernelResult) -> Doubles:
    """The ulp and the error of each block's worst lane, or -1 if it has no comparable lane."""
    picks = result.tally.picks[:, Role.WORST]
    on_device = np.stack([picks["rank"], picks["size"]], axis=1)
    on_device[picks["offset"] == NO_LANE] = -1
    return worse_of(on_device, result.tally.host_worst)


def _in_block(kernel: Kernel, operand_bits: Bits, out_bits: Bits, count: int) -> list[Records]:
    def in_chunk(chunk: slice) -> Records:
        return _in_sample(Sample.of(kernel, operand_bits[:, chunk], out_bits[chunk]), count)

    return map_chunks(in_chunk, len(out_bits))


def _in_sample(sample: Sample, count: int) -> Records:
    """Of the lanes that equal their references, only those with the largest errors are graded."""
    sample = sample[sample.right.defined]
    errors = np.where(sample.is_right, np.abs(sample.right.residual), -1)
    is_wanted = ~sample.is_right
    is_wanted[np.argsort(-errors, kind="stable")[:count]] = True
    return _worst_of(certified.certified_lanes(sample[is_wanted]), count)


def _worst_of(lanes: Records, count: int) -> Records:
    """As in `stats`: by ulp, then by error, then by the lowest operand bits."""
    lanes = lanes[lanes["ulp"] >= 0]
    if len(lanes) > 4 * count:  # Sorting by one number first is much quicker.
        sizes = 4 * lanes["ulp"] + np.minimum(lanes["error"], 4)
        lanes = lanes[sizes >= np.partition(sizes, -4 * count)[-4 * count]]
    lanes = certified.distinct(lanes)
    return lanes[np.lexsort([-lanes["error"], -lanes["ulp"]])[:count]]
