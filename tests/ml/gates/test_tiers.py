from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ulpmap
from made_up_candidates import admit, flags
from ulpmap.backends import Device
from ulpmap.floats import F32
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.candidates.discovery import SHIPPED
from ulpmap.ml.gates import tiers
from ulpmap.ml.gates.golden import Allowance, Golden
from ulpmap.ml.ops.dtypes import DTYPES
from ulpmap.ml.ops.interface import Limit
from ulpmap.ml.ops.reference import Reference

ONE = 0x3F800000

WGSL_OPS = [op for path in sorted(SHIPPED.glob("*/*_wgsl.toml")) for op in read_candidate(path).ops]


def golden(exact, hardware=None, limit=Limit(1), dtype=F32, bound=0.0):  # noqa: B008
    """The golden bits, and a function that compares an output with them."""
    bits, allowance = np.array(exact, np.uint32), Allowance(dtype, limit)
    reference = Reference(bits, dtype.values(bits), np.full(bits.shape, bound))
    made = Golden.of(allowance, reference, hardware and np.array(hardware, np.uint32))
    return SimpleNamespace(bits=made.bits, compare=partial(made.compare, allowance=allowance))


def test_a_golden_element_that_is_flushed_or_out_of_its_limit_falls_to_tier_4():
    audited = golden([ONE, ONE, ONE, 1], hardware=[ONE + 1, ONE + 2, 0x7FC00000, 0])
    assert audited.bits.tolist() == [ONE + 1, ONE, ONE, 1]
    found = audited.compare(np.array([ONE + 2, ONE, ONE, 1]))
    assert (found.violations, found.tier4_elements) == (0, 3)
    assert (found.golden_max_ulp, found.max_ulp) == (1, 2)
    assert audited.compare(np.array([ONE - 1, ONE + 2, ONE, 1])).violations == 2


@given(
    st.sampled_from(list(DTYPES.values())), st.floats(width=32), st.integers(-5, 5),
    st.sampled_from([Limit(0, bits=True), Limit(1), Limit(1, 1.0)]), st.floats(0, 1e30),
)  # fmt: skip
def test_the_correctly_rounded_output_is_never_rejected(dtype, value, error, limit, bound):
    exact, hardware = [dtype.round(value)], [(int(F32.round(value)) + error) % 2**32]
    assert golden(exact, hardware, limit, dtype, bound).compare(np.array(exact)).violations == 0


@pytest.mark.parametrize(
    ("exact", "found", "limit", "bound"),
    [
        (ONE, 0x7FC00000, Limit(2**32), 0),
        (0x7FC00000, ONE, Limit(2**32), 0),
        (0x7FC00000, 0x7F800025, Limit(1), 0),
        (0, 0x80000000, Limit(0, bits=True), 0),
        (ONE, ONE + 2, Limit(1, 1.0), np.inf),
        (ONE, ONE + 2, Limit(1, 1.0), np.nan),
        (ONE, ONE + 5, Limit(1, 1.0), 4),
        (0x7F800000, 0x7F7FFFFF, Limit(1, 1.0), 0),
    ],
    ids=[
        "NaN",
        "no NaN",
        "unwritten NaN",
        "zero's sign",
        "no bound",
        "NaN bound",
        "over",
        "saturated",
    ],
)
def test_only_positive_evidence_passes(exact, found, limit, bound):
    assert golden([exact], None, limit, bound=bound).compare(np.array([found])).violations == 1


def test_the_highest_tier_comes_first_and_a_rasteriser_only_when_asked_for():
    apple, radeon, cuda, vulkan, rasteriser = devices = [
        Device("webgpu", "Apple M2", "integrated", "", "metal", "wgsl"),
        Device("webgpu", "AMD Radeon Pro", "discrete", "", "metal", "wgsl"),
        Device("cuda", "H100", "discrete", "", "cuda", "cuda-c"),
        Device("webgpu", "H100", "discrete", "", "vulkan", "wgsl"),
        Device("webgpu", "llvmpipe", "cpu", "", "vulkan", "wgsl"),
    ]
    assert tiers.golden_devices(devices[::-1], None) == [apple, cuda, vulkan]
    assert tiers.golden_devices([rasteriser, radeon, vulkan], 3) == [vulkan, rasteriser]


@pytest.mark.slow
def test_without_a_gpu_tier_4_certifies_and_a_forced_tier_fails(cli, devices, warehouse):
    if any(device.type != "cpu" for device in devices):
        pytest.skip("this machine has a GPU")
    assert cli("admit", *flags(oracle="cuda")).status == 3
    assert not (warehouse / "facts").exists()
    (trial,) = admit((), oracle=None).trials
    assert (trial.tier, trial.oracle_device, trial.tier4_elements) == (4, None, trial.elements)


@pytest.mark.slow
@pytest.mark.parametrize(
    "op",
    [
        op if op in ("matmul", "layer_norm") else pytest.param(op, marks=pytest.mark.slow)
        for op in (*WGSL_OPS, "gelu_tanh")
    ],
)
def test_tier_3_certifies_nearly_every_element_itself(llvmpipe, op):
    shape = "7x19x71" if op == "matmul" else "7x93"
    (trial,) = admit((), op=op, shape=shape, oracle="vulkan").trials
    assert (trial.admitted, trial.tier) == (True, 3)
    assert trial.tier4_elements < trial.elements / 10
    assert trial.tier4_elements > 0 or op not in ("matmul", "layer_norm")  # Their huge cases.


@pytest.mark.slow
def test_a_wgsl_candidate_is_timed_and_called(llvmpipe):
    key = {"backend": "webgpu", "op": "add", "shape": "3x5", "tolerance": "practical"}
    assert ulpmap.admit(**key, device=llvmpipe, oracle=4).winner.warm_ns > 0
    a = np.arange(15, dtype=np.float32).reshape(3, 5)
    assert np.array_equal(ulpmap.cache_lookup(**key).load(llvmpipe)(a, a), 2 * a)
