"""The ways in which a model's answer can end that stop the run."""

from harnessweaver.contract.models import LENGTH, REFUSAL, ModelRequest, ModelResponse
from harnessweaver.engine.run.run import Run


def check_ending(run: Run, request: ModelRequest, response: ModelResponse) -> None:
    if response.finish_reason in (REFUSAL, "content_filter"):
        raise run.controls.blocked("model", "model_refusal", "The model refused to answer.")
    # A turn with tool calls is no final answer. A call that was cut off isn't run, and the model
    # is told so.
    if response.finish_reason != LENGTH or response.tool_calls:
        return
    if not (request.allow_truncated or run.plan.task.allow_truncated):
        limit = response.truncated_by or "max_tokens"
        reason = (
            f"The model's answer was cut off {_where_and_what_to_do(run, request, limit)}, or set "
            "allow_truncated on the task to accept partial text."
        )
        raise run.controls.blocked("model", "output_truncated", reason, limit=limit)


def _where_and_what_to_do(run: Run, request: ModelRequest, limit: str) -> str:
    if limit == "context_window":
        return "because its context window is full. Shorten the conversation"
    if limit != "max_tokens":
        return f"by the server ({limit[:64]}). Ask for less"
    models = run.plan.spec.models
    if request.max_tokens:
        return f"at this call's max_tokens of {request.max_tokens}. Raise it"
    if models.setting("max_tokens") or run.controls.tenant.has_spend_limits:
        return f"at the max_tokens of {models.output_cap}. Raise models.max_tokens"
    return "at the default max_tokens. Set a higher models.max_tokens"
