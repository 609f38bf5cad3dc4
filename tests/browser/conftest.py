import pytest

from tests.support.browser import Visitors, launch_chromium


@pytest.fixture(scope="module")
def browser():
    # No longer than a module: while Playwright runs, its loop keeps async tests from starting.
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def visitors(browser):
    """Fails the test if a script threw, or broke the content security policy."""
    opened = Visitors(browser)
    yield opened
    opened.close()
    assert opened.errors == []
