"""What an administrator changes reaches processes that are already running, and plain scripts."""

import json

from tests.support.paydesk import PayDesk, approve, start, wait_for
from tests.support.server import Site, wait_until

MODELS = {"provider": "scripted", "default": "tiny", "replies": ["Hello"]}
AS_ROOT = """
from dashboard.governance import models, profiles
from dashboard.tenancy import actors, enrolment
from dashboard.tenancy.models import Principal, Tenant
root = actors.actor_for_user(enrolment.add_account("root", superuser=True), "acme")
"""
PUBLISH_BOTH = f"""{AS_ROOT}
profiles.add_shared_profile(root, "house")
profiles.save_draft(root, "house", "budgets: {{per_run: {{max_usd: 1}}}}", revision=0)
profiles.publish(root, "house", revision=1, version="1.2.0")
profiles.save_draft(root, "baseline", "bounds: {{budgets.per_run.max_usd: {{max: 5}}}}", revision=0)
profiles.publish(root, "baseline", revision=1, version="1.0.0")
"""
SCRIPT = """
import asyncio, harnessweaver as hw

async def main():
    async with hw.load({spec!r}) as harness:
        for tenant, order in [("acme", "T"), ("acme", "B"), ("other", "T"), ("other", "B")]:
            print((await harness.run("tip", order, tenant=tenant)).status)

asyncio.run(main())
"""


def denying(order):
    rule = {"id": f"no_{order.lower()}", "when": f"args.order == '{order}'", "effect": "deny"}
    return json.dumps({"policy": {"rules": [rule]}})


def test_changes_need_no_restart(tmp_path, site_database):
    desk = PayDesk(tmp_path, models=MODELS, **json.loads(denying("X")))
    spec = json.loads(desk.spec.read_text())
    desk.spec.write_text(json.dumps(spec | {"tasks": spec["tasks"] | {"chat": {}}}))
    with Site(tmp_path, site_database, **desk.env) as site:
        site.run("migrate")
        admin_key = site.add_principal("ana", roles=["finance"])
        clerk_key = site.add_principal("cal", allow=["run"])
        # Changes go to one server, and runs to another, or on PostgreSQL to a worker.
        other = tmp_path / "other.yaml"
        other.write_text("apiVersion: harnessweaver/v1\nkind: Harness\nmetadata: {name: other}\n")
        office, floor = site.serve(other, wait=False), site.serve(desk.spec, wait=False)
        if site_database:
            site.worker(desk.spec)
        admin = office.wait_until_ready().api(admin_key)
        api, clerk = floor.wait_until_ready().api(admin_key), floor.api(clerk_key)

        def soon(task, order, has_changed):
            """A run under the new controls. Those just before it may still be under the old."""

            def attempt():
                run_id = start(api, task, order)
                run = wait_until(lambda: _at_rest(api.get(f"runs/{run_id}").json()))
                return run if has_changed(run) else None

            return wait_until(attempt, "the change to take effect", seconds=30)

        waiting = wait_for(api, start(clerk, "refund", "R"), "awaiting_approval")
        admin.post("pauses", json={"key": "tool:pay"})
        held = soon("tip", "P", lambda run: run["hold"] == "tool:pay")
        admin.post("pauses/lift", json={"key": "tool:pay"})
        assert wait_for(api, held["run_id"], "completed")["profiles"] == []

        def publish(text, revision):
            admin.post("profiles/tenant/draft", json={"text": text, "revision": revision - 1})
            version = {"version": "1.0.0", "revision": revision}
            return admin.post("profiles/tenant/publish", json=version)

        # Only the other process knows that its app has a rule with this id.
        assert "The app paydesk would stop loading" in publish(denying("X"), 1).json()["message"]
        publish(denying("T"), 2).raise_for_status()
        assert soon("tip", "T", lambda run: run["cause"])["profiles"] == ["tenant@1.0.0"]

        site.django(
            f"{AS_ROOT}profiles.save_draft(root, 'baseline', {denying('B')!r}, revision=0)\n"
            "profiles.publish(root, 'baseline', revision=1, version='2.0.0')\n"
            "Principal.objects.filter(name='cal').update(is_active=False)\n"
            "models.SpendLimit.objects.create(tenant=Tenant.objects.get(), max_tokens=1)"
        )
        refused = soon("chat", "Hi", lambda run: run["cause"] == "budget_exceeded")
        assert sorted(refused["profiles"]) == ["baseline@2.0.0", "tenant@1.0.0"]
        assert clerk.get("runs").status_code == 401
        approve(api, waiting)
        assert wait_for(api, waiting["run_id"], "blocked")["cause"] == "principal_disabled"
        assert "R" not in desk.payments

        statuses = site.django(SCRIPT.format(spec=str(desk.spec))).split()
        assert statuses == ["blocked", "blocked", "completed", "blocked"]


def test_apps_start_under_the_profiles_that_were_published_before(tmp_path, site_database):
    desk = PayDesk(tmp_path, extends=["org://house@^1"])
    lavish = PayDesk(tmp_path, "lavish", budgets={"per_run": {"max_usd": 9}})
    with Site(tmp_path, site_database, **desk.env) as site:
        site.run("migrate")
        key = site.add_principal("ana")
        site.django(PUBLISH_BOTH)
        if site_database:
            site.worker(desk.spec, wait=False)
        server = site.serve(desk.spec, lavish.spec)
        api, tip = server.api(key), {"task": "tip", "input": "T"}

        run_id = api.post("runs", json=tip | {"app": "paydesk"}).json()["run_id"]
        assert "house@1.2.0" in wait_for(api, run_id, "completed")["profiles"]
        assert "lavish can't run" in server.output
        assert api.post("runs", json=tip | {"app": "lavish"}).json()["code"] == "spec_invalid"


def _at_rest(run):
    return run if run["hold"] or run["status"] not in ("pending", "running") else None
