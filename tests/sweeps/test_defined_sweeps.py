"""Sweeps of users' own functions, which the device judges as it does the shipped ones."""

from dataclasses import replace

import numpy as np
import pytest

import ulpmap
from two_judges import assert_device_equals_host
from ulpmap import oracle
from ulpmap.backends import Variant
from ulpmap.backends.sweep_protocol import Kind
from ulpmap.catalogue import Catalogue
from ulpmap.catalogue.inputs import blocks
from ulpmap.exceptions import InputError
from ulpmap.floats import F32
from ulpmap.sweeps.plan import Plan
from ulpmap.sweeps.tables import cutting, tables_for

slow = pytest.mark.slow


@pytest.fixture
def session(request):
    return request.getfixturevalue(request.param)


def defined(text, dtype="f32"):
    return Catalogue.of(dtype, {"mine": text}).named("mine")


def sparse_plan(kernel):
    plan = Plan.of(kernel, None, 1 << 20, 1, 0)
    if kernel.arity == 1:
        fields = [0, 1, 2, 60, 74, 100, 115, *range(125, 135), 150, 254, 255]
        bases = plan.specs["base"]
        specs = plan.specs[np.isin(bases >> 23 & 255, fields) & np.isin(bases >> 20 & 7, (0, 5))]
        specs["last"] = 2500
    else:
        specs = plan.specs[:: len(plan.specs) // 40]
        specs["last"] = np.minimum(specs["last"], 2**16 - 1)
    return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))


@pytest.mark.slow
@pytest.mark.parametrize("session", ["opencl", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("f32", "0.5 * x * (1 + erf(x / sqrt(2)))"),
        ("f32", "silu(x) * y"),
        *(
            pytest.param(*case, marks=slow)
            for case in (
                ("f32", "x * tanh(log1p(exp(x)))"),
                ("f32", "x if x > 0 else 0.01 * x"),
                ("f32", "x * min(max(x + 3, 0), 6) / 6"),
                ("f32", "1.5 * silu(x)"),
                ("f32", "x - tanh(x)"),
                ("f32", "sqrt(1 - x * x) / x"),
                ("f32", "log(exp(x) + exp(y))"),
                ("f32", "x + (y - x) * z if z < 1 else abs(y) ** cos(x)"),
                ("bf16", "gelu(x) * y"),
            )
        ),
    ],
)
def test_the_device_counts_and_measures_as_the_host_does(session, dtype, text, tmp_path):
    variant = Variant(via_f32=dtype != "f32")
    assert_device_equals_host(session, sparse_plan(defined(text, dtype)), variant, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "0.5 * x * (1 + erf(x / sqrt(2)))",
        *(
            pytest.param(text, marks=slow)
            for text in (
                "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))",
                "exp(x) / (1 + exp(x))",
                "log(1 + exp(x))",
                "log(cosh(x))",
                "x if x > 0 else exp(x) - 1",
            )
        ),
    ],
)
def test_a_formula_that_cancels_or_overflows_leaves_no_input_to_the_host(text):
    assert Kind.UNKNOWN not in cutting.build(defined(text), np.arange(512)).pieces["kind"]


@pytest.mark.slow
def test_a_narrow_dip_in_a_flat_function_is_counted_exactly(opencl):
    define = "dip=1 - 0.5 * exp(-((x - 1.3) * 1e4) ** 2)"
    swept = ulpmap.sweep(device=opencl, define=define, expr="1.0f", range="0.5:4")
    x = F32.values(F32.round(1.3) + np.arange(-10_000, 10_000).astype(np.uint32))
    dip = 0.5 * np.exp(-(((x - 1.3) * 1e4) ** 2))
    (row,) = swept.rows.to_pylist()
    assert (row["judged_on"], row["lanes"]) == ("device", 3 * 2**23 + 1)
    assert row["diverged"] == (dip > 2**-25).sum()
    assert row["worst_inputs"] == [F32.round(1.3)]


def test_lanes_with_no_reference_are_counted_and_not_judged(opencl, caplog):
    options = {"device": opencl, "define": "ratio=(x * x - 4) / (x - 2)", "expr": "x + 2.0f"}
    swept = ulpmap.sweep(**options, range="1.999:2.001")
    (row,) = swept.rows.to_pylist()
    assert (row["lanes"], row["exact"]) == (F32.round(2.001) - F32.round(1.999),) * 2
    assert "no reference: ratio (1 lane)" in caplog.text
    assert [*ulpmap.stats(swept.run).skipped.values()] == [{"ratio": 1}]
    with pytest.raises(InputError, match="no input of ratio has a reference"):
        ulpmap.sweep(**options, range="2:2")


def test_the_host_judges_the_blocks_for_which_no_table_is_proven(opencl, caplog):
    kernel, first = defined("sin(x) / x"), int(F32.round(2.0**30))
    within = f"{first:#x}:{first + 9999:#x}"
    swept = ulpmap.sweep(
        device=opencl, define={"mine": kernel.definition}, expr="0.0f", range=within
    )
    right = oracle.reference(kernel, np.arange(first, first + 10_000, dtype=np.uint32)[None])
    (row,) = swept.rows.to_pylist()
    assert (row["lanes"], row["max_ulp"]) == (10_000, (right.bits & F32.magnitude_mask).max())
    assert "the host judges 10,000 lanes of mine" in caplog.text


@pytest.mark.slow
def test_two_definitions_under_one_name_do_not_share_a_table():
    kernels = [defined(text) for text in ("2 * x", "3 * x")]
    for kernel in (*kernels, *kernels):  # The second time, each comes from the cache.
        table = tables_for({kernel: np.arange(512)})[kernel]
        assert np.array_equal(table.words, cutting.build(kernel, np.arange(512)).words)
