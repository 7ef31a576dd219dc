import json
import os
import subprocess
import sys

import pyopencl as cl
import pytest

import ulpmap
from ulpmap import backends
from ulpmap.backends import Device, list_devices, opencl
from ulpmap.backends.opencl import source


def run(cli, pocl, *arguments):
    return cli("run", "--device", pocl, "--format=json", *arguments)


@pytest.mark.slow
def test_the_cross_lane_sin_fault_shows_at_width_4_only(cli, pocl):
    assert run(cli, pocl, "--kernel=sin", "--width=4").rows[0]["max_ulp"] > 10**9
    assert run(cli, pocl, "--kernel=sin", "--width=1").rows[0]["max_ulp"] <= 2


def test_a_replay_keeps_each_lane_in_its_vector(cli, pocl):
    first = run(cli, pocl, "--kernel=cos", "--kernel=sin", "--width=4", "--lanes=70001")
    assert run(cli, pocl, "--inputs=latest", "--width=4").rows == first.rows


@pytest.mark.slow
def test_build_options_reach_the_kernel_and_the_provenance(cli, pocl):
    assert run(cli, pocl, "--kernel=ftz").rows[0]["diverged"] == 0
    flushing = run(cli, pocl, "--kernel=ftz", "--options", "-cl-denorms-are-zero", "--by=class")
    assert {row["class"] for row in flushing.rows if row["diverged"]} == {"flushed"}
    options = cli("sql", "SELECT options FROM runs", "--format=json").rows
    assert options == [{"options": ""}, {"options": "-cl-denorms-are-zero"}]


@pytest.mark.parametrize("variable", ["PYOPENCL_BUILD_OPTIONS", "POCL_EXTRA_BUILD_FLAGS"])
def test_options_that_no_run_would_record_are_refused(cli, pocl, warehouse, monkeypatch, variable):
    monkeypatch.setenv(variable, "-cl-denorms-are-zero")
    result = run(cli, pocl, "--kernel=ftz")
    assert (result.status, variable in result.err, warehouse.exists()) == (2, True, False)


@pytest.mark.slow
def test_native_forms_skip_the_kernels_that_have_none(cli, pocl):
    result = run(cli, pocl, "--native", "--lanes=64")
    assert len(result.rows) == 14
    assert "no native form on this device: double, ftz" in result.err
    assert run(cli, pocl, "--native", "--kernel=tanh").status == 2


@pytest.mark.parametrize(
    ("option", "message"), [("--width=5", "1, 2, 3, 4, 8, 16"), ("--options=-bogus", "-bogus")]
)
def test_a_bad_variant_is_refused(cli, pocl, warehouse, option, message):
    result = run(cli, pocl, option)
    assert (result.status, warehouse.exists()) == (2, False)
    assert message in result.err


@pytest.mark.slow
def test_a_kernel_that_fails_to_build_does_not_stop_the_others(cli, pocl, plant_code):
    plant_code("ceil", opencl="no_such_name")
    result = run(cli, pocl, "--kernel=floor", "--kernel=ceil", "--kernel=trunc")
    assert (result.status, set(result.by_kernel)) == (3, {"floor", "trunc"})
    assert "ceil failed to build" in result.err
    assert "undeclared identifier 'no_such_name'" in result.err
    assert "not compared: 1 kernel that did not run (ceil)" in cli("diff", "latest").out


def test_an_unwritten_output_is_a_failure_and_not_a_lane(cli, pocl, plant, warehouse):
    lazy = source.read("capture.cl").replace("    vstoreN", "    if (item != 5) vstoreN")
    plant("capture.cl", lazy)
    result = run(cli, pocl, "--kernel=floor")
    assert result.status == 3
    assert "unwritten" in result.err
    assert not any(path.is_file() for path in warehouse.rglob("*"))


@pytest.mark.slow
@pytest.mark.parametrize("linker", ["missing", "broken"])
def test_without_a_linker_it_says_why_and_uses_numpy(pocl, tmp_path, linker):
    if any(device.type != "cpu" for device in list_devices()):
        pytest.skip("a GPU would be chosen")
    if linker == "broken":
        (tmp_path / "ld").write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / "ld").chmod(0o755)

    def capture(*arguments):
        command = [sys.executable, "-m", "ulpmap", "capture", "--kernel=sin", "--format=json"]
        environment = os.environ | {"PATH": str(tmp_path)}
        return subprocess.run(
            [*command, *arguments], env=environment, capture_output=True, text=True
        )

    fallen_back = capture()
    assert json.loads(fallen_back.stdout)[0]["backend"] == "numpy"
    assert "link" in fallen_back.stderr
    assert capture("--device=opencl").returncode == capture("--width=4").returncode == 3


def test_two_equal_devices_are_both_listed_but_a_driver_registered_twice_is_not(pocl, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    code = (
        "from ulpmap.backends import _default_devices, opencl; once = opencl.discovery.handles();"
        "opencl.discovery.handles = lambda: once * 2;"
        "print(sum(device.driver.startswith('PoCL 3.0') for device in _default_devices('opencl')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2\n"


@pytest.mark.slow
def test_a_gpu_is_preferred(monkeypatch):
    found = [Device("opencl", kind, kind, "", "", "") for kind in ("cpu", "integrated", "discrete")]
    monkeypatch.setattr(opencl, "devices", lambda: found)
    assert [device.type for device in list_devices()] == ["discrete", "integrated", "cpu", "cpu"]


def test_a_run_records_what_its_device_declares(pocl):
    stated = ulpmap.capture(device=pocl, kernels=["floor"], lanes=16).provenance
    assert (stated.subnormals, stated.device_profile) == ("supported", "full")


def test_a_device_that_declares_less_is_described_so(monkeypatch, pocl):
    monkeypatch.setattr(cl.Device, "single_fp_config", cl.device_fp_config.INF_NAN)
    monkeypatch.setattr(cl.Device, "profile", "EMBEDDED_PROFILE")
    (device,) = backends.matching(pocl)
    assert (device.subnormals, device.device_profile) == ("unsupported", "embedded")
