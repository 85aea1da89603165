"""Collect the drafts that are kept, and render them as new test files."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.commands.generate.prompt_filter import PromptFilter
from skill_tiers.commands.generate.requests import PromptDrafts, TaskDrafts
from skill_tiers.commands.generate.task_drafts import JsonObject, convert_task_draft
from skill_tiers.commands.init.files import NewFile, get_default_test_directory, render_script_test
from skill_tiers.core.case import Case
from skill_tiers.core.formatting import format_count, truncate_line
from skill_tiers.core.results.generations import DroppedDraft
from skill_tiers.core.skill import Skill
from skill_tiers.core.text import escape_surrogates
from skill_tiers.documents import read_source

MODEL_WRITTEN_TAG = "model-written"
SIBLING_TAG = "from-sibling"
MAX_PROMPTS_PER_SIBLING = 3
MAX_DRAFTS_PER_LIST = 50

type DescribedFile = tuple[NewFile, str]
"""A file, and a summary of what it holds."""


@dataclass
class DraftSuite:
    catalog: Catalog
    skill: Skill
    script_names: Sequence[str]
    dropped: list[DroppedDraft] = field(default_factory=list)
    _trigger_cases: list[JsonObject] = field(default_factory=list)
    _task_cases: list[JsonObject] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A task may have the prompt of a trigger case, so each kind has its own filter.
        self._trigger_filter, self._task_filter = PromptFilter(self.skill), PromptFilter(self.skill)
        for case in self.catalog.tests.get_cases(self.skill):
            if case.should_trigger is not None:
                self._trigger_filter.add_prompt(case.prompt, is_positive=case.should_trigger)
            if not case.trigger_only:
                self._task_filter.add_prompt(case.prompt, is_positive=True)

    @cached_property
    def directory(self) -> Path:
        """The skill's own test directory, or else where `init` would create one."""
        directories = self.catalog.tests.list_test_directories(self.skill)
        parents = [path.parent for path in self.catalog.tests.list_eval_files(self.skill)]
        own = (parent for parent in parents if parent in directories)
        return next(own, None) or get_default_test_directory(self.skill, self.catalog)

    def add_sibling_prompts(self, sibling: Skill, cases: Sequence[Case]) -> None:
        """Add the first prompts of `sibling` as near-misses."""
        for case in cases[:MAX_PROMPTS_PER_SIBLING]:
            if self._accept_prompt(self._trigger_filter, case.prompt, is_positive=False):
                label = {"should_trigger": False, "expected_skill": sibling.name}
                self._trigger_cases.append({"prompt": case.prompt, **label, "tags": [SIBLING_TAG]})

    def add_reply(self, reply: PromptDrafts | TaskDrafts) -> None:
        tags = {"tags": [MODEL_WRITTEN_TAG]}
        if isinstance(reply, TaskDrafts):
            for draft in reply.cases[:MAX_DRAFTS_PER_LIST]:
                if self._accept_prompt(self._task_filter, draft.prompt.strip(), is_positive=True):
                    case, dropped = convert_task_draft(draft, self.script_names)
                    self._task_cases += [case | tags] if case else []
                    for each in dropped:
                        self._record_dropped(each)
            return
        for is_positive, prompts in ((True, reply.positives), (False, reply.near_misses)):
            for prompt in map(str.strip, prompts[:MAX_DRAFTS_PER_LIST]):
                if self._accept_prompt(self._trigger_filter, prompt, is_positive=is_positive):
                    self._trigger_cases.append(
                        {"prompt": prompt, "should_trigger": is_positive} | tags
                    )

    def render_files(self, model: str | None) -> Iterator[DescribedFile]:
        """Yield the files to create, each at a path that is not in use."""
        used_paths = set[Path]()

        def reserve_path(stem: str, separator: str, suffix: str) -> Path:
            names = (f"{stem}{f'{separator}{n}' * (n > 1)}{suffix}" for n in count(1))
            paths = (self.directory / name for name in names)
            path = next(p for p in paths if not (p in used_paths or os.path.lexists(p)))
            used_paths.add(path)
            return path

        if cases := self._trigger_cases:
            positive_count = sum(case["should_trigger"] for case in cases)
            near_misses = format_count(len(cases) - positive_count, "near-miss", "near-misses")
            text = self._render_cases("cases", "prompt", cases, model)
            summary = f"{format_count(positive_count, 'positive')}, {near_misses}"
            yield NewFile(reserve_path("triggers", "-", ".json"), text), summary
        if cases := self._task_cases:
            text = self._render_cases("evals", "task", cases, model)
            yield (
                NewFile(reserve_path("evals", "-", ".json"), text),
                format_count(len(cases), "task"),
            )
        for name in self._list_untested_scripts():
            stem = "test_" + re.sub(r"\W", "_", Path(name).stem, flags=re.ASCII)
            file = NewFile(reserve_path(stem, "_", ".py"), render_script_test(name))
            yield file, f"a stub for {name}, which fails until its TODO is replaced"

    def _accept_prompt(
        self, prompt_filter: PromptFilter, prompt: str, *, is_positive: bool
    ) -> bool:
        if reason := prompt_filter.find_rejection(prompt, is_positive=is_positive):
            self._record_dropped(DroppedDraft("prompt", prompt, reason))
        else:
            prompt_filter.add_prompt(prompt, is_positive=is_positive)
        return not reason

    def _record_dropped(self, draft: DroppedDraft) -> None:
        text, reason = (
            escape_surrogates(truncate_line(t, 300)) for t in (draft.text, draft.reason)
        )
        self.dropped.append(DroppedDraft(draft.kind, text, reason))

    def _render_cases(
        self, list_key: str, id_prefix: str, cases: Iterable[JsonObject], model: str | None
    ) -> str:
        """Return an eval file. Its ids are new, so that no existing case gets a prefix."""
        used_ids = {case.id for case in self.catalog.tests.get_cases(self.skill)}
        ids = (each for n in count(1) if (each := f"{id_prefix}-{n}") not in used_ids)
        origin = f"Cases tagged {MODEL_WRITTEN_TAG} are by {model}. " if model else ""
        document = {
            "skill_name": self.skill.name,
            "description": f"Generated by `skill-tiers generate`. {origin}Review them before use.",
            list_key: [{"id": next(ids), **case} for case in cases],
        }
        return escape_surrogates(json.dumps(document, ensure_ascii=False, indent=2)) + "\n"

    def _list_untested_scripts(self) -> list[str]:
        """Return the bundled scripts that no test file names or imports."""
        paths = self.catalog.tests.list_scripts(self.skill)
        text = "\n".join(read_source(path, errors="replace").text for path in paths)

        def is_mentioned(script: Path) -> bool:
            name, stem = re.escape(script.name), re.escape(script.stem)
            return bool(re.search(rf"(?<![\w-]){name}\b|\b(?:import|from) [\w.]*\b{stem}\b", text))

        return [name for name in self.script_names if not is_mentioned(Path(name))]
