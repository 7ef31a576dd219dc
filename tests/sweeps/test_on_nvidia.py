"""NVIDIA's float32 library over all 2^32 inputs, as MPFR judged it on a V100.

The figures are from `cuda/fullCheckAll.log` in Vincenzo Innocente's repository VinInn/ctest.
"""

import pytest

import ulpmap

PUBLISHED = {
    "sin": (426_015_576, 1.4994, 0x4A47AE3B),
    "cos": (429_339_510, 1.5109, 0x478B9A09),
    "tan": (836_917_130, 3.0955, 0x7DFC9D63),
    "exp": (159_912_805, 1.9310, 0xC15E6398),
    "exp2": (189_192_458, 2.3834, 0xC2FC500A),
    "ln": (72_516_687, 0.8642, 0x3F23B4AB),
    "log2": (12_044_078, 0.9187, 0x3F337EBE),
    "tanh": (39_501_004, 1.8148, 0x3F202BA4),
}


@pytest.mark.parametrize(("backend", "width"), [("opencl", 1), ("opencl", 4), ("cuda", 1)])
def test_the_published_counts_and_worst_inputs_come_out_exactly(devices, caplog, backend, width):
    if not any(device.backend == backend and "NVIDIA" in device.name for device in devices):
        pytest.skip(f"this machine has no NVIDIA GPU that {backend} reaches")
    rows = ulpmap.sweep(device=f"{backend}:NVIDIA", kernels=list(PUBLISHED), width=width).rows
    assert "judged on the host" not in caplog.text
    assert {
        row["kernel"]: (row["diverged"], round(row["max_error"], 4), *row["max_error_inputs"])
        for row in rows.to_pylist()
    } == PUBLISHED
