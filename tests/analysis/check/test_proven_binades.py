"""What a binade's statistics prove, for pairs and casts, is what judging each lane gives."""

from pathlib import Path

import numpy as np
import pytest

from ulpmap.analysis.check import SHIPPED, Tally, binades, judge, load_profile
from ulpmap.catalogue import Catalogue
from ulpmap.catalogue.inputs.sample import packed_operands, sample
from ulpmap.floats import INCOMPARABLE
from ulpmap.lanes import Provenance
from ulpmap.oracle import Sample, grading, reference

ROWS = [
    '"rounded"',
    "{ ulp = 1 }",
    "{ ulp = 0.6 }",
    '{ ulp = 3, prescribed = "none" }',
    '{ steps = 1, prescribed = "none", flushing = "allowed" }',
    '{ steps = 2, zero_sign = "free" }',
    '{ zero_sign = "free", overflow = "undefined" }',
    '[{ where = "abs(x) > 4", ulp = "abs(x)" }, { where = "x > 0", specials = "undefined" }]',
]


def profile_for(row, dtype, name):
    catalogue = Catalogue.of(dtype, "mean=(x + y) / 2")
    if row not in SHIPPED:
        head = 'format = 1\nname = "own"\nversion = 1\nsource = "a test"\n'
        Path("own.toml").write_text(f"{head}kernels.{name} = {row}")
    stated = Provenance().with_catalogue(catalogue)
    return load_profile(row if row in SHIPPED else "own.toml", stated), catalogue.named(name)


def statistics(lanes):
    """The columns of a sweep's rows that the proof reads."""
    dtype = lanes.kernel.operand_dtype
    positions, graded = dtype.binade(lanes.operand_bits[0]), grading.grades(lanes)
    for position in np.unique(positions).tolist():
        its = grading.Grades(*(column[positions == position] for column in graded))
        totals, is_comparable = grading.summary(its, 0), its.ulp != INCOMPARABLE
        sign, field = divmod(position, dtype.binades // 2)
        yield {
            "sign": "+-"[sign],
            "binade": field - dtype.bias,
            "lanes": len(its.ulp),
            "incomparable": totals.incomparable,
            "max_ulp": its.ulp.max() if is_comparable.any() else None,
            "max_error": its.error[is_comparable].max() if is_comparable.any() else None,
            "classes": totals.classes.tolist(),
            "histogram": totals.histogram.tolist(),
        }


def proven_share(profile, lanes):
    tally, unproven = binades.from_statistics(profile, [*statistics(lanes)], lanes)
    expected = Tally(lanes.kernel.name)
    expected.add(judge(profile, lanes[~binades.lie_in(lanes, unproven)]))
    assert tally.row("sample") == expected.row("sample")
    return tally.counts["lanes"] / len(lanes)


def right_lanes(kernel):
    operands = next(sample(kernel, 20_000, 1))[:, :20_000]
    right = reference(kernel, operands)
    return Sample(kernel, operands, right.bits, right)[right.defined]


def with_one_fault_a_binade(lanes, random):
    """Most faults are at a zero or an overflow, where a small error can still be a violation."""
    dtype, out = lanes.kernel.dtype, lanes.out_bits.copy()
    size = out & dtype.magnitude_mask
    weight = random.random(len(out)) * np.where((size == 0) | (size == dtype.top), 1.0003, 1)
    order = np.argsort(-weight)
    positions = lanes.kernel.operand_dtype.binade(lanes.operand_bits[0])
    chosen = order[np.unique(positions[order], return_index=True)[1]]
    faults = np.array([out + 1, out - 1, out - 2, out ^ dtype.sign, out & dtype.sign])
    out[chosen] = faults[random.integers(0, len(faults), len(chosen)), chosen] % (2 * dtype.sign)
    return Sample(lanes.kernel, lanes.operand_bits, out, lanes.right)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f16", "bf16", "e4m3"])
@pytest.mark.parametrize("name", ["divf", "powf", "ldexp", "mean", "cast", "cast_sat"])
def test_a_proven_binade_has_the_counts_of_its_lanes(dtype, name):
    random, right = np.random.default_rng(1), right_lanes(profile_for("exact", dtype, name)[1])
    for row in (*ROWS, "opencl-full", "opencl-relaxed", "vulkan", "wgsl", "cuda"):
        profile, _ = profile_for(row, dtype, name)
        for lanes in (right, *(with_one_fault_a_binade(right, random) for _ in range(2))):
            proven_share(profile, lanes)


@pytest.mark.parametrize(
    ("row", "dtype", "name", "least"),
    [
        ("cuda", "bf16", "divf", 1),
        ("opencl-full", "f16", "powf", 1),
        ("opencl-full", "bf16", "powf", 1),
        ("exact", "e4m3", "cast", 1),
        ("vulkan", "f16", "cast", 0.95),
        ("opencl-relaxed", "f16", "cast", 0.95),
    ],
)
def test_right_outputs_are_proven(row, dtype, name, least):
    profile, kernel = profile_for(row, dtype, name)
    assert proven_share(profile, right_lanes(kernel)) >= least


def test_outputs_under_a_gap_from_their_exact_values_are_proven_within_a_limit():
    profile, kernel = profile_for("opencl-full", "f16", "divf")
    operands = packed_operands(kernel, np.random.default_rng(1).integers(0, 2**32, 20_000, "u4"))
    right = reference(kernel, operands)
    is_inside = (right.bits & kernel.dtype.fraction_mask > 0) & (np.abs(right.residual) > 2**20)
    other = (right.bits + np.sign(right.residual) * is_inside).astype(np.uint32)
    assert proven_share(profile, Sample(kernel, operands, other, right)) == 1
