"""What each view shows agrees with the command that answers the same question."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import ulpmap
from report_pages import H200, HOSTILE, LLVMPIPE, VIEWS, cells, traces, visit
from support import SAMPLES

pytestmark = pytest.mark.slow


@pytest.fixture
def kept(whole):
    return {"warehouse": whole.with_name("warehouse")}


def test_it_opens_on_the_status_what_fails_and_the_worst_results(opened, whole, kept):
    page = opened(whole)
    status = ulpmap.status(**kept).rows
    troubled = status.filter(status["state"] != "ok")
    assert page.locator("#answers li").all_inner_texts() == [
        "✗ Devices: 3 regressed, 3 not judged, 1 ok but badly wrong in places, 3 ok.",
        "✗ BLAS routines: 1 failing, 1 passing.",
        "✓ ML keys: 1 with a winner.",
    ]
    for row, shown in zip(troubled.to_dicts(), cells(page, "#troubles"), strict=True):
        assert row["device"] in shown[0]
        assert row["state"] in shown[1]
        assert shown[2].startswith(row["evidence"])
    assert [row[0] for row in cells(page, "#failures")] == ["tanpi", "sgemmtr"]
    worst = ulpmap.sql("SELECT arg_max(kernel, max_error) FROM kernel_stats", **kept).item()
    assert cells(page, "#worst-results")[0][0] == worst

    page.click("#failures >> text=tanpi")
    expect(page.locator("#verdicts")).to_contain_text("✗ fails opencl-full on 31 lanes")
    page.go_back()
    page.click("#failures >> text=sgemmtr")
    expect(page.locator("#fixture-failures")).to_contain_text("sgemmtr fails")


def test_history_has_the_rows_of_the_command(opened, whole, kept):
    page = opened(whole, "history")
    rows = ulpmap.history("regressions", **kept).filter(verdict="regression")
    marked = page.locator("#history a.no").all_inner_texts()
    assert sorted(text.split()[1].rstrip(":") for text in marked) == sorted(rows["kernel"])
    converter = page.locator("#history article", has_text="Converter")
    expect(converter.locator("h2 small")).to_have_text("1 regression")
    expect(converter.locator("td a")).to_have_text(["▲ cvti: 1 worse"])
    expect(page.locator("#history article", has_text=HOSTILE).locator("td a")).to_have_text(
        ["▼ sqrt: 1 better, 9 → 1 ulp", "▲ sqrt: 1 worse, 0 → 9 ulp"]
    )


def test_a_change_shows_that_device_before_and_after(opened, whole, run_copied):
    page = opened(whole, "history")
    page.click("text=▲ sqrt")
    expect(page.locator("#change")).not_to_contain_text("parts")
    expect(page.locator("#example td")).to_have_text(
        ["9 0x41100000", "3 0x40400000", "3.0000021 0x40400009"]
    )
    assert [(row[0].split(":")[0], row[1]) for row in cells(page, "#verdicts")] == [
        ("before", "0"),
        ("after", "9"),
    ]
    devices = [trace for trace in traces(page, "curve-chart") if trace["mode"] == "markers"]
    assert [max(filter(None, trace["y"])) for trace in devices] == [0.1, 9]
    assert "0x40400009" in run_copied(page.locator("#change .command")).out


def test_each_cell_is_judged_by_the_profile_of_its_own_run(opened, whole):
    """The row's other kernels come from a later run, which has no profile."""
    page = opened(whole, "overview")
    failed = ulpmap.check(SAMPLES / "h200-catalogue.parquet").rows.filter(verdict="fail")
    framed = page.locator("#grid tr", has_text=H200).locator("td.fails a")
    assert [cell.get_attribute("title").split(":")[0] for cell in framed.all()] == ["tanpi"]
    assert failed["kernel"].to_list() == ["tanpi"]
    expect(page.locator("#grid td.fails")).to_have_count(1)


def test_the_overview_filters_and_judges_by_any_profile(opened, whole):
    page = opened(whole, "overview")
    devices = page.locator("#grid tbody th")
    assert not [name for name in devices.all_inner_texts() if "reference" in name]
    expect(page.locator("#grid .tag.sweep")).to_have_text("range")
    page.fill("#kernel-filter", "fma, sqrt")
    assert {"fmaf", "rsq", "sqrt"} <= {*page.locator("#grid th.kernel").all_inner_texts()}
    page.fill("#kernel-filter", "fmaf")
    page.fill("#device-filter", "LLVM vulkan")
    expect(devices).to_have_count(1)
    expect(page.locator("#grid td.fails")).to_have_count(0)
    page.select_option("#profile-choice", "exact")
    page.click("#grid td.fails")
    expect(page.locator("#verdicts td[data-label=verdict]")).to_contain_text("✗ fails exact")


def test_a_link_to_one_host_does_not_bring_others_of_a_like_name(opened, whole):
    page = opened(whole)
    page.get_by_role("link", name="Alder GPU · opencl · h1", exact=True).click()
    expect(page.locator("#grid tbody th")).to_have_text(["Alder GPU · opencl · h1 sample"])
    visit(page, "overview?devices=H1")
    expect(page.locator("#grid tbody th")).to_have_text(["Alder GPU · opencl · h1 sample"])


def test_a_column_with_incomparable_lanes_is_sorted_by_its_values(opened, whole):
    page = opened(whole, "overview?kernels=powf")
    for order, is_descending in (("descending", True), ("ascending", False)):
        page.click("#sort-powf")
        expect(page.locator("#grid th.kernel")).to_have_attribute("aria-sort", order)
        texts = page.locator("#grid .cell").all_inner_texts()
        assert sum("!" in text for text in texts) >= 2
        values = [float(text.rstrip("!")) for text in texts]
        assert values == sorted(values, reverse=is_descending)


def test_a_filter_that_matches_nothing_says_so_in_every_view(opened, whole):
    page = opened(whole)
    for view in VIEWS:
        visit(page, f"{view}?devices=zzz")
        expect(page.locator("section:visible")).to_contain_text("matches “zzz”")
        expect(page.locator("section:visible").locator("svg, table")).to_have_count(0)
    visit(page, "overview?kernels=zzz")
    expect(page.locator("#overview")).to_contain_text("No kernel matches “zzz”")


def test_a_kernel_has_its_own_limit_its_unjudged_region_and_its_largest_error(opened, whole):
    page = opened(whole, "kernel/sin?devices=llvmpipe")
    device, limit = traces(page, "curve-chart")
    assert limit["name"] == "limit of vulkan, wgsl"
    one = 256 + 127
    rows = ulpmap.stats(SAMPLES / "llvmpipe.obs", kernels=["sin"], by="binade").rows
    error = rows.filter(sign="+", binade=1)["max_error"].item()
    assert device["y"][one + 1] == pytest.approx(error, abs=0.005)
    # Vulkan bounds the sine only from -pi to pi, so the binade from 2 is the first to be shaded.
    shapes = page.evaluate("document.getElementById('curve-chart').layout.shapes")
    assert [(shape["x0"], shape["x1"]) for shape in shapes] == [(-0.5, 127.5), (one + 0.5, 511.5)]
    expect(page.locator(".legend")).to_contain_text("not judged by vulkan")
    verdicts = page.locator("#verdicts")
    expect(verdicts).to_contain_text("99 of 218 lanes are unjudged")
    expect(verdicts).not_to_contain_text("✓")

    (stats,) = ulpmap.stats(SAMPLES / "llvmpipe.obs", kernels=["sin"]).rows.to_dicts()
    assert stats["max_error_inputs"] != stats["worst_inputs"]
    _, role, operand, output, reference, _ = cells(page, "#worst")[0]
    assert (role, operand.split()[1]) == ("the largest error", hex(stats["max_error_inputs"][0]))
    assert (output, reference) == ("-1 0xbf800000", "-0.012083957 0xbc45fbca")


def test_devices_that_share_a_curve_are_all_named(opened, whole):
    page = opened(whole, "kernel/sin")
    shared = "; ".join(f"Alder GPU · opencl · {host}" for host in ("h1", "h5", "h10"))
    expect(page.locator(".legend li", has_text="Alder")).to_contain_text(shared)
    found = {trace["name"].split()[0]: trace["mode"] for trace in traces(page, "curve-chart")}
    assert (found["NumPy"], found["llvmpipe"]) == ("lines+markers", "markers")
    page.select_option("#limit-choice", "opencl-full")
    expect(page.locator(".legend li", has_text="limit of")).to_have_count(1)
    assert {*traces(page, "curve-chart")[-1]["y"]} == {4, None}


@pytest.mark.parametrize(
    ("file", "label"),
    [("h200-cuda.parquet", "NVIDIA H200 · cuda"), ("h200-vulkan.obs", "NVIDIA H200 · vulkan")],
)
def test_behaviour_puts_the_differences_of_two_devices_first(
    opened, whole, run_copied, file, label
):
    page = opened(whole, "behaviour")
    page.select_option("#left-choice", LLVMPIPE)
    expect(page.locator("#behaviour th", has_text=LLVMPIPE).first).to_be_visible()
    page.select_option("#right-choice", label)
    expect(page.locator("#behaviour table").first.locator("th")).to_have_text(
        ["trait", LLVMPIPE, label, "kernels"]
    )
    assert page.locator("#behaviour table").first.get_attribute("id") == "differences"
    shown = {
        (trait, kernel, left, right)
        for trait, left, right, kernels in cells(page, "#differences")
        for kernel in kernels.split()
    }
    found = ulpmap.behaviour(SAMPLES / "llvmpipe.obs", SAMPLES / file)
    rows = found.rows.select("trait", "kernel", "left", "right").rows()
    assert shown == {(f"≠ {trait.replace('_', ' ')}", *rest) for trait, *rest in rows}
    expect(page.locator("#trait-counts")).to_contain_text(
        f"{found.alike} traits alike; {found.undecided} determined on one side only"
    )
    assert f"{len(rows)} differences" in run_copied(page.locator("#behaviour .command")).out


def test_a_failed_routine_has_its_reason_its_case_and_a_replay(opened, whole, run_copied):
    page = opened(whole, "fixtures")
    failure = page.locator("#fixture-failures dl", has_text="unwritten")
    problem, reason, case, _ = failure.locator("dd").all_inner_texts()
    assert (problem, "did not write c[0, 0]" in reason, "n=1" in case) == ("unwritten", True, True)
    replayed = run_copied(failure.locator(".command"), "--no-store")
    assert (replayed.status, reason in " ".join(replayed.out.split())) == (1, True)
    assert [row[1:3] for row in cells(page, "#fixture-table")] == [
        ["sgemmtr", "✗ fail"],
        ["saxpy", "✓ pass"],
    ]
    assert traces(page, "fixture-chart")[0]["marker"]["symbol"] == ["x", "circle"]


def test_a_rejected_trial_has_its_reason_its_case_and_a_replay(opened, whole, run_copied, kept):
    page = opened(whole, "tuning")
    assert [row[:2] for row in cells(page, "#winners")] == [
        [shapes, "✓ scaled scale=1"] for shapes in ("1x16", "2..8x16", "9..20x16")
    ]
    *_, winner = traces(page, "trial-chart")
    assert winner["x"] == [ulpmap.sql("SELECT warm_ns / 1000 FROM autotune_cache", **kept).item()]
    problem, reason, _, case, _ = page.locator("#rejections dd").all_inner_texts()
    replayed = run_copied(page.locator("#rejections .command"), "--format=json")
    (row,) = replayed.rows
    assert (replayed.status, row["origin"]) == (1, "run")
    assert (row["problem"], row["reason"], row["worst"]) == (problem, reason, case)


def test_a_devices_name_stays_text(opened, whole):
    page = opened(whole)
    for view in VIEWS:
        visit(page, view)
        if view in ("summary", "overview", "kernel/sqrt", "history"):
            expect(page.locator("section:visible")).to_contain_text(HOSTILE)
        assert page.locator("a[href=x], svg a").count() == 0
    visit(page, f"kernel/sqrt?{urlencode({'only': f'{HOSTILE} · vulkan'})}")
    expect(page.locator("#verdicts tbody tr")).to_have_count(1)
    assert page.title().startswith("ulpmap")
