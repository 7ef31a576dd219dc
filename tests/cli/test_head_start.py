"""`sweep` opens its device while it imports, and imports no more than it needs."""

import gc
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest

import ulpmap
from ulpmap import backends
from ulpmap.backends.opencl import discovery, loader
from ulpmap.cli import head_start
from ulpmap.exceptions import InputError

SWEEP = ["sweep", "--device=numpy", "--kernel=sin", "--range=1:1.001"]


@pytest.fixture
def opened_in(monkeypatch):
    """The thread of each attempt to open a device."""
    threads, first_that_works = [], backends._first_that_works

    def recorded(devices):
        threads.append(threading.current_thread())
        return first_that_works(devices)

    monkeypatch.setattr(backends, "_first_that_works", recorded)
    return threads


def test_a_sweep_opens_its_device_once_and_in_a_thread(cli, pocl, opened_in):
    assert cli("sweep", "--device=opencl:pocl", "--kernel=floor", "--range=1:1.001").status == 0
    (thread,) = opened_in
    assert thread is not threading.main_thread()
    assert gc.isenabled()


def test_only_the_first_connection_gets_the_early_session(opened_in):
    with backends.opening_early("numpy"):
        assert backends.connect("numpy") is not backends.connect("numpy")
    assert [thread is threading.main_thread() for thread in opened_in] == [False, True]


def test_a_failure_to_open_is_raised_by_connect_and_not_before():
    with backends.opening_early("numpy:no such name"), pytest.raises(backends.UnknownDevice):
        backends.connect("numpy:no such name")


def test_bad_usage_is_reported_ahead_of_a_missing_device(cli):
    result = cli("sweep", "--device=opencl:no such name", "--kernel=sine")
    assert (result.status, "sine" in result.err, "no such name" in result.err) == (2, True, False)


def test_an_error_waits_for_the_driver_and_leaves_no_session_behind(opened_in):
    with pytest.raises(InputError), backends.opening_early("numpy"):
        raise InputError("bad usage")
    assert (opened_in[0].is_alive(), backends._opening) == (False, {})


@pytest.mark.parametrize(
    "options",
    [
        {"device": "all"},
        {"device": "python:math:sin"},
        {"device": "opencl", "expr": "x"},
        {"source": "mine.cl"},
        {"cluster": "tcp://localhost:8786"},
    ],
    ids=str,
)
def test_no_driver_is_started_for_a_job_that_runs_in_another_process(monkeypatch, options):
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("a thread started"))
    with head_start.opening_device(options):
        assert not backends._opening


@pytest.mark.parametrize(
    ("backend", "gpus", "makes_context"),
    [("cuda", 1, True), ("cuda", 2, False), ("opencl", 1, False)],
)
def test_a_cuda_context_is_made_early_only_on_the_one_gpu(
    monkeypatch, backend, gpus, makes_context
):
    contexts = []
    driver = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda count: setattr(count._obj, "value", gpus),
        cuDeviceGet=lambda device, index: 0,
        cuDevicePrimaryCtxRetain=lambda context, device: contexts.append(device),
    )
    monkeypatch.setattr(head_start.ctypes, "CDLL", lambda name: driver)
    head_start._start_nvidia_driver(backend)
    assert bool(contexts) is makes_context


@pytest.mark.parametrize("has_loader", [True, False])
def test_a_context_has_one_owner_whoever_makes_it(monkeypatch, pocl, has_loader):
    if not has_loader:
        monkeypatch.setattr(loader, "_loader", lambda: None)
    handle = next(filter(discovery.is_pocl, discovery.handles()))
    context = loader.context(handle)
    assert (context.devices, context.get_info(cl.context_info.REFERENCE_COUNT)) == ([handle], 1)


@pytest.mark.slow
@pytest.mark.parametrize("has_runs", [False, True])
def test_a_sweep_imports_neither_pandas_nor_arrows_functions(has_runs):
    if has_runs:
        ulpmap.sweep(device="numpy", kernels=["cos"], range="1:1")
    Path("site").mkdir()
    Path("site/pandas.py").write_text("__version__ = '3.0.0'")
    unwanted = {"pandas", "pyarrow.compute", "polars", "duckdb", "jinja2", "ulpmap.analysis.check"}
    code = (
        "import atexit, sys; from ulpmap.cli.main import main\n"
        f"atexit.register(lambda: print({unwanted} & set(sys.modules), __import__('pandas')))\n"
        "main()"
    )
    path = os.pathsep.join(filter(None, ["site", os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-c", code, *SWEEP],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines()[-1].startswith("set() <module 'pandas'")
