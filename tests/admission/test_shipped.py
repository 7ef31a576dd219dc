"""Every shipped kernel meets the matrix that it is meant for."""

import itertools

import numpy as np
import pytest

import ulpmap
from ulpmap.candidates import finding
from ulpmap.candidates.calling import constants
from ulpmap.candidates.runners.kernels import c_source
from ulpmap.floats.dtypes import DTYPES
from ulpmap.ops.key import OPS, Key

FORMS = [*OPS, "gelu_tanh"]
OTHERS = ["softmax:axis=0", "layer_norm:axis=0,eps=1e-3", "concat:axis=0"]
#: Each op, dtype and quant.
QUICK = [
    *zip(
        FORMS,
        ["f16", "f32", "f32", "bf16", "f32", "f32", "f16", "bf16", "f16"],
        ["int4"] + ["none"] * 8,
        strict=True,
    )
]
EVERY = [
    *itertools.product(FORMS + OTHERS, DTYPES, ["none"]),
    *itertools.product(["matmul"], DTYPES, ["int8", "int4:block=6"]),
]


def slow(cases):
    return [pytest.param(*case, marks=pytest.mark.slow) for case in cases if case not in QUICK]


def key(op, dtype="f32", quant="none"):
    shape = {"matmul": "7x19x71", "concat:axis=0": "7x93x3"}.get(op, "7x93")
    return {"op": op, "dtype": dtype, "shape": shape, "batch": 2, "quant": quant}


def require_all_admitted(verdicts):
    assert verdicts.admitted, [(trial.label, trial.reason) for trial in verdicts.trials]


@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK + slow(EVERY))
def test_opencl_meets_the_strict_matrix(opencl, op, dtype, quant):
    where = {"backend": "opencl", "device": opencl.device.selector, "oracle": 4}
    require_all_admitted(ulpmap.admit(**where, **key(op, dtype, quant)))


@pytest.mark.slow
@pytest.mark.parametrize("op", FORMS)
@pytest.mark.parametrize("backend", ["opencl", "webgpu", "numpy"])
def test_every_config_meets_the_practical_matrix(request, backend, op):
    request.getfixturevalue("llvmpipe" if backend == "webgpu" else "opencl")
    require_all_admitted(ulpmap.tune(backend=backend, **key(op), tolerance="practical", oracle=4))


@pytest.mark.slow
@pytest.mark.parametrize("op", FORMS)
@pytest.mark.parametrize("backend", ["opencl", "numpy"])
def test_every_accurate_config_meets_the_strict_matrix(backend, op):
    require_all_admitted(ulpmap.tune(backend=backend, **key(op), oracle=4))


@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK)
def test_cuda_meets_the_strict_matrix_at_tier_2(cuda, op, dtype, quant):
    verdicts = ulpmap.admit(backend="cuda", **key(op, dtype, quant))
    require_all_admitted(verdicts)
    assert {(trial.tier, trial.clock) for trial in verdicts.trials} == {(2, "device")}


def test_a_cuda_kernel_is_called_from_its_hit(cuda):
    wanted = {"backend": "cuda", "op": "add", "shape": "3x5"}
    ulpmap.admit(**wanted, oracle=4)
    a = np.arange(15, dtype=np.float32).reshape(3, 5)
    assert np.array_equal(ulpmap.cache_lookup(**wanted).load()(a, a), 2 * a)


@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK)
def test_they_compile_as_cuda(op, dtype, quant):
    pytest.importorskip("cupy", reason="CuPy is not installed")
    from ulpmap.backends.cuda import compiler

    try:
        compiler.version()
    except RuntimeError as missing:
        pytest.skip(f"CuPy does not find NVRTC: {missing}")
    wanted = Key.of("cuda", **key(op, dtype, quant))
    for each in finding.shipped(wanted, is_strict=False):
        text = c_source(each.bundle, constants(wanted) | each.configs(wanted)[0])
        assert compiler.build(text, "sm_80", each.bundle.options)
