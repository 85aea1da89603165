"""`generate`: draft a skill's tests from its siblings' prompts, its scripts and a model."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from skill_tiers import trigger
from skill_tiers.behavioral.model_calls.batch import ModelCallBatch, run_model_calls
from skill_tiers.behavioral.planning.plan import build_skill_entry
from skill_tiers.catalog import Catalog
from skill_tiers.commands.generate.requests import build_draft_requests
from skill_tiers.commands.generate.suite import DraftSuite
from skill_tiers.commands.skill_arguments import load_single_skill
from skill_tiers.core.errors import InvalidFileError, Outcome
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.output_files import validate_project_file
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.generations import GeneratedFile, Generation
from skill_tiers.core.results.usage_formatting import format_usage
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.core.transcript import Usage
from skill_tiers.rules import Rule, build_finding
from skill_tiers.scripts.coverage import list_bundled_scripts
from skill_tiers.settings import Settings

COMMAND = "generate"
MAX_SIBLINGS = 3

_NOT_MEASURED = Rule(COMMAND, "not-measured", Severity.ERROR, "")


def run(_: Catalog, settings: Settings) -> Report:
    catalog, skill = load_single_skill(COMMAND, settings)
    if skill.parse_error:
        raise InvalidFileError(skill.parse_error)
    behavioral = settings.behavioral
    # The config's model is for `behavioral`, and must not make this command spend unasked.
    model = behavioral.model if "--model" in settings.flags else None
    script_names = [
        format_path(path, skill.folder) for path in list_bundled_scripts(catalog, skill)
    ]
    suite = DraftSuite(catalog, skill, script_names)
    validate_project_file(suite.directory / "triggers.json", settings.root)
    siblings = [each for each in trigger.rank_siblings(catalog, skill) if each.similarity > 0]
    for sibling in islice((each for each in siblings if each.positives), MAX_SIBLINGS):
        suite.add_sibling_prompts(sibling.skill, sibling.positives)

    batch: ModelCallBatch[Any] | None = None
    if model:
        nearest = [each.skill for each in siblings[:MAX_SIBLINGS]]
        requests = build_draft_requests(skill, script_names, nearest, settings.generate)
        lines = [
            ("skill", skill.name),
            ("writes", f"to {format_path(suite.directory, settings.root)}"),
        ]
        batch = run_model_calls(COMMAND, requests, model, settings, lines)
    results = batch.results if batch else []
    for result in results:
        if result.reply:
            suite.add_reply(result.reply)

    files, is_written = list(suite.render_files(model)), False
    if not (behavioral.dry_run or behavioral.rehearse):
        for file, _summary in files:
            file.path.parent.mkdir(parents=True, exist_ok=True)
            with file.path.open("xb") as stream:
                stream.write(file.text.encode())
        is_written = True
    entry = build_skill_entry(skill, settings.root)
    generation = Generation(
        skill=entry.name,
        skill_path=entry.path,
        model=model,
        written=is_written,
        files=tuple(GeneratedFile(format_path(f.path, settings.root), text) for f, text in files),
        dropped=tuple(suite.dropped),
        usage=sum((result.usage for result in results), Usage()),
    )
    findings = list(_iter_failures(batch, skill, settings)) if batch else []
    outcome = Outcome.ERRORED if findings else Outcome.PASSED
    tier = TierResult(COMMAND, _format_summary(generation), outcome, is_written and bool(files))
    return Report(tiers=[tier], skills=[entry], findings=findings, generations=[generation])


def _iter_failures(
    batch: ModelCallBatch[Any], skill: Skill, settings: Settings
) -> Iterator[Finding]:
    """Yield a finding if any call of `batch` has no reply."""
    failures = [result for result in batch.results if result.reply is None]
    if failures:
        cause = failures[0].error or str(batch.stop_error)
        calls = format_count(len(batch.results), "model call")
        problem = Problem(
            Location(skill.source.path),
            f"{len(failures):,} of {calls} gave no drafts: {cause}",
            "The other drafts are kept. With --resume, only the failed calls are sent again.",
        )
        yield build_finding(_NOT_MEASURED, problem, settings.rule_config, skill.name)


def _format_summary(generation: Generation) -> str:
    verb = "wrote" if generation.written else "a real run would write"
    parts = [
        f"{verb} {format_count(len(generation.files), 'file')}",
        f"{format_count(len(generation.dropped), 'draft')} dropped" * bool(generation.dropped),
        format_usage(generation.usage) if generation.usage.tokens else "",
        "" if generation.model else "--model also drafts positives and tasks",
    ]
    return ", ".join(filter(None, parts))
