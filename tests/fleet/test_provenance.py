"""Where a file's run came from: columns, folders, and patterns that are corrected later."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import ulpmap
from support import ONE, obs, rows

TEXT = obs([("sqrt", 1.0, ONE)])


def drop(name, text=TEXT):
    path = Path("inbox", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (time.time() - 3600,) * 2)


def stated(columns):
    return rows(f"SELECT {columns} FROM runs ORDER BY ALL")


def test_usual_column_names_are_understood_and_the_others_are_named(cli):
    lines = [f"{host},A100,580.1,2026-03-01,sqrt,0x3f800000,0x3f800000,71" for host in "ab"]
    drop(
        "x.csv",
        "\n".join(["hostname,gpu,driver_version,date,kernel,input,output,temp", *lines, ""]),
    )
    assert "columns that were not read: 'temp'" in cli("ingest", "inbox").err
    day = datetime(2026, 3, 1, tzinfo=UTC)
    assert stated("host, device, driver, captured_at") == [(h, "A100", "580.1", day) for h in "ab"]


def test_the_plain_name_of_a_column_wins_over_another(cli):
    drop("x.csv", "gpu,device,kernel,input,output\n0,A100,sqrt,0x3f800000,0x3f800000\n")
    assert "not read: 'gpu'" in cli("ingest", "inbox").err
    assert stated("device") == [("A100",)]


@pytest.mark.parametrize("date", ["2026-03-01", datetime(2026, 3, 1).date()])
def test_a_partitioned_dataset_is_read_with_its_folders(cli, date):
    frame = pl.DataFrame(
        {"host": ["a", "b"], "device": "X 1/2", "build": 7, "kernel": "sqrt", "date": date}
    ).with_columns(input=pl.lit(ONE, pl.UInt32), output=pl.lit(ONE, pl.UInt32))
    for (host,), part in frame.partition_by("host", as_dict=True).items():
        folder = Path(f"inbox/host={host}/device=X%201%2F2/build=7/kernel=sqrt")
        folder.mkdir(parents=True)
        part.select("date", "input", "output").write_parquet(folder / "part-0.parquet")
    Path("inbox/_SUCCESS").touch()
    assert cli("ingest", "inbox").status == 0
    assert stated("host, device, labels['build'], day(captured_at)") == [
        (host, "X 1/2", "7", 1) for host in "ab"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["refresh", "ingest"])
def test_a_corrected_pattern_supersedes_the_runs_of_the_wrong_one(command):
    def read(pattern):
        if command == "refresh":
            ulpmap.refresh(inbox="inbox", path_pattern=pattern)
        else:
            ulpmap.ingest("inbox", path_pattern=pattern)
        return stated("host, day(captured_at)")

    for name in ("a/2026-03-01.obs", "a/2026-03-02.obs", "b/2026-03-01.obs"):
        drop(name)
    right = [("a", 1), ("a", 2), ("b", 1)]
    assert read(None) == [(None, None)]
    for _ in range(2):
        assert read("{host}/*.obs") == [("a", None), ("b", None)]
        assert read("{host}/{captured_at}.obs") == right


def test_a_pattern_that_fits_nothing_retires_nothing():
    drop("a/2026-03-01.obs")
    for pattern in ("{host}/{captured_at}.obs", "{host}/{captured_at}.csv"):
        ulpmap.refresh(inbox="inbox", path_pattern=pattern)
    assert stated("host") == [("a",)]


def test_a_round_tells_a_scheduler_what_it_did_and_junk_fails_only_the_first(cli):
    drop("a/2026-03-01.obs"), drop("a/junk.txt", "?")
    words = "refresh", "--inbox=inbox", "--path-pattern={host}/{captured_at}.obs", "--format=json"
    first, second = cli(*words), cli(*words)
    found = [(row["action"], Path(row["file"] or row["table"]).name) for row in first.rows]
    assert found[:3] == [
        ("ingested", "2026-03-01.obs"),
        ("refused", "junk.txt"),
        ("rebuilt", "references"),
    ]
    assert (first.status, second.status, second.rows, "junk" in second.err) == (2, 0, [], False)
    assert [Path(file).name for (file,) in rows("SELECT file FROM refusals")] == ["junk.txt"]
    drop("a/junk.txt", "other junk")
    assert cli(*words).status == 2


@pytest.fixture
def hosts(corpus):
    def add(host, day, off, device="GPU"):
        path = corpus([("sqrt", 1.0, ONE + off)], device=device)
        return ulpmap.ingest(path, host=host, captured_at=f"2026-03-0{day}")[0].run

    return add, [add("h1", 2, 0), add("h1", 1, 900), add("h10", 3, 1)]


def test_commands_take_a_hosts_latest_run(hosts, cli):
    add, runs = hosts
    assert runs[0].run_id in cli("stats", "latest:host=h1").out
    assert ulpmap.diff("latest:host=h1", "latest:host=h10").differences == 1
    assert ulpmap.check("latest:host=h1", profile="vulkan")
    assert not ulpmap.check("latest:host=h1,until=2026-03-01", profile="vulkan")
    add("h1", 2, 0, "Another GPU")
    for name in ("latest:host=h1", "latest:host=nobody", "latest:h1", "latest:"):
        assert cli("stats", name).status == 2
    assert cli("stats", "latest:host=h1,device=GPU").status == 0


def test_check_takes_a_whole_selection(hosts, cli):
    _, runs = hosts
    result = cli(
        "check", "--since=2026-03-01", "--profile=vulkan", "--format=json", "--junit=j.xml"
    )
    assert result.status == 1
    assert [(row["run_id"], row["verdict"]) for row in result.rows] == [
        (runs[1].run_id, "fail"),
        (runs[0].run_id, "pass"),
        (runs[2].run_id, "pass"),
    ]
    assert Path("j.xml").read_text().count("<testsuite ") == 3
    assert "FAILED: 1 of 2 runs" in cli("check", "--host=h1", "--profile=vulkan").out
    assert len(ulpmap.check("latest", host="h", profile="vulkan").parts) == 2
    assert cli("check", "latest", "--host=h1", "--profile=vulkan").status == 0
    for words in ([], ["--host=nobody"], [runs[0].run_id, "--host=h1"]):
        assert cli("check", *words, "--profile=vulkan").status == 2
