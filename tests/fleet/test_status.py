import shlex
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ulpmap
from made_up_nights import TWO, drop, one_round, roots, row_of, states
from support import NAN, ONE, SIGN, bits, flip_a_byte, obs, rows
from ulpmap import InputError
from ulpmap.fleet import timelines
from ulpmap.fleet.status import lane_changes
from ulpmap.fleet.timelines import timelines_of
from ulpmap.lanes import Lanes, Provenance
from ulpmap.warehouse import Facts, RunWriter, Warehouse


@pytest.mark.slow
def test_two_hosts_that_take_turns_have_no_history_but_one_differs_from_its_peer(night):
    for day in (1, 2):
        night(day, "h1", roots(0, 0x100)), night(day + 0.5, "h10", roots(0, 0))
    assert ulpmap.history("regressions").is_empty()
    assert states() == {"h1": "regressed", "h10": "ok"}
    assert "sqrt(0x40800000) is 0x40000100, not 0x40000000" in row_of("h1")["evidence"]
    assert len(ulpmap.history("regressions", order_by="time")) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("history", "since"),
    [
        ([(0, 0), (0, 0), (0, 0)], None),
        ([(0, 3), (0, 1), (0, 0)], None),
        ([(0, 0), (0, 2), (0, 2)], 2),
        ([(0, 0), (0, 5), (0, 2)], 2),  # Partly mended.
        ([(0, 0), (0, 5), (0, 0)], None),
        ([(0, 2), (0, 0), (0, 2)], 3),  # An improvement raises the baseline.
        ([(1, 0), (0, 1), (1, 0)], None),  # A fault made one input better by luck.
        ([(3, 0), (0, 1), (0, 1)], 2),
        ([(0, 1), (0, -1), (0, -1)], None),  # Other bits, as far off.
        ([(0, 0), (0,), (0,)], 2),
        ([(0, 0), (0, 9), (0,)], 2),  # Dropping the bad input mends nothing.
        ([(0,), (0, 9), (0, 9)], None),
    ],
)
def test_a_host_is_held_to_its_best_results(night, history, since):
    for day, steps_off in enumerate(history, 1):
        night(day, "a", roots(*steps_off))
    row = row_of("a")
    assert (row["state"], row["since"] and row["since"].day) == (
        "regressed" if since else "ok",
        since,
    )


def test_a_lost_kernel_is_a_regression_but_a_file_for_each_kernel_is_not(night):
    other = [("absf", 1.0, 1.0)]
    for day in (1, 2):
        night(day, "a", roots(0)), night(day, "a", other)
    assert states() == {"a": "ok"}
    night(3, "a", other)
    assert row_of("a")["evidence"] == "sqrt: missing since 2026-01-03, against 2026-01-02"


@pytest.mark.slow
def test_a_file_that_is_written_again_for_the_same_date_replaces_the_first():
    for day, off in ((1, 0), (2, 7), (2, 0)):
        drop(f"a/2026-01-0{day}.obs", obs(roots(off)))
        one_round()
    assert states() == {"a": "ok"}
    assert ulpmap.check("latest:host=a", profile="vulkan")


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [0, 1])
def test_a_second_card_hides_no_fault_of_the_first(night, cli, minutes):
    for day, off in ((1, 0), (2, 256), (3, 256)):
        night(day, "a", roots(off), labels="card=0")
        night(day + minutes / 1440, "a", roots(0), labels="card=1")
    row = row_of("a")
    assert (row["state"], row["since"].day) == ("regressed", 2)
    assert cli(*shlex.split(row["command"])[1:]).status == 1
    assert states(profile="vulkan") == {"a": "failing"}
    assert not ulpmap.check("latest", host="a", profile="vulkan")
    ulpmap.accept(host="a", reason="known")
    night(4, "a", roots(256), labels="card=0"), night(4 + minutes / 1440, "a", roots(0))
    assert states() == {"a": "ok"}


@pytest.mark.slow
def test_a_night_in_several_parts_is_judged_whole(night, cli):
    for day, off in ((1, 0), (2, 0), (3, 0), (4, 9), (5, 9)):
        night(day, "a", roots(off)), night(day, "a", roots(0, 0, 0)[1:])
    assert "sqrt: worse since 2026-01-04" in row_of("a")["evidence"]
    assert ulpmap.history("regressions")["verdict"].to_list() == ["regression"]
    assert ulpmap.history("regressions").equals(ulpmap.sql("FROM regressions"))
    assert cli("check", "latest:host=a", "--profile=vulkan").status == 2


def test_undated_files_of_other_kernels_are_one_capture(corpus):
    for _ in range(2):
        ulpmap.ingest([corpus(roots(0)), corpus([("absf", 1.0, 1.0)])], host="a")
    assert states() == {"a": "ok"}
    ulpmap.ingest(corpus(roots(0)), host="a")
    assert states() == {"a": "regressed"}


@pytest.mark.slow
def test_retiring_old_runs_changes_no_state(night):
    for day in range(1, 6):
        for host, off in (("broken", day > 2), ("accepted", 2 * (day > 1)), ("b", 0), ("c", 0)):
            night(day, host, roots(int(off)), driver="1" if host == "broken" else "2")
        if day == 2:
            ulpmap.accept(host="accepted", reason="known")
    before = states()
    assert len(ulpmap.retire(until="2026-01-04")) == 14
    ulpmap.purge(yes=True)
    assert states() == before == {"broken": "regressed", "accepted": "ok", "b": "ok", "c": "ok"}


def test_a_card_that_has_gone_is_silent_while_its_neighbour_reports(night):
    for day in range(1, 5):
        night(day, "a", roots(0), "Stays"), day < 3 and night(day, "a", roots(0), "Goes")
    assert ulpmap.status().rows["state"].to_list() == ["silent", "ok"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps_off", "regressed"),
    [((0, 0, 1), "c"), ((1, 1, 0), "c"), ((2, 1), "a"), ((1, -1), "ab"), ((0, 0, 1, 1), "cd")],
)
def test_the_majority_wins_and_in_a_tie_the_host_nearer_the_reference(night, steps_off, regressed):
    for host, off in zip("abcd", steps_off, strict=False):
        night(1, host, roots(0, off), driver="1")
    assert "".join(host for host, state in states().items() if state != "ok") == regressed


def test_only_hosts_with_one_model_and_driver_are_peers_and_only_on_common_inputs(night):
    night(1, "a", roots(0, 0), driver="1"), night(1, "b", roots(0, 0)[::-1], driver="1")
    night(1, "fewer", roots(0), driver="1"), night(1, "newer", roots(0, 4), driver="2")
    night(1, "other", roots(0, 5), "Another GPU", driver="1"), night(1, None, roots(9), driver="1")
    assert ulpmap.status()


def test_a_host_still_differs_after_its_peers_have_updated(night):
    for host, off in (("a", 0), ("b", 0), ("c", 1)):
        night(1, host, roots(off), driver="1")
        night(2, host, roots(off), driver="1" if host == "c" else "2")
    assert states() == {"c": "regressed", "a": "ok", "b": "ok"}


@pytest.mark.slow
def test_an_acceptance_covers_that_change_and_no_later_one(night, cli):
    for day, off in ((1, 0), (2, 2)):
        night(day, "a", roots(off)), night(day, "b", roots(0))
    for words in (["--reason=all"], ["--host=b", "--reason=x"], ["--host=a", "--reason= "]):
        assert cli("accept", *words).status == 2
    assert cli("accept", "--host=a", "--reason=by design").status == 0
    night(3, "a", roots(2)), night(3, "b", roots(0))
    assert ulpmap.status()
    ulpmap.sync("warehouse", "copy")
    assert ulpmap.status(warehouse="copy")
    night(4, "a", roots(3)), night(4, "b", roots(0))
    assert states() == {"a": "regressed", "b": "ok"}


def test_an_accepted_run_that_comes_back_after_a_fix_is_a_regression_again():
    def arrive(off):
        Path("latest.obs").write_text(obs(roots(off)))
        ulpmap.ingest("latest.obs", host="a")

    arrive(0), arrive(2)
    ulpmap.accept(host="a", reason="for now")
    arrive(0), arrive(2)
    assert states() == {"a": "regressed"}


def test_a_run_that_fails_its_profile_is_failing_unless_that_is_known(night, cli):
    night(1, "a", roots(0, 900)), night(2, "a", roots(0, 900))
    Path("known.toml").write_text(
        '[[failure]]\ndevice = "GPU"\nkernels = ["sqrt"]\nmax_error = 1800'
    )
    unjudged = cli("status")
    assert (unjudged.status, "no profile fits" in unjudged.err) == (0, True)
    row = row_of("a", profile="vulkan", warehouse="warehouse")
    assert (row["state"], row["since"].day, row["evidence"]) == ("failing", 1, "sqrt: fails vulkan")
    assert cli(*shlex.split(row["command"])[1:]).status == 1
    with pytest.raises(InputError, match="known-failures"):
        ulpmap.accept(host="a", reason="no")
    assert ulpmap.status(profile="vulkan", known_failures="known.toml")


def test_unreadable_lines_fail_as_they_do_in_check(corpus):
    ulpmap.ingest(corpus(obs(roots(0)) + "OBS|gpu|sin|0|0x1|?\n"), host="a")
    assert states(profile="vulkan") == {"a": "failing"}
    assert ulpmap.status(profile="vulkan", allow_rejects=True)


@pytest.mark.slow
@pytest.mark.parametrize(("steps_off", "state"), [(1, "ok"), (2, "regressed")])
def test_accepting_that_a_kernel_is_missing_does_not_cover_its_worse_return(
    night, steps_off, state
):
    other = [("absf", 1.0, 1.0)]
    night(1, "a", other + roots(0)), night(2, "a", other + roots(1))
    ulpmap.accept(host="a", reason="one step is allowed")
    night(3, "a", other)
    ulpmap.accept(host="a", reason="sqrt is left out for now")
    night(4, "a", other)
    assert states() == {"a": "ok"}
    night(5, "a", other + roots(steps_off))
    assert states() == {"a": state}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps_off", "state"), [((3, 1), "ok"), ((3, 2), "regressed"), ((4, 1), "regressed")]
)
def test_accepting_lost_inputs_does_not_cover_their_worse_return(night, steps_off, state):
    night(1, "a", roots(0, 1)), night(2, "a", roots(3))
    ulpmap.accept(host="a", reason="fewer inputs, and one is worse")
    night(3, "a", roots(3))
    assert states() == {"a": "ok"}
    for day in (4, 5):
        night(day, "a", roots(*steps_off))
        assert states() == {"a": state}


def test_the_diff_that_shows_a_regression_is_of_runs_that_have_the_kernel(night):
    before = night(1, "a", roots(0), driver="1")
    night(2, "a", [("absf", 1.0, 1.0)], driver="1")
    after = night(2 + 1 / 1440, "a", roots(1, 0), driver="2")
    row = row_of("a")
    assert shlex.split(row["command"])[1:4] == ["diff", before.run_id, after.run_id]
    assert "(driver 1 and 2)" in row["evidence"]


def test_a_kernel_that_comes_back_worse_is_blamed_on_that_capture(night):
    other = [("absf", 1.0, 1.0)]
    night(1, "a", other + roots(0)), night(2, "a", other), night(3, "a", other + roots(1))
    assert "sqrt: worse since 2026-01-03" in row_of("a")["evidence"]


@pytest.mark.slow
def test_silence_is_by_each_hosts_own_interval(night):
    for day in range(1, 15):
        night(day, "nightly", roots(0))
    for day in (1, 8):
        night(day, "weekly", roots(0))
    for day in (11, 12, 13):
        night(day, "missed", roots(0))
    night(2, "once", roots(0))
    assert states() == {"missed": "silent", "once": "silent", "nightly": "ok", "weekly": "ok"}
    assert set(states(silent_after="36h").values()) == {"silent"}
    assert states(silent_after="36500d") == states()


def test_a_host_whose_hour_has_not_come_is_not_silent(corpus):
    now = datetime.now(UTC)
    for host, hours in (("early", (25, 1)), ("late", (47, 23))):
        for ago in hours:
            ulpmap.ingest(corpus(roots(0)), host=host, captured_at=now - timedelta(hours=ago))
    assert ulpmap.status()


@pytest.mark.slow
def test_a_capture_dated_2062_is_set_aside_with_its_date(night, cli, caplog):
    kept = night(1, "a", roots(0))
    refused = night(365 * 36 + 10, "a", roots(9))
    assert refused is None
    assert "it is dated 2062-01-01" in rows("SELECT reason FROM refusals")[0][0]
    assert row_of("a")["state"] == "failing"
    # A host with a wrong clock can also capture straight into the warehouse.
    with RunWriter(Warehouse.at()) as writer:
        writer.add(Lanes.of("sqrt", np.array([[ONE]], np.uint32), np.array([7], np.uint32)))
        writer.commit(
            Provenance("vulkan", "GPU", host="a", captured_at=datetime(2062, 1, 1, tzinfo=UTC))
        )
    assert row_of("a")["last_run_id"] == kept.run_id
    assert ulpmap.history("across_devices")["run_id"].to_list() == [kept.run_id]
    assert rows("SELECT run_id FROM across_devices") == [(kept.run_id,)]
    assert "it is dated 2062-01-01" in cli("status").err
    for name in ("latest", "latest:host=a"):
        assert kept.run_id in cli("stats", name).out


def test_nothing_to_show_is_no_pass_and_leaves_no_stale_junit_file(night, cli):
    night(1, "a", roots(0))
    assert cli("status", "--junit=s.xml").status == 0
    assert cli("status", "--host=nobody", "--junit=s.xml").status == 2
    assert ElementTree.parse("s.xml").find(".//error") is not None


def test_saved_comparisons_are_reused_and_never_trusted_when_damaged(night, warehouse, monkeypatch):
    night(1, "a", roots(0)), night(2, "a", roots(1))
    expected = ulpmap.status().rows
    with monkeypatch.context() as patch:
        patch.delattr(lane_changes, "changes")
        assert ulpmap.status().rows.equals(expected)
    flip_a_byte(warehouse / "derived" / "comparisons.parquet")
    assert ulpmap.status().rows.equals(expected)
    assert ulpmap.verify(older_than=0).findings == []


@pytest.mark.slow
def test_sweeps_are_held_to_their_earlier_binades(pocl, monkeypatch):
    def sweep(expr):
        monkeypatch.setattr(timelines, "SAME_CAPTURE", timedelta(0))
        ulpmap.sweep(device=pocl, kernels=["absf"], expr=expr, range="1:1.001")
        return ulpmap.status(profile="wgsl").rows["evidence"][0] or ""

    monkeypatch.setattr("ulpmap.backends.Variant.stored_source", None)
    found = map(sweep, ["x", "x == 1.0f ? 2.0f : x", "x"])
    assert ["absf: worse since" in evidence for evidence in found] == [False, True, False]


@pytest.mark.slow
def test_a_sweep_made_with_no_profile_is_not_judged_unless_it_shows_a_violation(pocl, caplog):
    # sin(0) must be exact, so a binade that has it and an error of 1 proves nothing.
    near = "as_float(as_uint(x) + (x == 0 ? 0 : 1))"
    ulpmap.sweep(device=pocl, kernels=["sin"], expr=near, range="0:1e-42")
    checked = ulpmap.check("latest").rows
    assert checked.select("verdict", "coverage").rows() == [("unjudged", "partial")]
    assert ulpmap.status().rows.select("state", "profile").rows() == [("ok", None)]
    assert "not judged: 1 latest sweep" in caplog.text
    assert ulpmap.status(profile="opencl-full").rows["state"].item() == "failing"
    ulpmap.sweep(device=pocl, kernels=["sin"], expr="x + 1", range="0:1e-42")
    assert ulpmap.status().rows["state"].to_list() == ["failing", "ok"]


def test_an_input_with_two_outputs_is_shown_with_both(night):
    night(1, "a", roots(0)), night(2, "a", roots(0) + roots(1))
    outputs = "gives 0x3f800000 and 0x3f800001, against 0x3f800000"
    assert f"sqrt(0x3f800000) {outputs}" in row_of("a")["evidence"]


@pytest.mark.slow
def test_changes_are_counted_as_the_view_counts_them(night):
    rng = np.random.default_rng(0)
    outputs = [0, SIGN, 1, ONE, ONE + 1, TWO, TWO + 3, NAN, NAN + 1, 0x7F800000]
    inputs = [0, ONE, bits(4.0), bits(-1.0), 3]

    def lanes():
        return [
            (kernel, int(x), int(rng.choice(outputs)))
            for kernel in ("sqrt", "bitcount", "cubeid")
            for x in rng.choice(inputs, 6)
        ]

    runs = [night(day, "a", lanes()) for day in range(1, 9)]
    counted = [
        (after.run_id, kernel, change.changed, change.worse, change.lost)
        for before, after in pairwise(runs)
        for kernel, change in lane_changes.changes([before], [after], after.arities).items()
        if change.changed or change.lost
    ]
    assert len(counted) > 15
    assert sorted(counted) == sorted(
        rows("SELECT run_id, kernel, changed, worse, lost FROM regressions")
    )


@pytest.mark.slow
def test_dated_captures_are_those_of_the_views(corpus):
    when, gap = datetime(2026, 1, 1, tzinfo=UTC), timelines.SAME_CAPTURE
    for off, later in enumerate((timedelta(0), gap, gap, gap + timedelta(seconds=1))):
        when += later
        ulpmap.ingest(corpus(roots(off)), host="a", captured_at=when)
    (timeline,) = timelines_of(Facts.of(Warehouse.at(None)).runs())
    sizes = rows("SELECT count(*) FROM appearances GROUP BY capture ORDER BY capture")
    assert [(len(capture.runs),) for capture in timeline.captures] == sizes == [(3,), (1,)]


def test_timelines_are_the_series_of_the_views(night, pocl):
    night(1, "a", roots(0), options="-fast"), night(1, None, roots(0), "llvmpipe (LLVM 15.0.6)")
    ulpmap.capture(device=pocl, kernels=["sin"], lanes=8, native=True, width=4)
    ulpmap.capture(device=pocl, kernels=["sin"], lanes=8, expr="x")
    ulpmap.sweep(device="numpy", kernels=["exp"], range="1:1.0001", seed=3)
    ulpmap.sweep(device="numpy", kernels=["add"], lanes=1 << 17, order="adjacent")
    found = {
        (t.host, t.device, t.variant, t.last.run.provenance.driver_or_name)
        for t in timelines_of(ulpmap.runs())
    }
    assert found == set(rows("SELECT host, device, variant, driver FROM appearances"))
