"""Several OpenCL drivers on one machine."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest

import ulpmap
from ulpmap import backends
from ulpmap.backends.opencl import compiler, discovery, session, sweeper
from ulpmap.backends.sweep_sources import Geometry
from ulpmap.catalogue import CATALOGUE


def platform_with(name, device_name, version):
    platform = SimpleNamespace(name=name, int_ptr=0, get_devices=lambda: [handle])
    handle = SimpleNamespace(
        name=device_name, driver_version=version, platform=platform, type=cl.device_type.CPU,
        single_fp_config=0, int_ptr=0, profile="FULL_PROFILE", extensions="",
    )  # fmt: skip
    return platform


def test_a_device_is_known_by_its_platform_too(monkeypatch):
    platforms = [
        platform_with("Clover", "llvmpipe", "22.3.6"),
        platform_with("rusticl", "llvmpipe", "22.3.6"),
        platform_with("Intel(R) OpenCL", "Xeon", "2024.18"),
    ]
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms)
    found = backends.matching("opencl")
    assert [d.driver for d in found] == ["2024.18", "Clover 22.3.6", "rusticl 22.3.6"]
    assert backends.matching("opencl:Rusticl") == [found[2]]
    assert discovery.handles()[found[2].index].platform.name == "rusticl"


def command(*arguments):
    start = [sys.executable, "-c", "from ulpmap.cli.main import main; main()"]
    done = subprocess.run([*start, *arguments, "--format=json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_pocl_stays_ahead_of_rusticl(pocl, rusticl):
    drivers = [d.driver.split()[0] for d in backends.list_in_child("opencl") if d.type == "cpu"]
    assert drivers.index("PoCL") < drivers.index("rusticl")


@pytest.mark.slow
def test_rusticl_runs_the_catalogue_and_is_swept_on_the_host(rusticl):
    rows = command("run", f"--device={rusticl}", "--lanes=256")
    assert {row["kernel"] for row in rows} >= {"sin", "fmaf", "tanh"}
    assert next(row for row in rows if row["kernel"] == "add")["max_ulp"] == 0
    (row,) = command("sweep", f"--device={rusticl}", "--kernel=floor", "--range=1:1.5")
    assert row["max_ulp"] == 0
    assert {run["driver"].split()[0] for run in command("runs")} == {"rusticl"}


@pytest.mark.slow
def test_a_launch_keeps_within_the_kernels_own_limit(opencl):
    (program,) = opencl.compile([CATALOGUE["sin"]], backends.Variant()).values()
    assert isinstance(program, session._Program)
    many_registers = SimpleNamespace(get_work_group_info=lambda *_: 16)
    assert replace(program, entry=many_registers).launch_size == 16


@pytest.mark.slow
def test_a_sweep_keeps_within_its_kernels_own_limits(pocl, monkeypatch):
    """As on a GPU, whose limit for a kernel that needs many registers is under the device's."""
    groups, launch = set(), cl.enqueue_nd_range_kernel

    def recorded(queue, kernel, items, group):
        groups.add(group[0])
        return launch(queue, kernel, items, group)

    monkeypatch.setattr(sweeper, "geometry_of", lambda *_: Geometry(4, group=64))
    monkeypatch.setattr(sweeper, "group_limit", lambda *_: 24)
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", recorded)
    done = ulpmap.sweep(device=pocl, kernels=["floor"], range="1:1.1")
    assert done.rows["max_ulp"].to_pylist() == [0]
    assert groups - {1} == {16}  # The probe takes one work-item.


@pytest.mark.slow
def test_a_child_builds_the_judge_while_many_functions_are_built(pocl, monkeypatch):
    """As for a GPU's driver on a machine with many cores."""
    asked = {"kernels": ["sqrt", "exp"], "device": pocl, "range": "1:1.001"}
    expected = ulpmap.sweep(**asked)
    built, build = [], sweeper.build
    monkeypatch.setattr(compiler, "_most_workers", lambda queue: 2)
    monkeypatch.setattr(compiler, "_LARGE_CACHED_S", 0)
    monkeypatch.setattr(sweeper, "_MANY_KERNELS", 2)
    monkeypatch.setattr(sweeper, "build", lambda *args: built.append(args[1]) or build(*args))
    assert ulpmap.sweep(**asked).rows == expected.rows
    assert [type(code) for code in built] == [bytes]
