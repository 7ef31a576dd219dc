"""The address, a narrow screen and the keyboard."""

import pytest
from playwright.sync_api import expect

from report_pages import VIEWS, visit

pytestmark = pytest.mark.slow

_FOCUS = """() => {
    const node = document.activeElement, box = node.getBoundingClientRect();
    const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
    return {
        title: node.title,
        text: node.textContent,
        is_seen: corners.every(([x, y]) => node.contains(document.elementFromPoint(x, y))),
        has_outline: getComputedStyle(node).outlineStyle !== "none",
    };
}"""


def shown(page):
    controls = page.locator("input:visible, select:visible").all()
    return [each.input_value() for each in controls], page.locator("section:visible").inner_text()


def test_the_address_holds_every_choice(opened, whole):
    page = opened(whole, "overview")
    untouched = shown(page)
    page.fill("#device-filter", "h200, llvm")
    page.fill("#kernel-filter", "sin, exp")
    page.select_option("#profile-choice", "vulkan")
    expect(page.locator("#grid")).to_contain_text("not judged by vulkan")
    for order in ("descending", "ascending"):
        page.click("#sort-exp")
        expect(page.locator("#grid th[aria-sort]")).to_have_attribute("aria-sort", order)
    overview = shown(page)
    assert overview == shown(opened(whole, page.url.partition("#")[2])) != untouched

    page.click("#tab-kernel")
    page.select_option("#kernel-choice", "exp")
    expect(page.locator("#definition")).to_contain_text("e")
    page.select_option("#limit-choice", "wgsl")
    expect(page.locator(".legend li", has_text="limit of")).to_have_text(["╍╍limit of wgsl"])
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert shown(page)[0] == ["h200, llvm", "exp", "wgsl"]
    page.click("#tab-overview")
    expect(page.locator("#grid")).to_be_visible()
    assert shown(page) == overview


def test_the_address_names_the_kernel_that_is_shown(opened, whole):
    page = opened(whole, "kernel")
    assert page.url.endswith("#kernel/sin")
    visit(page, "kernel/log")
    assert (page.url.endswith("#kernel/ln"), page.input_value("#kernel-choice")) == (True, "ln")
    page.click("#tab-history")
    page.click("#tab-kernel")
    expect(page.locator("#verdicts")).to_be_visible()
    assert page.url.endswith(f"#kernel/{page.input_value('#kernel-choice')}")


def test_what_the_page_does_not_have_is_never_replaced_in_silence(opened, whole):
    page = opened(whole, "kernel/sine%")
    expect(page.locator("#kernel")).to_contain_text("no kernel named “sine%”")
    expect(page.locator("#kernel").locator("svg, table")).to_have_count(0)
    for view in ("zzz", "overview?profile=zzz", "overview?sort=zzz", "kernel/sin?limit=zzz"):
        visit(page, view)
        expect(page.locator("#notices")).to_contain_text("“zzz”")


def test_every_view_fits_a_phone(opened, whole):
    page = opened(whole, width=390)
    for view in (*VIEWS, "kernel/sin"):
        visit(page, view)
        assert (view, page.evaluate("document.documentElement.scrollWidth")) == (view, 390)
    visit(page, "overview")
    pinned, area = (page.locator(name).first.bounding_box() for name in ("tbody th", ".scroll"))
    assert pinned["width"] < area["width"] / 3


@pytest.mark.parametrize("width", [390, 1280])
def test_the_keyboard_reaches_cells_and_commands_and_its_focus_is_seen(opened, whole, width):
    page = opened(whole, "overview", width)

    def press(key):
        page.keyboard.press(key)
        focus = page.evaluate(_FOCUS)
        assert (key, focus["is_seen"], focus["has_outline"]) == (key, True, True)
        return focus

    page.focus("#profile-choice")
    assert press("Tab")["text"] == "device"
    first = press("ArrowDown")["title"]
    for key in ["ArrowRight"] * 30 + ["ArrowDown", "ArrowUp"] + ["ArrowLeft"] * 30:
        last = press(key)["title"]
    assert last == first
    assert first.startswith("tanpi")
    page.keyboard.press("Enter")
    expect(page.locator("#worst")).to_be_visible()
    assert "Copy" in (press("Tab")["text"] for _ in range(15))


def test_sorting_by_keyboard_keeps_the_focus(opened, whole):
    page = opened(whole, "overview")
    page.press("#sort-sub", "Enter")
    expect(page.locator("#grid th[aria-sort]")).to_have_text("sub")
    assert [page.evaluate(_FOCUS)[name] for name in ("text", "is_seen")] == ["sub", True]
