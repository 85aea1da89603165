"""Parse the ways in which eval files say which skill a prompt should load."""

import re
from dataclasses import dataclass
from typing import Any

from skill_tiers.catalog.evals import grammar
from skill_tiers.catalog.evals.context import EvalFileContext, has_name, strip_namespace
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.skill import Skill

_EXPECTED_SKILL_KEYS = ("expected_skill", "expected_skills")
LABEL_KEYS = frozenset((*grammar.FLAG_KEYS, *_EXPECTED_SKILL_KEYS, "lexical"))

_LABEL_WORDS = {
    **dict.fromkeys(("trigger", "trigger_positive", "should_trigger"), True),
    **dict.fromkeys(("no_trigger", "trigger_negative", "should_not_trigger"), False),
}
_FLAG_KEY = re.compile(
    r"(?i)(?:(?:should|must|expect(?:s|ed)?|skill)[_-]?)+(?P<negation>not?[_-]?)?"
    r"(?:trigger(?:s|ed)?|activat(?:ed?|ion)|fired?|invo(?:ked?|cation))(?:[_-]?skill)?|trigger"
)
"""The keys that harnesses use for a boolean label, such as `expect_trigger`."""
_AMBIGUOUS_KEYS = ("expect", "expected")
_SKILL_NAME = re.compile(r"[\w:./-]+")


@dataclass
class RoutingLabel:
    """What a case says about routing, before its skill is known."""

    flag: bool | None = None
    expected_skills: tuple[str, ...] | None = None
    """The skills that should load; empty for none at all."""
    disallowed_skills: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """The keys outside the grammar that it was read from."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*(self.expected_skills or ()), *self.disallowed_skills)

    @property
    def is_given(self) -> bool:
        return (
            self.flag is not None
            or self.expected_skills is not None
            or bool(self.disallowed_skills)
        )

    def should_trigger(self, skill: Skill, aliases: set[str]) -> bool | None:
        """Return whether the prompt should load `skill`, which the file also calls `aliases`."""
        if self.flag is not None:
            return self.flag
        if self.expected_skills is not None:
            return any(has_name(skill, name) or name in aliases for name in self.expected_skills)
        return False if any(has_name(skill, name) for name in self.disallowed_skills) else None

    def get_competing_skill(self, skill: Skill) -> str | None:
        """Return the name of another skill that should load instead of `skill`, if any."""
        return next(
            (name for name in self.expected_skills or () if not has_name(skill, name)), None
        )


def find_worded_label(entry: dict[str, Any]) -> tuple[str, bool] | None:
    """Return the key and the meaning of a label such as `"expect": "no-trigger"`."""
    for key, value in entry.items():
        is_candidate = isinstance(value, bool) and key not in grammar.FLAG_KEYS
        if is_candidate and (match := _FLAG_KEY.fullmatch(key)):
            return key, value != bool(match["negation"])
    for key in ("type", "trigger", *_AMBIGUOUS_KEYS):
        value = entry.get(key)
        if isinstance(value, str) and (word := value.lower().replace("-", "_")) in _LABEL_WORDS:
            return key, _LABEL_WORDS[word]
    return None


def find_routing_key(entries: list[dict[str, Any]], context: EvalFileContext) -> str | None:
    """Return `expect` or `expected` if its values in `entries` are skill names, not answers."""
    for key in _AMBIGUOUS_KEYS:
        values = [entry[key] for entry in entries if key in entry]
        names = [value for value in values if value is not None]
        are_names = all(isinstance(name, str) and _SKILL_NAME.fullmatch(name) for name in names)
        if are_names and (None in values or any(map(context.has_skill, names))):
            return key
    return None


def get_expected_skills(entry: dict[str, Any], routing_key: str | None) -> tuple[str, ...] | None:
    """Return the skills that `entry` expects to load, or None if it does not say."""
    key = next((key for key in (*_EXPECTED_SKILL_KEYS, routing_key) if key and key in entry), None)
    return parse_skill_names(entry[key]) if key else None


def read_label(
    node: EvalNode, entry: grammar.CaseSchema, routing_key: str | None, list_label: bool | None
) -> RoutingLabel:
    """Return the label of a case. `list_label` is that of the list that holds it, if any."""
    values = node.value
    worded = find_worded_label(values)
    flags = (*(getattr(entry, key) for key in grammar.FLAG_KEYS), worded and worded[1], list_label)
    label = RoutingLabel(
        flag=next((flag for flag in flags if flag is not None), None),
        expected_skills=get_expected_skills(values, routing_key),
        keys=tuple(filter(None, (worded and worded[0], routing_key))),
    )
    if isinstance(values.get("graders"), list):
        _read_graders(node["graders"], label)
    if label.flag is False and isinstance(values.get("owner"), str):
        label.keys, label.expected_skills = (
            (*label.keys, "owner"),
            parse_skill_names(values["owner"]),
        )
    return label


def _read_graders(graders: EvalNode, label: RoutingLabel) -> None:
    """Add each `{type: skill-invocation, config: {required, disallowed}}` to `label`."""
    if all(isinstance(g.value, dict) and g["type"].value == "skill-invocation" for g in graders):
        label.keys += ("graders",)
    for grader in graders:
        match grader.value:
            case {"type": "skill-invocation", "config": dict(config)}:
                label.expected_skills = (
                    parse_skill_names(config.get("required")) or label.expected_skills
                )
                label.disallowed_skills += parse_skill_names(config.get("disallowed"))


def parse_skill_names(value: Any) -> tuple[str, ...]:
    """Return the names in a name or a list of them, without namespaces. `none` names no skill."""
    names = (strip_namespace(str(name)) for name in (value if isinstance(value, list) else [value]))
    return tuple(name for name in names if name.lower() not in ("", "none", "null"))
