import pytest
from asgiref.sync import async_to_sync

from harnessweaver.engine import Overrides, Runtime
from harnessweaver.spec import spec_from_mapping
from harnessweaver.testing import FakeTool, assert_no_content
from tests.support.people import owner
from tests.support.typedinputs import SENT, refund_desk


@pytest.fixture
def desk(store, serve_apps):
    store.forget_controls()
    pay = FakeTool("pay")
    spec = spec_from_mapping(refund_desk([])).with_extras(tools=[pay.manifest()])
    runtime = Runtime(spec, store=store, overrides=Overrides(tools={"pay": pay.handler()}))
    serve_apps([runtime])
    return runtime


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_no_page_or_export_of_a_waiting_run_shows_its_secret(desk):
    browser, form = owner().client(), "/tasks/app/typed/"
    typed = {f"input.{name}": value for name, value in SENT.items()}
    refused = browser.post(form, typed | {"input.cents": "five"})
    assert refused.status_code == 422
    assert 'type="password"' in refused.text
    run_page = browser.post(form, typed).url
    waiting = async_to_sync(desk.advance)(run_page.split("/")[-2])
    pages = [
        browser.get(path)
        for path in (
            *("/runs/", run_page, f"/approvals/{waiting.approval.approval_id}/"),
            *(f"/api/v1/runs/{waiting.run_id}", "/api/v1/runs", "/api/v1/runs/export.csv"),
            f"{form}?again={waiting.run_id}",
        )
    ]
    assert {page.status_code for page in pages} == {200}
    assert_no_content([b"".join(page) for page in (refused, *pages)], "CANARY")
    offered_again = {field.key: field.text for field in pages[-1].context["form"].root.children}
    assert (offered_again["cents"], offered_again["token"]) == ("", "")
