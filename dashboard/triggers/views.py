"""The address that webhooks are posted to, and the reading back of a schedule as it is typed."""

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from dashboard.core.api.problems import answer_error, problem
from dashboard.tenancy.access import Action, require
from dashboard.tenancy.actors import ActorRequest, signed_in
from dashboard.triggers.cron import Cron
from dashboard.triggers.deliveries import deliver
from dashboard.triggers.schemes import BadSignature
from harnessweaver.errors import HarnessError

MAX_BODY_BYTES = 1024 * 1024


# The signature is the only credential, and no cookie counts here.
@csrf_exempt
@require_POST
async def hook(request: HttpRequest, hook_id: str) -> HttpResponse:
    body = request.read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return problem(413, "too_large", "A delivery's body can be at most 1 MB.")
    try:
        firing = await deliver(hook_id, request.headers, body)
    except BadSignature as error:
        return problem(401, "bad_signature", str(error))
    except HarnessError as error:
        return answer_error(request, error)
    return JsonResponse({"outcome": firing.outcome, "run_id": firing.run_id}, status=202)


@require_safe
@signed_in
def read_back(request: ActorRequest) -> HttpResponse:
    require(request.actor, Action.MANAGE, None)
    schedule = Cron(request.GET.get("cron", ""), request.GET.get("zone") or "UTC")
    return render(request, "triggers/read_back.html", reading_of(schedule))


def reading_of(schedule: Cron) -> dict[str, object]:
    now = timezone.now()
    try:
        schedule.check(now)
    except ValidationError as error:
        return {"problem": error.messages[0]}
    times = [f"{time:%a %d %b %Y, %H:%M %Z}" for time in schedule.next_three(now)]
    return {"words": schedule.in_words, "times": times}
