"""Format a trial as plain text for people to read. Programs read `trial.json`."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.core.text import escape_control_characters
from skill_tiers.core.transcript import Step
from skill_tiers.core.verdict import Verdict
from skill_tiers.store.records import Execution


def format_transcript(execution: Execution, verdicts: Sequence[Verdict] = ()) -> str:
    """Return the result, `verdicts` and every step of `execution`, with nothing truncated.

    Recorded text is indented, so it cannot pass for a heading. System prompts come last.
    """
    transcript = execution.transcript
    summary = {
        "error": execution.error and f"{execution.stage}: {execution.error}",
        "model": transcript.model_name,
        "skills loaded": ", ".join(transcript.skills_loaded) or "none",
        "usage": f"{format_usage(transcript.final_metrics)}, {transcript.seconds:.1f} s",
        "files in outputs/": ", ".join(execution.outputs),
    }
    steps = sorted(transcript.steps, key=lambda step: step.source == "system")
    blocks = [
        ("trial", "\n".join(f"{name}: {value}" for name, value in summary.items() if value)),
        *(
            (f"check {verdict.status}", f"{verdict.text}\n{verdict.evidence}")
            for verdict in verdicts
        ),
        *(block for step in steps for block in _iter_step_blocks(step)),
    ]
    text = "\n".join(
        f"[{heading}]\n{textwrap.indent(body.rstrip(), '    ')}\n" for heading, body in blocks
    )
    return escape_control_characters(text.replace("\r\n", "\n"))


def _iter_step_blocks(step: Step) -> Iterator[tuple[str, str]]:
    """Yield a heading and a body for the message of `step`, and each tool call and result."""
    prefix = "subagent: " if step.subagent else ""
    if step.message:
        yield f"{prefix}{step.source}{', truncated' if step.truncated else ''}", step.message
    for call in step.tool_calls:
        arguments = (
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in call.arguments.items()
        )
        yield f"{prefix}tool call", "\n".join([call.function_name, *arguments])
        yield f"{prefix}tool result", "(not recorded)" if call.result is None else call.result
