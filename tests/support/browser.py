"""Chromium, driven by Playwright. Its calls block, so a test that uses it can't use the ORM."""

import shutil
from contextlib import contextmanager, suppress

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.needs import missing

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
PATIENCE_MS = 30_000

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
# Chromium logs these for statuses and outages that tests bring about on purpose.
_EXPECTED_NOISE = ("Failed to load resource", "WebSocket connection to")


def need_chromium():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        missing("Chromium", "install it with your package manager, as in `apt install chromium`")
    return program


@contextmanager
def launch_chromium():
    program = need_chromium()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


class Visitors:
    """Opens pages that each have their own cookies, and collects their scripts' errors."""

    def __init__(self, browser):
        self._browser = browser
        self._contexts = []
        self.errors = []

    def open(self, url, username=None, password=None, *, path="/approvals/", **options):
        """A page at `path`, signed in if a name is given. `options` are those of `new_context`."""
        options = {"viewport": DESKTOP, "locale": "en-GB", "timezone_id": "UTC", **options}
        context = self._browser.new_context(base_url=url, **options)
        context.set_default_timeout(PATIENCE_MS)
        self._contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)
        page.goto(path)
        if username is not None:
            page.get_by_label("Username").fill(username)
            page.get_by_label("Password").fill(password)
            page.get_by_label("Password").press("Enter")
            page.wait_for_selector("[data-tenant]")
            if options.get("java_script_enabled", True):
                wait_until_live(page)
        return page

    def _note(self, message):
        if message.type == "error" and not message.text.startswith(_EXPECTED_NOISE):
            self.errors.append(message.text)

    def close(self):
        errors = list(self.errors)
        for context in self._contexts:
            # Closing has no time limit, and can hang while a page is still navigating.
            for page in context.pages:
                with suppress(Error):
                    page.goto("about:blank", timeout=5_000)
            context.close()
        # Leaving a page aborts its requests, which is no fault of its scripts.
        self.errors = errors


def wait_until_live(page):
    page.wait_for_selector("html[data-connection=open]", state="attached")


def serious_violations(page):
    """What axe finds serious or critical, each with the elements at fault."""
    return [
        (violation["id"], [node["html"][:200] for node in violation["nodes"]])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def assert_usable(page):
    """In light and dark, and on a desktop and a phone."""
    usual = page.viewport_size
    for size, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == [], f"{page.url} in {scheme}"
        assert not scrolls_sideways(page), f"{page.url} at {size['width']} px"
    page.set_viewport_size(usual)
    page.emulate_media(color_scheme="light")
