"""Runs of any format and of users' kernels, made with no device."""

from dataclasses import replace

import numpy as np

from ulpmap import oracle
from ulpmap.catalogue import Catalogue
from ulpmap.lanes import Lanes, Provenance
from ulpmap.warehouse import RunWriter, Warehouse

DEVICE = Provenance("cuda", "Example GPU", options="")


def store(lanes, dtype=None, define=None, sweep=None, warehouse=None, **stated):
    """Store (kernel, *operand bits, output bits) tuples, or `Lanes`."""
    if not isinstance(lanes, Lanes):
        columns = [(name, np.array(bits, np.uint32)[:, None]) for name, *bits in lanes]
        lanes = Lanes.concat([Lanes.of(name, bits[:-1], bits[-1]) for name, bits in columns])
    provenance = replace(DEVICE, **stated).with_catalogue(Catalogue.of(dtype, define))
    with RunWriter(Warehouse.at(warehouse)) as writer:
        writer.add(lanes)
        return writer.commit(provenance, sweep)


def noisy_lanes(kernel, seed=0, count=400):
    """Random operands. Most outputs are right, and the others are near misses, NaNs or anything."""
    random, dtype = np.random.default_rng(seed), kernel.dtype
    shape = kernel.arity, count
    operand_bits = random.integers(0, 2 * kernel.operand_dtype.sign, shape).astype(np.uint32)
    if kernel.ends_with_integer:
        operand_bits[-1] = random.integers(-20, 20, count).astype(np.int32).view(np.uint32)
    right = oracle.reference(kernel, operand_bits).bits
    near = (right + random.choice([0, 0, 0, 1, -1, 2], count)) % (2 * dtype.sign)
    wild = random.choice([0, dtype.quiet_nan, *random.integers(0, 2 * dtype.sign, 3)], count)
    out_bits = np.where(random.random(count) < 0.15, wild, near).astype(np.uint32)
    return Lanes.of(kernel.name, operand_bits, out_bits)
