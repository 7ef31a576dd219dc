"""No view shows a tick for something that a gate would not pass, or passes with a caveat."""

import pytest
from playwright.sync_api import expect

import ulpmap
from made_up_runs import store
from report_pages import cells, ingest, traces, visit
from support import NAN, obs

pytestmark = pytest.mark.slow

NINE, THREE = 0x41100000, 0x40400000


def without_ticks(page, *views):
    for view in views:
        visit(page, view)
        expect(page.locator("section:visible")).not_to_contain_text("✓")


def test_a_kernel_that_did_not_run_hides_its_earlier_pass(opened):
    store([("sqrt", NINE, THREE), ("absf", NINE, NINE)])
    store([("absf", NINE, NINE)], failures=(("sqrt", "it crashed with SIGABRT"),))
    page = opened(ulpmap.report())
    assert [row[::2] for row in cells(page, "#failures")] == [["sqrt", "✗ did not run"]]
    without_ticks(page, "summary", "overview", "kernel/sqrt")
    expect(page.locator("#verdicts")).to_contain_text("it crashed with SIGABRT")


def test_a_later_part_of_a_capture_does_not_hide_a_failure(opened):
    for minute, lane in enumerate([("sqrt", 9.0, THREE + 100), ("sqrt", 4.0, 2.0)]):
        ingest([lane], "GPU", f"{minute}.obs", captured_at=f"2026-01-01T01:0{minute}")
    page = opened(ulpmap.report(profile="opencl-full"))
    assert [row[0] for row in cells(page, "#failures")] == ["sqrt"]
    without_ticks(page, "overview")
    expect(page.locator("#grid td.fails")).to_have_text("100")
    visit(page, "kernel/sqrt")
    assert [row[1] for row in cells(page, "#verdicts")] == ["100", "0"]


@pytest.mark.parametrize(
    "extra", ["OBS|gpu|sqrt|1|0x4", "OBS|gpu|frobnicate|0|0x00000000|0x00000000"]
)
def test_a_run_that_could_not_all_be_judged_is_marked(opened, corpus, extra):
    ulpmap.ingest(corpus(f"{obs([('sqrt', 9.0, 3.0)])}{extra}\n"))
    assert not ulpmap.status(profile="opencl-full")
    page = opened(ulpmap.report(profile="opencl-full"))
    without_ticks(page, "summary", "overview")
    expect(page.locator(".verdicts")).to_contain_text("✗ its status is failing")


def test_a_change_says_if_its_verdicts_are_of_one_part_of_a_capture(opened, corpus):
    for day, root in ((1, THREE), (2, THREE + 9)):
        for lanes in ([("sqrt", NINE, root)], [("sqrt", 4.0, 2.0)]):
            ulpmap.ingest(corpus(lanes), captured_at=f"2026-01-0{day}")
    page = opened(ulpmap.report(), "history")
    page.click("text=▲ sqrt")
    expect(page.locator("#change")).to_contain_text("Of 2 inputs")
    expect(page.locator("#change")).to_contain_text("only of one part of each")


def test_a_huge_error_that_a_profile_allows_is_called_badly_wrong(opened):
    store([("exp", 0x3FC00000, 0x458C0D81)], backend="c")
    assert ulpmap.check("latest")
    page = opened(ulpmap.report())
    expect(page.locator("#answers")).to_have_text("◐ Devices: 1 ok but badly wrong in places.")
    expect(page.locator("#worst-results")).to_contain_text("1 allowed but badly wrong")
    without_ticks(page, "summary", "overview", "kernel/exp")


def test_a_sweeps_count_of_violations_may_be_a_lower_bound(opened):
    ulpmap.sweep(device=lambda x: x, kernels=["tanh"], range="1:1.01")
    page = opened(ulpmap.report(max_ulp=1))
    expect(page.locator("#failures")).to_contain_text("fails max-ulp=1 on at least")


def test_an_error_just_over_a_half_is_not_shown_as_correctly_rounded(opened):
    store([("add", 0x3F800000, 0x33800001, 0x3F800000)])
    page = opened(ulpmap.report(), "overview")
    expect(page.locator("#grid .cell")).to_have_class("cell s1 fails")
    visit(page, "kernel/add")
    assert 0.5 < float(cells(page, "#verdicts")[0][1]) < 0.500001


def test_one_librarys_pass_does_not_hide_the_failure_of_another_of_its_name(opened, tmp_path):
    for module, body in (("idle_blas", "pass"), ("right_blas", "x[:] *= alpha")):
        text = f"name = 'BLAS'\ndef sscal(n, alpha, x, incx): {body}\nchoices = {{'incx': [1]}}"
        (tmp_path / f"{module}.py").write_text(text)
        ulpmap.fixtures(library=f"{module}:", routines=["sscal"], runs=1)
    rows = cells(opened(ulpmap.report(), "fixtures"), "#fixture-table")
    assert [("idle_blas.py" in row[0], row[2]) for row in rows[:1]] == [(True, "✗ fail")]
    assert len(rows) == 2


def test_a_pass_with_a_caveat_gets_no_tick_and_the_summary_says_which(opened):
    store([("exp", 0x3FC00000, 0x408F6A00 + 100)], backend="c")
    page = opened(ulpmap.report())
    expect(page.locator("#answers")).to_have_text("◐ Devices: 1 ok with caveats.")
    expect(page.locator("#worst-results")).to_contain_text(
        ulpmap.check("latest").rows["note"].item()
    )


def test_a_nan_is_not_hidden_by_another_devices_error_or_left_out_of_the_histogram(opened):
    ingest([("sqrt", 9.0, NAN), ("sqrt", 4.0, 2.0)], "A")
    ingest([("sqrt", 9.0, THREE + 1)], "B", "b.obs")
    page = opened(ulpmap.report())
    ((_, device, text, _),) = cells(page, "#nan-results")
    assert (device[0], text) == ("A", "0, and a NaN against a number on 1 lane")
    visit(page, "kernel/sqrt")
    shares = {bars["name"][0]: bars["y"][-1] for bars in traces(page, "histogram")}
    assert shares == {"A": 0.5, "B": None}


def test_a_new_nan_does_not_look_like_an_improvement(opened):
    ingest([("sqrt", 9.0, THREE + 1), ("sqrt", 4.0, 2.0)], "GPU", captured_at="2026-01-01")
    ingest([("sqrt", 9.0, THREE), ("sqrt", 4.0, NAN)], "GPU", captured_at="2026-01-02")
    expect(opened(ulpmap.report(), "history").locator(".changes")).to_have_text(
        "◆ sqrt: 1 worse, 1 now a NaN against a number, 1 better, the others 1 → 0 ulp"
    )


def test_a_kernel_that_a_new_driver_has_not_run_is_pointed_out(opened):
    ingest([("sqrt", 9.0, 3.0), ("absf", 1.0, 1.0)], "GPU", driver="1", captured_at="2026-01-01")
    ingest([("absf", 1.0, 1.0)], "GPU", driver="2", captured_at="2026-01-02")
    ulpmap.accept(device="GPU", reason="sqrt is no longer run")
    expect(opened(ulpmap.report()).locator("main")).to_contain_text(
        "1 kernel last ran under another driver"
    )


def test_a_limit_is_drawn_as_a_line_and_shades_nothing(opened):
    store([("sqrt", NINE, THREE + 3)])
    page = opened(ulpmap.report(max_ulp=1), "kernel/sqrt")
    assert set(traces(page, "curve-chart")[-1]["y"]) == {1.5}
    expect(page.locator(".legend")).not_to_contain_text("not judged")
