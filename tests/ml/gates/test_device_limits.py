"""A failure that comes from a device's limits is `limit`, and counts on no other device."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest

import ulpmap
from made_up_candidates import admit, describe
from ulpmap.backends import Device
from ulpmap.floats import F32
from ulpmap.ml.cache.cache_file import exportable
from ulpmap.ml.candidates import discovery, runners
from ulpmap.ml.candidates.description import read_candidate
from ulpmap.ml.candidates.memory import lay_out_call
from ulpmap.ml.candidates.runners import opencl as opencl_runner
from ulpmap.ml.candidates.runners.contract import DeviceLimit, Outcome
from ulpmap.ml.gates import device_limits
from ulpmap.ml.gates.golden import Allowance, Golden
from ulpmap.ml.ops.cases import Case
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.operands import stored
from ulpmap.ml.ops.reference import reference
from ulpmap.ml.ops.tolerances import load_tolerances

#: One work-item does all of an add, so it loops once for each element.
SERIAL = {
    "opencl": """
        __kernel void add(__global const float *a, __global const float *b, __global float *out,
                          int count) {
            __local float unused[2];
            unused[0] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_global_id(0) > 0) return;
            for (int i = 0; i < count; i++) out[i] = SUM;
        }""",
    "webgpu": """
        @group(0) @binding(0) var<storage, read> a: array<f32>;
        @group(0) @binding(1) var<storage, read> b: array<f32>;
        @group(0) @binding(2) var<storage, read_write> out: array<f32>;
        @group(0) @binding(3) var<uniform> count: i32;
        @compute @workgroup_size(GROUP)  // fn add( in a comment.
        fn add(@builtin(global_invocation_id) id: vec3<u32>) {
            if (id.x > 0u) { return; }
            for (var i = 0; i < count; i++) { out[i] = SUM; }
        }""",
}
SERIAL["cuda"] = """
    extern "C" __global__ void __launch_bounds__(64)
    add(const float *a, const float *b, float *out, int count) {
        for (int i = 0; i < count; i++) out[i] = SUM;
    }"""


def serial(backend, total="a[i] + b[i]", group=1, before="", **fields):
    Path("serial.txt").write_text(before + SERIAL[backend].replace("SUM", total))
    stated = {"grid": ["1"], "arguments": ["a", "b", "out", "batch * m * n"]} | fields
    return describe(
        "serial", {"GROUP": [group]}, op="add", backend=backend, source="serial.txt", entry="add",
        block=["GROUP"], **stated,
    )  # fmt: skip


def judged(device, path, shape="2x5", tolerance="practical"):
    backend = device.partition(":")[0]
    (trial,) = ulpmap.admit(
        path, backend=backend, device=device, op="add", shape=shape, tolerance=tolerance, oracle=4
    ).trials
    return trial


def require_limit(trial, words):
    assert (trial.admitted, trial.problem) == (False, "limit"), trial.reason
    assert words in trial.reason
    assert exportable([trial]) == []


@pytest.fixture(params=["llvmpipe", "rusticl"])
def mesa(request):
    device = request.getfixturevalue(request.param)
    return SimpleNamespace(device=device, backend=device.partition(":")[0])


@pytest.mark.slow
def test_a_kernel_whose_loops_llvmpipe_ends_is_not_numerically_wrong(mesa, cli):
    trial = judged(mesa.device, serial(mesa.backend), "2x600")  # Only 128 rows are too many.
    require_limit(trial, "after 65,535 iterations in all, and this kernel needs more")
    assert [gate.gate for gate in trial.gates if gate.result != "pass"] == ["shapes"]
    cli("cache", "export", "-o", "cache.json")
    assert (
        not Path("cache.json").exists()
        or not json.loads(Path("cache.json").read_text())["certificates"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["2x5", "2x600"])
def test_a_wrong_kernel_is_still_numerically_wrong_there(mesa, shape):
    trial = judged(mesa.device, serial(mesa.backend, "a[i] - b[i]"), shape)
    assert trial.problem == "numerical"
    assert exportable([trial])


@pytest.mark.slow
def test_a_kernel_that_needs_float64_is_told_so(rusticl):
    trial = judged(rusticl, serial("opencl", "(double)a[i] + b[i]"))
    require_limit(trial, "the kernel needs float64 (cl_khr_fp64), which the device lacks")
    assert judged(rusticl, serial("opencl", "a[i] +")).problem == "build"


@pytest.mark.slow
def test_too_large_a_group_is_a_limit(mesa):
    require_limit(judged(mesa.device, serial(mesa.backend, group=2048)), "limit")


@pytest.mark.slow
def test_too_long_a_grid_is_a_limit(llvmpipe):
    trial = judged(llvmpipe, serial("webgpu", grid=["1", "65536"]))
    require_limit(trial, "65,536 groups along y, and the device's limit is 65,535")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"grid": ["1", "1", "65536"]}, "65,536 groups along z, and the device's limit is 65,535"),
        ({"group": 128}, "128 threads in a group, and the kernel's limit is 64"),
    ],
)
def test_cudas_limits_are_named(cuda, fields, words):
    require_limit(judged("cuda", serial("cuda", **fields)), words)


def in_this_process(device, path, shape="2x5"):
    """A built add, and a call of ones for it."""
    key, candidate = Key.of(device.backend, "add", "f32", shape, 1, None), read_candidate(path)
    runner = runners.builder(device, None)(key, candidate.bundle, candidate.configs(key)[0], Path())
    ones = np.ones(key.out_shape(key.sizes), np.float32).view(np.uint32)
    return runner, lay_out_call(key, Case("ones", key.sizes, {"a": ones, "b": ones}))


@pytest.mark.slow
def test_too_large_a_binding_is_a_limit(llvmpipe, devices):
    (device,) = (each for each in devices if each.selector == llvmpipe)
    runner, call = in_this_process(device, serial("webgpu"), f"1x{2**25}")
    with pytest.raises(DeviceLimit, match="one binding, and the device's limit is 134,217,728"):
        runner.run(call)


def test_a_kernels_own_limits_are_named(opencl, monkeypatch):
    """A driver that refuses the launch is simulated."""

    def refuse(queue, *_):
        cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 0)

    runner, call = in_this_process(opencl.device, serial("opencl", group=64))
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", refuse)
    monkeypatch.setattr(opencl_runner, "group_limit", lambda *_: 32)
    with pytest.raises(DeviceLimit, match="64 work-items in a group, and the kernel's limit is 32"):
        runner.run(call)
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda *_: 2**30)
    with pytest.raises(DeviceLimit, match="1,073,741,824 bytes of local memory"):
        runner.run(call)


def test_operands_are_aligned_as_the_device_demands(opencl, monkeypatch):
    """An M1 Max and Clover demand 4,096 bytes, which is more than a guard."""
    origins, sub_region = [], cl.Buffer.get_sub_region

    def recorded(buffer, origin, size):
        origins.append(origin)
        return sub_region(buffer, origin, size)

    monkeypatch.setattr(cl.Device, "mem_base_addr_align", 4096 * 8)
    monkeypatch.setattr(cl.Buffer, "get_sub_region", recorded)
    runner, call = in_this_process(opencl.device, serial("opencl"))
    outcome = runner.run(call)
    assert (set(origins), outcome.memory_fault) == ({4096}, None)
    assert (F32.values(outcome.out) == 2).all()


@pytest.mark.slow
def test_a_kernel_that_needs_subnormals_which_the_device_flushes_is_not_numerically_wrong(rusticl):
    """Rusticl's exp(-88) is 0, as OpenCL allows where CL_FP_DENORM is not declared."""
    Path("silu.cl").write_text("""
        __kernel void silu(__global const float *x, __global float *out) {
            float v = x[get_global_id(0)], small = exp(-fabs(v));
            out[get_global_id(0)] = v * ((v < 0 ? small : 1) / (1 + small));
        }""")
    path = describe(
        "silu", op="silu", source="silu.cl", entry="silu", arguments=["x", "out"],
        grid=["batch * m * n"], block=["1"],
    )  # fmt: skip
    (trial,) = admit(path, backend="opencl", device=rusticl, tolerance="practical").trials
    require_limit(trial, "does not promise to keep subnormals, and this kernel needs them")


@pytest.mark.slow
def test_a_kernel_that_chooses_to_flush_is_numerically_wrong(pocl):
    path = serial("opencl", options="-cl-denorms-are-zero")
    assert judged(pocl, path, tolerance="strict").problem == "numerical"


@pytest.mark.parametrize(
    ("found", "device_flushes", "is_excused"),
    [
        ([0, -0.0, 3], True, True),
        ([0, -0.0, 3], False, False),
        ([0, -0.0, 4], True, False),
        ([0, 0.0, 3], True, False),
        ([2.0**-100, -0.0, 3], True, False),
    ],
    ids=["flushed", "not by the device", "wrong elsewhere", "zero's sign", "too far"],
)
def test_flushing_excuses_only_what_it_explains(found, device_flushes, is_excused):
    key, matrix = Key.of("opencl", "add", "f32", "1x3", 1, None), load_tolerances("strict")
    values = {"a": np.array([[[2.0**-140, -0.0, 1]]]), "b": np.array([[[2.0**-130, -0.0, 2]]])}
    case = Case("subnormal", key.sizes, stored(key, values))
    golden = Golden.of(Allowance.of(key, matrix), reference(key, values), None)
    declared = "unsupported" if device_flushes else "supported"
    device = Device("opencl", "Apple M1", "integrated", "1.2", "", "", subnormals=declared)
    limit = device_limits.limit_behind(
        case, (Outcome(F32.round(np.array([[found]], float)), 1, None), golden),
        SimpleNamespace(key=key, tolerances=matrix, device=device),
        worker=None,
    )  # fmt: skip
    assert bool(limit) == is_excused


@pytest.mark.slow
def test_rusticls_clock_is_not_believed(rusticl):
    """Mesa 22.3 times every kernel at 1 ns. No clock that is sound gives so little."""
    trial = judged(rusticl, discovery.SHIPPED / "pair.toml")
    assert trial.admitted
    assert min(trial.cold_ns, *trial.samples_ns) >= 50
