"""Which tasks can be chatted with, and sending one a message."""

from dataclasses import dataclass

from dashboard.core.jsontext import UNSTORABLE_TEXT, is_storable
from dashboard.runs import tasks
from dashboard.runs.tasks import ServedTask
from dashboard.tenancy.access import Actor
from harnessweaver.contract.base import Json
from harnessweaver.contract.threads import thread_id
from harnessweaver.errors import NotFound, ValidationFailed
from harnessweaver.support.jsonsafe import digest_of


@dataclass(frozen=True, slots=True)
class ChatTask:
    served: ServedTask
    # The field that takes the text, where the input is an object.
    field: str | None

    def text_in(self, input: Json) -> Json:
        """What was typed, or the whole input if there is more to it."""
        if self.field and isinstance(input, dict):
            given = {name: value for name, value in input.items() if value not in (None, "")}
            return given[self.field] if given.keys() == {self.field} else input
        return input


def as_chat(task: ServedTask) -> ChatTask | None:
    """A task takes text if its input is untyped, a string, or an object that requires just one."""
    runner = task.runtime.spec.definition("runner", task.definition.runner.use)
    if hasattr(getattr(runner, "target", None), "thread_mode"):
        return None
    schema = task.input_schema
    if not schema or _is_free_text(schema):
        return ChatTask(task, None)
    match schema.get("required"):
        case [name] if _is_free_text(schema.get("properties", {}).get(name)):
            return ChatTask(task, name)
    return None


def _is_free_text(schema: Json) -> bool:
    is_string = isinstance(schema, dict) and schema.get("type") == "string"
    return is_string and not schema.keys() & {"enum", "const", "format", "writeOnly"}


def chat_tasks(actor: Actor) -> list[ChatTask]:
    return list(filter(None, map(as_chat, tasks.startable_tasks(actor))))


def chat_task(actor: Actor, app: str, task: str) -> ChatTask:
    if (chat := as_chat(tasks.startable_task(actor, task, app))) is None:
        raise NotFound("This task doesn't take text. Start it from its form, under Tasks.")
    return chat


async def send(
    actor: Actor, chat: ChatTask, text: str, *, thread: str, end_user: str | None, once: str
) -> str:
    """Returns the thread's id. The same text with the same `once` is one turn, however often."""
    text, task = text.replace("\r\n", "\n").strip(), chat.served
    if not text or not is_storable(text):
        raise ValidationFailed(UNSTORABLE_TEXT if text else "Write a message first.")
    await tasks.start_run(
        actor,
        task.name,
        {chat.field: text} if chat.field else text,
        app=task.app,
        idempotency_key=once and f"chat/{digest_of([once, thread, end_user, text])}",
        thread=thread,
        end_user=end_user,
    )
    return thread_id(task.app, actor.tenant, actor.id, end_user, task.name, thread)
