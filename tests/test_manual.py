"""The manual's links hold, and its tutorial and examples run as they are printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harnessweaver.support.references import import_reference
from tests.support.commands import run_cli
from tests.support.server import REPO, Site
from tests.support.specfiles import write_examples

PAGES = [*sorted(REPO.glob("*.md")), *sorted((REPO / "docs").glob("*.md"))]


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
    readme = (REPO / "README.md").read_text("utf-8")
    assert [page.name for page in REPO.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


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


@pytest.mark.parametrize(
    ("page", "main", "expected"),
    [
        ("approvals.md", "payments:main", ["awaiting_approval", "completed"]),
        ("handlers.md", "refunds:main", [20, 250]),
        ("threads.md", "talk:main", ["One"]),
        ("totals.md", "bank:main", ["completed", "blocked", "awaiting_approval"]),
        ("waiting.md", "followup:main", "Has order 1042 arrived?"),
    ],
)
async def test_an_example_s_program(page, main, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples(page, tmp_path).parent)
    assert await import_reference(main, Path.cwd())() == expected


async def test_the_library_example(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples("library.md", tmp_path).parent)
    result = await import_reference("quotes:main", Path.cwd())()
    assert result.output == "That will be $30.00."


@pytest.mark.parametrize("page", ["context.md", "guards.md", "routing.md", "tools.md"])
def test_an_example_s_command(page, tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples(page, tmp_path).parent)
    text = (REPO / "docs" / page).read_text("utf-8")
    shown = re.search(r"```console\n\$ harnessweaver (.*?)\n(.*?)```", text, re.DOTALL)
    assert run_cli(*shlex.split(shown[1])).stdout == shown[2]
