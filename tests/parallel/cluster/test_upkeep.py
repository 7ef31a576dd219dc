"""`ingest` and `refresh` on a real scheduler and workers, some of which die or do not belong."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import distributed
import pytest

import ulpmap
from support import CLEAN_TEXT, obs
from ulpmap import SystemFailure, oracle
from ulpmap.parallel import Task, connect_to_cluster, versions

# When a fact arrived, and its number, belong to one warehouse.
VIEWS = {
    "runs": "* EXCLUDE (ingested_at, sequence)",
    "arrivals": "* EXCLUDE (arrived_at, sequence)",
    **dict.fromkeys(
        ("rejects", "errors", "kernel_stats", "binade_stats", "verdicts", "behaviour"), "*"
    ),
}


def nights(count):
    """Files with inputs of their own, then a copy of one and one with a bad line."""
    Path("nights").mkdir()
    for night in range(count):
        lanes = [("sin", night + 0.5, 0.25), ("rcp", 3.0, 0x3EAAAAAA + night)]
        Path(f"nights/{night}.obs").write_text(obs(lanes, device=f"GPU {night}"))
    Path("nights/copy.obs").write_text(Path("nights/0.obs").read_text())
    Path("nights/torn.obs").write_text(CLEAN_TEXT + "OBS|gpu|sin|0|0x1|?\n")


def tables(warehouse):
    with ulpmap.connect(warehouse=warehouse) as connection:
        found = {
            view: connection.sql(f"SELECT {columns} FROM {view} ORDER BY ALL").fetchall()
            for view, columns in VIEWS.items()
        }
        return found, connection.sql("SELECT run_id FROM runs ORDER BY ingested_at").fetchall()


@pytest.mark.slow
def test_workers_that_are_killed_mid_job_cost_a_retry_and_no_fact(cluster, cli, warehouse):
    nights(4)
    jobs = {("ingest", "nights"): "dies_before_replying=1", ("refresh",): "dies_writing=1"}
    for job, quirk in jobs.items():
        expected = cli(*job, "--format=json", "--warehouse=local")
        (doomed,) = cluster.add(quirk)
        result = cli(*job, "--format=json", "--cluster", cluster.address)
        assert doomed.poll() == -signal.SIGKILL
        assert (result.status, result.rows) == (0, expected.rows)
        assert ("1 line set aside" in result.err) == (job[0] == "ingest")
    assert ulpmap.refresh().built == []
    assert tables(warehouse) == tables("local")
    for folder in ("facts/log", "facts/data"):
        assert sorted(os.listdir(warehouse / folder)) == sorted(os.listdir(f"local/{folder}"))  # noqa: PTH208
    assert ulpmap.verify().is_whole


@pytest.mark.slow
def test_an_inbox_and_lost_references_are_tasks_too(cluster, warehouse, monkeypatch):
    nights(1)
    Path("nights/bad.obs").write_text("?")
    monkeypatch.setattr("ulpmap.warehouse.references.compute", lambda _: pytest.fail("done here"))
    done = ulpmap.refresh(inbox="nights", settle=0, cluster=cluster.address)
    assert [result.status for result in done.ingested] == ["new", "refused", "known", "new"]
    for path in warehouse.glob("derived/references/*/*"):
        path.unlink()
    (built,) = ulpmap.refresh(cluster=cluster.address).built
    assert (built.table, len(built.run_ids)) == ("references", 2)


@pytest.mark.slow
def test_workers_of_another_version_are_refused_and_the_rest_go_on(cluster, cli):
    nights(4)
    other, without = cluster.add(f"oracle={oracle.VERSION + 1}", "lacks=ulpmap")
    result = cli("ingest", "nights", "--cluster", cluster.address)
    assert (result.status, len(ulpmap.runs())) == (0, 5)
    assert f"{other.address} is refused: it has oracle version {oracle.VERSION + 1}" in result.err
    assert f"{without.address} is refused: it does not have this version of ulpmap" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ulpmap version", "oracle version", "ulpmap build"])
def test_with_every_worker_refused_nothing_is_done(cluster, cli, monkeypatch, warehouse, name):
    nights(1)
    theirs = versions.versions()
    monkeypatch.setattr(versions, "versions", lambda: theirs | {name: "9"})
    result = cli("ingest", "nights", "--cluster", cluster.address)
    assert (result.status, list(warehouse.iterdir())) == (3, [])
    assert f"refused: it has {name} {theirs[name]}, and this machine has 9" in result.err


# A path that leads each process into its own working folder, as if they were on two machines.
HERE = Path("/proc/self/cwd")
on_linux = pytest.mark.skipif(not HERE.exists(), reason="needs /proc")


@on_linux
def test_a_worker_must_see_this_very_warehouse(cluster, cli):
    nights(1)
    asked = ("refresh", "--warehouse", HERE / "store", "--cluster", cluster.address)
    ulpmap.ingest("nights", warehouse="store")
    result = cli(*asked)
    assert (result.status, "cannot see the warehouse: nothing is at" in result.err) == (3, True)
    ulpmap.ingest("nights", warehouse=cluster.folder / "store")
    result = cli(*asked)
    assert (result.status, "cannot see the warehouse: another folder" in result.err) == (3, True)


@on_linux
def test_a_workers_own_file_is_never_taken_for_ours(cluster, cli):
    Path("night.obs").write_text(CLEAN_TEXT)
    (cluster.folder / "night.obs").write_text(CLEAN_TEXT.replace("Example", "Another"))
    result = cli("ingest", HERE / "night.obs", "--cluster", cluster.address, "--format=json")
    assert [row["device"] for row in result.rows] == ["Example GPU"]
    assert "was read on this machine" in result.err


@pytest.mark.slow
def test_late_workers_are_checked_and_take_over_from_the_dead(bare, cli):
    def replace_it():
        doomed.wait()
        late.extend(bare.add(f"oracle={oracle.VERSION + 1}"))
        bare.add("")

    nights(3)
    (doomed,), late = bare.add("dies_writing=1"), []
    replacing = threading.Thread(target=replace_it)
    replacing.start()
    result = cli("ingest", "nights", "--cluster", bare.address)
    doomed.kill()
    replacing.join()
    assert (result.status, len(ulpmap.runs())) == (0, 4)
    assert f"{doomed.address} has gone" in result.err
    assert f"{late[0].address} is refused: it has oracle version" in result.err


def test_a_process_that_has_not_been_checked_opens_no_task(cluster, tmp_path):
    with connect_to_cluster(cluster.address, tmp_path) as workers:
        workers.registry.command_id = "as if the worker had been restarted"
        assert workers._submit(b"no pickle", workers.usable_workers()).result() is None
        assert list(workers.results([Task(os.getpid)])) == [cluster.workers[0].pid]


@pytest.mark.slow
def test_a_cluster_that_cannot_work_is_an_error_and_not_a_wait(bare, cli, monkeypatch, warehouse):
    def ingest():
        result = cli("ingest", "nights", "--cluster", bare.address)
        assert result.status == 3
        return result.err

    nights(3)
    monkeypatch.setattr("ulpmap.parallel.cluster._FIRST_WORKER_TIMEOUT_S", 0)
    monkeypatch.setattr("ulpmap.parallel.cluster._NEXT_WORKER_TIMEOUT_S", 0)
    assert "has no workers" in ingest()
    assert not warehouse.exists()
    bare.add("dies_writing=1")
    assert "that can do this is left" in ingest()
    assert ulpmap.verify(older_than=0).findings == []


@pytest.mark.slow
def test_a_scheduler_that_dies_is_an_error(bare, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    bare.add("")
    with connect_to_cluster(bare.address, tmp_path) as workers:
        threading.Timer(0.5, bare.scheduler.kill).start()
        with pytest.raises(SystemFailure, match=r"the scheduler at .* has gone"):
            list(workers.results([Task(signal.pause)]))
    assert "Traceback" not in caplog.text


@pytest.mark.slow
def test_writing_to_a_closed_connection_logs_no_traceback(cluster, tmp_path, caplog, monkeypatch):
    """A scheduler's death is noticed in this way if a message was on its way to it."""

    async def closed(*_, **__):
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    caplog.set_level(logging.INFO, "distributed.batched")
    with connect_to_cluster(cluster.address, tmp_path) as workers:
        client = workers.registry.client
        stream = client.scheduler_comm
        monkeypatch.setattr(stream.comm, "write", closed)
        client.loop.add_callback(stream.send, {"op": "heartbeat-client"})
        client.sync(stream.stopped.wait, callback_timeout=60)
    assert "Traceback" not in caplog.text


def test_an_address_with_no_scheduler_is_an_error(cluster, cli, monkeypatch, warehouse):
    nights(1)
    monkeypatch.setattr("ulpmap.parallel.cluster._CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = cli("ingest", "nights", f"--cluster=127.0.0.1:{deaf.getsockname()[1]}")
    assert (result.status, "cannot reach a Dask scheduler" in result.err) == (3, True)
    assert not warehouse.exists()


def test_so_is_tls_with_no_certificate(cluster, cli):
    result = cli("ingest", ".", "--cluster", cluster.address.replace("tcp", "tls"))
    assert (result.status, "names no certificate" in result.err) == (3, True)


@pytest.mark.parametrize("address", ["", "scheduler", "http://127.0.0.1:1", "127.0.0.1:99999"])
@pytest.mark.parametrize("job", ["ingest .", "refresh --every=1h", "capture", "sweep"])
def test_what_is_no_address_is_bad_usage(cli, job, address):
    result = cli(*job.split(), "--cluster", address)
    assert (result.status, "expected --cluster to be" in result.err) == (2, True)


def test_a_stream_cannot_go_to_a_cluster(cluster, cli):
    os.mkfifo("pipe")
    for stream in ("-", "pipe"):
        result = cli("ingest", stream, "--cluster", cluster.address)
        assert (result.status, "is a stream" in result.err) == (2, True)


def test_without_dask_the_error_says_what_to_install(cluster, cli, monkeypatch):
    nights(1)
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = cli("ingest", "nights", "--cluster", cluster.address)
    assert (result.status, "pip install -e '.[cluster]'" in result.err) == (3, True)


@pytest.mark.slow
def test_local_work_does_not_import_dask():
    nights(1)
    jobs = """
import sys, ulpmap
ulpmap.ingest("nights")
ulpmap.capture(device="numpy", kernels=["sin"], lanes=9)
ulpmap.sweep(device="numpy", kernels=["sin"], range="1:1.001")
ulpmap.refresh()
assert not {"dask", "distributed"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", jobs], check=True)
