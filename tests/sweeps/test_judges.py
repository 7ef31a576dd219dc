"""Each kernel's judge on the device, beside the oracle on the host, on the very same outputs."""

from dataclasses import replace

import numpy as np
import pytest

from ulpmap.backends import Variant
from ulpmap.backends.opencl import sweeper as opencl_sweeper
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import blocks
from ulpmap.sweeps import results
from ulpmap.sweeps.checkpoint import Checkpoint
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.plan import Plan

EXPONENTS = [
    0,
    1,
    2,
    60,
    75,
    100,
    102,
    114,
    *range(125, 135),
    142,
    148,
    149,
    150,
    158,
    252,
    254,
    255,
]
QUICK = ["sin", "exp", "powf", "cvti"]
FLUSHING = {"opencl": "-cl-denorms-are-zero", "cuda": "--ftz=true"}


@pytest.fixture
def opencl_scalars(opencl, monkeypatch):
    """The judges at the width that CUDA compiles them at, so that CI runs that source too."""
    usual = opencl_sweeper.geometry_of
    monkeypatch.setattr(
        opencl_sweeper, "geometry_of", lambda *given: replace(usual(*given), judge_width=1)
    )
    return opencl


@pytest.fixture(params=["opencl", "opencl_scalars", "cuda"])
def session(request):
    return request.getfixturevalue(request.param)


def sparse_plan(kernel):
    """A few lanes from both ends of many binades, and whole slices where results vary."""
    plan = Plan.of(kernel, None, 1 << 20, 1, 0)
    if kernel.arity > 1:
        chosen, specs = blocks.search(96, 0), plan.specs[:96]
        chosen[:4] = blocks.search(1 << 26, 1)[[14, 18, 1, 3]]
        specs[list(chosen.dtype.names)] = chosen
        return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))
    at_an_end = np.isin(plan.specs["base"] >> 20 & 7, (0, 7))
    specs = plan.specs[at_an_end & np.isin(plan.specs["base"] >> 23 & 255, EXPONENTS)]
    specs["last"][::2] = 40
    specs["first"][1::2] = blocks.BLOCK_LANES - 23
    bases = [0, 0x33000000, 0x3F000000, 0xBF800000, 0x41000000, 0x4A000000, 0x7E000000, 0xFE000000]
    specs["last"][np.isin(specs["base"], bases)] = 70_000
    return replace(plan, specs=specs, block_sets=blocks.block_sets(len(specs), 1, 0))


def facts(sweeper, plan, folder, *, on_host):
    result = KernelSweeper(sweeper, plan).sweep(
        lambda lanes: None, checkpoint=Checkpoint(folder), on_host=on_host
    )
    return result.judged_on, results.statistics(result).to_pylist(), results.checksums(result)


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in CATALOGUE]
)
def test_the_device_counts_and_measures_as_the_host_does(session, name, tmp_path):
    kernel = CATALOGUE[name]
    variant = Variant(options=FLUSHING[session.device.backend])
    if not session.supports(kernel, variant):
        pytest.skip(f"{session.device.language} has no {name}")
    (sweeper,) = session.compile_sweeps([kernel], variant, blocks_per_vector=1).values()
    plan = sparse_plan(kernel)
    where, rows, checksums = facts(sweeper, plan, tmp_path / "device", on_host=False)
    _, expected_rows, expected_checksums = facts(sweeper, plan, tmp_path / "host", on_host=True)
    assert where == "device"
    assert checksums == expected_checksums
    for row, expected in zip(rows, expected_rows, strict=True):
        for count in (
            "lanes",
            "exact",
            "diverged",
            "incomparable",
            "max_ulp",
            "mean_ulp",
            "classes",
        ):
            assert row[count] == expected[count], (count, row, expected)
        largest = expected["max_error"] and pytest.approx(expected["max_error"], 1e-12, 1e-7)
        assert row["max_error"] == largest
        assert row["incomparable_inputs"] == expected["incomparable_inputs"]
        if kernel.is_float:
            assert row["histogram"][0] == expected["histogram"][0]
            assert sum(row["histogram"]) == sum(expected["histogram"])
    assert rows[0] | {"histogram": 0} == expected_rows[0] | {"histogram": 0, "judged_on": "device"}
