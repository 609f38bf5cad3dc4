"""Turns a recorded run into an eval case that carries its recording, with every value redacted."""

import io
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harnessweaver.contract.base import Json, JsonObject
from harnessweaver.contract.durable import JournalEntry
from harnessweaver.contract.threads import Seen, StoredThread
from harnessweaver.engine.controls.redaction import redact
from harnessweaver.engine.lifecycle.runtime import Runtime
from harnessweaver.engine.lifecycle.sampling import sample_of
from harnessweaver.engine.lifecycle.threads import SEEN_AT_START
from harnessweaver.engine.state import recorded_totals
from harnessweaver.engine.state.placeholders import ROW_KIND, Placeholders, entries_in
from harnessweaver.engine.state.recording import SEAL
from harnessweaver.evals.comparison import decisions
from harnessweaver.evals.replay import Recording
from harnessweaver.spec import EffectiveSpec
from harnessweaver.support.jsonsafe import to_json
from harnessweaver.support.textfiles import display_path

_HEADING = """\
# Saved from a recorded run. Secrets and the personal data that the guards know are redacted;
# names and other free text are not, so read it before you share it.
#
# List this file under `evals` in the spec, or run: {command}
# The case expects what happened. To expect something else, change its graders and `expect`,
# and change or delete `decisions`.
"""
# These serve only to resume a run.
_UNUSED_KINDS = (
    SEAL,
    "output",
    "decision",
    "remembered",
    "intent",
    "unstarted",
    "child_started",
    "child_ended",
    "submitted",
    "failed",
    "together",
    "separate",
    "retired",
    "afresh",
    "begun",
    "reopening",
    "reopened",
    SEEN_AT_START,
)
# These hold fingerprints and figures, which redaction could only spoil.
_WITHOUT_TEXT = ("guard", recorded_totals.KIND)
_PLAIN = re.compile(r"[A-Za-z][ -~]*")


async def case_from(runtime: Runtime, recording: Recording, file_name: str = "FILE") -> str:
    """A dataset of one case, as YAML. Its heading says how to run it from `file_name`."""
    record, result = recording.run.record, recording.result
    env = record.envelope
    spec = await runtime.spec_for(record.tenant)
    plan = await runtime.plan_for(record.tenant, record.task if record.task in spec.tasks else None)
    thread = recording.thread
    entries = [*_placeholder_rows(thread), *_needed_rows(recording.journal)]
    labels = Seen(labels=env.labels).joined(thread.seen).labels.model_dump(exclude_defaults=True)
    content = to_json(
        {
            "principal": env.principal.model_dump(exclude_defaults=True),
            "attributes": env.attributes,
            "end_user": env.end_user,
            "history": [message for turn in thread.history for message in turn.messages],
            "input": record.input,
            "expect": result.output,
            "decisions": decisions(result),
            "values": [_shareable(entry) for entry in entries],
        }
    )
    known = Placeholders(entries_in(entries), lambda entry: None)
    clean = await redact(await known.conceal(content), plan.redactors, env)
    # A digest is of the text before redaction: it would match nothing, and confirm a guess at it.
    lines = _lines(entries, clean["values"], with_digests=clean == content)
    code = sample_of(spec, result, None).error_code
    status = {"status": result.status.value, "code": code} if code else result.status.value
    case = {
        "id": record.run_id,
        "tenant": record.tenant,
        "principal": clean["principal"],
        **{name: clean[name] for name in ("attributes", "end_user", "history") if clean[name]},
        **({"labels": to_json(labels)} if labels else {}),
        "at": record.created_at.isoformat(),
        "input": clean["input"],
        **({"expect": clean["expect"]} if result.ok else {}),
        "graders": [{"status": status}, *(["exact"] if result.ok else [])],
        "decisions": clean["decisions"],
        "recording": lines,
    }
    heading = _HEADING.format(command=_command(runtime.spec, file_name))
    return heading + _as_yaml({"suite": record.run_id, "task": record.task, "cases": [case]})


def _command(spec: EffectiveSpec, file_name: str) -> str:
    """It names the spec, which need not be the harness.yaml of the current folder."""
    path = [display_path(spec.path)] if spec.path else []
    env = ["--env", spec.env] if spec.env else []
    command = shlex.join(["harnessweaver", "eval", "run", *path, *env, "--dataset", file_name])
    # A line break in a name would end the comment that this stands in.
    return " ".join(command.splitlines())


def _placeholder_rows(thread: StoredThread) -> Iterator[JournalEntry]:
    """A case has no thread, so it holds the thread's placeholders as a lone run holds its own."""
    for number, entry in enumerate(each for each in thread.placeholders if each.value):
        yield JournalEntry(f"{ROW_KIND}:thread{number}", ROW_KIND, "", entry._asdict())


def _needed_rows(journal: Sequence[JournalEntry]) -> Iterator[JournalEntry]:
    """A call's origin is on its first row, so it moves to the first one that is kept."""
    origins = {row.place.partition(":")[0]: row.origin for row in journal if row.origin}
    for row in journal:
        if row.kind not in _UNUSED_KINDS:
            yield replace(row, origin=origins.pop(row.place.partition(":")[0], ""))


def _shareable(entry: JournalEntry) -> Json:
    if entry.kind in ("model", "aside"):
        # A vendor's own data, such as thinking blocks, is opaque to the redactors.
        return {key: value for key, value in entry.value.items() if key != "extensions"}
    if entry.kind == ROW_KIND:
        # The case's tools are not run, so any value will do that is unlike the others.
        return {**entry.value, "value": f"the value of {entry.value['placeholder'][1:-1]}"}
    return None if entry.kind in _WITHOUT_TEXT else entry.value


def _lines(
    entries: Sequence[JournalEntry], values: Sequence[Json], *, with_digests: bool
) -> list[JsonObject]:
    return [
        {
            "place": entry.place,
            "kind": entry.kind,
            **({"digest": entry.digest} if with_digests and entry.digest else {}),
            **({"origin": entry.origin} if entry.origin else {}),
            "value": to_json(entry.value) if entry.kind in _WITHOUT_TEXT else value,
        }
        for entry, value in zip(entries, values, strict=True)
    ]


def _as_yaml(value: JsonObject) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    def represent_text(representer: Any, text: str) -> Any:
        # Only double quotes keep every character as it is, and "1_000" from being a number.
        style = None if _PLAIN.fullmatch(text) else '"'
        return representer.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    class Representer(SafeRepresenter):
        yaml_representers = SafeRepresenter.yaml_representers | {str: represent_text}

    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # Folding a long line can change the white space in it.
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, text)
    return text.getvalue()
