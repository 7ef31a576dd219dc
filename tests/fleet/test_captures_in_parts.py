"""History takes the parts of a capture together, however its inputs were divided among them."""

import numpy as np
import pytest

import ulpmap
from made_up_nights import roots
from ulpmap import InputError
from ulpmap.fleet import history_passes

pytestmark = pytest.mark.slow

MINUTE = 1 / 1440
COUNTS = ("kernel", "verdict", "common", "changed", "worse", "better", "lost", "gained", "inputs")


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
