"""`capture` and `sweep` on the devices of real workers."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import CLEAN_TEXT, command
from ulpmap import InputError
from ulpmap.backends import Device
from ulpmap.backends.cluster_devices import DeviceIdentity, worker_groups
from ulpmap.exceptions import SystemFailure
from ulpmap.warehouse import Facts, Warehouse

SIN = {"kernels": ["sin"], "lanes": 99}


def facts(run):
    """All but its time."""
    stated = run.provenance.to_json() | {"captured_at": None}
    return stated, run.sweep, {role: file.sha256 for role, file in run.files.items()}


@pytest.mark.slow
def test_a_shared_sweep_equals_a_local_one_though_a_worker_dies(cluster, pocl, warehouse):
    wrong = "as_float(as_uint(sin(x)) + 9 * (as_uint(x) % 300007 == 0))"
    asked = {"device": pocl, "kernels": ["sin"], "expr": wrong, "range": "1.24:1.38"}
    local = ulpmap.sweep(**asked, profile="default", warehouse="local")
    (doomed,) = cluster.add("dies_sweeping=1")
    shared = ulpmap.sweep(**asked, profile="default", cluster=cluster.address)
    assert doomed.poll() == -signal.SIGKILL
    assert (shared.rows, shared.verdicts) == (local.rows, local.verdicts)
    assert shared.verdicts["violations"].to_pylist() == [4]
    assert facts(shared.run) == facts(local.run)
    assert (len(ulpmap.runs()), list(warehouse.glob("unfinished/*"))) == (1, [])


@pytest.mark.slow
def test_workers_run_a_c_library_by_its_relative_path_and_c_source(cluster, libm, pocl):
    Path("mine.c").write_text("float mine(float x) { return x == 1.25f ? 7 : x; }")
    subprocess.run(["cc", "-shared", "-fPIC", "mine.c", "-o", "libmine.so"], check=True)
    asked = {"device": "c:./libmine.so:mine", "kernels": ["absf"], "range": "1:1.5"}
    local = ulpmap.sweep(**asked, warehouse="local")
    shared = ulpmap.sweep(**asked, cluster=cluster.address)
    assert (shared.rows, facts(shared.run)) == (local.rows, facts(local.run))
    assert shared.rows["diverged"].to_pylist() == [1]

    asked = {"device": "c", "source": "mine.c", "entry": "mine", "kernels": ["absf"], "lanes": 99}
    own = ulpmap.capture(**asked, warehouse="local")
    assert facts(ulpmap.capture(**asked, cluster=cluster.address)) == facts(own)


@pytest.mark.slow
def test_a_capture_that_is_done_twice_is_stored_once(bare, warehouse):
    workers = bare.add("dies_before_replying=0")
    Path("night.obs").write_text(CLEAN_TEXT)
    words = command("capture", "--device=numpy", "--inputs=night.obs", "--cluster", bare.address)
    with subprocess.Popen(words) as capturing:
        assert workers[0].wait(60) == -signal.SIGKILL
        bare.add("lacks=polars lacks=duckdb")
    assert capturing.returncode == 0
    (run,) = Facts.of(Warehouse.at()).runs()
    assert facts(run) == facts(ulpmap.capture(device="numpy", inputs="night.obs", warehouse="own"))
    assert list(warehouse.glob("facts/data/*")) == [warehouse / run.files["lanes"].path]


@pytest.mark.slow
def test_a_worker_runs_a_definition_in_a_narrow_format(cluster, pocl):
    asked = {"device": pocl, "dtype": "bf16", "define": "cube=x*x*x", "via_f32": True}
    shared = ulpmap.capture(**asked, cluster=cluster.address)
    assert facts(shared) == facts(ulpmap.capture(**asked, warehouse="own"))


@pytest.fixture
def other_libc(tmp_path):
    """The environment of a machine whose CPU has another C library, as do its processes."""
    (tmp_path / "site").mkdir()
    text = "import platform; platform.libc_ver = lambda: ('other', '1')"
    (tmp_path / "site" / "sitecustomize.py").write_text(text)
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}


@pytest.mark.slow
def test_equal_devices_run_once_and_different_ones_each(cluster, other_libc, cli):
    cluster.add("")
    cluster.add("", **other_libc)
    asked = ("--device=numpy", "--kernel=sin", "--cluster", cluster.address, "--format=json")
    result = cli("capture", "--lanes=99", *asked)
    assert (result.status, len(result.rows), len(ulpmap.runs())) == (0, 2, 2)
    assert f"on {socket.gethostname()}: 99 lanes a kernel hold only" in result.err
    with pytest.raises(InputError, match="uses one device, and the workers have"):
        ulpmap.sweep(device="numpy", cluster=cluster.address)


def test_only_a_devices_place_may_differ_between_equal_ones():
    card = {"backend": "cuda", "name": "H100", "type": "discrete", "driver": "580", "api": "cuda"}

    def identity(**changes):
        return DeviceIdentity.of(Device(**card | changes, language="cuda-c"))

    assert identity() == identity(index=1, place=1)
    assert identity() not in [
        identity(driver="581"),
        identity(name="H200"),
        identity(compiler="NVRTC 13.1"),
    ]


@pytest.mark.slow
def test_every_distinct_device_runs_and_one_without_the_variant_is_skipped(cluster, devices):
    cluster.add("", "dies_listing=")
    attempts = ulpmap.on_all_devices(ulpmap.capture, cluster=cluster.address, width=2, **SIN)
    assert [device.backend for device in attempts.skipped if device.type == "cpu"] == ["numpy"]
    assert sorted(d.name for d in (*attempts.done, *attempts.skipped)) == sorted(
        device.name for device in devices
    )
    assert (len(ulpmap.runs()), attempts.unlisted) == (len(attempts.done), {})


@pytest.mark.slow
def test_a_device_that_no_worker_has_is_bad_usage(cluster, cli):
    result = cli("capture", "--device=numpy:H100", "--cluster", cluster.address)
    assert (result.status, "no worker has that device" in result.err) == (2, True)
    with pytest.raises(InputError, match="only `capture` and `sweep`"):
        ulpmap.on_all_devices(ulpmap.run, cluster=cluster.address)


@pytest.mark.slow
def test_an_interrupted_sweep_stops_on_every_worker_and_resumes(cluster, other_libc, warehouse):
    psutil = pytest.importorskip("psutil")

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    def interrupted(when):
        words = command("sweep", "--device=numpy", "--kernel=sin", "--cluster", cluster.address)
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as sweeping:
            try:
                wait_until(when)
                sweeping.send_signal(signal.SIGINT)
                assert sweeping.wait(20) == 130
                assert "Traceback" not in sweeping.stderr.read()
            finally:
                sweeping.kill()
        wait_until(lambda: not any(psutil.Process(w.pid).children() for w in cluster.workers))

    def progress():
        saved = sorted(warehouse.glob("unfinished/*.npz"))
        return {path.name: np.load(path)["done"].sum() for path in saved}

    cluster.add("", **other_libc)
    interrupted(lambda: len(progress()) == 2)
    before, seen = progress(), []

    def has_advanced():
        seen.append(progress())
        return all(seen[-1][name] > done for name, done in before.items())

    interrupted(has_advanced)
    assert all(now[name] >= done for now in seen for name, done in before.items())
    assert (progress().keys(), list(warehouse.glob("facts/log/*"))) == (before.keys(), [])


@pytest.mark.slow
def test_a_cancelled_worker_group_stops_waiting_for_its_workers(cluster, warehouse):
    with (
        ThreadPoolExecutor(1) as threads,
        worker_groups(cluster.address, "numpy", warehouse) as (groups, _),
    ):
        (group,) = groups
        sweeping = threads.submit(ulpmap.sweep, device="numpy", kernels=["sin"], cluster=group)
        while not (sweeping.done() or list(warehouse.glob("unfinished/*.npz"))):
            time.sleep(0.1)
        group.workers.cancel()
        with pytest.raises(SystemFailure, match="the command has ended"):
            sweeping.result(60)
