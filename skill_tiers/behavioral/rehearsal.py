"""Answer for the model in `--rehearse`, from each case's `rehearsal`, so that no key is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from msgspec import to_builtins

from skill_tiers.agents import InstalledSkill
from skill_tiers.agents.rehearsal import NO_SKILL_ANSWER, follow_skill
from skill_tiers.checks.judge.scripted import is_judge_request, make_scripted_judge
from skill_tiers.core.case import Case
from skill_tiers.core.gateway import Reply, Request
from skill_tiers.gateway.providers.endpoints import Caller, Endpoint
from skill_tiers.gateway.scripted import ScriptedModel, call
lazy from skill_tiers.behavioral.model_calls.trial import REPLY_TOOL, ModelRequestSpec

_DEFAULT_ANSWER = "Done."
UNSCRIPTED_ANSWER = "I loaded the skill, but this case has no `rehearsal` for me to act out."


class CaseScript(NamedTuple):
    """What the scripted model does when it receives `prompt`."""

    prompt: str
    skill_names: tuple[str, ...]
    """Of the skill to load. An agent lists a skill by its name or by its directory's."""
    command: str = ""
    answer: str = UNSCRIPTED_ANSWER


def build_case_script(case: Case, skill: InstalledSkill | None) -> CaseScript:
    """Return the script that loads `skill`, if there is one, and follows the case's `rehearsal`."""
    prompt, skill_names = case.prompt.strip(), (skill.name, skill.folder) if skill else ()
    if case.rehearsal is None:
        return CaseScript(prompt, skill_names)
    answer = case.rehearsal.answer or _DEFAULT_ANSWER
    return CaseScript(prompt, skill_names, case.rehearsal.command, answer)


class ScriptedResponder:
    """Replies to agents, the judge and model-only trials from the scripts that were added."""

    def __init__(self) -> None:
        self._scripts: dict[CaseScript, None] = {}
        self._model_requests: list[ModelRequestSpec[Any]] = []
        self._accepted_answers: set[str] = set()
        self._judge = make_scripted_judge(
            lambda _, work: any(answer in work for answer in self._accepted_answers.copy())
        )

    def add_script(self, script: CaseScript) -> None:
        self._scripts[script] = None

    def add_model_request(self, request: ModelRequestSpec[Any]) -> None:
        self._model_requests.append(request)

    def accept_answer(self, case: Case) -> None:
        """Make the judge pass any work that contains the scripted answer of `case`."""
        if case.rehearsal:
            self._accepted_answers.add(build_case_script(case, None).answer)

    @contextmanager
    def replace_endpoints(
        self, endpoints: dict[Caller, Endpoint]
    ) -> Iterator[dict[Caller, Endpoint]]:
        """Start the scripted model, and yield an endpoint of it for each of `endpoints`."""
        with ScriptedModel(self._build_reply) as model:
            yield {caller: model.endpoint(caller.model) for caller in endpoints}

    def _build_reply(self, request: Request) -> str | Reply:
        if is_judge_request(request):
            return self._judge(request)
        if REPLY_TOOL in request.tools:
            # A prompt from which an API key was removed equals none.
            spec = max(self._model_requests, key=lambda each: each.prompt == request.prompt)
            return call(REPLY_TOOL, **to_builtins(spec.rehearsal_reply))
        text = request.text
        candidates = [script for script in self._scripts.copy() if script.prompt in text]
        if not candidates:
            return "This is a rehearsal, and no case has a script for this request."
        user_text = "\n".join(each.text for each in request.messages if each.role == "user")

        def rank_script(script: CaseScript) -> tuple[bool, int, int, bool]:
            """Prefer the prompt that ends last: a skill listing can quote other prompts."""
            end = user_text.rfind(script.prompt) + len(script.prompt)
            is_listed = any(name in text for name in script.skill_names)
            return script.prompt in user_text, end, len(script.prompt), is_listed

        script = max(candidates, key=rank_script)
        for name in script.skill_names:
            reply = follow_skill(request, name, script.command, script.answer)
            if reply != NO_SKILL_ANSWER:
                return reply
        return NO_SKILL_ANSWER
