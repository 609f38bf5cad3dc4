"""The Rules tab of the tenant's profile, and the page of one rule."""

from contextlib import suppress
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from dashboard.core.errors import WrongState
from dashboard.core.pages.schemaforms import SchemaForm
from dashboard.governance.builder.choices import Tool
from dashboard.governance.builder.drafting import Draft, remove_rule, save_rule
from dashboard.governance.builder.forms import RuleForm
from dashboard.governance.builder.trying import MOST_REPEATS, DryRun, sample_of
from dashboard.governance.builder.typed import Typed
from dashboard.governance.profile_pages import about, placed
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.errors import ValidationFailed
from harnessweaver.support.jsonsafe import digest_of
from harnessweaver.support.schema_fields import SchemaField


@signed_in
def rules(request: ActorRequest) -> HttpResponse:
    draft = Draft(request.actor)
    rest, tools = draft.review(), draft.choices.tools
    named = [request.POST.get("tried"), *(e.rule.tool for e in draft.entries if e.rule), *tools]
    tool = next((tools[name] for name in named if name in tools), None)
    context = {
        **about(request, draft.profile),
        **placed(rest, draft.profile),
        **_trial(request, tool),
        "draft": draft,
        "is_blocked": bool(rest.problems) or any(e.findings.problems for e in draft.entries),
    }
    return render(request, "governance/rules.html", context)


@signed_in
def rule(request: ActorRequest, key: str | None = None) -> HttpResponse:
    draft, command = Draft(request.actor), request.POST.get("do", "")
    entry, problem = draft.find(key), None
    if request.method == "POST":
        typed, focus = Typed.sent(request.POST).after(command)
    elif key and not (entry and entry.rule):
        messages.warning(request, "That rule has been changed or removed meanwhile.")
        return redirect("rules")
    else:
        typed, focus = Typed.of(entry.rule) if entry and entry.rule else Typed({}), None
    form = RuleForm(typed, draft.choices)
    if command in ("save", "save-as-new") and form.rule:
        try:
            save_rule(request.actor, form.rule, key if command == "save" else None)
        except (ValidationFailed, WrongState) as error:
            problem = f"Not saved. {error.message}"
        else:
            messages.success(request, "Saved to the draft. It applies once you publish.")
            return redirect("rules")
    is_refused = command in ("save", "save-as-new")
    # While someone types, a field that they have yet to fill in is no mistake.
    shows_blanks = is_refused or command == "try"
    wrong = [each for each in form.fields if each.error and (shows_blanks or each.value)]
    text = None
    if form.rule and command == "try":
        with suppress(ValidationFailed):
            text = draft.text_with(form.rule, entry)
    context = {
        **about(request, draft.profile),
        **_trial(request, form.tool, text, is_ready=text is not None),
        "form": form,
        "entry": entry,
        "is_gone": bool(key and not entry),
        "sentence": draft.sentence(form.rule) if form.rule else None,
        "wrong": [each.name for each in wrong],
        "focus": wrong[0].name if wrong and shows_blanks else focus,
        "problem": problem,
    }
    return render(request, "governance/rule.html", context, status=422 if is_refused else 200)


@signed_in
@require_POST
def remove(request: ActorRequest, key: str) -> HttpResponse:
    try:
        remove_rule(request.actor, key)
        messages.success(request, "Removed from the draft.")
    except (ValidationFailed, WrongState) as error:
        messages.error(request, f"Not removed. {error.message}")
    return redirect("rules")


def _trial(
    request: ActorRequest, tool: Tool | None, text: str | None = None, *, is_ready: bool = True
) -> dict[str, Any]:
    """The context of governance/try_it.html."""
    if tool is None:
        return {}
    # Each tool has its own fields, so that one's values aren't read as another's.
    prefix, data = f"try{digest_of(tool.name)[-6:]}", request.POST
    sample = SchemaForm(
        tool.schema,
        initial=sample_of(SchemaField.of(tool.schema)),
        data=data if f"{prefix}~mode" in data else None,
        prefix=prefix,
        label="Arguments",
    )
    repeats = data.get("repeats", "0").strip() or "0"
    context: dict[str, Any] = {"tried": tool, "sample": sample, "repeats": repeats}
    if data.get("do") != "try" or not sample.is_valid():
        return context
    if not is_ready:
        return context | {"obstacle": "Finish the rule first, with a draft that can be read."}
    if repeats not in map(str, range(MOST_REPEATS + 1)):
        return context | {"obstacle": f"Enter from 0 to {MOST_REPEATS} earlier calls."}
    if not isinstance(sample.value, dict):
        return context | {"obstacle": 'Enter the arguments as an object, such as {"usd": 5}.'}
    try:
        dry_run = DryRun(request.actor, tool.name, text)
        found = async_to_sync(dry_run.verdicts)(sample.value, int(repeats))
    except ValidationFailed as error:
        sample.add_errors(error.details["errors"])
        return context
    except WrongState as error:
        return context | {"obstacle": error.message}
    return context | {"verdicts": found}
