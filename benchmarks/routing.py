"""The routing stages on 20 intents of CLINC150: accuracy, and the time of one decision."""

import asyncio
import json
import random
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from harnessweaver.contract.base import JsonObject
from harnessweaver.evals.routes import try_stages
from harnessweaver.evals.thresholds import Trial, best_score, score_at
from harnessweaver.spec import spec_from_mapping

INTENTS = Path(__file__).parents[2] / "shared" / "data" / "intents"
STAGES: dict[str, JsonObject] = {
    "lexical": {"use": "lexical"},
    "semantic, semantic.hashing": {"use": "semantic"},
    "semantic, onnx.embedder": {"use": "semantic", "encoder": "onnx.embedder"},
}


async def trials_of(stage: JsonObject, folder: Path = INTENTS) -> list[Trial]:
    routes = folder / "routes.json"
    router = {
        "options": list(json.loads(routes.read_bytes())),
        "cascade": [{**stage, "file": str(routes)}],
    }
    spec = spec_from_mapping({"routing": {"intent": router}})
    return await try_stages(
        spec, "intent", spec.routing["intent"].cascade, folder / "queries.jsonl"
    )


def held_out_accuracy(trials: Sequence[Trial], splits: int = 100) -> float:
    """The threshold is tuned on a random half of the rows and scored on the other."""
    chance, half, scores = random.Random(0), len(trials) // 2, []
    for _ in range(splits):
        rows = chance.sample(trials, len(trials))
        scores.append(score_at(rows[half:], best_score(rows[:half]).threshold).accuracy)
    return statistics.mean(scores)


def main() -> None:
    if not INTENTS.exists():
        raise SystemExit("../shared/data/intents is absent.")
    for name, stage in STAGES.items():
        asyncio.run(trials_of(stage))  # Loads the model.
        started = time.perf_counter()
        trials = asyncio.run(trials_of(stage))
        each = (time.perf_counter() - started) / len(trials) * 1000
        best = best_score(trials)
        print(
            f"{name}: {best.accuracy:.1%} at threshold {best.threshold} "
            f"(in scope {best.in_scope_accuracy:.1%}, "
            f"out of scope {best.out_of_scope_accuracy:.1%}), "
            f"{held_out_accuracy(trials):.1%} held out; {each:.2f} ms a query, set-up included"
        )


if __name__ == "__main__":
    main()
