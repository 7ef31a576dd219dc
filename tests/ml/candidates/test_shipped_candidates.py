"""Every shipped kernel meets the matrix that it is meant for."""

import itertools
import tomllib

import numpy as np
import pytest

import ulpmap
from made_up_candidates import describe
from ulpmap.ml.candidates import discovery
from ulpmap.ml.candidates.runners.kernels import c_source
from ulpmap.ml.candidates.signature import constants, launch_of
from ulpmap.ml.ops.cases import MOST_ELEMENTS
from ulpmap.ml.ops.dtypes import DTYPES
from ulpmap.ml.ops.key import Key

#: The ops that have shipped kernels.
OPS = ["matmul", "softmax", "layer_norm", "rms_norm", "silu", "gelu", "add", "concat"]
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

#: The ops whose limits are derived. No WGSL kernel is shipped for them.
DERIVED = [
    ("log_softmax:axis=0", "bf16"), ("rms_norm:weight=true", "bf16"), ("swiglu", "f16"),
    ("layer_norm:weight=true,bias=true", "f32"), ("layer_norm:bias=true,axis=0", "f16"),
    ("log_softmax", "f32"), ("rope", "f32"), ("rope:pairs=halves,base=500000", "bf16"),
    ("attention:causal=true", "bf16"), ("attention:mask=true", "f32"),
]  # fmt: skip


def slow(cases):
    return [pytest.param(*case, marks=pytest.mark.slow) for case in cases if case not in QUICK]


def key(op, dtype="f32", quant="none"):
    shape = {"matmul": "7x19x71", "concat:axis=0": "7x93x3"}.get(op, "7x93")
    shape = {"rope": "7x3x16", "attention": "9x40x4x2x24"}.get(op.partition(":")[0], shape)
    return {"op": op, "dtype": dtype, "shape": shape, "batch": 2, "quant": quant}


def require_all_admitted(verdicts):
    assert verdicts.admitted, [(trial.label, trial.reason) for trial in verdicts.trials]


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK + slow(EVERY))
def test_opencl_meets_the_strict_matrix(opencl, op, dtype, quant):
    where = {"backend": "opencl", "device": opencl.device.selector, "oracle": 4}
    require_all_admitted(ulpmap.admit(**where, **key(op, dtype, quant)))


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK + slow(EVERY))
def test_opencl_meets_the_strict_matrix_without_float64(rusticl, op, dtype, quant):
    verdicts = ulpmap.admit(backend="opencl", device=rusticl, oracle=4, **key(op, dtype, quant))
    require_all_admitted(verdicts)
    assert all(trial.driver.startswith("rusticl") for trial in verdicts.trials)


@pytest.mark.slow
@pytest.mark.parametrize("op", FORMS)
def test_opencl_meets_the_practical_matrix_without_float64(rusticl, op):
    where = {"backend": "opencl", "device": rusticl, "oracle": 4}
    require_all_admitted(ulpmap.admit(**where, **key(op), tolerance="practical"))


@pytest.mark.slow
@pytest.mark.parametrize("op", FORMS)
def test_the_emulated_arithmetic_needs_no_subnormals(pocl, op):
    """As on Apple's GPUs, which flush them and have no float64."""
    first, *_ = discovery.shipped(Key.of("opencl", **key(op)), is_strict=True)
    sources = [str(discovery.SHIPPED / name) for name, _ in first.bundle.files]
    fields = tomllib.loads(first.path.read_text()) | {"source": sources}
    path = describe("flushing", **fields, options="-DEMULATED -cl-denorms-are-zero")
    require_all_admitted(ulpmap.admit(path, backend="opencl", device=pocl, oracle=4, **key(op)))


@pytest.mark.slow
@pytest.mark.parametrize("op", FORMS + OTHERS)
def test_wgsl_meets_the_strict_matrix_at_a_small_shape(llvmpipe, op):
    require_all_admitted(ulpmap.admit(backend="webgpu", device=llvmpipe, oracle=4, **key(op)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "shape"),
    [
        ("softmax", "1x2304"),
        *slow([("softmax", "1x70001"), ("rms_norm", "1x70001"), ("matmul", "1x2x70001")]),
    ],
)
def test_wgsl_stays_within_llvmpipes_loops(llvmpipe, op, shape):
    where = {"backend": "webgpu", "device": llvmpipe, "oracle": 4}
    require_all_admitted(ulpmap.admit(**where, op=op, shape=shape))


@pytest.mark.slow
@pytest.mark.parametrize(("op", "shape"), [("softmax", "1x32000"), ("matmul", "1x2x14336")])
def test_opencl_stays_within_llvmpipes_loops(rusticl, op, shape):
    where = {"backend": "opencl", "device": rusticl, "oracle": 4}
    require_all_admitted(ulpmap.admit(**where, op=op, shape=shape))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("backend", ["cuda", "webgpu"])
def test_no_shipped_grid_passes_a_limit_at_the_largest_sizes(backend, op):
    limits = (2**31 - 1 if backend == "cuda" else 65535, 65535, 65535)
    ones = Key.of(backend, op, "f32", "1x1x1" if op == "matmul" else "1x1", 1, None)
    for each in discovery.shipped(ones, is_strict=False):
        for config, size in itertools.product(each.configs(ones), ("batch", "m", "n")):
            sizes = ones.sizes.but(**{size: MOST_ELEMENTS if backend == "cuda" else 2**26})
            grid = launch_of(each.bundle, config, ones, sizes, {}).grid
            assert np.less_equal(grid, limits).all(), (each.name, config, sizes)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "shape"), [("rms_norm", "1x2"), ("matmul", "1x1x2")])
@pytest.mark.parametrize("device", ["cuda", "llvmpipe"])
def test_a_batch_may_be_longer_than_a_grids_axis(request, device, op, shape):
    request.getfixturevalue(device)
    backend = "cuda" if device == "cuda" else "webgpu"
    require_all_admitted(ulpmap.admit(backend=backend, op=op, shape=shape, batch=66000, oracle=4))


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


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype"), DERIVED)
@pytest.mark.parametrize("backend", ["opencl", "numpy"])
def test_the_derived_ops_kernels_meet_their_matrices(backend, op, dtype):
    require_all_admitted(ulpmap.admit(backend=backend, **key(op, dtype), oracle=4))
    if backend == "opencl":
        paths = [c.path for c in discovery.shipped(Key.of(backend, **key(op)), is_strict=False)]
        options = {"backend": backend, "tolerance": "practical", "max_trials": 2}
        require_all_admitted(ulpmap.tune(paths[1:], **key(op, dtype), **options))


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype"), DERIVED)
def test_without_float64_only_rope_and_attention_miss_the_strict_matrix(rusticl, op, dtype):
    (trial,) = ulpmap.admit(backend="opencl", device=rusticl, oracle=4, **key(op, dtype)).trials
    needs_float64 = op.startswith(("rope", "attention"))
    assert trial.problem == ("limit" if needs_float64 else None), trial.reason


@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK + [(*each, "none") for each in DERIVED])
def test_cuda_meets_the_strict_matrix_at_tier_2(cuda, op, dtype, quant):
    verdicts = ulpmap.admit(backend="cuda", **key(op, dtype, quant))
    require_all_admitted(verdicts)
    assert {(trial.tier, trial.clock) for trial in verdicts.trials} == {(2, "device")}


def test_a_cuda_kernel_is_called_from_its_hit(cuda):
    wanted = {"backend": "cuda", "op": "add", "shape": "3x5"}
    ulpmap.admit(**wanted, oracle=4)
    a = np.arange(15, dtype=np.float32).reshape(3, 5)
    assert np.array_equal(ulpmap.cache_lookup(**wanted).load()(a, a), 2 * a)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_cuda_kernel_keeps_arrays_on_the_device(cuda, library):
    module, wanted = pytest.importorskip(library), {"backend": "cuda", "op": "add"}
    ulpmap.admit(**wanted, shape="1..9x5", oracle=4)
    add = ulpmap.cache_lookup(**wanted, shape="3x5").load()
    a = module.asarray(np.arange(20, dtype=np.float32).reshape(4, 5))
    a = a.cuda() if library == "torch" else a
    for left in (a[:3], a[1:], a.T.reshape(5, 4).T, a[::2]):
        total = add(left, left)
        assert total.device == a.device
        assert total.tolist() == (2 * left).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype", "quant"), QUICK + [(*each, "none") for each in DERIVED])
def test_they_compile_as_cuda(op, dtype, quant):
    pytest.importorskip("cupy", reason="CuPy is not installed")
    from ulpmap.backends.cuda import compiler

    try:
        compiler.version()
    except RuntimeError as missing:
        pytest.skip(f"CuPy does not find NVRTC: {missing}")
    wanted = Key.of("cuda", **key(op, dtype, quant))
    for each in discovery.shipped(wanted, is_strict=False):
        text = c_source(each.bundle, constants(wanted) | each.configs(wanted)[0])
        assert compiler.build(text, "sm_80", each.bundle.options)
