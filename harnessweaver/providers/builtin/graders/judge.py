"""The `llm_judge` grader."""

import json
from typing import ClassVar

from harnessweaver import EvalSample, Grade, provider
from harnessweaver.kit import Frozen, Json
from harnessweaver.providers.builtin.asking import ask_about
from harnessweaver.providers.builtin.graders.base import OutputGrader, named

_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "score": {"type": "number"}},
    "required": ["reason", "score"],
    "additionalProperties": False,
}
_AGREES = "The output says the same as the expected answer or, without one, answers the input."
_VERDICTS = {"pass": 1.0, "true": 1.0, "yes": 1.0, "fail": 0.0, "false": 0.0, "no": 0.0}


class LlmJudgeConfig(Frozen):
    SHORTHAND: ClassVar[str] = "rubric"

    rubric: str = named("rubric", "criteria", default=_AGREES, min_length=1)
    threshold: float = named("threshold", "min_score", default=0.7, ge=0, le=1)
    model: str | None = None


@provider(port="Evaluator", name="llm_judge", config=LlmJudgeConfig, latency_class="slow")
class LlmJudge(OutputGrader):
    """Asks the app's model for a score from 0 to 1."""

    def __init__(self, config: LlmJudgeConfig) -> None:
        self._config = config
        self._question = (
            "You are given a task's input, its output, and perhaps the expected answer. Give a "
            "short reason, then score the output from 0 (it doesn't meet this rubric at all) to "
            f"1 (it meets it fully).\nRubric: {config.rubric}"
        )

    async def grade_output(self, sample: EvalSample) -> Grade:
        shown = {"input": sample.input, "output": sample.output}
        if sample.expect is not None:
            shown["expected"] = sample.expect
        text = json.dumps(shown, ensure_ascii=False)
        answer = await ask_about(text, self._question, _SCHEMA, self._config.model)
        fields = answer if isinstance(answer, dict) else {"score": answer}
        keys = ("score", "passed", "pass", "verdict")
        score = _as_score(next((fields[key] for key in keys if key in fields), None))
        if score is None:
            return Grade.of(False, "The judge's answer holds no score from 0 to 1.")
        reason = str(fields.get("reason") or f"The judge scored it {score:g}.")
        return Grade(passed=score >= self._config.threshold, score=score, reason=reason)


def _as_score(value: Json) -> float | None:
    try:
        score = float(_VERDICTS.get(str(value).lower(), str(value)))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None
