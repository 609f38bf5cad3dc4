from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.core.errors import WrongState
from dashboard.governance import profiles
from dashboard.governance.checks import review_of
from dashboard.governance.comparison import compare
from dashboard.governance.models import Profile
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.contract.errors import SpecError, ValidationFailed
from harnessweaver.spec.checks.review import Review


class DraftForm(forms.Form):
    text = forms.CharField(required=False, strip=False, max_length=profiles.LONGEST_DRAFT)
    revision = forms.IntegerField(min_value=0)

    def clean_text(self) -> str:
        return str(self.cleaned_data["text"]).replace("\r\n", "\n")


class PublishForm(forms.Form):
    version = forms.CharField(
        max_length=profiles.LONGEST_VERSION, help_text="Three numbers. It can never be used again."
    )
    note = forms.CharField(
        max_length=profiles.LONGEST_NOTE, required=False, help_text="What changed, and why."
    )
    revision = forms.IntegerField(widget=forms.HiddenInput)


@signed_in
def index(request: ActorRequest) -> HttpResponse:
    listed, problem = profiles.profiles_for(request.actor), None
    if request.method == "POST":
        try:
            added = profiles.add_shared_profile(request.actor, request.POST.get("name", "").strip())
            return redirect("profile", added.name)
        except ValidationFailed as error:
            problem = error.message
    rows = [about(request, profile) for profile in listed]
    return _page(request, "profiles", {"rows": rows}, problem)


@signed_in
def draft(request: ActorRequest, name: str) -> HttpResponse:
    profile, problem = profiles.find_profile(request.actor, name), None
    if request.method != "POST" and not profiles.may_edit(request.actor, profile):
        return redirect("profile-versions", name)
    profile, lines = profiles.editable_profile(request.actor, name), None
    if request.method == "POST":
        form = DraftForm(request.POST)
        if form.is_valid():
            try:
                profiles.save_draft(request.actor, name, **form.cleaned_data)
                return redirect("profile-publish" if "review" in request.POST else "profile", name)
            except ValidationFailed as error:
                problem = f"{error.message} Your text is below; saving again replaces theirs."
                profile = profiles.editable_profile(request.actor, name)
                lines = compare(profile.draft, form.cleaned_data["text"])
        else:
            problem = " ".join(str(error) for errors in form.errors.values() for error in errors)
    found = Review() if problem else review_of(profiles.draft_version(profile))
    context = {
        **about(request, profile),
        "text": request.POST.get("text", profile.draft),
        "lines": lines,
        **placed(found, profile),
    }
    return _page(request, "draft", context, problem)


@signed_in
def publish(request: ActorRequest, name: str) -> HttpResponse:
    profile, problem = profiles.editable_profile(request.actor, name), None
    candidate, latest = profiles.draft_version(profile), profile.latest()
    values = {"version": candidate.version, "revision": profile.revision}
    form = PublishForm(request.POST if request.method == "POST" else None, initial=values)
    if form.is_valid():
        try:
            published = profiles.publish(request.actor, name, **form.cleaned_data)
        except (ValidationFailed, SpecError) as error:
            problem = f"Not published. {error.message}"
            # The page now shows the draft as it stands, so that is what the button publishes.
            form = PublishForm(initial={**form.cleaned_data, "revision": profile.revision})
        else:
            messages.success(request, f"Published {published}.")
            return redirect("profile-versions", name)
    found = Review() if problem else review_of(candidate)
    context = {
        **about(request, profile),
        "form": form,
        "lines": compare(latest.text if latest else "", profile.draft),
        "problems": [(each, None) for each in found.problems],
        "warnings": [(each, None) for each in found.warnings],
    }
    return _page(request, "publish", context, problem)


@signed_in
@require_safe
def versions(request: ActorRequest, name: str) -> HttpResponse:
    profile = profiles.find_profile(request.actor, name)
    history = profile.history()
    context = {**about(request, profile), "history": history}
    if history:
        shown = profiles.find_version(profile, request.GET.get("version", history[0].version))
        against = profiles.find_version(profile, request.GET.get("against", shown.version))
        context |= {"shown": shown, "against": against, "lines": compare(against.text, shown.text)}
    return _page(request, "versions", context)


@signed_in
@require_POST
def roll_back(request: ActorRequest, name: str) -> HttpResponse:
    version = request.POST.get("version", "")
    try:
        published = profiles.roll_back(request.actor, name, version, request.POST.get("latest"))
        messages.success(request, f"The text of {version} is in force again, as {published}.")
    except (SpecError, WrongState) as error:
        messages.error(request, f"Not rolled back. {error.message}")
    return redirect("profile-versions", name)


def about(request: ActorRequest, profile: Profile) -> dict[str, Any]:
    latest, editable = profile.latest(), profiles.may_edit(request.actor, profile)
    return {
        "profile": profile,
        "latest": latest,
        "editable": editable,
        "has_changes": editable and profile.draft != (latest.text if latest else ""),
    }


def placed(found: Review, profile: Profile) -> dict[str, Any]:
    """Each problem and warning, with its line if that is one of the draft's."""
    file = str(profiles.draft_version(profile))
    return {
        name: [(each, each.line if each.file == file else None) for each in listed]
        for name, listed in (("problems", found.problems), ("warnings", found.warnings))
    }


def _page(
    request: ActorRequest, template: str, context: dict[str, Any], problem: str | None = None
) -> HttpResponse:
    context = {**context, "problem": problem}
    return render(request, f"governance/{template}.html", context, status=422 if problem else 200)
