"""Tries a router's stages on a labelled file, outside any run."""

from collections.abc import Sequence
from pathlib import Path

from harnessweaver.contract.enums import DecisionKind
from harnessweaver.contract.errors import NotFound, SpecError
from harnessweaver.contract.routing import Decision, DecisionRequest
from harnessweaver.engine.controls.components import Components, Overrides
from harnessweaver.evals.borrowing import lending
from harnessweaver.evals.thresholds import Trial
from harnessweaver.search.labelled import read_labelled
from harnessweaver.spec import EffectiveSpec
from harnessweaver.spec.model.sections import Router, Stage
from harnessweaver.support.problems import Problem, refusal, suggest
from harnessweaver.support.textfiles import display_path

_NO_OPTION = {"", "null", "none", "n/a", "nan", "-", "oos", "out_of_scope", "out of scope"}


def stages_up_to(router: Router, stage_id: str | None) -> list[Stage]:
    """The stage to tune, last, after those before it. By default the first that isn't rules."""
    stages = [stage for stage in router.cascade if stage.enabled]
    for position, stage in enumerate(stages):
        if stage_id in (stage.id, stage.use) if stage_id else stage.use != "rules":
            return stages[: position + 1]
    if stage_id:
        known = ", ".join(stage.id for stage in stages) or "none"
        raise NotFound(f"The router has no stage {stage_id!r}. It has: {known}.")
    raise SpecError("The router has no stage with a threshold to tune. Add lexical or semantic.")


async def try_stages(
    spec: EffectiveSpec, name: str, stages: Sequence[Stage], path: Path
) -> list[Trial]:
    """A stage that fails stops the tuning, where a run would pass over it."""
    router = spec.routing[name]
    trials = _read_labels(path, router)
    components = Components(Overrides())
    try:
        with lending(spec, components):
            deciders = [components.get(spec, "Decider", stage) for stage in stages]
            for position, trial in enumerate(trials):
                request = DecisionRequest(router=name, text=trial.text, options=router.options)
                for stage, decider in zip(stages, deciders, strict=True):
                    choice, confidence = _answer(await decider(request), router)
                    is_tuned = stage is stages[-1]
                    if choice is not None and (is_tuned or confidence >= (stage.threshold or 0)):
                        trials[position] = trial._replace(
                            choice=None if choice == router.default else choice,
                            confidence=confidence if is_tuned else 1.0,
                        )
                        break
    finally:
        await components.aclose()
    return trials


def _answer(decision: Decision, router: Router) -> tuple[str | None, float]:
    if router.options and decision.choice not in router.options:
        return None, 0.0
    if decision.kind == DecisionKind.EXACT:
        return decision.choice, 1.0
    if decision.kind == DecisionKind.PROBABILISTIC:
        return decision.choice, decision.confidence or 0.0
    return None, 0.0


def _read_labels(path: Path, router: Router) -> list[Trial]:
    """Trials without answers. The router's default and "no option" are the same outcome."""
    spellings: dict[str, str | None] = dict.fromkeys(_NO_OPTION)
    spellings |= {option.casefold(): option for option in router.options}
    spellings |= {option: option for option in router.options}
    if router.default:
        spellings[router.default] = spellings[router.default.casefold()] = None
    trials, problems = [], []
    for line, text, label in read_labelled(path):
        if router.options and label.casefold() not in spellings:
            message = (
                f"{label!r} is not one of the router's options.{suggest(label, router.options)}"
            )
            problems.append(Problem(message, display_path(path), line))
        expected = spellings.get(label, spellings.get(label.casefold(), label))
        trials.append(Trial(line, text, expected, None, 0.0))
    if problems:
        raise refusal(problems)
    return trials
