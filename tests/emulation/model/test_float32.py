"""Whole float32 models: of an H100, of made-up units, and of this CPU's own instructions."""

import platform
from pathlib import Path

import numpy as np
import pytest

import made_up_units as units
import ulpmap
from support import ROOT

pytestmark = pytest.mark.slow

SSE = """
#include <xmmintrin.h>
float rcp(float x) { return _mm_cvtss_f32(_mm_rcp_ss(_mm_set_ss(x))); }
float rsq(float x) { return _mm_cvtss_f32(_mm_rsqrt_ss(_mm_set_ss(x))); }
"""
ON_BITS = """
#include <stdint.h>
#include <string.h>
float KERNEL(float x);
static uint32_t on_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    x = KERNEL(x);
    memcpy(&bits, &x, sizeof x);
    return bits;
}
"""
ANY_INPUTS = np.random.default_rng(0).integers(0, 2**32, 1 << 22)


def recovered(kernel, outputs, folder):
    """The model of a run from 1 up, once it has been compiled apart and has given those outputs."""
    inputs = units.ONE + np.arange(len(outputs))
    model = ulpmap.model(units.store_outputs(kernel, inputs, outputs))
    function = units.built(model.source, model.function, folder)
    assert np.array_equal(function(inputs), outputs)
    function(ANY_INPUTS)  # This would trap on undefined behaviour.
    return model


@pytest.mark.parametrize("kernel", ["rcp", "rsq"])
def test_an_h100s_instruction_takes_under_a_kilobyte(kernel, cc, tmp_path):
    steps = np.load(ROOT / "tests" / "data" / "h100-approx-steps.npz")[kernel]
    x = (units.ONE + np.arange(len(steps), dtype=np.uint32)).view(np.float32).astype(np.float64)
    rounded = (1 / x if kernel == "rcp" else 1 / np.sqrt(x)).astype(np.float32)
    assert recovered(kernel, rounded.view(np.int32) + steps, tmp_path).data_bytes < 1000


@pytest.mark.parametrize("make", [units.table, units.lines, units.quadratics])
def test_a_made_up_unit_takes_under_four_times_its_true_size(make, cc, tmp_path):
    unit = make(seed=21)
    assert recovered("rcp", units.reciprocal_bits(unit), tmp_path).data_bytes <= 4 * unit.true_bytes


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 CPU")
@pytest.mark.parametrize("kernel", ["rcp", "rsq"])
def test_this_cpus_estimate_is_modelled_on_every_input(kernel, cc, tmp_path):
    Path("sse.c").write_text(SSE)
    model = ulpmap.model(device="c", source="sse.c", entry=kernel, options="-O2", kernel=kernel)
    assert (model.checked_inputs, model.unseen_inputs) == (2**32, 0)
    assert model.data_bytes <= 2 * 4096 * 2
    declared = "float rcp(float x);\nfloat rsq(float x);\n"
    device = units.built(declared + SSE + ON_BITS.replace("KERNEL", kernel), "on_bits", tmp_path)
    function = units.built(model.source, model.function, tmp_path)
    assert np.array_equal(function(ANY_INPUTS), device(ANY_INPUTS))
