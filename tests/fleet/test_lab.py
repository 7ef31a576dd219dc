"""The story of the lab's guide, at full size."""

import shlex
import shutil
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest

import lab
import ulpmap
from support import rows


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for nights in (range(15), range(15, 20)):
        lab.upload(folder / "inbox", nights)
        ulpmap.refresh(
            inbox=folder / "inbox", settle=0, path_pattern=lab.PATTERN, options="",
            warehouse=folder / "warehouse",
        )  # fmt: skip
    return folder / "warehouse"


@pytest.fixture(autouse=True)
def copied(made, warehouse):
    shutil.copytree(made, warehouse)


def day(night):
    return f"{lab.NIGHTS[night]}T00:00:00+00:00"


@pytest.mark.slow
def test_status_names_exactly_the_broken_host_and_the_quiet_one(cli):
    result = cli("status", "--format=json", "--junit=status.xml")
    assert (result.status, len(result.rows)) == (1, 12)
    assert {row["profile"] for row in result.rows} == {"opencl-full"}
    found = [row for row in result.rows if row["state"] != "ok"]
    assert [(row["host"], row["state"], row["since"], row["last_seen"]) for row in found] == [
        (lab.BROKEN, "regressed", day(lab.BROKEN_FROM), day(19)),
        (lab.QUIET, "silent", day(lab.QUIET_FROM), day(lab.QUIET_FROM - 1)),
    ]
    assert "sqrt: worse since 2026-03-15" in found[0]["evidence"]
    assert "differs from h5, h9" in found[0]["evidence"]
    shown = cli(*shlex.split(found[0]["command"])[1:], "--format=json")
    assert [(row["kernel"], row["ulp"]) for row in shown.rows] == [("sqrt", 1)]
    cases = ElementTree.parse("status.xml").findall(".//testcase[failure]")
    assert [case.get("name").split(",")[0] for case in cases] == [lab.BROKEN, lab.QUIET]


@pytest.mark.slow
def test_history_shows_exactly_the_three_updates_and_the_one_break(cli):
    answer = cli("history", "regressions", "--format=json").rows
    columns = ("kernel", "verdict", "previous_driver", "driver", "hosts", "time", "last_time")
    assert [tuple(row[name] for name in columns) for row in answer] == [
        ("sin", "fix", "1.0", "2.0", ["h1", "h5", "h9"], day(4), day(6)),
        ("sqrt", "regression", "2.0", "2.0", ["h1"], day(14), day(14)),
        ("exp", "fix", "1.0", "2.0", ["h10", "h2", "h6"], day(8), day(10)),
        ("tanh", "fix", "1.0", "2.0", ["h11", "h3", "h7"], day(11), day(13)),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("question", ["regressions", "first_change", "across_drivers"])
def test_the_command_skips_repeated_nights_and_still_equals_the_view(question):
    assert ulpmap.history(question).equals(ulpmap.sql(f"FROM {question}"))


def test_devices_that_agree_share_a_row():
    groups = ulpmap.history("agreement_groups").select("members", "devices", "hosts").rows()
    assert groups[-2:] == [(2, ["Alder GPU"], ["h5", "h9"]), (1, ["Alder GPU"], ["h1"])]
    assert [members for members, _, _ in groups] == [3, 3, 3, 2, 1]
    assert ulpmap.history("odd_one_out", device="Alder").select("host", "kernel").rows() == [
        ("h1", "sqrt")
    ]


def test_the_gate_passes_once_one_host_is_accepted_and_the_other_retired(cli):
    assert cli("accept", "--host", lab.BROKEN, "--reason=a known stepping").status == 0
    assert len(ulpmap.retire(host=lab.QUIET)) == lab.QUIET_FROM
    result = cli("status")
    assert (result.status, "PASSED: 11 ok; the newest run is" in result.out) == (0, True)
    assert rows("SELECT host, reason FROM acceptances") == [(lab.BROKEN, "a known stepping")]


@pytest.mark.slow
def test_a_restore_from_the_s3_copy_gives_equal_tables(s3):
    ulpmap.sync("warehouse", s3.url("lab"))
    ulpmap.sync(s3.url("lab"), "restored")
    ulpmap.refresh(publish="original")
    ulpmap.refresh(publish="again", warehouse="restored")

    def table(folder, name):
        found = pq.read_table(f"{folder}/{name}.parquet").to_pylist()
        # A sequence belongs to one warehouse, and a command names its own.
        return sorted(str(row | {"sequence": None, "command": None}) for row in found)

    for name in ("runs", "kernel_stats", "binade_stats", "verdicts", "status"):
        assert table("again", name) == table("original", name) != []
    history = ulpmap.history("regressions", warehouse="restored")
    assert history.equals(ulpmap.history("regressions"))
