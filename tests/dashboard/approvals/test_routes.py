from harnessweaver import ApprovalRequest
from tests.support.people import make_person, outsider, owner, teammate
from tests.support.shopfloor import Api, order

APPROVE = {"decision": "approve"}


def paid(result):
    notes = [event for event in result.trace if event.code == "side_effect"]
    return [note.details["arguments"]["usd"] for note in notes if note.details["outcome"] == "done"]


def test_a_request_is_listed_and_answered_once(shop):
    waiting, api = shop.run(teammate(), "refund", order(500)), Api(owner())
    (item,) = api.get("approvals", status="pending").json()["items"]
    fields = {name: item[name] for name in ApprovalRequest.model_fields}
    assert ApprovalRequest(**fields) == waiting.approval
    assert (item["requested_by"], item["decisions"]) == ("theo", ["approve", "reject", "edit"])
    assert ApprovalRequest(**api.get("runs").json()["items"][0]["approval"]) == waiting.approval

    path = f"approvals/{item['approval_id']}"
    assert api.post(path, APPROVE).json()["status"] == "approved"
    assert api.post(path, {"decision": "reject"}).status_code == 409
    assert api.get(path).json()["votes"][0]["approver"] == "olivia"
    assert api.get("approvals", status="pending").json()["items"] == []
    assert paid(shop.advance(waiting.run_id)) == [500]


def test_each_refusal_has_its_status_and_leaves_the_request_open(shop):
    starter = make_person("stan", roles=["finance"], allow=["run", "approve"])
    waiting, api = shop.run(starter, "refund", order(500)), Api(owner())
    path = f"approvals/{waiting.approval.approval_id}"
    assert Api(outsider()).post(path, APPROVE).status_code == 404
    assert Api(make_person("norole", allow=["approve"])).post(path, APPROVE).status_code == 403
    assert Api(starter).post(path, APPROVE).status_code == 403
    for usd in ("fifty", 50_000):
        assert api.post(path, {"decision": "edit", "edited_args": {"usd": usd}}).status_code == 422

    assert api.post(path, {"decision": "edit", "edited_args": {"usd": 50}}).status_code == 200
    assert paid(shop.advance(waiting.run_id)) == [50]


def test_several_answers_stand_or_fall_alone(shop):
    theo, api = teammate(), Api(owner())
    ordinary, unknown = (shop.run(theo, "refund", order(usd)).approval for usd in (500, 13))
    ids = [ordinary.approval_id, unknown.approval_id, "apr_none"]
    outcomes = api.post("approvals", {"approval_ids": ids, **APPROVE}).json()["items"]
    assert [outcome["status_code"] for outcome in outcomes] == [200, 422, 404]

    happened = {"decision": "happened", "result": {"paid": 13}}
    assert api.post(f"approvals/{unknown.approval_id}", happened).json()["status"] == "resolved"
    assert shop.advance(unknown.run_id).ok
