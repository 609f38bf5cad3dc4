"""The suite as its users run it: a pytest process in some other folder."""

import os
import re
import runpy
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harnessweaver.testing.conformance import suite
from tests.support.modelserver import ModelServer, Says
from tests.support.receivers import http_receiver, mail_server

HERE = Path(__file__).parent
OURS = distribution("harnessweaver").entry_points.select(group="harnessweaver.plugins").names
BREAKS = runpy.run_path(str(HERE / "broken_plugin.py"))["BREAKS"]


def run_pytest(folder, *arguments):
    unset = ("DJANGO_SETTINGS_MODULE", "DATABASE_URL", "HARNESSWEAVER_TEST_MODE", "PYTEST_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    # Other pytest plugins only slow it down.
    options = ("--disable-plugin-autoload", "-p", "harnessweaver", "-q", "--junitxml=report.xml")
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options, *arguments],
        cwd=folder,
        env={**env, "PYTHONPATH": str(HERE)},
        capture_output=True,
        text=True,
    )


def outcomes(folder):
    """Each (contribution, check) with passed, failure or skipped."""
    found = {}
    for case in ElementTree.parse(folder / "report.xml").iter("testcase"):
        check, name = re.fullmatch(r"(\w+)\[\w+-(.+)\]", case.get("name")).groups()
        found.setdefault((name, check), set()).add(case[0].tag if len(case) else "passed")
    return found


@pytest.mark.optional
def test_all_our_plugins_conform_and_the_folders_own_tests_stay_out(tmp_path):
    (tmp_path / "test_own.py").write_text("def test_own():\n    assert False\n")
    done = run_pytest(tmp_path, *(f"--harnessweaver-conformance={name}" for name in OURS))
    assert done.returncode == 0, done.stdout + done.stderr
    found = outcomes(tmp_path)
    for store in ("sqlite", "django.store"):
        assert found[store, "claims_once_across_processes"] == {"passed"}
    assert found["memory", "claims_once_across_processes"] == {"skipped"}
    assert found["webhook", "returns_valid_results"] == {"skipped"}
    assert not list(tmp_path.rglob("*.sqlite3"))


def test_each_check_catches_a_provider_that_breaks_its_promise(tmp_path):
    chosen = sorted({f"{name}] and {check}" for name, checks in BREAKS.items() for check in checks})
    done = run_pytest(
        tmp_path, "--harnessweaver-conformance=broken_plugin:plugin", "-k", " or ".join(chosen)
    )
    found = outcomes(tmp_path)
    for name, checks in BREAKS.items():
        for check in checks:
            assert found[name, check] == {"failure"}, f"{name} passed {check}"
    assert "p95 was over 25 ms" in done.stdout
    assert "racers won claim_approval" in done.stdout


def test_every_check_has_a_broken_provider():
    common = {"builds", "leaks_no_content", "keeps_its_latency_class", "is_deterministic"}
    own = {check.__name__ for checks in suite._OWN_CHECKS.values() for check in checks}
    assert {check for checks in BREAKS.values() for check in checks} == common | own


LIVE_PLUGIN = """
import harnessweaver as hw
from harnessweaver.plugins.decorators import definition_of
from harnessweaver.providers.builtin.channels import EmailChannel, SlackChannel, WebhookChannel
from harnessweaver.providers.anthropic import plugin as anthropic
from harnessweaver.providers.openai import plugin as openai

def aimed(original, name, **sample):
    was = definition_of(original)
    label = hw.provider(
        port=was.port, name=name, config=was.config, latency_class=was.latency_class, sample=sample
    )
    return label(type(name, (original,), {{}}))

plugin = hw.Plugin("live", "1.0.0", providers=[
    aimed(WebhookChannel, "hook", url={hook!r}),
    aimed(SlackChannel, "slack", url={hook!r}),
    aimed(EmailChannel, "mail", host="127.0.0.1", port={smtp}, security="none",
          sender="a@x.example", to="b@x.example"),
    aimed(openai.providers[0], "chat", **{openai!r}),
    aimed(anthropic.providers[0], "messages", **{anthropic!r}),
])
"""


def test_providers_that_call_out_conform_against_loopback_servers(tmp_path):
    with http_receiver() as hook, mail_server() as smtp, ModelServer(Says("Hello")) as models:
        vendors = {name: {"base_url": models.base_url(name)} for name in ("openai", "anthropic")}
        source = LIVE_PLUGIN.format(hook=hook.url, smtp=smtp.port, **vendors)
        (tmp_path / "live.py").write_text(source)
        done = run_pytest(
            tmp_path, "--harnessweaver-conformance=live:plugin", "--harnessweaver-live"
        )
    assert list(outcomes(tmp_path).values()) == [{"passed"}] * 20, done.stdout
    assert hook.received
    assert smtp.received


def test_an_unknown_namespace_is_a_usage_error_with_a_suggestion(tmp_path):
    done = run_pytest(tmp_path, "--harnessweaver-conformance=montey")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "monty" in done.stderr
    assert "Traceback" not in done.stderr
