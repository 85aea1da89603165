"""Run each check of a case, and convert its result or exception to a verdict."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

from skill_tiers.checks.custom import run_python_check
from skill_tiers.checks.grader import CHECKS, CheckResult, MissingArtifactError
from skill_tiers.checks.judge.voting import combine_votes
from skill_tiers.checks.work import Work
from skill_tiers.core.case import JUDGED, Case, Check, InputFile
from skill_tiers.core.check_kinds import CHECK_DEFINITIONS, PYTHON, VERIFIER, get_referenced_paths
from skill_tiers.core.errors import SkillTiersError, Unmeasured
from skill_tiers.core.regexes import InvalidPatternError
from skill_tiers.core.sandbox import FileData, Files, SandboxProvider, Snapshot
from skill_tiers.core.text import escape_surrogates
from skill_tiers.core.transcript import Transcript
from skill_tiers.core.verdict import Status, Verdict
lazy from skill_tiers.checks.judge.client import ask_judge
lazy from skill_tiers.checks.kinds.verifier import run_verifier
lazy from skill_tiers.gateway.structured import StructuredModel

log = logging.getLogger(__name__)

MAX_EVIDENCE_CHARS = 2000


def grade_work(
    work: Work,
    *,
    judges: Mapping[str, Callable[[], StructuredModel]] = {},
    judge_params: Mapping[str, Any] = {},
    sandbox: SandboxProvider | None = None,
    verifier_files: Callable[[Sequence[InputFile]], Files] | None = None,
) -> tuple[Verdict, ...]:
    """Return a verdict for each check of `work.case`, in order. An error affects only its check."""
    judged_verdicts = iter(
        _run_judged_checks(work, judges, {**judge_params, **work.case.judge_params})
    )

    def run_check(check: Check) -> CheckResult:
        if check.kind == VERIFIER:
            if sandbox is None or verifier_files is None:
                raise Unmeasured("there is no sandbox for the verifier")
            command, timeout = check.args["command"], check.args.get("timeout")
            stdin = work.answer if check.args.get("answer_on_stdin") else ""
            files = verifier_files(check.files)
            return run_verifier(
                work, sandbox, files, command, timeout, stdin.encode(errors="replace")
            )
        if check.kind == PYTHON:
            return run_python_check(work, **check.args)
        return _run_builtin_function(work, check)

    return tuple(
        next(judged_verdicts) if check.kind == JUDGED else _build_verdict(check, run_check)
        for check in work.case.checks
    )


def needs_judge(case: Case) -> bool:
    return any(check.kind == JUDGED for check in case.checks)


def needs_sandbox(case: Case) -> bool:
    return any(check.kind == VERIFIER for check in case.checks)


def find_vacuous_checks(case: Case) -> tuple[str, ...]:
    """Return the text of each check that an agent passes by doing nothing.

    Verifiers, Python checks and checks on a file's content are not evaluated.
    """
    fixtures = Snapshot({file.path: FileData(b"") for file in case.files})
    empty_work = Work(case=case, transcript=Transcript(), snapshot=fixtures)

    def is_vacuous(check: Check) -> bool:
        if check.kind == JUDGED:
            return bool(check.args.get("absent"))
        if not CHECK_DEFINITIONS[check.kind].is_builtin_function:
            return False
        if get_referenced_paths(check.args) and check.kind != "file_exists":
            return False
        return _build_verdict(check, partial(_run_builtin_function, empty_work)).status == "passed"

    return tuple(check.text for check in case.checks if is_vacuous(check))


def _run_builtin_function(work: Work, check: Check) -> CheckResult:
    return cast(CheckResult, CHECKS[check.kind](work, **check.args))


def _run_judged_checks(
    work: Work, judges: Mapping[str, Callable[[], StructuredModel]], params: Mapping[str, Any]
) -> list[Verdict]:
    """Return the verdict of `judges` on each LLM-judged check, in order."""

    def build_verdict(check: Check, result: CheckResult | Unmeasured) -> Verdict:
        def get_result(_: Check) -> CheckResult:
            if isinstance(result, Unmeasured):
                raise result
            return result

        return _build_verdict(check, get_result)

    checks = [check for check in work.case.checks if check.kind == JUDGED]
    if not (judges and checks):
        return [build_verdict(check, Unmeasured("there is no judge")) for check in checks]
    results = {name: ask_judge(get(), work, checks, params) for name, get in judges.items()}
    return [
        combine_votes({name: build_verdict(check, own[index]) for name, own in results.items()})
        for index, check in enumerate(checks)
    ]


def _build_verdict(check: Check, run_check: Callable[[Check], CheckResult]) -> Verdict:
    status: Status = "errored"
    try:
        passed, evidence = run_check(check)
        status = "passed" if passed else "failed"
    except MissingArtifactError as error:
        status, evidence = "failed", str(error)
    except SkillTiersError as error:
        evidence = ". ".join(filter(None, [error.message, error.help]))
    except InvalidPatternError as error:
        evidence = str(error)
    except (Exception, SystemExit) as error:  # A project's Python check can raise anything.
        log.debug("the check %r raised", check.text, exc_info=True)
        evidence = f"the check raised {type(error).__name__}: {error}"
    evidence = escape_surrogates(evidence[:MAX_EVIDENCE_CHARS])
    return Verdict(check.text, status, evidence, check.kind, check.share)
