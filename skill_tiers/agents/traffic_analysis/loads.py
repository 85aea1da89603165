"""Detect which skills' bodies were sent to the model.

A call to a skill tool is not enough: it can fail, or load a built-in skill of the same name. A
load is a message that contains the body, and that either was requested or is unique to the skill.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from skill_tiers.agents.installed import InstalledSkill
from skill_tiers.agents.placement import get_name_variants, get_skill_directory
from skill_tiers.agents.task import Task
from skill_tiers.agents.traffic_analysis.fragments import (
    MIN_DISTINCTIVE_CHARS,
    contains_most_fragments,
    count_characters,
    get_leading_fragments,
)
from skill_tiers.core.gateway import Exchange, Request
from skill_tiers.core.transcript import ToolCall
from skill_tiers.settings.agents import AgentDefinition


class SkillLoadDetector:
    def __init__(self, task: Task, agent: AgentDefinition) -> None:
        self._task = task
        self._agent = agent
        self._exchange_count = 0
        self._seen_messages: set[tuple[str, ...]] = set()
        self._requested_built_ins: dict[str, None] = {}
        self.input_messages: dict[str, None] = {}
        """Every message that was sent to the model, in order."""
        self.skills: dict[str, None] = {}

    def read_exchanges(self, exchanges: Sequence[Exchange]) -> None:
        """Process those of `exchanges` that were added since the last call."""
        unread = exchanges[self._exchange_count :]
        self._exchange_count += len(unread)
        for request in (exchange.request for exchange in unread):
            for text, calls, is_initial in _iter_input_messages(request):
                key = (text, *(call.tool_call_id + repr(call.arguments) for call in calls))
                if key in self._seen_messages:
                    continue
                self._seen_messages.add(key)
                self.input_messages[text] = None
                self._record_built_ins(calls)
                if is_initial and request.subagent:  # A skill can ask to run in a subagent.
                    calls = self._get_skill_tool_calls(exchanges)
                self._read_message(text, calls, self._task.forced_skill if is_initial else None)

    @property
    def built_ins(self) -> list[str]:
        """The built-in skills that the model requested, unless an installed one was loaded."""
        return [name for name in self._requested_built_ins if name not in self.skills]

    def _read_message(
        self, text: str, calls: list[ToolCall], forced: InstalledSkill | None
    ) -> None:
        for skill in self._task.skills:
            if skill.full_name in self.skills or not contains_most_fragments(
                text, get_leading_fragments(skill.body)
            ):
                continue
            is_requested = skill is forced or self._is_skill_requested(skill, calls)
            if is_requested or self._has_unique_text(skill, text):
                self.skills[skill.full_name] = None

    def _get_skill_tool_calls(self, exchanges: Iterable[Exchange]) -> list[ToolCall]:
        calls = (call for each in exchanges if each.reply for call in each.reply.tool_calls)
        return [call for call in calls if call.function_name == self._agent.skill_tool]

    def _record_built_ins(self, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            for name in self._agent.built_in_skills:
                if self._is_load_call(call, name) or self._reads_built_in(call, name):
                    self._requested_built_ins[name] = None

    def _is_skill_requested(self, skill: InstalledSkill, calls: Iterable[ToolCall]) -> bool:
        names = {*get_name_variants(skill, self._agent), skill.name, skill.folder}
        directory = "/".join(get_skill_directory(skill, self._agent).split("/")[-2:])
        # A skill with an empty body is loaded only by its name or its SKILL.md path.
        path = re.escape(directory) + (r"(?![\w.-])" if skill.body.strip() else "/SKILL.md")
        return any(
            any(self._is_load_call(call, name) for name in names)
            or re.search(path, _serialize_arguments(call))
            for call in calls
        )

    def _has_unique_text(self, skill: InstalledSkill, text: str) -> bool:
        if skill.name in self._agent.built_in_skills:
            return False  # It may be a copy of the built-in.
        others = [other.body for other in self._task.skills if other is not skill]
        unique = get_leading_fragments(skill.body, excluded_texts=[*self._known_texts, *others])
        if count_characters(unique) >= MIN_DISTINCTIVE_CHARS:
            return contains_most_fragments(text, unique)
        name_line = rf"name: *[\"']?{re.escape(skill.name)}(?![\w-])"
        return bool(re.search(name_line, text)) and not any(
            re.search(name_line, known) for known in self._known_texts
        )

    def _is_load_call(self, call: ToolCall, name: str) -> bool:
        is_load = call.function_name == self._agent.skill_tool
        return is_load and any(value in (name, f"/{name}") for value in call.arguments.values())

    def _reads_built_in(self, call: ToolCall, name: str) -> bool:
        text = "" if self._agent.skill_tool else _serialize_arguments(call)
        return f"/{name}/SKILL.md" in text and f"{self._agent.skills_folder}/{name}/" not in text

    @cached_property
    def _known_texts(self) -> list[str]:
        return [*get_case_texts(self._task), *(skill.description for skill in self._task.skills)]


def get_case_texts(task: Task) -> list[str]:
    """Return the texts that `task` gives the agent in every arm."""
    return [
        *task.prompts,
        *task.setup,
        *(mock.value for tool in task.tools for mock in tool.returns),
        *(file.content.decode(errors="ignore") for file in task.workspace.values()),
    ]


def _iter_input_messages(request: Request) -> Iterator[tuple[str, list[ToolCall], bool]]:
    """Yield each non-assistant message, the calls it answers, and whether it precedes any reply."""
    calls: list[ToolCall] = []
    previous, is_initial = "", True
    for message in request.messages:
        if message.role == "assistant":
            calls = [*(calls if previous == "assistant" else ()), *message.tool_calls]
            is_initial = False
        else:
            answered = [call for call in calls if call.tool_call_id == message.tool_call_id]
            yield message.text, answered or calls, is_initial and message.role != "system"
        previous = message.role


def _serialize_arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)
