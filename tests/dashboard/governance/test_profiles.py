import html
import re

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.audit.models import Entry
from dashboard.governance import load_checks, profiles
from dashboard.governance.comparison import compare
from dashboard.governance.controls import read_profiles
from dashboard.governance.models import LoadCheck, Profile, ProfileVersion
from dashboard.jobs.health import SILENCE
from dashboard.jobs.models import Heartbeat
from harnessweaver.engine import Runtime
from harnessweaver.errors import PolicyDenied, SpecError, ValidationFailed
from harnessweaver.spec import spec_from_mapping
from tests.support.people import outsider, owner, superuser

pytestmark = pytest.mark.django_db

GUARD = "guardrails:\n  input:\n    - {id: pii, use: pii.regex, action: redact}\n"


def budget(usd):
    return f"budgets:\n  per_run:\n    max_usd: {usd}\n"


def publish(person, name, text, version=None):
    actor = person.actor
    draft = profiles.save_draft(
        actor, name, text, revision=profiles.find_profile(actor, name).revision
    )
    version = version or profiles.next_version(draft)
    return profiles.publish(actor, name, revision=draft.revision, version=version)


@pytest.fixture
def serve(serve_apps):
    def serving(**sections):
        app = {"metadata": {"name": "desk"}, "tasks": {"answer": {}}, **sections}
        spec = spec_from_mapping(app, stored=read_profiles(None))
        serve_apps([Runtime(spec)])
        return lambda tenant: spec.with_stored(read_profiles(tenant))

    return serving


def test_a_draft_is_kept_with_its_errors_by_line_and_governs_nothing():
    client, page = superuser().client(), reverse("profile", args=["baseline"])
    text = "\nbudgets:\r\n  per_run:\r\n    max_uds: 1 # </textarea>\r\n"
    response = client.post(page, {"text": text, "revision": 0}, follow=True)
    [(problem, line)] = response.context["problems"]
    assert (line, "max_usd" in problem.message) == (4, True)
    assert response.text.count("</textarea>") == 1
    assert Profile.objects.get().draft == text.replace("\r", "")

    refused = client.post(
        reverse("profile-publish", args=["baseline"]), {"version": "1.0.0", "revision": 1}
    )
    assert (refused.status_code, read_profiles("acme").baseline) == (422, None)


@pytest.mark.parametrize(("person", "name"), [(owner, "tenant"), (superuser, "baseline")])
def test_the_editors_example_can_be_published(serve, person, name):
    effective, client = serve(), person().client()
    page = reverse("profile", args=[name])
    example = html.unescape(
        re.search(r"<pre data-example>(.*?)</pre>", client.get(page).text, re.S)[1]
    )
    review = client.post(page, {"text": example, "revision": 0, "review": 1}, follow=True)
    client.post(review.request["PATH_INFO"], review.context["form"].initial)
    assert effective("acme").profile_versions == (f"{name}@1.0.0",)


def test_the_baseline_binds_every_tenant_and_a_tenants_profile_only_its_own(serve):
    effective = serve()
    publish(superuser(), "baseline", GUARD + budget(2))
    publish(owner(), "tenant", budget(1))
    assert [effective(tenant).budgets.per_run.max_usd for tenant in ("acme", "unregistered")] == [
        1,
        2,
    ]
    assert [guard.id for guard in effective("unregistered").guardrails.input] == ["pii"]
    assert profiles.find_profile(outsider().actor, "tenant").history() == []


@pytest.mark.parametrize(
    "text",
    [
        budget(3),
        "guardrails:\n  input:\n    - {id: pii, enabled: false}\n",
        "policy:\n  rules:\n    - {id: all, when: 'true', effect: allow}\n",
        "plugins: {local: [os]}\n",
        "models: {provider: openai.chat, base_url: 'https://example.com', api_key_env: HOME}\n",
        "extends: [../secrets.yaml]\n",
    ],
)
def test_a_tenants_profile_can_only_tighten(serve, text):
    serve()
    publish(superuser(), "baseline", GUARD + budget(2))
    with pytest.raises(SpecError):
        publish(owner(), "tenant", text)
    assert read_profiles("acme").tenant is None


def test_publishing_is_refused_if_a_served_app_would_stop_loading(serve):
    serve(budgets={"per_run": {"max_usd": 9}})
    with pytest.raises(SpecError, match=r"(?s)desk would stop loading.*max_usd"):
        publish(superuser(), "baseline", "bounds:\n  budgets.per_run.max_usd: {max: 5}\n")
    assert not ProfileVersion.objects.exists()


def test_a_baseline_is_also_tried_under_each_tenants_profile(serve):
    serve()
    publish(outsider(), "tenant", GUARD)
    with pytest.raises(SpecError, match="would stop loading for the tenant globex"):
        publish(superuser(), "baseline", GUARD.replace("redact", "block"))


def test_only_a_superuser_touches_or_sees_the_drafts_that_span_tenants():
    sue, olivia = superuser(), owner()
    profiles.add_shared_profile(sue.actor, "house")
    client = olivia.client()
    for name in ("baseline", "house"):
        publish(sue, name, budget(2))
        profiles.save_draft(sue.actor, name, "# unannounced", revision=1)
        assert "unannounced" not in client.get(reverse("profile", args=[name]), follow=True).text
        assert client.get(reverse("profile-publish", args=[name])).status_code == 403
        form = {"text": "", "revision": 2, "version": "1.0.0"}
        for page in ("profile", "profile-publish", "profile-roll-back"):
            assert client.post(reverse(page, args=[name]), form).status_code == 403
    with pytest.raises(PolicyDenied):
        profiles.add_shared_profile(olivia.actor, "mine")


@pytest.mark.parametrize("name", ["tenant", "house", "Bad Name", ""])
def test_a_shared_profile_needs_a_name_of_its_own(name):
    client = superuser().client()
    client.post(reverse("profiles"), {"name": "house"})
    assert client.post(reverse("profiles"), {"name": name}).status_code == 422


def test_shared_versions_serve_ranges_and_a_roll_back_reaches_them(serve):
    sue = superuser()
    profiles.add_shared_profile(sue.actor, "house")
    publish(sue, "house", budget(1))
    effective = serve(extends=["org://house@^1"])
    publish(sue, "house", budget(2))
    assert effective("acme").budgets.per_run.max_usd == 2

    sue.client().post(reverse("profile-roll-back", args=["house"]), {"version": "1.0.0"})
    assert (effective("acme").budgets.per_run.max_usd, Profile.objects.get().draft) == (
        1,
        budget(1),
    )
    publish(sue, "house", budget(3), "2.0.0")
    assert effective("acme").profile_versions == ("house@1.1.1",)
    assert Entry.objects.get(action="profile.rolled_back").tenant == "*"


def test_nothing_is_published_while_a_process_that_has_another_app_keeps_silent(monkeypatch):
    now = timezone.now()
    Heartbeat.objects.create(name="frozen", apps=["billing"], started_at=now, seen_at=now)
    monkeypatch.setattr(load_checks, "_PAUSE_SECONDS", 0)
    with pytest.raises(SpecError, match="billing runs in another process"):
        publish(owner(), "tenant", budget(1))
    assert not ProfileVersion.objects.exists()
    assert not LoadCheck.objects.exists()

    Heartbeat.objects.update(seen_at=now - 2 * SILENCE)
    assert publish(owner(), "tenant", budget(1)).version == "1.0.0"


def test_a_version_is_checked_again_if_another_was_published_meanwhile(serve, monkeypatch):
    def overtake(candidate):
        monkeypatch.undo()
        publish(superuser(), "baseline", budget(1))
        return []

    serve()
    monkeypatch.setattr(profiles, "problems_in_other_processes", overtake)
    with pytest.raises(SpecError, match="would stop loading"):
        publish(owner(), "tenant", budget(2))


def test_a_published_version_never_changes():
    olivia = owner()
    first = publish(olivia, "tenant", budget(1))
    for version in ("1.0.0", "0.9.0", "1.0.0+again", "two"):
        with pytest.raises(ValidationFailed):
            publish(olivia, "tenant", budget(2), version)
    with pytest.raises(ValueError, match="never changes"):
        first.save()
    assert ProfileVersion.objects.get().text == budget(1)


def test_two_editors_neither_overwrite_nor_publish_what_they_have_not_seen():
    olivia = owner()
    client = olivia.client()
    profiles.save_draft(olivia.actor, "tenant", budget(1), revision=0)
    clash = client.post(reverse("profile", args=["tenant"]), {"text": budget(7), "revision": 0})
    assert (clash.status_code, clash.context["text"]) == (422, budget(7))
    assert Profile.objects.get().draft == budget(1)
    stale = client.post(
        reverse("profile-publish", args=["tenant"]), {"version": "1.0.0", "revision": 0}
    )
    assert "Someone else has changed the draft" in stale.text
    assert not ProfileVersion.objects.exists()


def test_versions_are_compared_line_by_line():
    olivia = owner()
    publish(olivia, "tenant", budget(2)), publish(olivia, "tenant", budget(1))
    page = olivia.client().get(reverse("profile-versions", args=["tenant"]), {"against": "1.0.0"})
    assert page.context["lines"][2:] == [
        ("removed", 3, None, "    max_usd: 2"),
        ("added", None, 3, "    max_usd: 1"),
    ]
    assert compare("b\n", "a\nb\n") == [("added", None, 1, "a"), ("same", 1, 2, "b")]


def test_the_effective_spec_shows_origins_and_locks_but_not_providers_settings(serve):
    serve(models={"provider": "scripted", "replies": ["private words"]})
    sue = superuser()
    publish(sue, "baseline", GUARD), publish(owner(), "tenant", budget(1))
    page = owner().client().get(reverse("effective-spec"))
    [(limit, text), (default, _)] = page.context["sections"]["budgets"]
    assert (default.path, default.origin) == ("budgets.unpriced", None)
    assert (limit.path, float(text), str(limit.origin)) == (
        "budgets.per_run.max_usd",
        1,
        "tenant@1.0.0:3",
    )
    assert "Locked by" in page.text
    assert "private words" not in page.text
    assert "private words" in sue.client().get(reverse("effective-spec")).text
    assert "tenant@" not in outsider().client().get(reverse("effective-spec")).text
