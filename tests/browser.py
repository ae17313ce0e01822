"""The report as a person sees it, in headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import program


@contextmanager
def browsing(file):
    """Yield a tab with the file open. It fails at a dialog, a script's error or any fetch."""
    faults = []
    chromium = program("chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        tab.set_default_timeout(300_000)
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        tab.goto(file.as_uri())
        yield tab
    assert faults == []


def listed(tab):
    return tab.locator("#grid code").all_inner_texts()
