"""Listing, saving and removing the rules of a tenant's draft. Each function checks access."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from django.utils.text import slugify

from dashboard.core.errors import WrongState
from dashboard.governance import profiles
from dashboard.governance.builder.choices import Choices
from dashboard.governance.builder.reading import read_rule
from dashboard.governance.builder.rules import Rule
from dashboard.governance.builder.sentences import sentence_of
from dashboard.governance.builder.splicing import Section, entries_in, spliced
from dashboard.governance.builder.writing import RULES, TOTALS, entry_of, section_of
from dashboard.governance.checks import load_problems, review_of
from dashboard.governance.models import Profile
from dashboard.governance.surroundings import surroundings_of
from dashboard.tenancy.access import Actor
from harnessweaver.contract.base import Json
from harnessweaver.contract.errors import SpecError, ValidationFailed
from harnessweaver.spec.checks.review import Review
from harnessweaver.support.jsonsafe import digest_of
from harnessweaver.support.problems import Problem
from harnessweaver.support.yamlfiles import Document, parse_yaml

PROFILE = Profile.Kind.TENANT.value
_SECTIONS = (RULES, TOTALS)


@dataclass
class Entry:
    """One of the draft's rules or totals. `rule` is None if only the text editor can change it."""

    section: Section
    index: int
    value: Json
    lines: range
    rule: Rule | None
    sentence: str | None
    is_published: bool = False
    findings: Review = field(default_factory=Review)

    @property
    def key(self) -> str:
        """Names the entry by what it says, so a page can't change one that it hasn't shown."""
        return digest_of([list(self.section), self.value])[-16:]


class Draft:
    """The tenant's draft as the builder sees it."""

    def __init__(self, actor: Actor) -> None:
        self.profile = profiles.editable_profile(actor, PROFILE)
        self.choices = Choices.among(surroundings_of(self.profile))
        self.document = _read(self.profile.draft)
        self.entries = self._entries_of(self.document)
        latest = self.profile.latest()
        published = self._entries_of(_read(latest.text if latest else ""))
        in_force, drafted = ({each.key for each in listed} for listed in (published, self.entries))
        for entry in self.entries:
            entry.is_published = entry.key in in_force
        # In force until the draft is published.
        self.dropped = [entry for entry in published if self.document and entry.key not in drafted]

    def _entries_of(self, document: Document | None) -> list[Entry]:
        if document is None:
            return []
        entries = []
        for section in _SECTIONS:
            for index, value in enumerate(entries_in(document.value, section)):
                lines = [n for path, n in document.lines.items() if path[:3] == (*section, index)]
                rule = read_rule(section, value)
                sentence = self.sentence(rule) if rule else None
                if rule and rule.reason == sentence:
                    rule = replace(rule, reason="")
                span = range(min(lines), max(lines) + 1)
                entries.append(Entry(section, index, value, span, rule, sentence))
        return entries

    def sentence(self, rule: Rule) -> str:
        return sentence_of(rule, self.choices.tools.get(rule.tool))

    def find(self, key: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.key == key), None)

    @property
    def other_settings(self) -> list[str]:
        """What else the draft sets, which the builder neither shows nor changes."""
        names = []
        for name, value in ((self.document and self.document.value) or {}).items():
            if name in (RULES[0], TOTALS[0]) and isinstance(value, dict):
                listed = {
                    k for k in value if (name, k) in _SECTIONS and isinstance(value[k], list | None)
                }
                names += [f"{name}.{key}" for key in value if key not in listed]
            elif value and name not in ("apiVersion", "kind", "metadata"):
                names.append(name)
        return names

    def review(self) -> Review:
        """Gives each entry its own findings, and returns those that are about no entry."""
        candidate, rest = profiles.draft_version(self.profile), Review()

        def owner(problem: Problem) -> Review:
            near = [e for e in self.entries if problem.line in e.lines]
            return near[0].findings if len(near) == 1 and problem.file == str(candidate) else rest

        found = review_of(candidate)
        for problem in found.problems:
            owner(problem).problems.append(problem)
        for warning in found.warnings:
            owner(warning).warnings.append(warning)
        return rest

    def text_with(self, rule: Rule, replacing: Entry | None) -> str:
        """Raises ValidationFailed if the text can't be changed safely."""
        if self.document is None:
            raise ValidationFailed("The draft's text can't be read. Mend it under Draft first.")
        # The approver would otherwise read only "Policy rule … matched". A total says its figures.
        reason = rule.reason or ("" if rule.limit else self.sentence(rule))
        kept = replacing.rule.id if replacing and replacing.rule else None
        entry = entry_of(replace(rule, reason=reason, id=kept or self._new_id(rule)))
        text, section = self.profile.draft, section_of(rule)
        if replacing and replacing.section == section:
            return spliced(text, section, replacing.index, entry)
        if replacing:
            text = spliced(text, replacing.section, replacing.index, None)
        return spliced(text, section, None, entry)

    def _new_id(self, rule: Rule) -> str:
        """An id that an app uses too would keep that app from loading, hence the prefix."""
        outcome = "total" if rule.limit else "approval" if rule.asks else "refusal"
        stem = slugify(f"tenant {rule.tool} {outcome}")
        taken = [each.value.get("id") for each in self.entries if isinstance(each.value, dict)]
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in taken)


def save_rule(actor: Actor, rule: Rule, replacing: str | None) -> None:
    """`replacing` is an entry's key. Raises WrongState if that entry has changed since."""

    def change(draft: Draft) -> str:
        entry = _unchanged(draft, replacing) if replacing else None
        # Sending a form twice adds one rule, and saving one that is untouched rewrites nothing.
        alike = [entry] if entry else draft.entries
        if any(each.rule and replace(each.rule, id=None) == rule for each in alike):
            return draft.profile.draft
        return draft.text_with(rule, entry)

    _save(actor, change)


def remove_rule(actor: Actor, key: str) -> None:
    def change(draft: Draft) -> str:
        entry = _unchanged(draft, key)
        return spliced(draft.profile.draft, entry.section, entry.index, None)

    _save(actor, change)


def _save(actor: Actor, change: Callable[[Draft], str]) -> None:
    draft = Draft(actor)
    if len(text := change(draft)) > profiles.LONGEST_DRAFT:
        raise ValidationFailed("The draft would be too long. Remove some rules first.")
    before, after = (profiles.draft_version(draft.profile) for _ in range(2))
    after.text = text
    if (problems := load_problems(after)) and not load_problems(before):
        raise ValidationFailed(" ".join(problem.message for problem in problems))
    profiles.save_draft(actor, PROFILE, text, revision=draft.profile.revision)


def _unchanged(draft: Draft, key: str) -> Entry:
    if (entry := draft.find(key)) is None:
        raise WrongState("This rule has been changed or removed since you opened it.")
    return entry


def _read(text: str) -> Document | None:
    """None unless the text is a mapping, or empty."""
    with suppress(SpecError):
        if isinstance((document := parse_yaml(text, "draft")).value, dict | None):
            return document
    return None
