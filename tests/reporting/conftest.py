"""Reports, opened in headless Chromium."""

import contextlib
import os
import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright

import ulpmap
from report_pages import fill_warehouse

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop, so it must end before other modules' tests."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def opened(browser):
    """Open a report. Any complaint in the console, or request for anything else, fails the test."""
    context, trouble = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    context.set_default_timeout(120_000)

    def open_it(path, view="", width=1280):
        page, address = context.new_page(), path.absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda asked: asked.url.startswith(address) or trouble.append(asked.url))
        page.goto(f"{address}#{view}")
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_it
    context.close()
    assert trouble == []


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """The report of a warehouse that lies beside it, and has something for each view."""
    with contextlib.chdir(tmp_path_factory.mktemp("the lab's report")):
        fill_warehouse()
        return ulpmap.report().absolute()


@pytest.fixture
def run_copied(cli, tmp_path, monkeypatch):
    """Press a command's Copy button, and run the clipboard's text in an empty folder."""

    def run(command, *more):
        command.get_by_role("button").press("Enter")
        text = command.page.evaluate("navigator.clipboard.readText()")
        assert text == command.locator("code").text_content()
        with monkeypatch.context() as patch:
            (tmp_path / "elsewhere").mkdir(exist_ok=True)
            patch.chdir(tmp_path / "elsewhere")
            program, *words = shlex.split(text)
            assert program == "ulpmap"
            return cli(*words, *more)

    return run
