"""The page's commands run as they are shown, from any folder."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import ulpmap
from made_up_runs import store
from report_pages import cells, traces, visit
from support import SAMPLES

pytestmark = pytest.mark.slow


def answers(page, run_copied):
    """The first lane's output as the page shows it, and the bits that its command gives."""
    result = run_copied(page.locator("#worst .command").first, "--format=json")
    assert result.status == 0, result.err
    found = {row["what"]: row["bits"] for row in result.rows if row["what"] in ("stored", "live")}
    return cells(page, "#worst")[0][3].split()[-1], found


@pytest.mark.parametrize(
    ("device", "variant"),
    [
        ("pocl", {}),
        ("pocl", {"width": 4, "options": "-cl-fast-relaxed-math -DA=1"}),
        ("pocl", {"expr": "x  -  x*x*x / 6.0f"}),
        ("llvmpipe", {}),
    ],
)
def test_a_lane_is_run_again_on_its_device(opened, run_copied, request, device, variant):
    kept = {"warehouse": "my lab's $HOME"}
    ulpmap.capture(device=request.getfixturevalue(device), kernels=["sin"], **variant, **kept)
    shown, found = answers(opened(ulpmap.report(**kept), "kernel/sin"), run_copied)
    assert found == {"stored": shown, "live": shown}


@pytest.mark.parametrize(
    "stated",
    [
        {"backend": "cuda", "device": "Absent GPU"},
        {"backend": "opencl", "device": "Absent GPU", "source": "x + 1"},
        {"backend": "opencl", "device": "Absent GPU", "source": "// entry: f\nfloat f(float x);"},
        {"backend": "python", "device": "absent_module.f"},
        {"backend": "c", "device": "absent.so on a CPU", "labels": (("library", "/absent.so"),)},
        {"backend": "metal", "device": "Absent GPU"},
    ],
)
def test_without_its_device_a_command_gives_the_stored_output(opened, run_copied, pocl, stated):
    store([("sqrt", 0x41100000, 0x40400009)], **stated)
    shown, found = answers(opened(ulpmap.report(), "kernel/sqrt"), run_copied)
    assert (shown, found) == ("0x40400009", {"stored": shown})


def test_the_commands_of_a_files_report_read_that_file(opened, run_copied, warehouse):
    Path("my run.csv").write_text("kernel,a,out\nsquare,3,9.5\nsquare,2,4\n")
    page = opened(ulpmap.report("my run.csv", dtype="f16", define="square=x*x", max_ulp=1))
    assert not warehouse.exists()
    assert run_copied(page.locator("#troubles .command")).status == 1
    page.click("#failures a")
    expect(page.locator("#worst")).to_be_visible()
    assert answers(page, run_copied) == ("0x48c0", {"stored": "0x000048c0"})


def test_copying_a_command_moves_nothing(opened, whole):
    button = opened(whole).locator(".command button").first
    before = button.bounding_box()
    button.click()
    expect(button).to_have_text("Copied")
    assert button.bounding_box() == before


def test_known_failures_count_as_they_do_for_status(opened, run_copied):
    ulpmap.ingest([SAMPLES / "h200-catalogue.parquet", SAMPLES / "h200-webgpu.parquet"])
    Path("known.toml").write_text('[[failure]]\ndevice = "*"\nkernels = ["tanpi", "half"]')
    ulpmap.refresh(report="lab.html", known_failures="known.toml")
    page = opened(Path("lab.html"))
    expect(page.locator("#answers")).to_have_text("✗ Devices: 1 failing, 1 ok with known failures.")
    assert [row[0] for row in cells(page, "#failures")] == ["packsnorm"]
    rows = run_copied(page.locator("#troubles .command"), "--format=json").by_kernel
    assert (rows["half"]["verdict"], rows["packsnorm"]["verdict"]) == ("known_failure", "fail")
    visit(page, "overview")
    assert [page.locator(f"#grid td.{name}").count() for name in ("known", "fails")] == [2, 1]


def test_formats_and_definitions_of_one_name_are_kept_apart(opened, run_copied):
    device = ulpmap.capture(device="numpy", lanes=1).provenance.device
    numpy = {"backend": "numpy", "device": device}
    store([("exp", 0x3C00, 0x4172), ("ldexp", 0x3E00, 2**32 - 1, 0x3A01)], "f16")
    store([("exp", 0x78, 0x7D), ("cast", 0x40200000, 0x43)], "e4m3")
    store([("silu", 0x3FC0, 0x4041)], "bf16", "silu=x if x<1 else 2*x", computed_in="f32", **numpy)
    store([("silu", 0x3FC0, 0x4041)], "bf16", "silu=x")
    page = opened(ulpmap.report(), "overview")
    assert {*page.locator("#grid th.kernel").all_inner_texts()} >= {
        "exp", "exp:f16", "exp:e4m3", "silu:bf16:defined", "silu:bf16:defined-2",
    }  # fmt: skip

    def worst(heading):
        visit(page, f"kernel/{heading}")
        expect(page.locator("#kernel-choice")).to_have_value(heading)
        return cells(page, "#worst")[0][2:5]

    assert worst("ldexp:f16") == ["1.5 0x3e00\n-1 0xffffffff", "0.7504883 0x3a01", "0.75 0x3a00"]
    assert int(answers(page, run_copied)[1]["stored"], 16) == 0x3A01
    assert worst("cast:e4m3") == ["2.5 0x40200000", "2.75 0x43", "2.5 0x42"]
    assert len(traces(page, "curve-chart")[0]["y"]) == 512
    assert worst("exp:e4m3") == ["256 0x78", "416 0x7d", "448 0x7e"]
    assert traces(page, "curve-chart")[0]["text"][-1] == "from 2<sup>8</sup>: 1"
    worst("silu:bf16:defined-2")
    expect(page.locator("#definition")).to_have_text("bf16: x if x < 1 else 2 * x")
    assert int(answers(page, run_copied)[1]["live"], 16) == 0x4040
