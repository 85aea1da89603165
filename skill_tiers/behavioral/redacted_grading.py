"""Regrade a trial that was stored with secrets redacted, without changing a verdict by that.

An unchanged check keeps the verdict that it gave on the original. A new or changed check is graded
on the redacted copy, and is errored if the original could give another verdict.
"""

import re
from collections.abc import Callable

from msgspec import structs

from skill_tiers.behavioral.trial import Rubric
from skill_tiers.core.case import JUDGED, Check
from skill_tiers.core.json_values import iter_json_scalars
from skill_tiers.core.sandbox import Files
from skill_tiers.core.verdict import Verdict
from skill_tiers.store.records import Grading, TrialArtifacts
from skill_tiers.store.redaction import (
    MASK_PATTERN,
    SecretRedactor,
    iter_strings,
    map_strings,
    redact_text,
)

_UNDECIDABLE_EVIDENCE = (
    "this check is new or changed, and its verdict can depend on a secret that was redacted from "
    "the stored trial. Run `behavioral` again."
)
_MIN_SECRET_CHARS = 12
_WORD_WITH_DIGIT_PATTERN = re.compile(r"(?=[^\s\"'=:]*\d)[^\s\"'=:]{3,}")


def grade_redacted_trial(
    rubric: Rubric,
    artifacts: TrialArtifacts,
    previous: Grading | None,
    fixtures: Files,
    grade_trial: Callable[[Rubric, TrialArtifacts], Grading],
) -> Grading:
    """Return the verdicts of `rubric` on the redacted `artifacts`.

    `previous` is the stored grading, and `fixtures` are the files that the workspace started with.
    """
    verdicts = _get_unchanged_verdicts(rubric, previous)
    artifacts = _restore_fixtures(artifacts, fixtures)
    pending = {
        check_hash: check
        for check_hash, check in zip(rubric.check_hashes, rubric.case.checks, strict=True)
        if check_hash not in verdicts and not _can_read_secret(check, artifacts)
    }

    def grade_checks(checks: dict[str, Check], variant: TrialArtifacts) -> Grading:
        case = structs.replace(rubric.case, checks=tuple(checks.values()))
        return grade_trial(structs.replace(rubric, case=case, check_hashes=(*checks,)), variant)

    grading = grade_checks(pending, artifacts)
    verdicts |= zip(pending, grading.verdicts, strict=True)
    # A pattern can match a secret and not its mask, which shows once the mask looks like a secret.
    patterns = {key: check for key, check in pending.items() if not _is_opaque(check)}
    filled_verdicts = grade_checks(patterns, _fill_masks(artifacts)).verdicts
    for check_hash, filled_verdict in zip(patterns, filled_verdicts, strict=True):
        if filled_verdict.status != verdicts[check_hash].status:
            del verdicts[check_hash]
    if previous and not grading.judge_url:
        grading = structs.replace(grading, usage=previous.usage, judge_url=previous.judge_url)
    return structs.replace(
        grading,
        check_hashes=rubric.check_hashes,
        verdicts=tuple(
            verdicts.get(key) or Verdict(check.text, "errored", _UNDECIDABLE_EVIDENCE, check.kind)
            for key, check in zip(rubric.check_hashes, rubric.case.checks, strict=True)
        ),
    )


def _get_unchanged_verdicts(rubric: Rubric, previous: Grading | None) -> dict[str, Verdict]:
    """Return, by check hash, the verdicts of `previous` that are not errored."""
    if previous is None:
        return {}
    hashes = rubric.check_hashes if previous.rubric_hash == rubric.hash else previous.check_hashes
    pairs = zip(hashes, previous.verdicts, strict=False)
    return {check_hash: verdict for check_hash, verdict in pairs if verdict.status != "errored"}


def _restore_fixtures(artifacts: TrialArtifacts, fixtures: Files) -> TrialArtifacts:
    """Return `artifacts` with the original of each redacted fixture that the agent left as is."""
    execution, redactor = artifacts.execution, SecretRedactor()
    restored = {
        path: fixtures[path]
        for path in execution.redacted_files
        if path in fixtures
        and path not in execution.produced
        and redactor.redact_file(fixtures[path]) == artifacts.workspace.get(path)
    }
    remaining = tuple(path for path in execution.redacted_files if path not in restored)
    execution = structs.replace(execution, redacted_files=remaining)
    return TrialArtifacts(execution, {**artifacts.workspace, **restored})


def _is_opaque(check: Check) -> bool:
    """Return whether `check` is a model or a program, whose arguments do not say what it reads."""
    return check.kind in (JUDGED, "python", "verifier")


def _can_read_secret(check: Check, artifacts: TrialArtifacts) -> bool:
    """Return whether `check` is opaque and can read redacted text, or can name a redacted value."""
    execution = artifacts.execution
    if _is_opaque(check):
        reads_only_files = check.kind == "verifier" and not check.args.get("answer_on_stdin")
        return bool(execution.redacted_files) if reads_only_files else execution.is_redacted
    texts = [
        artifacts.workspace[path].content.decode(errors="replace")
        for path in execution.redacted_files
        if path in artifacts.workspace
    ]
    texts += iter_strings(execution.transcript)
    text = "\n".join([*texts, *artifacts.workspace])
    mask_lengths = set(map(len, MASK_PATTERN.findall(text)))
    arguments = [value for value in iter_json_scalars(check.args) if isinstance(value, str)]
    return execution.is_redacted and any(
        redact_text(argument) != argument
        or any(
            word not in text and (len(word) >= _MIN_SECRET_CHARS or len(word) in mask_lengths)
            for word in _WORD_WITH_DIGIT_PATTERN.findall(argument)
        )
        for argument in arguments
    )


def _fill_masks(artifacts: TrialArtifacts) -> TrialArtifacts:
    """Return `artifacts` with each mask replaced by zeros, which most token formats allow."""

    def fill_text(text: str) -> str:
        return MASK_PATTERN.sub(lambda mask: "0" * len(mask[0]), text)

    execution, workspace = artifacts.execution, dict(artifacts.workspace)
    for path in workspace.keys() & execution.redacted_files:
        content = fill_text(workspace[path].content.decode("latin-1")).encode("latin-1")
        workspace[path] = structs.replace(workspace[path], content=content)
    if execution.is_transcript_redacted:
        transcript = map_strings(execution.transcript, fill_text)
        execution = structs.replace(execution, transcript=transcript)
    return TrialArtifacts(execution, workspace)
