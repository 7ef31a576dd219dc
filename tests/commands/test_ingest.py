import csv
import gzip
import io
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

import ulpmap
from support import CLEAN_TEXT, INPUTS, SAMPLES, command, contents, flip_a_byte, obs, rows
from ulpmap import InputError
from ulpmap.lanes.times import parse_moment

CLEAN = INPUTS / "clean.obs"
MORE = "OBS|gpu|sin|0|0x0|0x0\n"
# Windows-1251 would read this device's é as a Cyrillic letter.
WINDOWS_1252 = obs([("sin", 1.0, 0.5)], device="Café GPU").encode("cp1252")


def put(name, content=CLEAN_TEXT):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def run_of(path, **keywords):
    (result,) = ulpmap.ingest(path, **keywords)
    return result.run


def test_the_examples_give_their_right_results(cli):
    result = cli("ingest", *INPUTS.glob("*.*[sgtv]"), "--format=json")
    assert result.status == 0
    found = sorted((Path(r["file"]).name, r["lanes"], r["rejected"]) for r in result.rows)
    assert found == [
        ("clean.obs", 3, 0), ("cut-off.obs", 3, 1), ("log-in-value.obs", 3, 1),
        ("powershell-utf16.txt", 3, 0), ("spreadsheet.csv", 2, 0), ("transcript.log", 3, 0),
        ("two-devices.obs", 1, 0), ("two-devices.obs", 3, 0), ("unknown-kernel.obs", 4, 0),
        ("unstable.obs", 4, 0),
    ]  # fmt: skip
    assert rows("SELECT count(*), count(DISTINCT run_id) FROM arrivals") == [(10, 5)]
    assert rows("SELECT parse_filename(file), line, right(text, 7) FROM rejects") == [
        ("cut-off.obs", 5, "|0x3f57"),
        ("log-in-value.obs", 5, "stalled"),
    ]


@pytest.mark.slow
def test_ingesting_again_changes_nothing(warehouse):
    ulpmap.ingest(INPUTS)
    ulpmap.refresh()
    before = contents(warehouse)
    assert {result.status for result in ulpmap.ingest(INPUTS)} == {"known"}
    assert contents(warehouse) == before


def test_another_date_or_driver_is_another_run():
    told = [{}, {"driver": "2"}, {"captured_at": "2026-01-02"}, {"labels": {"build": 7}}]
    assert len({run_of(CLEAN, **keywords).run_id for keywords in told}) == 4
    assert run_of(CLEAN, captured_at="2026-01-02T01:00+01:00") == run_of(CLEAN, **told[2])


def test_a_bad_file_does_not_stop_the_batch(cli, warehouse):
    late_failure = gzip.compress(CLEAN_TEXT.encode() * 99999)[:-20]
    for name, content in {"a": "", "b": os.urandom(999), "c": late_failure, "d": "PAR1"}.items():
        put(f"in/{name}", content)
    put("in/deep/good.obs")
    result = cli("ingest", "in", "absent.obs", "--format=json")
    assert result.status == 2
    assert [row["status"] for row in result.rows].count("refused") == 5
    assert result.err.count("error: ") == 6
    assert rows("SELECT lanes FROM runs") == [(3,)]
    assert len(contents(warehouse / "facts")) == 2


def test_strict_refuses_a_file_with_a_bad_line(cli):
    result = cli("ingest", INPUTS / "cut-off.obs", INPUTS / "unstable.obs", "--strict")
    assert result.status == 2
    assert "line 5" in result.err
    assert rows("SELECT lanes FROM runs") == [(4,)]
    assert rows("FROM rejects") == []


def test_every_bad_line_is_kept_and_fails_a_strict_diff(cli, corpus):
    run = run_of(corpus(CLEAN_TEXT + "OBS|gpu|sin|0|0x1|?\n" * 1000))
    assert rows("SELECT count(*), min(line), max(line), min(run_id) FROM rejects") == [
        (1000, 5, 1004, run.run_id)
    ]
    assert cli("diff", "latest", "latest", "--strict").status == 2


def test_a_folder_is_read_without_its_hidden_unfinished_and_own_files(cli):
    for name in ("a.obs", ".hidden.obs", ".git/b.obs", "c.obs.part"):
        put(name)
    os.mkfifo("pipe")
    Path("loop").symlink_to(".")
    for _ in range(2):
        result = cli("ingest", ".", "--format=json")
        assert [Path(row["file"]).name for row in result.rows] == ["a.obs"]
    assert "ignored 4 paths" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.obs.zst", "x.parquet"])
def test_standard_input_may_hold_any_format(name):
    ulpmap.export(CLEAN, name)
    subprocess.run(command("ingest", "-"), input=Path(name).read_bytes(), check=True)
    assert rows("SELECT file, run_id FROM arrivals") == [("standard input", run_of(CLEAN).run_id)]


def test_the_file_comes_before_the_path_and_the_path_before_the_options(cli):
    put("in/rig-1/580.1/b7_2026-03-01T04-05-06.obs.gz", gzip.compress(CLEAN_TEXT.encode()))
    put("in/stray.obs")
    result = cli(
        "ingest", "in", "--path-pattern={host}/{driver}/b{build}_{captured_at}.obs",
        "--device=Other", "--driver=1", "--options=-O2", "--label=lab=a=b",
    )  # fmt: skip
    assert result.status == 2
    assert "stray.obs: the path does not match" in result.err
    assert "states its own device" in result.err
    (stated,) = (run.provenance for run in ulpmap.runs())
    assert stated.to_json() == {
        "backend": "vulkan", "device": "Example GPU", "device_type": "integrated",
        "driver": "580.1", "options": "-O2", "host": "rig-1",
        "captured_at": "2026-03-01T04:05:06+00:00", "labels": {"build": "7", "lab": "a=b"},
    }  # fmt: skip


@pytest.mark.parametrize(
    "text", ["2026-03-01T04:05Z", "20260301_0405", "2026-03-01 05:05:00+01:00", "2026-03-01T04-05"]
)
def test_times_are_read_as_files_are_named(text):
    assert parse_moment(text) == datetime(2026, 3, 1, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "option",
    [
        "--captured-at=01/02/2026", "--captured-at=2026-13-01", "--label=build", "--kernel=",
        "--path-pattern={a}/{a}", "--path-pattern={host", "--values=octal", "--encoding=morse",
    ],
)  # fmt: skip
def test_a_bad_option_stores_nothing(cli, warehouse, option):
    assert cli("ingest", CLEAN, option).status == 2
    assert not warehouse.exists()


@pytest.mark.parametrize("name", ["x.obs", "x.csv", "x.parquet", "x.tsv.zst"])
def test_an_export_ingests_back_as_the_same_run(name):
    captured = ulpmap.capture(device="numpy", kernels=["sin", "fmaf", "bfi"], lanes=300)
    labelled = run_of(INPUTS / "unknown-kernel.obs", labels=["a=1"], host="h")
    for run in (captured, labelled):
        ulpmap.export(run, name)
        assert run_of(name, warehouse="elsewhere").run_id == run.run_id


def test_names_from_a_file_are_never_run_or_printed_raw(cli, tmp_path):
    device, kernel = "=cmd()'; DROP VIEW runs; --/../\x1b[2J\u202e", "@sum('../x')"
    path = put(os.fsdecode(b"it's \xff.obs"), obs([(kernel, 1, 2)], device="x"))
    run = run_of(path, driver=device)
    assert rows("SELECT driver, kernel FROM runs JOIN lanes USING (run_id)") == [(device, kernel)]
    ulpmap.export(run, "out.csv")
    printed = [cli(*words).out for words in (["runs"], ["sql", "FROM arrivals"], ["ingest", path])]
    tables = [cli("runs", "--format=csv").out, Path("out.csv").read_text()]
    assert not {"\x1b", "\u202e"} & set("".join(printed + tables))
    for table in tables:
        assert not [c for row in csv.reader(io.StringIO(table)) for c in row if c[:1] in ("=", "@")]
    assert {child.name for child in tmp_path.iterdir()} == {path.name, "out.csv", "warehouse"}


@pytest.mark.slow
def test_a_retired_run_is_hidden_until_it_is_restored(cli):
    kept, mistake = run_of(SAMPLES / "pocl.obs"), run_of(INPUTS / "cut-off.obs")
    views = ("runs", "lanes", "errors", "kernel_stats", "binade_stats", "run_kernels", "rejects")

    def showing():
        return [view for view in views if rows(f"FROM {view} WHERE run_id = '{mistake.run_id}'")]

    assert showing() == list(views)
    assert cli("retire", "latest", "--reason=wrong rig").status == 0
    assert [result.status for result in ulpmap.ingest(CLEAN)] == ["retired"]
    assert showing() == []
    assert (ulpmap.runs(), ulpmap.runs(retired=True)[0].run_id) == ([kept], mistake.run_id)
    assert kept.run_id in cli("stats", "latest").err
    assert "is retired" in cli("export", mistake.run_id).err
    ulpmap.restore(mistake.run_id[:8])
    assert showing() == list(views)
    assert rows("SELECT retired, reason FROM retirements") == [(True, "wrong rig"), (False, None)]


def test_no_run_is_retired_if_one_name_is_wrong():
    run = run_of(CLEAN)
    for wrong in ("", "zz", str(CLEAN)):
        with pytest.raises(InputError):
            ulpmap.retire([run, wrong])
    assert ulpmap.runs() == [run]


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
def test_a_file_that_has_grown_supersedes_its_earlier_part(pack):
    parts = [CLEAN_TEXT + MORE[:-4], CLEAN_TEXT + MORE, CLEAN_TEXT + MORE + "done\n"]
    for text in [*parts, parts[-1] + MORE]:
        last = run_of(put("night.obs", pack(text)))
        assert ulpmap.runs() == [last]
    assert [run.lanes for run in ulpmap.runs(retired=True)] == [3, 4]
    assert rows("FROM rejects") == []


def test_a_file_that_is_replaced_or_whose_part_came_twice_supersedes_nothing():
    ulpmap.ingest([put("a.obs"), put("b.obs")])
    ulpmap.ingest(put("a.obs", CLEAN_TEXT + MORE))
    ulpmap.ingest(put("a.obs", MORE + CLEAN_TEXT + MORE))
    assert [run.lanes for run in ulpmap.runs()] == [3, 4, 5]


def test_a_part_is_superseded_once_every_file_that_gave_it_has_grown():
    for text in (CLEAN_TEXT, CLEAN_TEXT + MORE):
        ulpmap.ingest([put("a.obs", text), put("b.obs", text)])
    assert [run.lanes for run in ulpmap.runs()] == [4]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.obs", "x.csv"])
def test_joined_exports_keep_their_own_provenance(name):
    runs = [run_of(CLEAN, driver="1"), run_of(CLEAN), run_of(INPUTS / "spreadsheet.csv")]
    joined = b""
    for run in runs:
        ulpmap.export(run, name)
        joined += Path(name).read_bytes()
    assert [result.run for result in ulpmap.ingest(put(name, joined))] == runs


def test_ingesting_again_repairs_a_damaged_run():
    flip_a_byte(run_of(CLEAN).path())
    assert not ulpmap.verify().is_whole
    ulpmap.ingest(CLEAN)
    assert ulpmap.verify().is_whole


@pytest.mark.slow
def test_copying_facts_merges_warehouses(warehouse):
    ulpmap.ingest([CLEAN, SAMPLES / "pocl.obs"])
    ulpmap.ingest([CLEAN, put("copy.obs"), INPUTS / "unstable.obs"], warehouse="other")
    ulpmap.retire("latest", warehouse="other")
    ulpmap.refresh()
    shutil.copytree("other/facts", warehouse / "facts", dirs_exist_ok=True)
    assert rows("SELECT count(*) FROM lanes") == [(3 + 7412,)]
    assert rows("SELECT count(*) FROM arrivals") == [(4,)]
    assert ulpmap.verify(older_than=0).findings == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "drivers"),
    [
        ("--device=vulkan", "12"), ("--device=vulkan:example", "12"), ("--device=epyc", "3"),
        ("--driver=2", "2"), ("--host=b", "2"), ("--kernel=log", "3"), ("--label=n=1", "1"),
        ("--since=2026-01-02", "23"), ("--until=2026-01-02", "12"), ("--retired", ""),
    ],
)  # fmt: skip
def test_runs_are_filtered_and_in_order_of_capture(cli, option, drivers):
    ulpmap.ingest(SAMPLES / "pocl.obs", driver="3", captured_at="2026-01-03")
    ulpmap.ingest(CLEAN, driver="2", host="b", captured_at="2026-01-02T23:00")
    ulpmap.ingest(CLEAN, driver="1", labels="n=1", captured_at="2026-01-01")
    assert "".join(row["driver"] for row in cli("runs", option, "--format=json").rows) == drivers


@pytest.mark.parametrize("words", [["ingest", "in"], ["refresh", "--inbox=in", "--settle=0"]])
def test_a_file_refused_for_its_encoding_is_read_when_the_encoding_is_given(cli, words):
    put("in/a.obs", WINDOWS_1252)
    refused = cli(*words)
    assert (refused.status, "--encoding" in refused.err) == (2, True)
    assert cli(*words, "--encoding=windows-1252").status == 0
    assert rows("SELECT device FROM runs") == [("Café GPU",)]


def test_the_inbox_reads_a_file_again_only_when_the_encoding_changes():
    def devices(encoding):
        done = ulpmap.refresh(inbox="in", settle=0, encoding=encoding)
        return [result.run.provenance.device for result in done.ingested]

    put("in/a.obs", WINDOWS_1252)
    assert devices("windows-1251") == ["Caf\u0439 GPU"]
    assert (devices("windows-1252"), devices("windows-1252")) == (["Café GPU"], [])


def test_a_log_that_needs_an_encoding_once_it_has_grown_supersedes_its_earlier_part():
    part = run_of(put("night.obs"))
    put("night.obs", (CLEAN_TEXT + MORE).encode() + WINDOWS_1252)
    assert [result.status for result in ulpmap.ingest("night.obs")] == ["refused"]
    assert len(ulpmap.ingest("night.obs", encoding="windows-1252")) == 2
    assert [run.run_id for run in ulpmap.runs(retired=True)] == [part.run_id]
