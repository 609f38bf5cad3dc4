"""The list of conversations, and one conversation."""

import secrets
from contextlib import suppress

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from dashboard.core.errors import WrongState
from dashboard.runs import services
from dashboard.runs.models import Thread
from dashboard.runs.tasks import served_tasks
from dashboard.tenancy.access import Action, allows
from dashboard.tenancy.actors import ActorRequest, display_name, display_names, signed_in
from dashboard.tenancy.other_tenants import offering_switch
from dashboard.threads import chatting
from dashboard.threads.chatting import ChatTask
from dashboard.threads.listing import ThreadFilter, find_thread, list_threads, titled
from dashboard.threads.reading import read_thread
from dashboard.threads.transcript import show_turns
from harnessweaver import ThreadMode
from harnessweaver.errors import PolicyDenied, ValidationFailed
from harnessweaver.support.jsonsafe import digest_of

SHOWN_TURNS = 30
_EARLIER_CONVERSATIONS = 20


@require_safe
@signed_in
def thread_list(request: ActorRequest) -> HttpResponse:
    actor = request.actor
    end_user = request.GET.get("end_user") or None
    wanted = ThreadFilter(mode=ThreadMode.CONVERSATION, end_user=end_user)
    page = list_threads(actor, wanted, request.GET.get("cursor"))
    names = display_names(actor.tenant, [thread.principal for thread in page.threads])
    rows = [(each, title, names[each.principal]) for each, title in titled(actor, page.threads)]
    context = {"tasks": chatting.chat_tasks(actor), "rows": rows, "next": page.next}
    return render(request, "threads/list.html", context | {"end_user": end_user})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def new_conversation(request: ActorRequest, app: str, task: str) -> HttpResponse:
    chat, problem = chatting.chat_task(request.actor, app, task), None
    if request.method == "POST":
        # Made from the form, so that a form which is sent twice starts one conversation.
        name = digest_of([request.POST.get("once") or secrets.token_urlsafe()])
        try:
            return _send(request, chat, f"chat-{name}", None)
        except ValidationFailed as error:
            problem = error.message
    return _page(request, app, task, {"chat": chat, "may_reply": True}, problem)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
@offering_switch(Thread, find_thread)
def conversation(request: ActorRequest, thread_id: str) -> HttpResponse:
    actor, problem = request.actor, None
    thread = find_thread(actor, thread_id)
    if thread.mode != ThreadMode.CONVERSATION:
        return redirect("gateway-thread", thread.pk)
    served = next(iter(served_tasks(thread.task, thread.app)), None)
    chat = chatting.as_chat(served) if served else None
    is_own = thread.principal == actor.id
    if request.method == "POST":
        if run_id := request.POST.get("stop"):
            # It has ended by itself meanwhile, which the page will show.
            with suppress(WrongState):
                async_to_sync(services.cancel)(actor, run_id)
            return redirect("thread", thread.pk)
        if not (chat and is_own):
            raise PolicyDenied("Only whoever started a conversation can reply in it.")
        try:
            return _send(request, chat, thread.name, thread.end_user or None)
        except ValidationFailed as error:
            problem = error.message
    detail = read_thread(actor, thread.pk, request.GET.get("cursor"), SHOWN_TURNS)
    [(_, title)] = titled(actor, [thread])
    context: dict[str, object] = {
        "chat": chat,
        "thread": detail,
        "title": title,
        "turns": show_turns(actor, detail.turns, chat),
        "output_schema": served and served.output_schema,
        "is_own": is_own,
        "owner": display_name(actor.tenant, thread.principal),
        "may_reply": chat and is_own and allows(actor, Action.RUN, thread.task),
    }
    return _page(request, thread.app, thread.task, context, problem)


def _send(request: ActorRequest, chat: ChatTask, thread: str, end_user: str | None) -> HttpResponse:
    text, once = request.POST.get("text", ""), request.POST.get("once", "")
    thread_id = async_to_sync(chatting.send)(
        request.actor, chat, text, thread=thread, end_user=end_user, once=once
    )
    return redirect("thread", thread_id)


def _page(
    request: ActorRequest, app: str, task: str, context: dict[str, object], problem: str | None
) -> HttpResponse:
    actor = request.actor
    context |= {"app": app, "task": task, "problem": problem, "once": secrets.token_urlsafe()}
    context["may_start"] = context["chat"] and allows(actor, Action.RUN, task)
    if "X-Live" not in request.headers:
        own = ThreadFilter(app=app, task=task, principal=actor.id)
        context["earlier"] = titled(
            actor, list_threads(actor, own, None, _EARLIER_CONVERSATIONS).threads
        )
    return render(request, "threads/chat.html", context, status=422 if problem else 200)
