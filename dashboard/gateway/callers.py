"""Who is calling, and whether they may use this gateway."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from dashboard.api.auth import rate_limiter
from dashboard.core.database import in_database
from dashboard.core.jsontext import is_storable
from dashboard.core.safeguards import UNKNOWN_HOST
from dashboard.core.served import runtime_for
from dashboard.gateway.exchange import Exchange
from dashboard.gateway.refusals import Refusal, unauthorized
from dashboard.gateway.runner import SHARED_THREAD, GatewayRunner
from dashboard.gateway.shared_threads import Sharers
from dashboard.live.origin import is_trusted_origin
from dashboard.tenancy.access import Action, Actor, require
from dashboard.tenancy.actors import actor_for_key
from harnessweaver.engine import Runtime
from harnessweaver.engine.controls.plan import Plan
from harnessweaver.engine.lifecycle.starting import MAX_NAME_CHARS

THREAD_HEADER = "X-HarnessWeaver-Thread"
END_USER_HEADER = "X-HarnessWeaver-End-User"
RUN_HEADER = "X-HarnessWeaver-Run"

_NO_KEY = "Send a valid API key as `Authorization: Bearer KEY` or as `x-api-key: KEY`."
_FOREIGN_ORIGIN = (
    "The gateway doesn't answer other sites' pages, and this request has a foreign Origin. "
    "Call it from a server or a desktop client."
)


@dataclass(frozen=True, slots=True)
class Caller:
    actor: Actor
    runtime: Runtime
    task: str
    # The task as it stands for the caller's tenant.
    plan: Plan
    # The task's own setting, if it has one.
    hold: timedelta | None
    # The thread that the client named, if it named one.
    thread: str | None
    end_user: str | None
    idempotency_key: str | None
    # The dashboard's address, for links.
    site: str

    @property
    def scope(self) -> list[str | None]:
        """Calls meet only if all of this is equal."""
        actor = self.actor
        return [self.runtime.app, actor.tenant, actor.id, self.task, self.thread, self.end_user]

    @property
    def sharers(self) -> Sharers:
        actor = self.actor
        return Sharers(actor.tenant, actor.id, self.end_user or "", self.runtime.app, self.task)


async def admit(exchange: Exchange, app: str, task: str) -> Caller:
    """Raises a Refusal or a HarnessError. A cookie counts for nothing here."""
    host = exchange.headers.get("host", "")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise Refusal(400, "unknown_host", UNKNOWN_HOST)
    if "origin" in exchange.headers and not is_trusted_origin(exchange.scope, has_key=True):
        raise Refusal(403, "foreign_origin", _FOREIGN_ORIGIN)
    key = _key_in(exchange)
    actor = await in_database(actor_for_key, key) if key else None
    if actor is None:
        raise unauthorized(_NO_KEY)
    rate_limiter.take(actor.key_id)
    runtime = runtime_for(app)
    if runtime is None or task not in runtime.spec.tasks:
        raise Refusal(404, "not_found", "No served app has that task. Check /gateway/APP/TASK/.")
    require(actor, Action.RUN, task)
    plan = await runtime.plan_for(actor.tenant, task)
    if not isinstance(runner := plan.runner, GatewayRunner):
        message = f"The task {task} is not a gateway. Give it `runner: django.gateway`."
        raise Refusal(404, "not_found", message)
    if ((thread := _name_in(exchange, THREAD_HEADER)) or "").startswith(SHARED_THREAD):
        message = f"Names that begin with {SHARED_THREAD} are the gateway's. Choose another."
        raise Refusal(400, "invalid_header", message)
    return Caller(
        actor,
        runtime,
        task,
        plan,
        runner.hold,
        thread=thread,
        end_user=_name_in(exchange, END_USER_HEADER),
        idempotency_key=_name_in(exchange, "Idempotency-Key"),
        site=settings.HARNESSWEAVER_URL or f"{exchange.scope.get('scheme', 'http')}://{host}",
    )


def _key_in(exchange: Exchange) -> str:
    scheme, _, key = exchange.headers.get("authorization", "").partition(" ")
    bearer = key.strip() if scheme.lower() == "bearer" else ""
    return bearer or exchange.headers.get("x-api-key", "").strip()


def _name_in(exchange: Exchange, header: str) -> str | None:
    """An empty header is refused: it is most likely a variable that wasn't set."""
    name = exchange.headers.get(header.lower())
    if name is not None and not (0 < len(name) <= MAX_NAME_CHARS and is_storable(name)):
        message = (
            f"The header {header} must be UTF-8 text of 1 to {MAX_NAME_CHARS} characters. "
            "Leave it out if there is none."
        )
        raise Refusal(400, "invalid_header", message)
    return name
