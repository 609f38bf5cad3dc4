from ninja import Router
from pydantic import BaseModel

from dashboard.core.api.shapes import answers
from dashboard.runs.tasks import startable_tasks
from dashboard.tenancy.actors import ActorRequest
from harnessweaver.contract.base import JsonObject

router = Router(tags=["Tasks"])


class TaskView(BaseModel):
    app: str
    name: str
    version: str | None
    description: str | None
    input_schema: JsonObject | None
    output_schema: JsonObject | None
    tools: tuple[str, ...]


class TaskList(BaseModel):
    items: list[TaskView]
    next: None = None


@router.get("/tasks", response=answers(TaskList))
async def list_tasks(request: ActorRequest) -> TaskList:
    """The served tasks that the caller may start."""
    items = [
        TaskView(
            app=task.app,
            name=task.name,
            input_schema=task.input_schema,
            output_schema=task.output_schema,
            **task.definition.model_dump(include={"version", "description", "tools"}),
        )
        for task in startable_tasks(request.actor)
    ]
    return TaskList(items=items)
