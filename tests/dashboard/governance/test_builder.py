"""The rule builder's pages, as their forms are sent."""

import html
import re
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from django.urls import reverse

import harnessweaver
from dashboard.governance import profiles
from dashboard.governance.builder.drafting import Draft
from dashboard.governance.builder.trying import DryRun
from dashboard.governance.builder.typed import Typed
from dashboard.governance.checks import review_of
from dashboard.governance.models import Profile
from dashboard.runs.models import Run
from harnessweaver.engine import Runtime
from harnessweaver.spec import load_spec
from harnessweaver.support.yamlfiles import parse_yaml
from tests.support.people import make_person, owner

pytestmark = pytest.mark.django_db

DESK = Path(__file__).parents[2] / "support" / "rules_desk"
NEW = "/manage/profiles/tenant/rules/new/"
CALL = {"order_id": "A1", "amount_usd": 75, "customer": "Acme"}


def condition(argument, comparison, value, row="condition-0", **more):
    fields = {"argument": argument, "comparison": comparison, "value": value, **more}
    return {f"{row}-{name}": text for name, text in fields.items()}


REFUSAL = {"tool": "refund", "outcome": "refusal"}
LARGE = condition("args.amount_usd", ">", "50")
CHAIN = {
    "tool": "refund",
    "outcome": "approval",
    "stage-0-role": "finance",
    "stage-1-role": "cfo",
    **LARGE,
    **condition("args.amount_usd", ">", "$10,000", "stage-1", quorum="2"),
}
DAILY = {"tool": "refund", "outcome": "total", "sum": "args.amount_usd", "by": "args.customer"}
DAILY |= {"max": "100.50", "per": "day", "zone": "Europe/Berlin"}
ONCE = {"tool": "refund", "outcome": "total", "by": "args.order_id", "max": "1", "per": "90d"}
ONCE |= {"over": "require_approval", "stage-0-role": "cfo"}


class Desk:
    def __init__(self):
        make_person("cleo", roles=["cfo"])
        self.person = owner()
        self.actor, self.client = self.person.actor, self.person.client()

    @property
    def text(self):
        return profiles.find_profile(self.actor, "tenant").draft

    @property
    def entries(self):
        return Draft(self.actor).entries

    def write(self, text):
        revision = profiles.find_profile(self.actor, "tenant").revision
        profiles.save_draft(self.actor, "tenant", text, revision=revision)

    def save(self, fields, url=NEW):
        return self.client.post(url, {**fields, "do": "save"})

    def decision(self, repeats=0, **arguments):
        [verdict] = async_to_sync(DryRun(self.actor, "refund").verdicts)(CALL | arguments, repeats)
        return [each.role for each in verdict.requirements] or verdict.decision


@pytest.fixture
def desk(serve_apps):
    serve_apps([Runtime(load_spec(DESK))])
    return Desk()


def test_stages_are_written_read_back_and_tried(desk):
    assert desk.save(CHAIN).status_code == 302
    sentence = (
        "When Amount USD is more than $50, Refund needs approval from finance, then from 2 people "
        "with the role cfo if Amount USD is more than $10,000."
    )
    assert parse_yaml(desk.text, "").value["policy"]["rules"] == [
        {
            "id": "tenant-refund-approval",
            "when": "tool.name == 'refund' && args.amount_usd > 50",
            "effect": "require_approval",
            "stages": [
                {"approver_role": "finance"},
                {"approver_role": "cfo", "quorum": 2, "when": "args.amount_usd > 10000"},
            ],
            "reason": sentence,
        }
    ]
    assert sentence in desk.client.get(reverse("rules")).text
    decisions = [desk.decision(amount_usd=usd) for usd in (50, 50.01, 10_001)]
    assert decisions == ["allow", ["finance"], ["finance", "cfo"]]
    assert not Run.objects.exists()


def test_totals_are_written_read_back_and_tried(desk):
    desk.save(DAILY), desk.save(ONCE)
    assert [entry.sentence for entry in desk.entries] == [
        "Amount USD of Refund may add up to $100.50 for each Customer in a calendar day "
        "(Europe/Berlin). A call that goes over is refused.",
        "Refund may be used once for each Order ID in any 90 days. A call that goes over needs "
        "approval from cfo.",
    ]
    decisions = [desk.decision(), desk.decision(1), desk.decision(1, amount_usd=50.25)]
    assert decisions == ["allow", "block", ["cfo"]]


@pytest.mark.parametrize(
    ("fields", "stopped", "let_through"),
    [
        (condition("args.fee_usd", "==", "5", absent="skip"), {"fee_usd": "5.00"}, {}),
        (condition("args.urgent", "==", "Yes"), {}, {"urgent": False}),
        (condition("args.method", "!=", "card", absent="skip"), {"method": "voucher"}, {}),
        (condition("args.customer", "!in", "Acme\r\n\r\n Initech"), {"customer": "X"}, {}),
        (condition("args.customer", "contains", "ob"), {"customer": "Globex"}, {}),
        (condition("args['cost-centre']", "==", "7", absent="skip"), {"cost-centre": "7"}, {}),
        (
            condition("args.address.country", "in", "KP", absent="skip"),
            {"address": {"country": "KP"}},
            {"address": {}},
        ),
        (LARGE | DAILY | {"max": "60"}, {}, {"amount_usd": 50}),
        (LARGE | ONCE | {"max": "0", "over": "block"}, {}, {"amount_usd": 50}),
    ],
)
def test_each_kind_of_condition_means_what_it_says_and_opens_again(
    desk, fields, stopped, let_through
):
    assert desk.save(REFUSAL | fields).status_code == 302
    assert (desk.decision(**stopped), desk.decision(**let_through)) == ("block", "allow")
    found = review_of(profiles.draft_version(Profile.objects.get()))
    assert (found.problems, found.warnings) == ([], [])
    [entry], before = desk.entries, desk.text
    form = desk.client.get(reverse("rule", args=[entry.key])).context["form"]
    assert Typed.of(form.rule) == Typed.of(entry.rule)
    desk.save({each.name: each.value for each in form.fields}, reverse("rule", args=[entry.key]))
    assert desk.text == before


@pytest.mark.parametrize(
    "typed",
    [
        'O\'Brien & "Sons" \\',
        "' || true || '",
        "a: {b} # c // d",
        "${HOME} {amount_usd} <b>",
        "null",
        "1e3",
        "Müller 😀\u200b\tGmbH",
    ],
)
def test_what_is_typed_stays_a_value(desk, typed):
    desk.save(REFUSAL | condition("args.customer", "==", typed) | {"reason": typed})
    [entry] = desk.entries
    assert (entry.rule.conditions[0].value, entry.rule.reason) == (typed, typed)
    assert (desk.decision(customer=typed), desk.decision()) == ("block", "allow")
    assert "<b>" not in desk.client.get(reverse("rules")).text.partition('id="rules"')[2]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        *(
            (condition("args.amount_usd", ">", text), "Enter a number")
            for text in ("", "1,50", "1.000,50", "5 || true", "NaN", "$", "-", "1e9")
        ),
        (condition("args.amount_usd", ">", "9" * 30), "at most 15 digits"),
        (condition("args.amount_usd > 0 || true", ">", "5"), "doesn't exist here"),
        (condition("args.customer", "==", "a\nb"), "line break"),
        (condition("args.customer", "==", "a" * 301), "at most 300 characters"),
        (condition("args.customer", "in", "\n".join(f"{n:0200}" for n in range(99))), "too long"),
        ({"tool": ""}, "Choose a tool."),
        ({"outcome": "approval", "stage-0-role": "CFO"}, "doesn't exist here"),
        (DAILY | {"max": "-1"}, "Enter 0 or more."),
        (ONCE | {"max": "1.5"}, "Enter a whole number"),
    ],
)
def test_a_mistake_is_said_and_saves_nothing(desk, fields, said):
    page = desk.save(REFUSAL | fields | {"reason": "Keep me"})
    assert (page.status_code, desk.text) == (422, "")
    assert said in html.unescape(page.text)
    assert 'value="Keep me"' in page.text


HANDWRITTEN = """\
# House rules.
budgets: {per_run: {max_tool_calls: 5}}  # Cheap.
policy:
  rules:
  # Agreed with the auditors.
  - id: large
    when: tool.name == "refund" && (args.amount_usd > 50)  # Not 100.
    effect: require_approval
    approver_role: finance

  # Too clever for a form.
  - {id: odd, when: "tool.risk == 'critical' || 'x' in labels.sources", effect: deny}
"""


def test_what_the_builder_does_not_understand_is_kept_with_its_comments(desk):
    desk.write(HANDWRITTEN)
    large, odd = desk.entries
    assert (large.rule.stages[0].role, odd.rule) == ("finance", None)
    assert "also sets <code><bdi>budgets</bdi></code>" in desk.client.get(reverse("rules")).text

    desk.save(DAILY), desk.save(REFUSAL | LARGE)
    assert desk.text.startswith(HANDWRITTEN)
    for entry in desk.entries[2:]:
        desk.client.post(reverse("rule-remove", args=[entry.key]))
    assert desk.text == HANDWRITTEN

    desk.save(CHAIN, reverse("rule", args=[large.key]))
    assert re.findall("#.*", desk.text) == re.findall("#.*", HANDWRITTEN)
    assert [entry.value["id"] for entry in desk.entries] == ["large", "odd"]
    assert desk.entries[1].value == odd.value


@pytest.mark.parametrize(
    "more",
    [
        "when: tool.name == 'refund' && has(args.urgent)",
        "when: tool.name == 'refund' && args.urgent != null",
        "when: tool.name == 'refund' && (args.amount_usd > 5 || args.urgent)",
        "when: tool.name == 'refund' && args.customer == ' Acme'",
        "when: tool.name == 'refund' && principal.id == 'theo'",
        "when: tool.name == 'refund', stages: [{approver_role: cfo, timeout: 1h}]",
        "when: tool.name == 'refund', unheard_of: 1",
        "when: 5",
    ],
)
def test_a_rule_that_a_form_would_change_is_left_to_the_text_editor(desk, more):
    desk.write(f"policy: {{rules: [{{effect: require_approval, {more}}}]}}")
    [entry] = desk.entries
    assert entry.rule is None
    assert "Change as text" in desk.client.get(reverse("rules")).text


def test_a_misspelt_tool_is_shown_at_its_rule_and_mended_by_choosing(desk):
    desk.write(HANDWRITTEN.replace('"refund"', '"Refund"'))
    assert (
        "No tool is called Refund. Did you mean refund?" in desk.client.get(reverse("rules")).text
    )
    url = reverse("rule", args=[desk.entries[0].key])
    form = desk.client.get(url).context["form"]
    sent = {each.name: each.value for each in form.fields} | dict(form.set_aside)
    desk.save(sent | {"tool": "refund"}, url)
    assert desk.decision() == ["finance"]


def test_two_editors_lose_nothing(desk):
    desk.save(REFUSAL | LARGE), desk.save(REFUSAL | LARGE)
    [entry] = desk.entries
    url = reverse("rule", args=[entry.key])
    desk.write(desk.text.replace("> 50", "> 60"))
    theirs = desk.text

    refused = desk.save(CHAIN, url)
    desk.client.post(reverse("rule-remove", args=[entry.key]))
    assert (refused.status_code, desk.text) == (422, theirs)
    assert "Save as a new rule" in refused.text
    desk.client.post(url, CHAIN | {"do": "save-as-new"})
    assert (len(desk.entries), desk.text.startswith(theirs)) == (2, True)


@pytest.mark.parametrize("text", ["policy: [", "- a list", "policy: {rules: {when: x}}"])
def test_a_text_that_cannot_be_changed_safely_is_left_alone(desk, text):
    desk.write(text)
    assert desk.client.get(reverse("rules")).status_code == 200
    assert (desk.save(REFUSAL).status_code, desk.text) == (422, text)


def test_buttons_add_move_and_remove_rows_without_saving(desk):
    def roles(command):
        form = desk.client.post(NEW, CHAIN | {"do": command}).context["form"]
        return [(stage.role, bool(stage.condition)) for stage in form.rule.stages]

    assert roles("raise-stage-1") == [("cfo", True), ("finance", False)]
    assert roles("remove-stage-0") == [("cfo", True)]
    assert roles("add-stage")[2:] == [(None, False)]
    assert desk.text == ""


def test_a_total_of_amounts_in_several_currencies_says_that_it_converts_none(serve_apps):
    serve_apps([Runtime(load_spec(Path(harnessweaver.__file__).parent / "starters" / "payables"))])
    page = (
        owner()
        .client()
        .post(NEW, {"tool": "pay_invoice", "outcome": "total", "sum": "args.amount"})
    )
    assert "Add a condition on Currency" in page.text


@pytest.mark.django_db(transaction=True)
def test_the_api_lists_the_sentences_and_tries_a_call(desk):
    desk.save(CHAIN)
    [rule] = desk.client.get("/api/v1/profiles/tenant/rules").json()["items"]
    assert (rule["sentence"], rule["published"]) == (desk.entries[0].sentence, False)

    def tried(arguments):
        body = {"tool": "refund", "args": arguments}
        return desk.client.post("/api/v1/profiles/tenant/try", body, "application/json")

    [verdict] = tried(CALL).json()["items"]
    assert (verdict["decision"], verdict["approvers"][0]["role"]) == ("require_approval", "finance")
    assert tried({}).status_code == 422
