import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import ulpmap
from support import SAMPLES, command


@pytest.fixture
def run(cli, llvmpipe):
    return lambda *arguments: cli("run", f"--device={llvmpipe}", "--format=json", *arguments)


@pytest.fixture
def plant_wgsl(monkeypatch, llvmpipe):
    """Make one change to a file of kernels/wgsl."""
    from ulpmap.backends.webgpu import source

    real = source.read

    def planted(path, old, new):
        assert old in real(path)
        text = real(path).replace(old, new)
        monkeypatch.setattr(source, "read", lambda name: text if name == path else real(name))

    return planted


def test_it_reproduces_a_corpus_that_other_shaders_made(llvmpipe):
    replay = ulpmap.capture(device=llvmpipe, inputs=SAMPLES / "llvmpipe.obs")
    assert (replay.provenance.api, replay.provenance.language) == ("vulkan", "wgsl")
    if replay.provenance.device != "llvmpipe (LLVM 15.0.6, 256 bits)":
        pytest.skip("the corpus is from another build of llvmpipe")
    compared = ulpmap.diff(replay, SAMPLES / "llvmpipe.obs")
    assert (compared.differences, compared.compared) == (0, 7412)


def test_what_wgsl_lacks_is_named(run):
    result = run("--kernel=erf", "--kernel=floor")
    assert (result.status, set(result.by_kernel)) == (0, {"floor"})
    assert "unsupported, with no standard form on this device: erf" in result.err
    assert run("--kernel=erf").status == 2


@pytest.mark.parametrize(
    ("option", "message"), [("--options=-O3", "no compiler options"), ("--native", "one form")]
)
def test_a_variant_that_would_change_nothing_is_refused(run, warehouse, option, message):
    result = run(option)
    assert (result.status, warehouse.exists()) == (2, False)
    assert message in result.err


def test_a_kernel_that_fails_to_build_does_not_stop_the_others(run, plant_code):
    plant_code("ceil", wgsl="no_such_name")
    result = run("--kernel=floor", "--kernel=ceil")
    assert (result.status, set(result.by_kernel)) == (3, {"floor"})
    assert "no_such_name" in result.err


@pytest.mark.parametrize("job", [["capture"], ["sweep", "--lanes=20000"]], ids=str)
def test_an_unwritten_output_is_a_failure_and_not_a_lane(cli, llvmpipe, plant_wgsl, job):
    plant_wgsl("capture.wgsl", "    ulpmap_eval", "    if item.x == 5u { return; }\n ulpmap_eval")
    result = cli(*job, f"--device={llvmpipe}", "--kernel=add")
    assert (result.status, result.out) == (3, "")
    assert "unwritten" in result.err


@pytest.mark.slow
def test_so_is_a_lane_that_a_fused_sweep_never_reaches(cli, llvmpipe, monkeypatch):
    from ulpmap.backends.webgpu import source

    real, loop = source._judge_file, "if (offset <= item.last &&"
    assert loop in real("screen.cl")
    monkeypatch.setattr(
        source, "_judge_file", lambda n: real(n).replace(loop, f"{loop} me != 5u &&")
    )
    result = cli("sweep", "--range=1:1.001", f"--device={llvmpipe}", "--kernel=floor")
    assert (result.status, result.out, "every lane" in result.err) == (3, "", True)


@pytest.mark.slow
def test_a_users_file_may_take_vectors_and_keeps_its_line_numbers(run):
    asked = ("--kernel=double", "--width=4", "--source=mine.wgsl", "--entry=twice")
    Path("mine.wgsl").write_text("fn twice(x: f32N) -> f32N {\n    return x + x;\n}\n")
    assert run(*asked).rows[0]["diverged"] == 0
    Path("mine.wgsl").write_text("fn twice(x: f32N) -> f32N {\n    return oops;\n}\n")
    assert "wgsl:2:12" in run(*asked).err


@pytest.mark.slow
def test_a_result_of_the_wrong_type_is_not_taken_for_bits(run):
    Path("mine.wgsl").write_text("fn whole(x: f32) -> i32 { return i32(x); }")
    assert run("--kernel=trunc", "--source=mine.wgsl", "--entry=whole").status == 2


def test_one_gpu_is_listed_for_each_native_api_and_never_for_opengl(monkeypatch, llvmpipe):
    from ulpmap.backends.webgpu import discovery

    gpu = {"device": "A GPU", "description": "", "adapter_type": "DiscreteGPU"}
    listed = [
        SimpleNamespace(info=gpu | {"backend_type": a}, features=set())
        for a in ("OpenGL", "D3D12", "Vulkan")
    ]
    monkeypatch.setattr(discovery.wgpu.gpu, "enumerate_adapters_sync", lambda: listed)
    monkeypatch.setattr(discovery, "adapters", discovery.adapters.__wrapped__)
    assert [(d.api, d.type) for d in discovery.devices()] == [
        ("vulkan", "discrete"),
        ("d3d12", "discrete"),
    ]


@pytest.mark.slow
def test_a_capture_prints_nothing_but_its_row(llvmpipe):
    asked = command("capture", f"--device={llvmpipe}", "--kernel=floor")
    done = subprocess.run(asked, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_two_equal_cards_are_two_devices(monkeypatch):
    discovery = pytest.importorskip("ulpmap.backends.webgpu.discovery")
    card = {"device": "RX", "description": "", "backend_type": "Vulkan"}
    kinds = ("DiscreteGPU", "DiscreteGPU", "CPU", "CPU")
    listed = [SimpleNamespace(info=card | {"adapter_type": kind}, features=set()) for kind in kinds]
    monkeypatch.setattr(discovery, "adapters", lambda: listed)
    assert [device.index for device in ulpmap.backends.matching("webgpu")] == [0, 1, 2]
