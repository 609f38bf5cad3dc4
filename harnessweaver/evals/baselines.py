"""Which cases passed when a suite's results were last accepted."""

import json
from pathlib import Path
from urllib.parse import quote

from pydantic import Field, ValidationError

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.errors import SpecError
from harnessweaver.contract.evals import SuiteResult
from harnessweaver.support.tables import MAX_TABLE_BYTES
from harnessweaver.support.textfiles import display_path, read_text

# Another tool may have written two thirds as 0.6667.
_ROUNDING = 0.00005


class Baseline(Frozen):
    suite: str | None = None
    task: str | None = None
    pass_rate: float = Field(ge=0, le=1)
    # By id, whether the case passed.
    cases: dict[str, bool] | None = None

    def applied_to(self, result: SuiteResult) -> SuiteResult:
        """A case that passed then and fails now fails the suite, whatever its threshold.

        A baseline that lists no cases raises the threshold to its pass rate instead.
        """
        if not self.cases:
            held = result.pass_rate >= self.pass_rate - _ROUNDING
            threshold = result.threshold if held else max(result.threshold, self.pass_rate)
            return result.model_copy(
                update={"threshold": threshold, "passed": result.passed and held}
            )
        lost = tuple(c.id for c in result.cases if not c.passed and self.cases.get(c.id))
        return result.model_copy(update={"regressions": lost, "passed": result.passed and not lost})


def baseline_path(base_dir: Path, task: str, suite: str) -> Path:
    return base_dir / ".harness" / "baselines" / quote(f"{task}.{suite}.json", safe=" ")


def read_baseline(path: Path) -> Baseline | None:
    if not path.exists():
        return None
    try:
        return Baseline.model_validate_json(read_text(path, limit=MAX_TABLE_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise SpecError(
            f"{display_path(path)} is not a baseline ({cause}). Restore it, or write it afresh "
            "with --update-baseline."
        ) from None


def write_baseline(path: Path, result: SuiteResult) -> None:
    cases = {case.id: case.passed for case in result.cases}
    baseline = Baseline(
        suite=result.suite, task=result.task, pass_rate=result.pass_rate, cases=cases
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".tmp")
    unfinished.write_text(json.dumps(baseline.model_dump(), indent=2) + "\n")
    unfinished.replace(path)
