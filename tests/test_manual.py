"""The manual's links hold, and its tutorial and library examples run as they are printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harnessweaver.support.references import import_reference
from tests.support.server import REPO, Site
from tests.support.specfiles import write_examples

PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", *sorted((REPO / "docs").glob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_the_tutorial(tmp_path):
    page = (REPO / "docs/tutorial.md").read_text("utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    printed = ""
    with Site(tmp_path) as site:
        for program, *arguments in map(shlex.split, lines):
            if program == "cd":
                site.folder /= arguments[0]
                write_examples("tutorial.md", site.folder)
            elif program == "python":
                command = [sys.executable, *arguments]
                printed += subprocess.check_output(
                    command, cwd=site.folder, env=site.env, text=True
                )
            elif arguments == ["serve"]:
                assert site.serve().is_alive
            else:
                site.run(*arguments)
    assert f"```text\n{printed}```" in page


async def test_the_example_of_running_totals(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("totals.md", tmp_path).parent)
    statuses = await import_reference("bank:main", Path.cwd())()
    assert statuses == ["completed", "blocked", "awaiting_approval"]


async def test_the_library_example(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("library.md", tmp_path).parent)
    result = await import_reference("quotes:main", Path.cwd())()
    assert result.output == "That will be $30.00."


async def test_the_example_of_a_handler_that_waits(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("handlers.md", tmp_path).parent)
    assert await import_reference("refunds:main", Path.cwd())() == [20, 250]


async def test_the_example_of_a_conversation(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("threads.md", tmp_path).parent)
    assert await import_reference("talk:main", Path.cwd())() == ["One"]
