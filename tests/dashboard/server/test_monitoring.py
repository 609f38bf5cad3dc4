"""Metrics, probes, alert rules and JSON logs, on real processes."""

import json
import logging
import os
import re
import socket
import subprocess
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support import gatedesk, paydesk
from tests.support.needs import need_program
from tests.support.paydesk import PayDesk, approve, start, wait_for
from tests.support.postgres import Postgres
from tests.support.receivers import Answer, http_receiver
from tests.support.scrapes import figure, get, samples
from tests.support.server import REPO, Site, wait_until

# They start their own databases, of both kinds, so one pass is enough.
pytestmark = pytest.mark.only_on("sqlite")

RULES = REPO / "deploy/alerts.yml"
METRICS = ("--metrics-port", "0")


async def crash(session, order):
    logging.getLogger("desk").warning("Failed: %s", ValueError(order), exc_info=ValueError(order))
    warnings.warn(order, stacklevel=1)
    raise ValueError(order)


async def block(session, order):
    while not Path(os.environ["PAYDESK"], "open").exists():
        time.sleep(0.02)


def write_desk(folder, **sections):
    handlers = {"refund": paydesk, "tip": paydesk, "slow": paydesk}
    modules = {name: module.__name__ for name, module in handlers.items()}
    tasks = {
        name: {
            "runner": {"use": "session", "handler": f"{module}:{name}"},
            "tools": ["pay", "gate"],
        }
        for name, module in {**modules, "crash": __name__, "block": __name__}.items()
    }
    rules = [{"contains": "fail", "reply": {"fail": "canary"}}]
    replies = [{"text": "canary", "cost_usd": 0.25}]
    models = {"provider": "scripted", "default": "m", "rules": rules, "replies": replies}
    desk = PayDesk(folder, tasks={**tasks, "chat": {}}, models=models, **sections)
    # This one takes no idempotency key, so a crash leaves its outcome unknown.
    manifest = desk.folder / "pay.tool.yaml"
    manifest.write_text(manifest.read_text().replace(paydesk.__name__, gatedesk.__name__))
    return desk


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A server that was killed in the middle of a payment, and has since seen one of everything."""
    folder = tmp_path_factory.mktemp("busy")
    with http_receiver(Answer(404)) as receiver:
        channel = {"use": "webhook", "url": receiver.url}
        unset = {"use": "slack", "url_env": "DESK_SLACK_URL"}
        desk = write_desk(folder, approvals={"notify": [channel, unset]})
        env = {
            "HARNESSWEAVER_LEASE_SECONDS": "2",
            "HARNESSWEAVER_LOG_FORMAT": "json",
            "OTEL_SERVICE_NAME": "named-outside",
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_METRICS_EXPORTER": "none",
        }
        with (
            http_receiver() as collector,
            Site(folder / "site", **desk.env, **env) as site,
        ):
            site.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.origin
            key = site.add_principal("ana", roles=["finance"])
            server = site.serve(desk.spec, *METRICS, HARNESSWEAVER_FAULT="effect.after")
            ana = server.api(key)
            unknown = start(ana, "tip", "canary")
            wait_until(lambda: not server.is_alive, "the crash")
            server.start(HARNESSWEAVER_FAULT="")
            wait_for(ana, unknown, "awaiting_approval")
            wait_for(ana, start(ana, "refund", "canary"), "awaiting_approval")
            wait_for(ana, start(ana, "chat", "canary"), "completed")
            wait_for(ana, start(ana, "chat", "fail"), "failed")
            crashed = wait_for(ana, start(ana, "crash", "canary"), "failed")
            hook = {"kind": "webhook", "task": "chat", "principal": "ana"}
            made = ana.post("triggers", json=hook).raise_for_status().json()
            assert ana.post(f"{server.url}/hooks/{made['id']}", json={}).status_code == 401
            yield SimpleNamespace(server=server, crashed=crashed["run_id"], collector=collector)


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("runs_total", {"harnessweaver_run_status": "completed"}, 1),
        ("runs_total", {"harnessweaver_run_status": "failed"}, 2),
        ("runs_total", {"harnessweaver_run_status": "blocked"}, 0),
        ("requests_open", {}, 2),
        ("requests_open", {"harnessweaver_request_kind": "approval"}, 1),
        ("unknown_outcomes", {"harnessweaver_app": "paydesk"}, 1),
        ("lease_takeovers_total", {}, 1),
        ("model_spend_usd_total", {"gen_ai_request_model": "m"}, 0.25),
        ("notices_undelivered", {}, 4),
        ("queue_depth", {}, 0),
        ("trigger_firings_total", {"harnessweaver_trigger_outcome": "failed"}, 1),
        ("database_up", {}, 1),
    ],
)
def test_the_figures_are_what_happened(busy, name, labels, expected):
    assert figure(busy.server, f"harnessweaver_{name}", **labels) == expected


def test_ages_latency_and_errors_are_measured(busy):
    calls = "gen_ai_client_operation_duration_seconds_count"
    assert figure(busy.server, calls, gen_ai_operation_name="chat", error_type="") == 1
    assert figure(busy.server, calls, gen_ai_operation_name="chat", error_type="ProviderError") == 1
    assert figure(busy.server, "harnessweaver_requests_oldest_age_seconds") > 0
    assert figure(busy.server, "harnessweaver_event_loop_lag_seconds_count") > 0


def test_no_label_holds_content_a_tenant_or_an_id(busy):
    text = get(busy.server, "/metrics").text
    assert not re.search(r"canary|acme|(run|apr|trg)_[0-9a-f]{8}", text)
    assert figure(busy.server, "target_info", service_name="named-outside") == 1


def test_the_alert_rules_and_the_docs_use_real_names(busy):
    found = samples(busy.server)
    labels = {each.name: set(each.labels) for each in found}
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    for rule in rules:
        words = set(re.findall(r"\b(?:harnessweaver|gen_ai|error)_\w+", json.dumps(rule)))
        metrics = words & labels.keys()
        assert metrics or rule["expr"].startswith("up{"), rule["alert"]
        assert all(words - metrics <= labels[name] for name in metrics), rule["alert"]
        for label, value in re.findall(r'(\w+)!?="(\w+)"', rule["expr"]) if metrics else ():
            assert any(each.labels.get(label) == value for each in found), rule["alert"]
    manual = (REPO / "docs/monitoring.md").read_text()
    ours = {re.sub("_(bucket|count|sum)$", "", name) for name in labels}
    listed = set(re.findall(r"^\| `((?:harnessweaver|gen_ai)_\w+)`", manual, re.MULTILINE))
    assert listed == {name for name in ours if name.startswith(("harnessweaver", "gen_ai"))}


def test_prometheus_loads_the_rules_and_they_fire(tmp_path):
    promtool = need_program("promtool", "install it, for example with `apt install prometheus`")
    series = {
        'harnessweaver_queue_depth{harnessweaver_app="served"}': "3x10",
        'harnessweaver_workers{harnessweaver_app="served"}': "1x10",
        # No process has this app, so nothing reports its workers as 0.
        'harnessweaver_queue_depth{harnessweaver_app="forgotten"}': "3x10",
        'harnessweaver_unknown_outcomes{harnessweaver_app="served"}': "0x4 1x5",
        'harnessweaver_lease_takeovers_total{harnessweaver_app="served"}': "0x4 1x5",
    }
    firing = {"NoWorker": "forgotten", "UnknownOutcome": "served", "LeaseTakeovers": "served"}
    expected = [
        {"labels": f'{{alertname="HarnessWeaver{name}", harnessweaver_app="{app}"}}', "value": 1}
        for name, app in firing.items()
    ]
    query = 'count by (alertname, harnessweaver_app) (ALERTS{alertstate="firing"})'
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "8m", "exp_samples": expected}],
    }
    (tmp_path / "t.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    subprocess.run([promtool, "test", "rules", tmp_path / "t.yml"], check=True)


def test_every_line_is_json_with_the_ids_and_no_content(busy):
    lines = [json.loads(line) for line in busy.server.output.splitlines()]
    assert "canary" not in busy.server.output
    of_crash = [line for line in lines if line["run_id"] == busy.crashed]
    assert {line["tenant"] for line in of_crash} == {"acme"}
    (trace_id,) = {line["trace_id"] for line in of_crash}
    own, *_, outcome = of_crash
    assert (own["message"], own["error"]) == ("Failed: ValueError", "ValueError")
    assert (outcome["status"], outcome["task"]) == ("failed", "crash")
    exported = busy.collector.received
    wait_until(lambda: any(bytes.fromhex(trace_id) in each.body for each in exported), "the trace")
    assert {each.path for each in exported} == {"/v1/traces"}


def test_a_missing_variable_is_named_at_the_start(busy):
    said = json.loads(busy.server.output.splitlines()[0])["message"]
    assert said == "paydesk, approvals.notify[1]: Set the environment variable DESK_SLACK_URL."


def test_the_port_is_on_loopback_and_the_dashboard_has_no_metrics(busy):
    assert busy.server.metrics_url.startswith("http://127.0.0.1:")
    assert get(busy.server, "/").status_code == 404
    assert get(SimpleNamespace(metrics_url=busy.server.url), "/metrics").status_code == 404


def test_mistakes_at_the_start_name_the_option(tmp_path):
    desk = PayDesk(tmp_path)
    with Site(tmp_path / "site") as site, socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = ("serve", desk.spec, "--port", "0", "--metrics-port", port)
        refused = site.run(*command, check=False, HARNESSWEAVER_LOG_FORMAT="json")
        assert "choose another with --metrics-port" in json.loads(refused.stderr)["message"]
        refused = site.run(*command, check=False, HARNESSWEAVER_LOG_FORMAT="xml")
        assert "must be text or json" in refused.stderr


@pytest.mark.postgres
def test_a_workers_probes_follow_the_database_and_the_loop(tmp_path):
    desk = write_desk(tmp_path)
    with Postgres() as own, Site(tmp_path / "site", own.create_database(), **desk.env) as site:
        site.run("migrate")
        keys = [site.add_principal("ana"), site.add_principal("fin", roles=["finance"])]
        server = site.serve(desk.spec, *METRICS)
        ana, fin = map(server.api, keys)
        run_id = start(ana, "refund", "A1")
        assert figure(server, "harnessweaver_queue_depth") == 1
        assert figure(server, "harnessweaver_queue_oldest_age_seconds") > 0
        assert figure(server, "harnessweaver_workers") == 0

        worker = site.worker(desk.spec, *METRICS, HARNESSWEAVER_LEASE_SECONDS="2")
        waiting = wait_for(ana, run_id, "awaiting_approval")
        assert figure(worker, "harnessweaver_requests_open") == 1
        approve(fin, waiting)
        wait_for(ana, run_id, "completed")
        assert figure(server, "harnessweaver_requests_open") == 0
        assert figure(server, "harnessweaver_workers") == 1
        wait_until(lambda: get(worker, "/readyz").is_success, "readiness")

        blocked = start(ana, "block", "A2")
        wait_until(lambda: "blocked for" in get(worker, "/readyz").text, "the probe to notice")
        assert figure(worker, "harnessweaver_runs_in_flight") == 1
        desk.open_gate()
        wait_for(ana, blocked, "completed")
        wait_until(lambda: figure(worker, "harnessweaver_event_loop_lag_seconds_sum") > 1)

        own.stop()
        assert figure(worker, "harnessweaver_database_up") == 0
        assert figure(worker, "harnessweaver_requests_open") is None
        assert [get(worker, path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        own.start()
        wait_until(lambda: get(worker, "/readyz").is_success, "readiness")
        assert worker.stop() == 0
        assert "Traceback" not in worker.output


def test_otlp_gets_the_same_gauges_with_no_port_and_no_change_to_the_spec(tmp_path):
    with http_receiver() as collector, Site(tmp_path / "site") as site:
        otel = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.origin,
            "OTEL_METRIC_EXPORT_INTERVAL": "200",
        }
        server = site.serve(PayDesk(tmp_path).spec, **otel)
        wait_until(
            lambda: any(b"harnessweaver.requests.open" in each.body for each in collector.received)
        )
        assert server.stop() == 0
        assert "Traceback" not in server.output
