"""A Python function as a device: what it may return, and all that it may do to its process."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ulpmap

#: Each function is named for what it does. `WHEN` makes one of them act at import or at exit.
UNRULY = """
import atexit, ctypes, os, signal, sys, time
import numpy as np

def well(x):
    return np.floor(x)

def exits(x):
    sys.exit(0)

def exits_at_once(x):
    os._exit(0)

def crashes(x):
    ctypes.string_at(0)

def kills_its_group(x):
    os.killpg(0, signal.SIGKILL)

def hangs(x):
    with open("draft", "w") as file:
        file.write(str(os.getpid()))
    os.rename("draft", "pid")
    ctypes.PyDLL(None).sleep(600)  # With Python's lock held.

def forks_and_crashes(x):
    if os.fork() == 0:
        time.sleep(600)
    os.abort()

def forks(x):
    if pid := os.fork():
        os.waitpid(pid, 0)
    return np.floor(x) + (pid == 0)

def prints(x=0):
    print("from Python")
    ctypes.CDLL(None).puts(b"from C")
    return np.floor(x)

when, _, what = os.environ.get("WHEN", "").partition(" ")
if when == "import":
    globals()[what](0)
if when == "exit":
    atexit.register(globals()[what], 0)
"""
FLOOR = ("--kernel=floor", "--format=json")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")


@pytest.fixture(autouse=True)
def unruly():
    Path("unruly.py").write_text(UNRULY)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("exits", "SystemExit"),
        ("exits_at_once", "status 0, by a call to exit"),
        ("crashes", "SIGSEGV"),
        ("kills_its_group", "SIGKILL"),
        ("forks_and_crashes", "SIGABRT"),
    ],
)
def test_a_function_that_ends_its_process_gives_status_3(cli, warehouse, function, cause):
    result = cli("capture", f"--device=python:unruly:{function}", *FLOOR)
    assert (result.status, result.out) == (3, "")
    assert cause in result.err
    assert not list(warehouse.glob("facts/*/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [("run", *FLOOR), ("sweep", *FLOOR, "--range=1:1.01"), ("explain", "floor", "1.5")]
)
def test_every_command_runs_a_function_in_a_child(cli, command):
    result = cli(*command, "--device=python:unruly:exits_at_once", "--timeout=200")
    assert (result.status, result.out, "by a call to exit" in result.err) == (3, "", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("", "no progress for 2 s"),
        ("import hangs", "cannot load python:unruly:well: it made no progress"),
        ("import exits", "SystemExit"),
        ("import exits_at_once", "cannot load python:unruly:well: it crashed"),
        ("exit crashes", "as its process exited: it crashed with SIGSEGV"),
        ("exit hangs", "as its process exited: it made no progress"),
    ],
)
def test_a_failure_at_any_time_gives_status_3(cli, monkeypatch, when, cause):
    monkeypatch.setenv("WHEN", when)
    limit = ["--timeout=2"] if "progress" in cause else []
    device = f"--device=python:unruly:{'well' if when else 'hangs'}"
    result = cli("capture", device, *FLOOR, "--lanes=64", *limit)
    assert (result.status, result.out) == (3, "")
    assert cause in result.err


@pytest.mark.slow
@pytest.mark.parametrize("when", ["", "import prints", "exit prints"])
def test_what_a_function_prints_goes_to_standard_error(cli, monkeypatch, when):
    monkeypatch.setenv("WHEN", when)
    device = f"--device=python:unruly:{'well' if when else 'prints'}"
    result = cli("capture", device, *FLOOR, "--lanes=64")
    assert (result.status, result.rows[0]["lanes"]) == (0, 64)
    assert "from Python\nfrom C\n" in result.err


@pytest.mark.slow
def test_a_forked_copy_of_the_function_gives_no_answers(cli):
    result = cli("sweep", "--device=python:unruly:forks", *FLOOR, "--range=1:1.05")
    assert (result.status, result.rows[0]["lanes"], result.rows[0]["diverged"]) == (0, 419431, 0)


def test_a_search_works_through_a_child(cli):
    asked = ("--device=python:numpy:add", "--kernel=add", "--lanes=1000", "--format=json")
    result = cli("sweep", *asked)
    assert (result.status, result.rows[0]["lanes"] >= 1000, result.rows[0]["max_ulp"]) == (0, 1, 0)


@pytest.mark.slow
def test_a_hung_function_does_not_outlive_a_command_that_is_killed():
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    asked = ["-m", "ulpmap", "capture", "--device=python:unruly:hangs", *FLOOR]
    with subprocess.Popen([sys.executable, *asked]) as command:
        while not Path("pid").exists():
            assert command.poll() is None
            time.sleep(0.05)
        command.kill()
    pid, deadline = int(Path("pid").read_text()), time.monotonic() + 60
    while is_running(pid):
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
            pytest.fail("the child is still running")
        time.sleep(0.05)


def test_in_python_an_exit_is_an_error(caplog):
    with pytest.raises(ulpmap.SystemFailure):
        ulpmap.capture(device=lambda x: sys.exit(0), kernels=["floor"], lanes=8)
    assert "SystemExit" in caplog.text
    with pytest.raises(ulpmap.SystemFailure, match="SystemExit"):
        ulpmap.explain("floor", 1.5, device=lambda x: sys.exit(0))


@pytest.mark.parametrize("job", [ulpmap.capture, ulpmap.sweep])
@pytest.mark.parametrize(
    ("kernel", "function", "complaint"),
    [
        ("sqrt", lambda x: np.sqrt(x.astype(float)), r"found float64.*astype\(np.float32\)"),
        ("floor", lambda x: np.full(len(x), 2**24 + 1), "16777217 is not a float32"),
        ("sqrt", lambda x: np.sqrt(x.astype(np.complex64)), "real numbers"),
        ("cvtint", lambda x: x, "integers of 32 bits; found 1.0000001"),
        ("cvtint", lambda x: x * np.nan, "found nan"),
        ("cvtint", lambda x: x.astype(np.int64) + 2**32, "found 4294967297"),
    ],
)
def test_a_result_is_never_rounded_or_wrapped(job, kernel, function, complaint, warehouse):
    scope = {"range" if job is ulpmap.sweep else "every": "1:1.001"}
    with pytest.raises(ulpmap.InputError, match=complaint):
        job(device=function, kernels=[kernel], **scope)
    assert not list(warehouse.glob("facts/*/*"))


@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        ("floor", lambda x: np.floor(x.astype(float))),
        ("half", lambda x: x.astype(np.float16)),
        ("cvtint", lambda x: x.astype(np.int8)),
        ("cvtint", np.trunc),
    ],
)
def test_a_result_of_any_type_is_taken_if_it_is_exact(kernel, function):
    run = ulpmap.capture(device=function, kernels=[kernel], every="-3.001:-3")
    assert (run.lanes, ulpmap.diff(run).differences) == (4195, 0)


def test_cvti_may_be_given_as_its_integer():
    def saturated(x):
        return np.full(len(x), 2**31 - 1, np.int32)

    run = ulpmap.capture(device=saturated, kernels=["cvti"], every="1e10:1.0001e10")
    assert (run.lanes > 0, ulpmap.diff(run).differences) == (True, 0)
