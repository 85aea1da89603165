"""Send all of a trial's LLM-judged checks in one request, and retry rejected verdicts once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import BinaryContent, UserContent

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.judge.check_text import find_referenced_attachments
from skill_tiers.checks.judge.inputs import JudgeInput, build_judge_input
from skill_tiers.checks.judge.quotes import QuoteVerifier
from skill_tiers.checks.judge.reply import NO_VERDICT_REASON, parse_reply
from skill_tiers.checks.judge.request import (
    INSTRUCTIONS,
    VERDICT_TOOL,
    build_prompt,
    build_reply_schema,
)
from skill_tiers.checks.work import Work
from skill_tiers.core.case import Case, Check
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import format_list
from skill_tiers.gateway.models import RequestRejectedError
from skill_tiers.gateway.structured import ReplyTool, StructuredModel, StructuredReply

MAX_ATTEMPTS = 2

type JudgeResults = dict[str, CheckResult | Unmeasured]
"""By check id."""


def ask_judge(
    model: StructuredModel, work: Work, checks: Sequence[Check], params: Mapping[str, Any]
) -> list[CheckResult | Unmeasured]:
    """Return the judge's result, or an error, for each of `checks`, in order."""
    checks_by_id = {f"c{number}": check for number, check in enumerate(checks, 1)}
    results = _JudgeClient(model, work.case, params).judge_checks(
        checks_by_id, build_judge_input(work, checks)
    )
    return [results[check_id] for check_id in checks_by_id]


@dataclass(frozen=True)
class _JudgeClient:
    model: StructuredModel
    case: Case
    params: Mapping[str, Any]

    def judge_checks(self, pending: Mapping[str, Check], judge_input: JudgeInput) -> JudgeResults:
        """Request verdicts for `pending`, in at most `MAX_ATTEMPTS` requests."""
        verifier = QuoteVerifier(judge_input)
        results: JudgeResults = {}
        rejections: dict[str, str] = {}
        for _ in range(MAX_ATTEMPTS):
            if not pending:
                break
            try:
                text = build_prompt(self.case, pending, judge_input, rejections)
                reply = send_judge_request(self.model, text, pending, judge_input, self.params)
            except Unmeasured as error:
                if isinstance(error, RequestRejectedError) and judge_input.attachments:
                    return results | self._judge_text_only(pending, judge_input, error)
                return results | dict.fromkeys(pending, Unmeasured(f"the judge failed: {error}"))
            parsed = parse_reply(reply.texts, pending, verifier)
            results |= {
                check_id: result
                for check_id, result in parsed.items()
                if isinstance(result, CheckResult)
            }
            rejections = {
                check_id: reason for check_id, reason in parsed.items() if isinstance(reason, str)
            }
            pending = {check_id: pending[check_id] for check_id in rejections}
        for check_id, reason in rejections.items():
            cause = f": {reply.describe()}" if reason == NO_VERDICT_REASON else ""
            results[check_id] = Unmeasured(f"the judge was asked twice, and {reason}{cause}")
        return results

    def _judge_text_only(
        self, checks: Mapping[str, Check], judge_input: JudgeInput, rejection: RequestRejectedError
    ) -> JudgeResults:
        """Retry without attachments. A check that refers to one is errored."""
        names = [attachment.name for attachment in judge_input.attachments]
        attachment_error = Unmeasured(
            f"the judge could not be shown {format_list(names)}: {rejection}",
            "Choose a --judge that takes pictures and PDFs.",
        )
        text_checks = {
            check_id: each
            for check_id, each in checks.items()
            if not find_referenced_attachments(each, names)
        }
        results = self.judge_checks(text_checks, judge_input.remove_attachments())
        note = f"(Judged without {format_list(names)}, which the judge could not be shown.)"
        for check_id, result in results.items():
            if isinstance(result, CheckResult):
                results[check_id] = CheckResult(result.passed, f"{result.evidence} {note}")
        return dict.fromkeys(checks, attachment_error) | results


def send_judge_request(
    model: StructuredModel,
    text: str,
    checks: Mapping[str, Check],
    judge_input: JudgeInput,
    params: Mapping[str, Any],
) -> StructuredReply:
    """Send `text` to the judge, with the attachments of `judge_input`."""
    content: list[UserContent] = [text]
    for attachment in judge_input.attachments:
        content.append(f"Part of the agent's work, attached: {attachment.name}")
        content.append(BinaryContent(attachment.content, media_type=attachment.media_type))
    schema = build_reply_schema(checks, judge_input)
    bounded_schema = build_reply_schema(checks, judge_input, is_bounded=True)
    tool = ReplyTool(VERDICT_TOOL, "Submit the verdicts.", schema, bounded_schema)
    question = content if judge_input.attachments else text
    return model.request_reply(INSTRUCTIONS, question, tool, params)
