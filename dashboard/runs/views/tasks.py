"""Choosing a task, and starting it from a form."""

import secrets

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.core.pages.schemaforms import SchemaForm
from dashboard.runs import tasks
from dashboard.runs.effects import read_effects
from dashboard.runs.listing import find_run
from dashboard.runs.sight import require_content
from dashboard.runs.timeline.effect_words import in_sentences
from dashboard.tenancy.actors import ActorRequest, signed_in
from harnessweaver.errors import ValidationFailed
from harnessweaver.support.jsonsafe import digest_of


@require_safe
@signed_in
def task_list(request: ActorRequest) -> HttpResponse:
    context = {"tasks": tasks.startable_tasks(request.actor), "any_served": tasks.served_tasks()}
    return render(request, "runs/tasks.html", context)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def task_form(request: ActorRequest, app: str, task: str) -> HttpResponse:
    served = tasks.startable_task(request.actor, task, app)
    if request.method == "POST":
        return _start(request, served)
    if not (earlier_id := request.GET.get("again")):
        return _page(request, served, SchemaForm(served.input_schema))
    earlier = find_run(request.actor, earlier_id)
    require_content(request.actor, earlier)
    initial = served.repeatable_part(earlier.stored().record.input)
    form = SchemaForm(served.input_schema, initial=initial)
    effects = read_effects(request.actor, [earlier])[earlier.pk]
    side_effects = in_sentences([each for each in effects if each.outcome != "failed"])
    return _page(request, served, form, earlier=earlier, side_effects=side_effects)


def _start(request: ActorRequest, task: tasks.ServedTask) -> HttpResponse:
    form = SchemaForm(task.input_schema, data=request.POST)
    problem = "Nothing was started. Check the marked fields."
    if form.is_valid():
        # The same form with the same input is one run, however often it is sent.
        once = request.POST.get("once")
        key = once and f"form/{digest_of([once, form.value])}"
        try:
            run_id = async_to_sync(tasks.start_run)(
                request.actor, task.name, form.value, app=task.app, idempotency_key=key
            )
        except ValidationFailed as error:
            form.add_errors(error.details.get("errors") or [{"path": [], "message": error.message}])
        else:
            return redirect("run", run_id)
    else:
        form.add_errors(task.input_errors(form.value))
    form.forget_secrets()
    return _page(request, task, form, status=422, problem=problem)


def _page(
    request: ActorRequest,
    task: tasks.ServedTask,
    form: SchemaForm,
    *,
    status: int = 200,
    **more: object,
) -> HttpResponse:
    spec = task.runtime.spec
    model = task.definition.model or spec.models.default
    context = {
        "task": task,
        "form": form,
        "once": request.POST.get("once") or secrets.token_urlsafe(),
        "model": model and spec.models.aliases.get(model, model),
        "budget": spec.run_budget(task.name, None),
    }
    return render(request, "runs/task.html", context | more, status=status)
