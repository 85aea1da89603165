"""The results of task trials: each skill's failed trials, then its arms side by side."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from skill_tiers.core.errors import Outcome
from skill_tiers.core.formatting import format_count, format_list, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.comparisons import Advice, ArmTotals, Comparison
from skill_tiers.core.results.trials import WITH_SKILL, Iteration, Refinement, TrialResult
from skill_tiers.core.results.usage_formatting import format_cost, format_tokens, format_usage
from skill_tiers.core.transcript import Usage
from skill_tiers.reporters.text.style import TerminalStyle

MAX_ADVICE_PER_KIND = 3
MAX_EVIDENCE_CHARS = 300


def render_iterations(report: Report, style: TerminalStyle) -> Iterator[str]:
    trials, comparisons = defaultdict(list), defaultdict(list)
    for trial in report.trials:
        trials[trial.skill].append(trial)
    for comparison in report.comparisons:
        comparisons[comparison.skill].append(comparison)
    previous = {(row.skill, row.agent): row.summary for row in report.iteration_comparisons}
    for iteration in report.iterations:
        yield from _render_heading(iteration, style)
        gated_arms = {gate.arm for each in comparisons[iteration.skill] for gate in each.gates}
        yield from _render_failed_trials(trials[iteration.skill], {WITH_SKILL, *gated_arms}, style)
        for comparison in comparisons[iteration.skill]:
            yield from _render_comparison(
                comparison, previous.get((comparison.skill, comparison.agent)), style
            )
        yield from _render_agent_ranking(comparisons[iteration.skill], style)
        if iteration.judge_agreement:
            yield from ("", f"  {style.plain(iteration.judge_agreement.summary)}")
        yield ""
    if report.trials:
        yield style.plain(_format_spending(report))


def _render_heading(iteration: Iteration, style: TerminalStyle) -> Iterator[str]:
    yield f"{style.bold(iteration.skill)}  {style.dim(iteration.folder)}"
    yield from (f"  {style.yellow(note)}" for note in iteration.notes)


def _render_failed_trials(
    trials: Sequence[TrialResult], gated_arms: set[str], style: TerminalStyle
) -> Iterator[str]:
    """Yield the errored trials, and the failed ones of `gated_arms`. Duplicates are folded."""
    similar_trials = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: trial.status == "errored"):
        if style.verbose and trial.status != "passed":
            yield from ("", *_render_trial(trial, style))
        elif trial.status == "errored" or (trial.status == "failed" and trial.arm in gated_arms):
            similar_trials[_get_failure_key(trial)].append(trial)
    for first, *others in similar_trials.values():
        yield from ("", *_render_trial(first, style))
        if others:
            noun = "error" if first.status == "errored" else "failure"
            names = format_list((f"{t.case} {t.arm} #{t.repeat}" for t in others), max_items=4)
            yield f"    {style.dim(f'The same {noun} in {len(others):,} more: case {names}')}"


def _get_failure_key(trial: TrialResult) -> Hashable:
    """Return a key that is equal for trials that failed or errored in the same way."""
    if trial.status == "errored":
        return trial.error
    failed = tuple(verdict for verdict in trial.checks if verdict.status != "passed")
    return trial.case, trial.agent, trial.arm, trial.skill_loaded, failed, trial.notes


def _render_trial(trial: TrialResult, style: TerminalStyle) -> Iterator[str]:
    def format_evidence(text: str) -> str:
        return style.plain(text if style.verbose else truncate_line(text, MAX_EVIDENCE_CHARS))

    colorize = style.red if trial.status == "failed" else style.yellow
    name = f"case {trial.case}, {trial.agent}, {trial.arm} #{trial.repeat}"
    title = f"  {colorize(trial.status)} {style.bold(name)}"
    if trial.checks:
        loaded = "the skill was loaded" if trial.skill_loaded else "the skill was not loaded"
        # The totals count loads only among graded trials.
        yield title if trial.status == "errored" else f"{title} {style.dim(f'({loaded})')}"
    else:
        yield title
        yield f"    {style.plain(f'{trial.stage}: {trial.error}')}"
    for verdict in trial.checks:
        if verdict.status != "passed":
            yield f"    {style.plain(f'{verdict.status}: {verdict.text}')}"
            yield f"      {format_evidence(f'| {verdict.evidence}')}"
    yield from (f"    {style.yellow(f'note: {note}')}" for note in trial.notes)
    if trial.refinement:
        yield f"    {style.cyan(_format_refinement(trial.refinement))}"
    yield f"    {style.dim(trial.transcript_file or trial.folder)}"


def _format_refinement(best: Refinement) -> str:
    passed = sum(verdict.status == "passed" for verdict in best.checks)
    return (
        f"refined, and not scored: fix-{best.attempt}, the best of "
        f"{format_count(best.attempts, 'attempt')}, "
        f"passed {passed} of {format_count(len(best.checks), 'check')}"
    )


def _render_comparison(
    comparison: Comparison, previous_summary: str | None, style: TerminalStyle
) -> Iterator[str]:
    yield ""
    yield f"  {style.bold(comparison.agent)}"
    yield from style.render_table(
        (_format_arm_row(arm, style) for arm in comparison.arms), indent="    "
    )
    yield from (f"    {style.plain(delta.summary)}" for delta in comparison.deltas)
    if previous_summary:
        yield f"    {style.plain(previous_summary)}"
    for gate in comparison.gates:
        is_shown = style.verbose or gate.kind in ("skill", "delta")
        if is_shown and gate.outcome is Outcome.PASSED:  # The others are findings.
            yield f"    {style.green(f'{gate.outcome}: {gate.message}')}"
    yield from (f"    {style.dim(line)}" for line in _format_advice(comparison.advice, style))


def _format_arm_row(arm: ArmTotals, style: TerminalStyle) -> list[str]:
    cells = [
        arm.arm,
        f"loaded {arm.loaded.count}/{arm.loaded.total}",
        f"passed {arm.passed}",
        format_count(arm.errors, "error"),
        format_tokens(arm.usage),
        format_cost(arm.usage),
        f"{arm.seconds:,.1f} s",
        f"{arm.reused:,} reused" if arm.reused else "",
    ]
    return list(map(style.plain, cells))


def _format_advice(advice: Sequence[Advice], style: TerminalStyle) -> Iterator[str]:
    messages_by_kind = defaultdict(list)
    for item in advice:
        messages_by_kind[item.kind].append(item.message)
    for messages in messages_by_kind.values():
        limit = len(messages) if style.verbose else MAX_ADVICE_PER_KIND
        yield from (f"advice: {message}" for message in messages[:limit])
        if hidden_count := len(messages[limit:]):
            yield f"advice: and {hidden_count:,} more like it, which --verbose shows"


def _render_agent_ranking(comparisons: Sequence[Comparison], style: TerminalStyle) -> Iterator[str]:
    """Yield the agents that the skill helps most and least, if they differ."""
    most, least = (
        format_list(each.agent for each in comparisons if each.helped == end)
        for end in ("most", "least")
    )
    if most:
        yield ""
        yield f"  {style.plain(f'It helps {most} most, and {least} least.')}"


def _format_spending(report: Report) -> str:
    """Return the tokens and cost of the live trials that were not reused."""
    live = {iteration.skill for iteration in report.iterations if iteration.model == "live"}
    if not live:
        return "Nothing was spent: the tokens and costs above are scripted or recorded."
    new_trials = [trial for trial in report.trials if trial.skill in live and not trial.reused]
    usages_by_role = {
        "agents": [trial.usage for trial in new_trials],
        "judge": [trial.judge_usage for trial in new_trials],
        "refining": [trial.refinement.usage for trial in new_trials if trial.refinement],
    }
    totals = {name: sum(usages, Usage()) for name, usages in usages_by_role.items()}
    parts = [f"{name} {format_usage(u)}" for name, u in totals.items() if u != Usage()]
    exclusion = ", excluding reused ones," if any(trial.reused for trial in report.trials) else ""
    return f"These trials{exclusion} used: {'; '.join(parts) or 'nothing'}"
