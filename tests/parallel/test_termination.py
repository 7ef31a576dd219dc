"""A capture leaves nothing behind if it cannot finish."""

import shutil
import signal
import subprocess
import sys
import time

import pytest

from support import command


def test_a_capture_that_the_disk_cannot_hold_does_not_start(cli, warehouse):
    lanes = shutil.disk_usage(".").total // 8 + 1
    for job in ("capture", "run"):
        result = cli(job, "--device=numpy", "--kernel=sin", f"--lanes={lanes}")
        assert (result.status, "free" in result.err) == (3, True)
    assert not warehouse.exists()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_removes_the_drafts(warehouse, number):
    capture = command("capture", "--device=numpy", "--kernel=erfc", "--lanes=50000000")
    with subprocess.Popen(capture, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as job:
        while job.poll() is None and not any(warehouse.glob("facts/data/*")):
            time.sleep(0.01)
        job.send_signal(number)
    assert job.returncode == 128 + number
    assert not [path for path in warehouse.glob("facts/**/*") if path.is_file()]


def test_a_signal_ends_a_process_that_is_stuck_outside_python():
    code = """
import ctypes
from ulpmap.parallel import termination
termination._CLEAN_UP_S = 0.1
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(128)
with termination.clean_exit_on_signals():
    libc.pthread_mutex_lock(mutex)
    print(flush=True)
    libc.pthread_mutex_lock(mutex)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.terminate()
        try:
            assert process.wait(60) == 128 + signal.SIGTERM
        finally:
            process.kill()
