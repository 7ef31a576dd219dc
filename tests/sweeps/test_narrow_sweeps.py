"""Sweeps of the narrow formats: every input of unary kernels, every pair, and every cast."""

from dataclasses import replace

import numpy as np
import pytest

import ulpmap
from two_judges import assert_device_equals_host
from ulpmap.backends import UserSource, Variant
from ulpmap.catalogue import Catalogue
from ulpmap.catalogue.inputs import blocks
from ulpmap.exceptions import InputError
from ulpmap.floats import F32, FORMATS
from ulpmap.sweeps.plan import Plan

VIA_F32 = Variant(via_f32=True)
NARROW = [name for name in FORMATS if name != "f32"]
slow = pytest.mark.slow


@pytest.fixture
def session(request):
    return request.getfixturevalue(request.param)


def some_blocks(kernel):
    """The starts of blocks from all over the inputs. In a block of pairs, that is every b."""
    plan = Plan.of(kernel, None, 1 << 22, 1, 0)
    is_pair = kernel.arity == 2
    edges = np.array([0, 7, 8, 0x330, 0x3C0, 0x3F8, 0x43E, 0x477, 0x7BF, 0x7C0, 0x7F7, 0x7F8])
    chosen = np.append(edges, edges[::3] + 0x800) if kernel.arity < 3 else np.arange(0, 900, 20)
    specs = plan.specs[chosen]
    if kernel.arity == 1:
        specs["last"] = np.where(specs["base"] >> 20 == 0x43E, blocks.BLOCK_LANES - 1, 40_000)
    elif is_pair:
        specs["last"] = 2**16 - 1 + 2**16 * (np.arange(len(specs)) % 4 == 0)
    return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))


@pytest.mark.slow
@pytest.mark.parametrize("session", ["opencl", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        ("bf16", "divf"),
        ("e4m3", "cast"),
        *(
            pytest.param(*case, marks=slow)
            for case in (
                ("f16", "add"), ("bf16", "add"), ("f16", "powf"), ("bf16", "atan2"),
                ("f16", "ldexp"), ("bf16", "fmod"), ("f16", "fmaf"), ("f16", "cast"),
                ("bf16", "cast_sat"), ("e5m2", "cast"), ("e4m3", "cast_sat"),
            )
        ),
    ],
)  # fmt: skip
def test_the_device_counts_and_measures_as_the_host_does(session, dtype, name, tmp_path):
    plan = some_blocks(Catalogue.of(dtype).named(name))
    rows, _ = assert_device_equals_host(session, plan, VIA_F32, tmp_path)
    assert rows[0]["lanes"] == plan.lanes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "name", "right"),
    [("f16", "mul", "x * y"), pytest.param("e4m3", "cast", "x", marks=slow)],
)
def test_so_it_does_with_every_kind_of_wrong_output(opencl, dtype, name, right, tmp_path):
    random = f"((as_uint({right}) * 0x9e3779b9u ^ as_uint(x) >> 13) * 0x85ebca6bu >> 28)"
    faults = ["1.001f", "1.13f", "0.98f", "-1.0f", "0.0f", "INFINITY", "NAN", "37.0f"]
    factor = "".join(f"{random} == {n}u ? {fault} : " for n, fault in enumerate(faults))
    variant = Variant(user=UserSource(f"{right} * ({factor}1.0f)"), via_f32=True)
    plan = some_blocks(Catalogue.of(dtype).named(name))
    rows, expected_rows = assert_device_equals_host(opencl, plan, variant, tmp_path)
    assert sum(count > 0 for count in rows[0]["classes"]) >= 5
    assert rows[0]["histogram"] == expected_rows[0]["histogram"]


@pytest.mark.parametrize(("dtype", "name"), [("f16", "divf"), ("bf16", "ldexp"), ("e4m3", "fmaf")])
def test_the_blocks_hold_every_input_once_and_each_lies_in_one_binade(dtype, name):
    kernel = Catalogue.of(dtype).named(name)
    plan = Plan.of(kernel, None, 0, 1, 0)
    assert (plan.coverage, plan.lanes) == ("exhaustive", 2**kernel.input_bits)
    ends = [blocks.operands(plan.specs, plan.specs[end], kernel.arity) for end in ("first", "last")]
    first, last = (blocks.checksum_keys(kernel, each).astype(np.int64) for each in ends)
    assert np.array_equal(first, np.append(0, last[:-1] + 1))
    assert np.array_equal(last - first + 1, plan.sizes)
    assert all(np.array_equal(kernel.dtype.binade(each[0]), plan.binades) for each in ends)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", NARROW)
def test_a_unary_sweep_has_the_figures_of_a_run_and_keeps_every_lane(dtype):
    options = {"device": "numpy", "kernels": ["gelu", "tan"], "dtype": dtype, "via_f32": True}
    swept, ran = ulpmap.sweep(**options), ulpmap.run(**options)
    assert swept.run.kernels == ran.run.kernels
    assert set(swept.rows["coverage"].to_pylist()) == {"exhaustive"}
    for by in (None, "binade"):
        expected = ulpmap.stats(ran.run, by=by).rows
        assert ulpmap.stats(swept.run, by=by).rows.select(expected.columns).equals(expected)


def test_the_seed_and_the_width_do_not_change_a_checksum(opencl):
    options = {"device": opencl, "kernels": ["floor"], "dtype": "f16", "via_f32": True}
    one, other = ulpmap.sweep(**options), ulpmap.sweep(**options, seed=5, width=4)
    assert ulpmap.diff(one.run, other.run).differences == 0


def test_a_range_takes_the_floats_that_lie_in_it():
    options = {"device": "numpy", "kernels": ["sqrt"], "dtype": "f16"}
    (row,) = ulpmap.sweep(**options, range="1:2.0001").rows.to_pylist()
    assert (row["coverage"], row["lanes"]) == ("range", 1025)
    with pytest.raises(InputError, match="nothing to sweep"):
        ulpmap.sweep(**options, range="1.0001:1.0002")


def test_one_wrong_pair_of_8_bit_operands_fails_a_profile():
    def add(a, b):
        return np.where((a == 3) & (b == 5), a, a + b)

    swept = ulpmap.sweep(device=add, kernels=["add"], dtype="e5m2", profile="exact")
    (row,) = swept.verdicts.to_pylist()
    assert (row["lanes"], row["violations"], row["worst_inputs"]) == (2**16, 1, [0x42, 0x45])
    assert not swept


@pytest.mark.slow
def test_a_cast_that_truncates_fails_wherever_it_should_round_up(opencl):
    options = {"device": opencl, "kernels": ["cast"], "dtype": "bf16", "range": "1:1.03"}
    swept = ulpmap.sweep(**options, expr="as_uint(x) >> 16", profile="exact")
    lanes = int(F32.round(1.03) - F32.round(1)) + 1
    (row,), (verdict,) = swept.rows.to_pylist(), swept.verdicts.to_pylist()
    rounds_up = (np.arange(lanes) & 0xFFFF) + (np.arange(lanes) >> 16 & 1) > 0x8000
    assert (row["judged_on"], row["lanes"], row["diverged"]) == ("device", lanes, rounds_up.sum())
    assert verdict["violations"] == rounds_up.sum()
    assert ulpmap.sweep(**options, via_f32=True, profile="exact")
