"""Record a real model's answers once, and play them back offline."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from harnessweaver.contract.base import Frozen
from harnessweaver.contract.envelope import Envelope
from harnessweaver.contract.errors import ProviderError, SpecError
from harnessweaver.contract.models import ModelRequest, ModelResponse
from harnessweaver.contract.ports import ModelProvider, offline
from harnessweaver.support.jsonsafe import digest_of, to_json
from harnessweaver.support.textfiles import read_text

RECORD_ENV = "HARNESSWEAVER_RECORD"
_MAX_BYTES = 64 * 1_048_576


class _Tape(Frozen):
    format: Literal[1] = 1
    # The answers to each request, by its digest, in the order they were given.
    answers: dict[str, list[ModelResponse]] = {}


class Cassette:
    """A model provider backed by a JSON file, which holds answers and no prompts.

    `auto` records if HARNESSWEAVER_RECORD=1, or if there is a `provider` and no file yet; else it
    replays. Given to `harness_for_test` without a provider, it records from the spec's own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        provider: ModelProvider | None = None,
        *,
        mode: Literal["auto", "record", "replay"] = "auto",
    ) -> None:
        if mode not in ("auto", "record", "replay"):
            raise ValueError(f"{mode!r} is not a mode. Use auto, record or replay.")
        self.path = Path(path)
        self.provider = provider
        self.requests: list[ModelRequest] = []
        first_use = provider is not None and not self.path.exists()
        wanted = first_use or os.environ.get(RECORD_ENV) == "1"
        self.recording = mode == "record" or (mode == "auto" and wanted)
        self._tape = _Tape() if self.recording else self._read()
        self._played: Counter[str] = Counter()

    async def generate(self, request: ModelRequest, env: Envelope) -> ModelResponse:
        self.requests.append(request)
        digest = digest_of(to_json(request.model_dump(exclude={"stream", "metadata"})))
        if self.recording:
            return await self._record(digest, request, env)
        answers = self._tape.answers.get(digest, [])
        if self._played[digest] >= len(answers):
            raise ProviderError(
                f"The cassette {self.path} has no answer for model call {len(self.requests)}: "
                f"its messages, tools or settings changed. Record again with {RECORD_ENV}=1."
            )
        self._played[digest] += 1
        return answers[self._played[digest] - 1]

    async def _record(self, digest: str, request: ModelRequest, env: Envelope) -> ModelResponse:
        if self.provider is None:
            raise ProviderError(f"The cassette {self.path} needs a provider to record from.")
        # Recording needs the network, so the test harness's offline mode is lifted for this call.
        # HARNESSWEAVER_TEST_MODE=1 still prevents it.
        token = offline.set(False)
        try:
            response = await self.provider.generate(request, env)
        finally:
            offline.reset(token)
        self._tape.answers.setdefault(digest, []).append(response)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(to_json(self._tape), indent=2) + "\n", encoding="utf-8")
        return response

    def _read(self) -> _Tape:
        if not self.path.exists():
            raise SpecError(f"There is no cassette {self.path}. Record it with {RECORD_ENV}=1.")
        try:
            return _Tape.model_validate_json(read_text(self.path, limit=_MAX_BYTES))
        except ValidationError:
            raise SpecError(
                f"{self.path} is not a cassette. Record it again with {RECORD_ENV}=1."
            ) from None
