from tests.support.payapp import write_pay_app
from tests.support.server import Site, wait_until


def test_a_run_from_the_terminal_reaches_the_inbox_and_the_server_finishes_it(tmp_path):
    command = ("run", "answer", "refund me", "--inbox")
    with Site(write_pay_app(tmp_path)) as site:
        assert "no tenant" in site.run(*command, check=False).stderr
        key = site.add_principal("ana", roles=["lead"])
        assert "--tenant: acme" in site.run(*command, "--tenant", "typo", check=False).stderr
        api = site.serve().api(key)
        said = site.run(*command, check=False).stderr
        [request] = api.get("approvals?mine=true").json()["items"]
        assert f"/approvals/{request['approval_id']}/" in said
        api.post(f"approvals/{request['approval_id']}", json={"decision": "approve"})
        wait_until(lambda: api.get(f"runs/{request['run_id']}").json()["status"] == "completed")
        assert (tmp_path / "ledger").read_text() == "250\n"
