"""Asks other processes whether their apps would still load under an unpublished profile."""

import time
from dataclasses import asdict
from datetime import timedelta

from django.db.models.functions import Now

from dashboard.core.served import runtimes
from dashboard.governance.checks import problems_for_app
from dashboard.governance.models import LoadCheck, ProfileVersion
from dashboard.jobs.health import worker_health
from harnessweaver.support.problems import Problem

_PAUSE_SECONDS = 0.1
_MOST_POLLS = 100
_ABANDONED = timedelta(minutes=5)


def problems_in_other_processes(candidate: ProfileVersion) -> list[Problem]:
    """Waits for their answers, so it can't be called inside a transaction."""
    apps = sorted(worker_health().apps - runtimes().keys())
    # A profile that was never saved has no text.
    if not apps or candidate.profile.pk is None:
        return []
    LoadCheck.objects.filter(asked_at__lt=Now() - _ABANDONED).delete()
    question = {"profile": candidate.profile, "version": candidate.version, "text": candidate.text}
    asked = [LoadCheck.objects.create(app=app, **question).pk for app in apps]
    checks = LoadCheck.objects.filter(pk__in=asked).order_by("app")
    try:
        for _ in range(_MOST_POLLS):
            if not checks.filter(problems__isnull=True).exists():
                break
            time.sleep(_PAUSE_SECONDS)
        return [problem for check in checks for problem in _problems_of(check)]
    finally:
        checks.delete()


def answer_load_checks() -> None:
    """Every server and worker does this each second, for the apps that it has."""
    waiting = LoadCheck.objects.filter(app__in=list(runtimes()), problems__isnull=True)
    for check in waiting.select_related("profile__tenant"):
        candidate = ProfileVersion(profile=check.profile, version=check.version, text=check.text)
        problems = problems_for_app(runtimes()[check.app].spec, candidate)
        waiting.filter(pk=check.pk).update(problems=list(map(asdict, problems)))


def _problems_of(check: LoadCheck) -> list[Problem]:
    if check.problems is not None:
        return [Problem(**problem) for problem in check.problems]
    silence = (
        f"The app {check.app} runs in another process, which didn't say whether it would still "
        "load. If that process has just stopped, try again in half a minute."
    )
    return [Problem(silence)]
