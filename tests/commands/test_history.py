import numpy as np
import pytest

import ulpmap
from support import NAN, ONE, ROOT, SAMPLES, SIGN, bits, flip_a_byte, rows
from ulpmap import InputError, SystemFailure
from ulpmap.fleet import history_passes
from ulpmap.query import views

TWO, THREE = bits(2.0), bits(3.0)


@pytest.fixture
def night(corpus):
    """Ingest lanes as the next day's capture. sqrt(1), sqrt(4) and sqrt(9) are exact."""
    days = iter(range(1, 29))

    def ingest(lanes, device="GPU", **stated):
        stated.setdefault("captured_at", f"2026-01-{next(days):02}")
        return ulpmap.ingest(corpus(lanes, device=device), **stated)[0].run

    return ingest


def roots(*steps_off):
    exact = [(1.0, ONE), (4.0, TWO), (9.0, THREE)]
    return [("sqrt", x, root + off) for (x, root), off in zip(exact, steps_off, strict=False)]


def ask(question, columns, **keywords):
    return ulpmap.history(question, **keywords).select(columns.split()).rows()


def test_every_query_in_the_folder_is_named_and_documented():
    assert {path.stem for path in ROOT.glob("sql/history/*.sql")} == set(views.HISTORY)
    assert all(
        f"| `{name}` |" in (ROOT / "docs/reference/history.md").read_text()
        for name in views.HISTORY
    )


def test_one_kernel_across_devices_takes_the_latest_run_that_has_the_kernel(night):
    night(roots(9), "A"), night(roots(1), "A"), night([("absf", 1, 1)], "A"), night(roots(2), "B")
    night(roots(3), "A", options="-fast")
    ulpmap.ref("latest", "reference.obs")
    ulpmap.ingest("reference.obs")
    assert ask("across-devices", "device variant max_ulp", kernels=["sqrt"]) == [
        ("A", "vulkan, -fast", 3),
        ("B", "vulkan", 2),
        ("A", "vulkan", 1),
    ]


@pytest.mark.slow
def test_a_version_in_a_devices_name_is_its_driver(night):
    night(roots(1), "llvmpipe (LLVM 15.0.6)"), night(roots(2), "llvmpipe (LLVM 19.1.7)")
    assert ask("across_drivers", "device driver max_ulp") == [
        ("llvmpipe", "llvmpipe (LLVM 15.0.6)", 1),
        ("llvmpipe", "llvmpipe (LLVM 19.1.7)", 2),
    ]
    assert ask("regressions", "device kernel") == [("llvmpipe", "sqrt")]


def test_one_device_across_drivers(night):
    night(roots(5), driver="9"), night(roots(1), driver="9"), night(roots(2), driver="10")
    night(roots(7), "Other", driver="9")
    assert ask("across_drivers", "driver max_ulp", device="gpu") == [("9", 1), ("10", 2)]


@pytest.mark.slow
def test_regressions_and_fixes_are_between_consecutive_runs_on_common_inputs(night):
    history = [(0, 0, 0), (0, 0, 0), (0, 2, 0), (1, 0, 0), (0, 0), (0, 0, 50), (0, 0, -50)]
    for driver, steps_off in enumerate(history):
        night(roots(*steps_off), driver=str(driver))
        night(roots(7, 7, 7), "Another GPU")
    columns = "driver verdict common changed worse better lost gained max_ulp_before max_ulp_after"
    assert ask("regressions", columns) == [
        ("2", "regression", 3, 1, 1, 0, 0, 0, 0, 2),
        ("3", "mixed", 3, 2, 1, 1, 0, 0, 2, 1),
        ("4", "fix", 2, 1, 0, 1, 1, 0, 1, 0),
        ("6", "changed", 3, 1, 0, 0, 0, 0, 50, 50),
    ]
    example = ask("regressions", "inputs outputs_before outputs_after")[1]
    assert example == ([ONE], [ONE], [ONE + 1])


@pytest.mark.slow
def test_dropping_the_bad_input_or_kernel_is_lost_coverage_and_hides_nothing(night):
    other = [("absf", 1, 1)]
    night(roots(0, 9) + other), night(roots(0) + other), night(other), night(roots(4) + other)
    assert ask("regressions", "verdict common lost") == [
        ("lost_coverage", 1, 1),
        ("lost_coverage", 0, 1),
        ("regression", 1, 0),
    ]
    assert len(ulpmap.history("regressions", kernels=["sqrt"])) == 3


@pytest.mark.slow
def test_one_drivers_runs_are_still_compared_with_those_before(night):
    for driver, off in enumerate((0, 2, 0)):
        night(roots(off), driver=str(driver))
    assert ask("regressions", "verdict", driver="1") == [("regression",)]
    assert ask("regressions", "verdict", since="2026-01-03") == [("fix",)]
    for keywords in ({"driver": "0"}, {"operands": ["7.0"]}):
        with pytest.raises(InputError, match="nothing was compared"):
            ulpmap.history("first_change", **keywords)


@pytest.mark.slow
def test_damaged_lanes_are_never_reported_as_a_change(night):
    night(roots(0))
    path = night(roots(1)).path()
    ulpmap.refresh()
    flip_a_byte(path)
    with pytest.raises(SystemFailure, match=f"{path.name} is damaged"):
        ulpmap.history("regressions")
    assert ask("across_devices", "max_ulp") == [(1,)]  # It reads only the derived tables.


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["derived/references/*", "derived/fingerprints"])
def test_a_damaged_derived_file_changes_no_answer(night, warehouse, folder):
    night(roots(0)), night(roots(0)), night(roots(1))
    ulpmap.refresh()
    flip_a_byte(min(warehouse.glob(f"{folder}/*.parquet")))
    assert ask("regressions", "verdict max_ulp_after") == [("regression", 1)]
    assert ulpmap.verify().is_whole


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "operand", "before", "after", "verdict"),
    [
        ("sqrt", 1.0, ONE + 99, NAN, "regression"),
        ("sqrt", 0, 0, SIGN, "regression"),
        ("sqrt", -1.0, NAN, NAN + 1, "changed"),
        ("bitcount", 3, 2, 1, "regression"),
        ("cubeid", 1, 1, 2, "changed"),
    ],
)
def test_a_change_with_no_distance_is_still_seen(night, kernel, operand, before, after, verdict):
    night([(kernel, operand, before)]), night([(kernel, operand, after)])
    assert ask("regressions", "verdict") == [(verdict,)]


@pytest.mark.slow
def test_a_label_orders_runs_by_its_numbers_when_the_clocks_are_wrong(night, caplog):
    for build, off in (("1.10", 0), ("1.9", 3)):
        night(roots(off), labels={"build": build})
    assert ask("regressions", "verdict") == [("regression",)]
    night(roots(5))
    assert ask("regressions", "verdict step", order_by="build") == [("fix", "1.10")]
    assert "with no label build (1 run)" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("stored", [True, False])
def test_an_emulator_improves_by_matching_the_hardware(night, corpus, stored):
    bits_of_hardware = [*roots(1, 1), ("sqrt", -1.0, NAN + 5)]
    hardware = night(bits_of_hardware, "Chip").run_id if stored else corpus(bits_of_hardware)
    night([*roots(0, 0, 0), ("sqrt", -1.0, NAN)], "Emulator", driver="1")
    night([*roots(1, 1, 4), ("sqrt", -1.0, NAN + 5)], "Emulator", driver="2")
    assert ask("regressions", "verdict") == [("regression",)]
    assert ask("regressions", "verdict changed better", baseline=hardware) == [("fix", 4, 3)]
    scores = ask("across_drivers", "lanes diverged max_ulp", baseline=hardware, device="emul")
    assert scores == [(3, 3, 1), (3, 0, 0)]


@pytest.mark.slow
def test_sweeps_are_compared_by_their_checksums_and_binades(pocl, monkeypatch):
    def sweep(expr):
        return ulpmap.sweep(device=pocl, kernels=["absf"], expr=expr, range="1:1.001").run

    # The same source must stand for two drivers' results, so the source is kept out of the variant.
    monkeypatch.setattr("ulpmap.backends.Variant.stored_source", None)
    sweep("x"), sweep("x"), sweep("x == 1.0f ? 2.0f : x"), sweep("x")
    assert ask("regressions", "verdict lost max_ulp_after") == [
        ("regression", 0, 1 << 23),
        ("fix", 0, 0),
    ]
    with pytest.raises(InputError, match="sweeps, which keep few lanes"):
        ulpmap.history("agreement")


@pytest.mark.slow
def test_the_first_run_in_which_a_lane_changed(night):
    runs = [night(lanes) for lanes in (roots(0, 0), roots(0), roots(0, 1), roots(3, 0))]
    assert ask("first_change", "inputs changes previous_run_id run_id") == [
        ([bits(4.0)], 2, runs[0].run_id, runs[2].run_id),
        ([ONE], 1, runs[2].run_id, runs[3].run_id),
    ]
    assert ask("first_change", "outputs_after", operands=["1.0"]) == [([ONE + 3],)]


def test_devices_with_no_common_input_neither_agree_nor_differ(night):
    night(roots(0, 5), "A"), night(roots(0, 0), "A"), night(roots(0, 0, 1), "B")
    night(roots(0, 1), "C"), night([("absf", 1, 1)], "D")
    assert ask("agreement", "device other_device agree common differing")[:4] == [
        ("A", "B", True, 2, 0),
        ("A", "C", False, 2, 1),
        ("B", "C", False, 2, 1),
        ("A", "D", None, 0, 0),
    ]


def test_agreement_counts_what_diff_does():
    runs = [r.run for r in ulpmap.ingest([SAMPLES / "pocl.obs", SAMPLES / "llvmpipe.obs"])]
    found = ulpmap.diff(*runs)
    assert ask("agreement", "common differing") == [(found.compared, found.differences)]


def test_the_odd_one_out_needs_all_the_others_to_agree(night):
    night(roots(0, 0, 0), "A"), night(roots(0, 1, 1), "B"), night(roots(1, 2), "C")
    assert ask("odd_one_out", "device inputs outputs others_outputs others") == [
        ("C", [ONE], [ONE + 1], [ONE], 2)
    ]


def test_nondeterminism_is_within_a_run_or_between_repeats(night):
    twice = night(roots(0, 0) + roots(0, 1), "A")
    first, second = night(roots(0), "B", driver="1"), night(roots(1), "B", driver="1")
    night(roots(2), "B", driver="2"), night(roots(0), "C"), night(roots(1), "C")
    assert ask("nondeterminism", "run_id other_run_id unstable_inputs outputs") == [
        (twice.run_id, None, 1, [TWO, TWO + 1]),
        (second.run_id, first.run_id, 1, [ONE, ONE + 1]),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", views.HISTORY)
def test_each_query_is_a_view_and_a_file_too(night, cli, name):
    night(roots(0, 0) + roots(1), "A"), night(roots(1, 0) + roots(2), "A")
    night(roots(0, 1), "B"), night(roots(0, 1), "C")
    answer = cli("history", name, "--format=json").rows
    assert answer
    assert cli("sql", f"FROM {name}", "--format=json").rows == answer
    assert cli("sql", ROOT / f"sql/history/{name}.sql", "--format=json").rows == answer
    assert cli("history", name).status == 0


@pytest.mark.slow
def test_sql_takes_the_same_settings_as_variables(night):
    night(roots(0), labels="n=2"), night(roots(1), labels="n=1")
    assert rows("SET VARIABLE order_by = 'n'; SELECT verdict FROM regressions") == [("fix",)]
    with pytest.raises(InputError, match="baseline"):
        rows("SET VARIABLE baseline = 'nobody'; FROM regressions")


@pytest.mark.parametrize(
    "words",
    [
        "nonsense", "regressions", "agreement",
        "regressions --device=absent", "regressions --kernel=sine",
        "regressions --order-by=build", "agreement --baseline=latest", "regressions --operand=1",
    ],
)  # fmt: skip
def test_a_question_about_nothing_is_an_error_and_not_an_all_clear(night, cli, words):
    night(roots(0))
    assert cli("history", *words.split()).status == 2


@pytest.mark.slow
@pytest.mark.parametrize("question", history_passes.KERNELS_READ)
def test_many_passes_give_what_the_view_does(question, night, monkeypatch):
    rng = np.random.default_rng(0)
    for device in "ABCABCAABD":
        kernels = ["cbrt"] if device == "D" else rng.permutation(["sqrt", "ln", "exp"])[:2]
        lanes = [
            (kernel, float(x), TWO + int(rng.random() < 0.2))
            for kernel in kernels
            for x in rng.integers(1, 9, 12)
        ]
        night(lanes, device, driver="1")
    whole = ulpmap.sql(f"FROM {question}")
    assert len(whole) > 1
    monkeypatch.setattr(history_passes, "_MAX_LANES", 40)
    assert ulpmap.history(question).equals(whole)


@pytest.mark.slow
def test_a_new_nan_is_counted_though_the_largest_distance_falls(night, cli):
    night(roots(0, 1)), night([("sqrt", 1.0, NAN), *roots(0, 0)[1:]])
    night([("sqrt", 1.0, NAN), *roots(0, 2)[1:]])
    columns = "verdict max_ulp_before max_ulp_after new_incomparable"
    assert ask("regressions", columns) == [("mixed", 1, 0, 1), ("regression", 0, 2, 0)]
    assert "NaN against a number is new on 1 input" in cli("history", "regressions").out


@pytest.mark.slow
def test_a_new_nan_in_a_sweep_is_counted():
    for limit in (2, 1.0009):
        ulpmap.sweep(
            device=lambda x, limit=limit: np.where(x > limit, np.nan, np.sqrt(x)),
            kernels=["sqrt"],
            range="1:1.001",
        )
    count = ulpmap.stats("latest").rows["incomparable"].item()
    assert ask("regressions", "verdict new_incomparable") == [("regression", count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("nights", "lost"),
    [
        (["ab", "a b", "b a", "ab"], []),
        (["a b", "a b", "a"], [(3, "ceil")]),
        (["a b", "b", "b", "b"], [(2, "absf")]),
        (["a b b", "b", "b"], [(2, "absf")]),
        (["ab", "b b b", "b"], [(2, "absf")]),
    ],
)
def test_a_kernel_is_lost_only_if_no_part_of_a_capture_has_it(night, nights, lost):
    """Each word is a file, a minute after the last, and each of its letters is a kernel."""
    lanes = {"a": ("absf", 1.0, 1.0), "b": ("ceil", 1.0, 1.0)}
    for day, files in enumerate(nights, start=1):
        for minute, letters in enumerate(files.split()):
            night([*map(lanes.get, letters)], captured_at=f"2026-01-0{day}T01:0{minute}")
    assert [(time.day, kernel) for time, kernel in ask("regressions", "time kernel")] == lost
    assert ulpmap.history("regressions").equals(ulpmap.sql("FROM regressions"))
