"""The report as a file: of one run, of nothing, of older results, and of a thousand runs."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import ulpmap
from made_up_candidates import admit, python
from report_pages import VIEWS, changes_in, data_of, ingest, visit
from support import SAMPLES
from ulpmap.analysis.check.profiles import rules_ids
from ulpmap.lanes import Lanes
from ulpmap.reporting import fleet
from ulpmap.warehouse import RunWriter, Warehouse, engine

pytestmark = pytest.mark.slow


def test_changes_past_the_limit_are_still_counted(monkeypatch):
    monkeypatch.setattr(fleet, "_MAX_CHANGES", 1)
    for day, steps_off in enumerate((0, 9, 1), start=1):
        ingest([("sqrt", 9.0, 0x40400000 + steps_off)], "GPU", captured_at=f"2026-01-0{day}")
    path = ulpmap.report()
    assert changes_in(path) == [("fix", "sqrt")]
    assert data_of(path)["histories"][0]["verdicts"] == {"regression": 1, "fix": 1}


def test_an_infinite_error_becomes_null_since_json_cannot_hold_it():
    ulpmap.fixtures(library="scipy", routines=["saxpy"], runs=1)
    with ulpmap.connect() as connection:
        connection.execute(
            "CREATE TABLE infinite AS SELECT * REPLACE ('inf'::DOUBLE AS worst) FROM fixture_stats"
        )
        query = engine.statement("report/fixtures").replace("fixture_stats", "infinite")
        assert connection.sql(query).select("worst").fetchall() == [(None,)]


def test_a_range_has_no_winner_once_its_config_is_wrong_inside_it():
    body = "def f(x): return right(x) * (1 + (x.shape[-2:] == (150, 16)))"
    candidate = python("patchy", body)
    assert admit(candidate, shape="1..300x16").admitted
    assert not admit(candidate, shape="150x16").admitted
    (row,) = (row for row in data_of(ulpmap.report())["tuning"] if "1..300" in row["key"])
    assert (row["winners"], row["trials"][0]["rejection"]["shape"]) == ([], "150x16")


def test_a_pass_by_older_rules_gets_no_tick(opened, monkeypatch):
    def verdicts():
        return opened(ulpmap.report(), "overview?profile=vulkan").locator(".verdicts")

    ulpmap.sweep(device="numpy", kernels=["tan"], range="1:1.001", profile="vulkan")
    expect(verdicts()).to_have_text("✓ vulkan: 1 passing")
    monkeypatch.setattr(rules_ids, "JUDGE_VERSION", rules_ids.JUDGE_VERSION + 1)
    expect(verdicts()).to_have_text("– vulkan: 1 by older rules")  # noqa: RUF001


def test_a_file_needs_no_warehouse(opened, cli, warehouse, tmp_path):
    assert cli("report", SAMPLES / "pocl.obs", "-o", "one.html").status == 0
    assert not warehouse.exists()
    page = opened(tmp_path / "one.html")
    expect(page.locator("#answers")).to_have_text("◐ Devices: 1 not judged.")
    for view in VIEWS:
        visit(page, view)
    visit(page, "overview")
    expect(page.locator("#grid tbody tr")).to_have_count(1)


def test_refresh_writes_it_even_with_no_device(opened, warehouse, cli):
    Warehouse(warehouse).create()
    assert cli("refresh", "--report=again.html").status == 0
    page = opened(warehouse.with_name("again.html"))
    expect(page.locator("#summary")).to_contain_text("There are no runs of a device")
    for view in VIEWS:
        visit(page, view)
        expect(page.locator("section:visible .empty")).to_be_visible()


def test_a_thousand_runs_fit_ten_megabytes(opened, warehouse):
    """Each is of another device, and has every kernel, with errors unlike any other's."""
    first = ulpmap.capture(device="numpy", lanes=64)
    lanes = Lanes.concat(list(first.batches()))
    for seed in range(999):
        steps = np.random.default_rng(seed).integers(0, 3, len(lanes), np.uint32)
        with RunWriter(Warehouse(warehouse)) as writer:
            writer.add(replace(lanes, out_bits=lanes.out_bits + steps))
            writer.commit(replace(first.provenance, device=f"GPU {seed}"))
    path = ulpmap.report()
    assert path.stat().st_size < 10_000_000
    page = opened(path, "overview?devices=gpu+998")
    page.click("#grid .cell a[title^='sin:']")
    expect(page.locator("#curve-chart svg").first).to_be_visible()
    expect(page.locator("#worst")).to_contain_text("GPU 998")
