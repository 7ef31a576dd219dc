"""Real processes that are killed, run out of room, or race one another."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ulpmap
from support import CLEAN_TEXT, SAMPLES, command, rows

# Runs the command line, and dies just before its nth step that changes the warehouse.
DYING = """
import os, signal, sys
from ulpmap.cli.main import invoke

steps_left = int(sys.argv[1])

def step(event, arguments):
    global steps_left
    is_sync = event == "open" and isinstance(arguments[0], str) and arguments[0].endswith(".draft")
    changes = event in ("os.rename", "os.link", "os.remove", "os.utime")
    if (is_sync and arguments[1] is None or changes) and os.path.exists(arguments[0]):
        steps_left -= "warehouse" in os.fspath(arguments[0])
        if steps_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(step)
invoke(sys.argv[2:])
"""

GROWN = (
    CLEAN_TEXT + "OBS|gpu|sin|0|0x1|?\nOBS|gpu|sin|1|0x1|0x1\n" + CLEAN_TEXT.replace("Example", "B")
)
JOBS = {"ingest": ["ingest", "night.obs"], "refresh": ["refresh"], "full": ["refresh", "--full"]}

STATE = """
    SELECT 'run', run_id || retired FROM all_runs
    UNION ALL SELECT 'arrival', sha256 || run_id FROM arrivals
    UNION ALL SELECT 'reject', text FROM rejects
    UNION ALL SELECT 'lane', run_id || kernel || ulp FROM errors
    UNION ALL SELECT 'kernel', run_id || kernel || max_ulp FROM kernel_stats
    UNION ALL SELECT 'binade', run_id || kernel || lanes FROM binade_stats
    ORDER BY ALL
"""


def state(folder="warehouse"):
    """Read from a copy, since a query refreshes what it finds stale."""
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree(folder, "copy")
    assert ulpmap.verify(warehouse="copy").is_whole
    return ulpmap.sql(STATE, warehouse="copy").rows()


@pytest.fixture
def prepare(cli):
    """Set a job up, and give the states before and after it.

    The ingest stores two runs, a reject and a retirement, which must all come at once.
    """

    def prepared(job):
        Path("night.obs").write_text(CLEAN_TEXT)
        ulpmap.ingest("night.obs")
        ulpmap.refresh()
        Path("night.obs").write_text(GROWN)
        if job != "ingest":
            ulpmap.ingest("night.obs")
        shutil.copytree("warehouse", "start")
        old = state()
        assert cli(*JOBS[job]).status == 0
        return old, state()

    return prepared


def start_again():
    shutil.rmtree("warehouse")
    shutil.copytree("start", "warehouse")


@pytest.mark.slow
@pytest.mark.parametrize("job", ["ingest", "refresh", "full"])
def test_a_kill_at_each_step_leaves_the_old_state_or_the_new(prepare, cli, job):
    old, new = prepare(job)
    seen = []
    for steps in itertools.count():
        start_again()
        ended = subprocess.run([sys.executable, "-c", DYING, str(steps), *JOBS[job]], check=False)
        if ended.returncode != -signal.SIGKILL:
            break
        seen.append([old, new].index(state()))
        assert cli(*JOBS[job]).status == 0
        ulpmap.verify(clean=True, older_than=0)
        assert (state(), ulpmap.verify(older_than=0).findings) == (new, [])
    assert (ended.returncode, steps > 6) == (0, True)
    assert job != "ingest" or (seen == sorted(seen) and set(seen) == {0, 1})


@pytest.mark.slow
@pytest.mark.parametrize("job", ["ingest", "refresh"])
def test_so_does_a_disk_that_fills_at_each_step(prepare, cli, monkeypatch, job):
    def sync_until_full(descriptor):
        if next(syncs) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    old, new = prepare(job)
    for room in itertools.count():  # noqa: B007
        start_again()
        syncs = itertools.count()
        with monkeypatch.context() as full:
            full.setattr(os, "fsync", sync_until_full)
            result = cli(*JOBS[job])
        if result.status == 0:
            break
        assert (result.status, "No space left" in result.err) == (3, True)
        assert not list(Path("warehouse").rglob("*.draft"))
        assert state() in (old, new)
        assert (cli(*JOBS[job]).status, state()) == (0, new)
    assert room > 4


@pytest.mark.slow
@pytest.mark.parametrize("job", [["ingest", SAMPLES / "llvmpipe.obs"], ["refresh"]])
def test_so_does_a_write_that_the_system_cuts_short(job):
    ulpmap.ingest(SAMPLES / "pocl.obs")
    old = state()
    ended = subprocess.run(
        command(*job),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.returncode, "File too large" in ended.stderr) == (3, True)
    assert (state(), list(Path("warehouse").rglob("*.draft"))) == (old, [])
    subprocess.run(command(*job), check=True)


@pytest.mark.slow
def test_eight_writers_a_reader_and_two_refreshes_lose_and_duplicate_nothing(warehouse):
    for name in range(20):
        Path(f"{name}.obs").write_text(CLEAN_TEXT.replace("Example", str(name)))
        Path(f"{name}.copy").write_text(CLEAN_TEXT.replace("Example", str(name)))
    # Each shares half of its files with the next, and the runs of others under another name.
    batches = [
        [
            f"{name}.{'copy' if writer % 4 == 3 else 'obs'}"
            for name in range(2 * writer, 2 * writer + 6)
        ]
        for writer in range(8)
    ]
    refreshes = []
    try:
        for inbox in map(Path, "ab"):
            inbox.mkdir()
            (inbox / "0.obs").write_text(Path("0.obs").read_text())
            schedule = command("refresh", "--every=0.05s", f"--inbox={inbox}", "--settle=0")
            refreshes.append(subprocess.Popen(schedule, stderr=subprocess.PIPE, text=True))
            assert "gave run" in refreshes[-1].stderr.readline()  # So it has started its rounds.
        writers = [subprocess.Popen(command("ingest", *batch)) for batch in batches]
        counts = "SELECT " + ", ".join(
            f"(SELECT count(*) FROM {view})" for view in ("runs", "lanes", "kernel_stats")
        )
        seen = []
        while any(writer.poll() is None for writer in writers):
            seen += rows(counts)
        seen += rows(counts)
    finally:
        for refresh in refreshes:
            refresh.terminate()
    assert [writer.returncode for writer in writers] == [0] * 8
    assert [refresh.communicate()[1] for refresh in refreshes] == ["note: stopped\n"] * 2
    assert all(lanes == kernels == 3 * runs for runs, lanes, kernels in seen)
    assert (seen == sorted(seen), seen[-1][0]) == (True, 20)
    assert rows("SELECT count(*) FROM arrivals") == [(2 + len(set(itertools.chain(*batches))),)]
    assert len(list(warehouse.glob("facts/data/*"))) == 20
    assert ulpmap.verify().is_whole
