"""Files with no date that repeat the runs of an earlier file."""

import json
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import ulpmap
from report_pages import changes_in
from support import ONE, contents, obs, rows
from ulpmap.fleet import history_passes
from ulpmap.fleet.ingest_options import IngestOptions
from ulpmap.warehouse import Facts, Warehouse

BAD, GOOD = (obs([("floor", 1.5, ONE + off), ("absf", 1.0, ONE + off)]) for off in (1, 0))
CUT = "OBS|gpu|sin|0|0x1|?\n"


def arrive(name, text, **keywords):
    Path(name).write_text(text)
    return ulpmap.ingest(name, **keywords)[-1]


def verdicts(**keywords):
    return ulpmap.history("regressions", kernels=["floor"], **keywords)["verdict"].to_list()


def latest():
    return Facts.of(Warehouse.at()).find("latest")


@pytest.mark.slow
@pytest.mark.parametrize("names", ["abc", "aaa", "aab"])
def test_a_bug_that_comes_back_is_a_regression(cli, warehouse, names):
    first, fixed, back = map(arrive, names, (BAD, GOOD, BAD))
    assert [each.status for each in (first, fixed, back)] == ["new", "new", "returned"]
    assert back.run.run_id == first.run.run_id
    assert cli("check", "latest", "--profile=exact").status == 1
    assert verdicts() == ["fix", "regression"]
    assert ulpmap.history("first_change")["changes"].to_list() == [2, 2]
    assert ulpmap.history("across_devices")["max_ulp"].to_list() == [1, 1]
    assert rows("SELECT verdict FROM regressions WHERE kernel = 'floor'") == [
        ("fix",),
        ("regression",),
    ]
    assert [run.run_id for run in ulpmap.runs()] == [fixed.run.run_id, first.run.run_id]
    before = contents(warehouse / "facts")
    assert {result.status for result in ulpmap.ingest(list(names))} == {"known"}
    assert contents(warehouse / "facts") == before


@pytest.mark.slow
def test_the_report_shows_the_fix_and_the_regression():
    list(map(arrive, "abc", (BAD, GOOD, BAD)))
    shown = [verdict for verdict, kernel in changes_in(ulpmap.report()) if kernel == "floor"]
    assert shown == ["fix", "regression"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (
            [("sqrt", 1.0, ONE + 1), ("sqrt", 4.0, 2.0)],
            [("sqrt", 1.0, ONE), ("sqrt", 4.0, 0x40000001)],
            ("mixed", "sqrt"),
        ),
        ([("bitcount", 3, 2)], [("bitcount", 3, 1)], ("regression", "bitcount")),
        ([("sqrt", 0, 0)], [("sqrt", 0, 0x80000000)], ("regression", "sqrt")),
    ],
)
def test_the_report_shows_changes_that_leave_the_distances_the_same(before, after, shown):
    arrive("a", obs(before)), arrive("a", obs(after))
    assert changes_in(ulpmap.report()) == [shown]


@pytest.mark.slow
def test_every_change_is_in_order_in_one_pass_or_many(monkeypatch):
    for text in (BAD, GOOD, BAD, GOOD, BAD):
        arrive("a", text)
        arrive("b", text.replace("Test GPU", "Another"))
    whole = ulpmap.history("regressions")
    assert whole["verdict"].to_list() == ["fix", "fix", "regression", "regression"] * 4
    monkeypatch.setattr(history_passes, "_MAX_LANES", 1)
    assert ulpmap.history("regressions").equals(whole)


@pytest.mark.slow
def test_a_period_chooses_among_a_runs_arrivals():
    arrive("a", BAD), arrive("b", GOOD)
    between = datetime.now(UTC)
    arrive("c", BAD)
    assert (verdicts(until=between), verdicts(since=between)) == (["fix"], ["regression"])
    assert ulpmap.history("across_devices", until=between)["max_ulp"].to_list() == [0, 0]
    assert (len(ulpmap.runs(until=between)), len(ulpmap.runs(since=between))) == (2, 1)


def test_the_same_file_sent_again_or_only_grown_does_not_return_its_run():
    arrive("a", BAD), arrive("b", GOOD)
    assert [arrive("a", text).status for text in (BAD, BAD + "done\n")] == ["known", "known"]
    assert (verdicts(), latest().run_id) == (["fix"], ulpmap.runs()[-1].run_id)
    assert ulpmap.check("latest", profile="exact").passed


def test_a_dated_run_keeps_its_place():
    dates = ("2026-01-01", "2026-01-02", "2026-01-01")
    results = [
        arrive(n, t, captured_at=d) for n, t, d in zip("abc", (BAD, GOOD, BAD), dates, strict=True)
    ]
    assert (results[-1].status, verdicts(), latest()) == ("known", ["fix"], results[1].run)


def test_standard_input_is_new_unless_it_was_the_last_to_arrive(monkeypatch):
    def pipe(text):
        Path("piped").write_text(text)
        with Path("piped").open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            return ulpmap.ingest("-")[0].status

    assert [pipe(BAD), pipe(BAD), arrive("a", GOOD).status, pipe(BAD)] == [
        "new",
        "known",
        "new",
        "returned",
    ]
    assert rows("SELECT count(*) FROM arrivals") == [(3,)]


def test_the_runs_of_one_file_keep_its_order():
    table = "driver,kernel,input,output\n1,floor,1.5,2\n2,floor,1.5,1\n"
    arrive("a.csv", table)
    last = arrive("b.csv", table + "3,floor,1.5,3\n").run
    assert latest() == last
    assert rows("SELECT driver FROM appearances ORDER BY position") == [(n,) for n in "12123"]
    times = sorted((run.run_id, time) for run in ulpmap.runs() for time in run.times)
    assert sorted(rows("FROM run_times")) == times


def test_a_superseded_run_that_arrives_again_counts_again():
    more = "OBS|gpu|sin|0|0x0|0x0\n"
    part, whole = arrive("a", BAD).run, arrive("a", BAD + more).run
    assert ulpmap.runs() == [whole]
    assert (arrive("a", BAD).status, latest()) == ("returned", part)
    arrive("a", BAD + more)
    assert ulpmap.runs() == [whole]


@pytest.mark.slow
@pytest.mark.parametrize("names", ["abc", "aaa"])
@pytest.mark.parametrize("counts", [(0, 1, 0), (2, 0, 1)])
def test_a_runs_unreadable_lines_are_those_of_its_last_file(cli, names, counts):
    for name, count in zip(names, counts, strict=True):
        assert arrive(name, GOOD + CUT * count).run.set_aside == count
        assert rows("SELECT set_aside FROM runs") == [(count,)]
        assert cli("check", "latest", "--profile=exact").status == bool(count)


def test_each_arrival_has_its_own_rejects(warehouse):
    for text in (BAD + CUT, GOOD, BAD + CUT):
        arrive("a", text)
    query = "SELECT count(*), count(DISTINCT arrival_id) FROM rejects"
    assert rows(query) == [(2, 2)]
    (last,) = rows("SELECT arg_max(arrival_id, arrived_at) FROM arrivals")[0]
    next(warehouse.glob(f"facts/data/{last}.*")).unlink()
    ulpmap.ingest("a")
    assert (rows(query), ulpmap.verify(older_than=0).findings) == ([(2, 2)], [])


def test_a_runs_skipped_rows_are_those_of_its_last_file():
    table = "kernel,dtype,input,output\nfloor,f32,1.5,1\n"
    for name, count in zip("abc", (0, 2, 0), strict=True):
        arrive(f"{name}.csv", table + "floor,f64,1.5,1\n" * count)
        assert (len(ulpmap.runs()), sum(latest().skipped.values())) == (1, count)


def test_only_what_the_first_release_cannot_read_raises_the_format(warehouse):
    def formats():
        paths = [warehouse / "ulpmap.json", *warehouse.glob("facts/log/*")]
        marker, *manifests = (json.loads(path.read_text())["format"] for path in paths)
        return marker, sorted(manifests)

    arrive("a", BAD), arrive("a", GOOD), arrive("b", BAD)
    assert formats() == (1, [1, 1, 1])
    arrive("a", BAD)
    assert formats() == (2, [1, 1, 1, 2])
    for stated in ({"subnormals": "supported"}, {"device_profile": "embedded"}):
        shutil.rmtree(warehouse)
        arrive("a", BAD, **stated), arrive("b", GOOD)
        assert formats() == (2, [1, 2])


@pytest.mark.parametrize("words", [["ingest", "in"], ["refresh", "--inbox=in", "--settle=0"]])
def test_the_options_for_reading_and_declaring_reach_the_run(cli, words):
    Path("in").mkdir()
    Path("in/a.csv").write_text("input,output\n-1,\n2,1.4142135623730951\n")
    words = [*words, "--kernel=sqrt", "--subnormals=supported", "--device-profile=full"]
    assert cli(*words).status == 2
    assert cli(*words, "--round-float64", "--empty-is-nan").status == 0
    assert rows("SELECT lanes, set_aside, subnormals, device_profile FROM runs") == [
        (2, 0, "supported", "full")
    ]


def test_settings_that_the_first_release_stored_still_match():
    assert IngestOptions.parse(round_float64=False).settings == "315d33a7edd758ae5a07"
    assert (
        IngestOptions.parse(driver="2", kernel="sin", values="uint").settings
        == "99360dc3500b71722504"
    )
    assert IngestOptions.parse(round_float64=True).settings != IngestOptions.parse().settings
