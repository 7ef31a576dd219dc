"""The report, opened in headless Chromium."""

import os
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import ulpmap
from made_up_runs import store
from support import SAMPLES, obs
from ulpmap.lanes import Lanes
from ulpmap.warehouse import RunWriter, Warehouse

HOSTILE = "<script>document.title='run'</script><a href='x'>%{y}"
VIEWS = ("overview", "kernel/sqrt", "kernel/bitcount", "history", "behaviour", "fixtures", "tuning")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def opened(browser):
    """Open a report. Any complaint in the console, or request for anything else, fails the test."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))

    def open_it(path):
        address = path.absolute().as_uri()
        page.on("request", lambda asked: asked.url == address or trouble.append(asked.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_it
    page.close()
    assert trouble == []


def visit(page, view):
    page.evaluate("view => location.hash = view", view)
    expect(page.locator(f"#{view.split('/')[0]}")).to_be_visible()


def traces(page, chart):
    return page.evaluate("id => document.getElementById(id).data", chart)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    kept = {"warehouse": folder / "warehouse"}
    ulpmap.ingest([SAMPLES / "llvmpipe.obs", SAMPLES / "h200-relaxed.obs"], options="", **kept)
    for day, steps_off in enumerate((0, 9, 1), start=1):
        lanes = [("sqrt", 9.0, 0x40400000 + steps_off), ("sqrt", 4.0, 2.0)]
        (folder / "night.obs").write_text(obs(lanes, device=HOSTILE))
        ulpmap.ingest(
            folder / "night.obs", driver=f"{day}.0", captured_at=f"2026-01-0{day}", **kept
        )
    ulpmap.ref(SAMPLES / "pocl.obs", folder / "right.obs")
    ulpmap.ingest(folder / "right.obs", **kept)
    ulpmap.sweep(device="numpy", kernels=["sin"], range="1.999:2.001", **kept)
    ulpmap.fixtures(library="scipy", routines=["saxpy"], runs=3, **kept)
    ulpmap.tune(op="silu", shape="64", backend="opencl", **kept)
    return ulpmap.report(output=folder / "report.html", **kept)


def test_the_overview_filters_sorts_and_marks(opened, whole):
    page = opened(whole)
    devices = page.locator("#grid tbody tr:visible th")
    expect(devices).to_have_count(4)
    assert not [name for name in devices.all_inner_texts() if "reference" in name]
    expect(page.locator("#grid .tag.sweep")).to_have_text("range")
    page.fill("#kernel-filter", "log")
    expect(page.locator("th[data-kernel=ln]")).to_be_visible()
    page.fill("#kernel-filter", "fma, sqrt")
    assert sorted(page.locator("#grid th[data-kernel]:visible").all_inner_texts()) == [
        "fmaf",
        "rsq",  # By its alias, rsqrt.
        "sqrt",
    ]
    page.click("th[data-kernel=fmaf]")
    expect(devices.first).to_contain_text("llvmpipe")
    page.fill("#device-filter", "LLVM vulkan")
    expect(devices).to_have_count(1)
    expect(page.locator("#grid td.fails:visible")).to_have_count(0)
    page.select_option("#profile-choice", "exact")
    page.click("#grid td.fails:visible")
    expect(page.locator("#kernel-choice")).to_have_value("fmaf")


def test_a_kernel_has_its_errors_its_limit_and_commands_that_replay(opened, whole, cli):
    page = opened(whole)
    visit(page, "kernel/sin")
    found = {trace["name"].split()[0]: trace for trace in traces(page, "curves")}
    assert (found["NumPy"]["mode"], found["llvmpipe"]["mode"]) == ("lines+markers", "markers")
    assert set(found["limit:"]["y"]) == {4, None}
    rows = ulpmap.stats(SAMPLES / "llvmpipe.obs", kernels=["sin"], by="binade").rows
    error = rows.filter(sign="+", binade=1)["max_error"].item()
    assert found["llvmpipe"]["y"][256 + 127 + 1] == pytest.approx(error, abs=0.005)
    page.fill("#device-filter", "numpy")
    *_, output, _, command = page.locator("#worst tbody tr").first.locator("td").all_inner_texts()
    assert cli(*shlex.split(command)[1:], "--format=json").rows[-1]["bits"] in output


def test_the_history_marks_regressions_and_fixes(opened, whole):
    page = opened(whole)
    visit(page, "history")
    assert page.locator("#history td.changes").all_inner_texts() == [
        "the first run", "▲ sqrt 0 → 9.00", "▼ sqrt 9.00 → 1.00",
    ]  # fmt: skip


def test_behaviour_and_fixtures(opened, whole):
    page = opened(whole)
    visit(page, "behaviour")
    expect(page.locator("#traits tr", has_text="llvmpipe")).to_contain_text("unfused")
    visit(page, "fixtures")
    assert traces(page, "fixture-chart")[0]["x"] == ["saxpy"]


def test_tuning_marks_the_winner_of_the_cache(opened, whole):
    page = opened(whole)
    visit(page, "tuning")
    admitted, _, winner = traces(page, "trial-chart")
    query = "SELECT warm_ns / 1000 FROM autotune_cache"
    assert winner["x"] == [min(admitted["x"])]
    assert winner["x"] == ulpmap.sql(query, warehouse=whole.with_name("warehouse"))[:, 0].to_list()


def test_a_devices_name_stays_text(opened, whole):
    page = opened(whole)
    for view in VIEWS:
        visit(page, view)
        if view in ("overview", "kernel/sqrt", "history"):
            expect(page.locator("section:visible")).to_contain_text(HOSTILE)
        if view == "kernel/sqrt":
            expect(page.locator("#curves .legendtext", has_text=HOSTILE)).to_have_count(1)
        assert page.locator("a[href=x], svg a").count() == 0
    assert page.title().startswith("ulpmap")


def test_a_file_needs_no_warehouse(opened, cli, warehouse, tmp_path):
    assert cli("report", SAMPLES / "pocl.obs", "-o", "one.html").status == 0
    assert not warehouse.exists()
    page = opened(tmp_path / "one.html")
    expect(page.locator("#grid tbody tr")).to_have_count(1)
    for view in VIEWS:
        visit(page, view)


def test_formats_and_definitions_of_one_name_are_kept_apart(opened, cli):
    numpy = {
        "backend": "numpy",
        "device": ulpmap.capture(device="numpy", lanes=1).provenance.device,
    }
    store([("exp", 0x3C00, 0x4172), ("ldexp", 0x3E00, 2**32 - 1, 0x3A01)], "f16")
    store([("exp", 0x78, 0x7D), ("cast", 0x40200000, 0x43)], "e4m3")
    store([("silu", 0x3FC0, 0x4041)], "bf16", "silu=x if x<1 else 2*x", computed_in="f32", **numpy)
    store([("silu", 0x3FC0, 0x4041)], "bf16", "silu=x")
    page = opened(ulpmap.report())
    assert {*page.locator("#grid th[data-kernel]").all_inner_texts()} >= {
        "exp", "exp:f16", "exp:e4m3", "silu:bf16:defined", "silu:bf16:defined-2",
    }  # fmt: skip

    def worst(heading):
        visit(page, f"kernel/{heading}")
        expect(page.locator("#kernel-choice")).to_have_value(heading)
        return page.locator("#worst tbody tr").first.locator("td").all_inner_texts()[2:]

    assert worst("ldexp:f16") == [
        "1.5 0x3e00\n-1 0xffffffff", "0.7504883 0x3a01", "0.75 0x3a00",
        "ulpmap explain ldexp 0x3e00 -1 --dtype f16 --device 'cuda:Example GPU'",
    ]  # fmt: skip
    assert worst("cast:e4m3")[:3] == ["2.5 0x40200000", "2.75 0x43", "2.5 0x42"]
    assert len(traces(page, "curves")[0]["y"]) == 512
    assert worst("exp:e4m3")[:3] == ["256 0x78", "416 0x7d", "448 0x7e"]
    assert traces(page, "curves")[0]["text"][-1] == "from 2<sup>8</sup>: 1"
    *_, command = worst("silu:bf16:defined-2")
    expect(page.locator("#definition")).to_have_text("bf16: x if x < 1 else 2 * x")
    assert "--via-f32" in command
    live = cli(*shlex.split(command)[1:], "--format=json").rows[-1]
    assert (live["what"], live["value"]) == ("live", "3.0")


def test_refresh_writes_it_even_with_no_device(opened, warehouse, cli):
    Warehouse(warehouse).create()
    assert cli("refresh", "--report=again.html").status == 0
    page = opened(warehouse.with_name("again.html"))
    for view in VIEWS:
        visit(page, view)
    expect(page.locator("#overview")).to_contain_text("There are no runs of a device")


@pytest.mark.slow
def test_a_hundred_devices_fit_ten_megabytes(warehouse, monkeypatch):
    """Each has the whole catalogue in every binade, with errors unlike any other's."""
    first = ulpmap.capture(device="numpy", lanes=2048)
    lanes = Lanes.concat(list(first.batches()))
    for seed in range(99):
        steps = np.random.default_rng(seed).integers(0, 3, len(lanes), np.uint32)
        with RunWriter(Warehouse(warehouse)) as writer:
            writer.add(replace(lanes, out_bits=lanes.out_bits + steps))
            writer.commit(replace(first.provenance, device=f"GPU {seed}"))
    assert ulpmap.report().stat().st_size < 10_000_000
