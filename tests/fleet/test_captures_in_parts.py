"""History takes the parts of a capture together, however its inputs were divided among them."""

import numpy as np
import pytest

import ulpmap
from made_up_nights import roots, row_of, states
from support import NAN, obs
from ulpmap import InputError
from ulpmap.fleet import history_passes

pytestmark = pytest.mark.slow

MINUTE = 1 / 1440
COUNTS = ("kernel", "verdict", "common", "changed", "worse", "better", "lost", "gained", "inputs")
STATISTICS = ("lanes", "diverged", "incomparable", "max_ulp", "mean_ulp", "max_error")


@pytest.mark.parametrize("apart", [0, MINUTE], ids=["one date", "a minute apart"])
@pytest.mark.parametrize("cuts", [(1, 1, 1), (1, 2, 1), (3, 3, 1), (2, 2, 3)], ids=str)
def test_a_regression_in_the_first_part_is_found_and_no_coverage_is_lost(night, cuts, apart):
    first_parts = []
    for day, cut in enumerate(cuts, 1):
        lanes = roots(2 * (day == 3), 0, 0)
        first_parts.append(night(day, "a", lanes[:cut]).run_id)
        if lanes[cut:]:
            night(day + apart, "a", lanes[cut:])
    (row,) = ulpmap.history("regressions").to_dicts()
    assert [row[name] for name in COUNTS[1:-1]] == ["regression", 3, 1, 1, 0, 0, 0]
    assert [row["previous_run_id"], row["run_id"]] == first_parts[1:]
    for question in ("across_devices", "across_drivers"):
        assert ulpmap.history(question).select("run_id", "max_ulp").rows() == [(first_parts[2], 2)]


def test_a_part_that_is_sent_twice_hides_no_other(night):
    for day in (1, 2):
        lanes = roots(2 * (day == 2), 0)
        for minute, part in enumerate((lanes[:1], lanes[1:], lanes[1:])):
            night(day + minute * MINUTE, "a", part)
    assert ulpmap.history("regressions").select("verdict", "lost").rows() == [("regression", 0)]
    assert ulpmap.history("across_devices")["max_ulp"].to_list() == [2]


def test_parts_stay_together_when_hosts_are_ordered_by_time(night):
    for day, host, minute in ((1, "a", 0), (2, "a", 0), (2, "b", 1)):
        lanes = roots(2 * (host == "b"), 0)
        night(day + minute * MINUTE, host, lanes[:1])
        night(day + (minute + 2) * MINUTE, host, lanes[1:])
    found = ulpmap.history("regressions", order_by="time")
    assert found.select("host", "verdict", "lost").rows() == [("b", "regression", 0)]
    assert ulpmap.history("across_devices", order_by="time")["max_ulp"].to_list() == [2]


def test_the_parts_of_a_first_capture_are_not_compared_with_each_other(night):
    night(1, "a", roots(0)), night(1 + MINUTE, "a", roots(0, 0)[1:])
    with pytest.raises(InputError, match="nothing was compared"):
        ulpmap.history("regressions")


@pytest.mark.parametrize(
    ("lanes", "stated"), [(roots(1), {}), (roots(1, 0), {"driver": "2"})], ids=["inputs", "driver"]
)
def test_a_run_with_the_same_inputs_or_another_driver_is_no_part(night, lanes, stated):
    night(1, "a", roots(0)), night(1 + MINUTE, "a", lanes, **stated)
    assert ulpmap.history("regressions")["verdict"].to_list() == ["regression"]


def test_hosts_share_a_row_only_if_all_their_parts_changed_alike(night):
    for host, last in (("a", 0), ("b", 0), ("c", 1)):
        for day, lanes in ((1, roots(0, 0, 0)), (2, roots(5, 0, last))):
            for part in (lanes[:1], lanes[1:]):
                night(day, host, part, driver=str(day))
    assert ulpmap.history("regressions")["hosts"].to_list() == [["a", "b"], ["c"]]


@pytest.mark.parametrize("seed", range(3))
def test_a_host_with_parts_has_the_history_of_one_with_whole_files(night, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    for day in range(1, 9):
        if day == 1 or rng.random() < 0.6:
            lanes = [*roots(*map(int, rng.integers(0, 3, 3))), ("absf", 1.0, 1.0)]
            lanes = [lane for place, lane in enumerate(lanes) if place == 0 or rng.random() < 0.8]
            parts = np.array_split(rng.permutation(len(lanes)), rng.integers(1, len(lanes) + 1))
        night(day, "whole", lanes)
        for minute, part in enumerate(parts):
            night(day + minute * MINUTE, "parts", [lanes[place] for place in part])
    whole, in_parts = (
        ulpmap.history("regressions", host=host).select(COUNTS).rows()
        for host in ("whole", "parts")
    )
    assert len(whole) > 1
    assert sorted(whole, key=str) == sorted(in_parts, key=str)
    monkeypatch.setattr(history_passes, "_MAX_LANES", 4)
    for question in ("regressions", "first_change", "across_devices", "across_drivers"):
        assert ulpmap.history(question).equals(ulpmap.sql(f"FROM {question}")), question


def test_the_statistics_of_parts_are_those_of_the_whole_file(night):
    lanes = [("sqrt", 16.0, NAN), *roots(0, 1000, 2)]
    night(1, "whole", lanes)
    for minute, part in enumerate((lanes[:2], lanes[2:], lanes[2:])):
        night(1 + minute * MINUTE, "parts", part)
    for question in ("across_devices", "across_drivers"):
        for order_by in (None, "time"):
            whole, in_parts = (
                ulpmap.history(question, host=host, order_by=order_by).select(STATISTICS).rows()
                for host in ("whole", "parts")
            )
            assert in_parts == whole == [(4, 2, 1, 1000, 334, 2000)]


@pytest.fixture
def overwrite(tmp_path):
    def ingest(day, minute, lanes, name="part.obs"):
        (tmp_path / name).write_text(obs(lanes, "GPU"))
        ulpmap.ingest(tmp_path / name, host="a", captured_at=f"2026-01-0{day}T03:0{minute}:00Z")

    return ingest


@pytest.mark.parametrize("other", [[("absf", 1.0, 1.0)], roots(0, 0)[1:]], ids=["kernel", "input"])
def test_parts_that_are_written_in_turn_to_one_path_all_count(overwrite, other):
    for day in (1, 2):
        overwrite(day, 0, roots(1000 * (day == 2))), overwrite(day, 1, other)
    assert states() == {"a": "regressed"}
    assert ulpmap.history("regressions")["verdict"].to_list() == ["regression"]
    overwrite(3, 0, roots(1000)), overwrite(3, 0, other)
    with pytest.raises(InputError, match="equally new"):
        ulpmap.stats("latest:host=a")


@pytest.mark.parametrize("minute", [0, 2, 4])
def test_a_part_that_was_corrected_is_left_out(overwrite, minute):
    overwrite(1, 0, roots(0, 0))
    overwrite(2, 0, roots(0, 0)[1:], "other.obs")
    overwrite(2, 2, roots(1000)), overwrite(2, minute, roots(0))
    assert states() == {"a": "ok"}
    for question in ("regressions", "first_change"):
        assert ulpmap.history(question).is_empty()
    assert ulpmap.history("across_devices").select("lanes", "max_ulp").rows() == [(2, 0)]


def test_parts_that_fail_alike_give_one_line_of_evidence(night):
    night(1, "a", roots(9)), night(1 + MINUTE, "a", roots(9, 9)[1:])
    assert row_of("a", profile="opencl-full")["evidence"] == "sqrt: fails opencl-full"


@pytest.mark.parametrize("apart", [MINUTE, 0.5], ids=["a minute apart", "hours apart"])
@pytest.mark.parametrize("host", ["ci{build}{shard}", "ci{shard}", "ci"])
def test_the_shards_of_a_build_are_its_parts(night, host, apart):
    for build in (1, 2):
        for shard, lane in enumerate(roots(2 * (build == 2), 0)):
            name = host.format(build=build, shard=shard)
            night(build + shard * apart, name, [lane], labels={"build": str(build)})
    found = ulpmap.history("regressions", order_by="build")
    assert found.select("step", "verdict", "common", "lost").rows() == [("2", "regression", 2, 0)]
    found = ulpmap.history("across_drivers", order_by="build")
    assert found.select("step", "lanes", "max_ulp").rows() == [("1", 2, 0), ("2", 2, 2)]


def test_nights_that_share_a_label_are_no_parts(night):
    for day, lanes in enumerate([roots(0), roots(0), roots(0), roots(1, 0)], 1):
        night(day, "a", lanes, labels={"compiler": "12"})
    assert ulpmap.history("regressions", order_by="compiler")["verdict"].to_list() == ["regression"]
    found = ulpmap.history("across_devices", order_by="compiler")
    assert found.select("lanes", "max_ulp").rows() == [(2, 1)]


def by_build():
    found = ulpmap.history("regressions", order_by="build")
    scores = ulpmap.history("across_devices", order_by="build")
    return found.select("verdict", "worse", "lost").rows(), scores.select("lanes", "max_ulp").rows()


@pytest.mark.parametrize("order", [(0, 1, 1), (1, 1, 0), (0, 1, 0)], ids=str)
@pytest.mark.parametrize("drivers", ["11", "12"], ids=["one driver", "a driver each"])
def test_a_shard_that_is_retried_leaves_its_build_whole(night, drivers, order):
    for build, shards in ((1, (0, 1)), (2, order)):
        for turn, shard in enumerate(shards):
            lane = roots(3 * (build == 2), 0)[shard]
            stated = {"driver": drivers[shard], "labels": {"build": str(build)}}
            night(build + 10 * MINUTE * turn, "ci", [lane], **stated)
    assert by_build() == ([("regression", 1, 0)], [(2, 3)])


def test_an_undated_shard_that_was_corrected_is_left_out(tmp_path):
    for build, shard, off in (1, 0, 0), (1, 1, 0), (2, 0, 9), (2, 1, 1), (2, 0, 0):
        path = tmp_path / f"{build}-{shard}.obs"
        path.write_text(obs([roots(off, off)[shard]], "GPU"))
        ulpmap.ingest(path, host="ci", labels={"build": str(build)})
    assert by_build() == ([("regression", 1, 0)], [(2, 1)])


def test_two_drivers_that_each_ran_every_shard_keep_their_own_results(night):
    for off, driver in enumerate("12"):
        for shard, lane in enumerate(roots(off, 0)):
            night(1 + shard / 24, f"ci{driver}", [lane], driver=driver, labels={"build": "1"})
    found = ulpmap.history("across_drivers", order_by="build").sort("driver")
    assert found.select("driver", "lanes", "max_ulp").rows() == [("1", 2, 0), ("2", 2, 1)]


@pytest.mark.parametrize("minute", [0, 1, 2])
@pytest.mark.parametrize("is_rewritten", [False, True], ids=["late", "written over"])
def test_a_part_that_arrives_after_an_acceptance_is_not_accepted(overwrite, is_rewritten, minute):
    overwrite(1, 0, roots(0, 0))
    overwrite(2, 1, roots(0, 1)[1:], "other.obs")
    if is_rewritten:
        overwrite(2, 0, roots(0))
    ulpmap.accept(host="a", reason="It is known.")
    assert states() == {"a": "ok"}
    overwrite(2, minute, roots(2))
    assert states() == {"a": "regressed"}
    overwrite(3, 0, roots(2, 1))
    assert states() == {"a": "regressed"}
    ulpmap.accept(host="a", reason="This is known too.")
    assert states() == {"a": "ok"}


def test_an_acceptance_still_holds_when_another_part_is_corrected(overwrite):
    overwrite(1, 0, roots(0, 0))
    overwrite(2, 0, roots(1), "other.obs"), overwrite(2, 1, roots(0, 1)[1:])
    ulpmap.accept(host="a", reason="It is known.")
    overwrite(2, 1, roots(0, 0)[1:])
    assert states() == {"a": "ok"}
    overwrite(2, 1, roots(0, 5)[1:])
    assert states() == {"a": "regressed"}
    ulpmap.accept(host="a", reason="This is known too.")
    assert states() == {"a": "ok"}
