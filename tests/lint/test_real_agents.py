"""Check what lint says about agents against the pinned agents and the `skills` installer."""

import pytest

from skill_tiers.agents import InstalledSkill
from skill_tiers.core.sandbox import FileData, Layout, Package
from skill_tiers.gateway.scripted import call, in_turn
from skill_tiers.lint.frontmatter_defects import INSTALLER
from skill_tiers.lint.listing_budgets import LISTING_BUDGETS
from skill_tiers.lint.rules.installation import OMITTED_FILE_NAME
from skill_tiers.settings.agents import AgentDefinition
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS
from tests.agents.running import make_skill, make_task, run_scripted_agent
from tests.lint import claude_code_samples as samples
from tests.lint.frontmatter_samples import DESCRIPTION, SAMPLES, build_sample_file, predict_defects
from tests.sandboxing import create_provider, require_node

pytestmark = pytest.mark.integration

INSTALLER_PACKAGE = Package("skills", "1.12.2")


def assert_lint_predicts(project, reader, actual):
    """Assert that `actual` maps each sample to the outcome that lint predicts for `reader`."""
    expected = {}
    for name, defect in predict_defects(project).items():
        expected[name] = "listed"
        if defect and reader in defect.dropped_by:
            expected[name] = "dropped"
        elif defect and reader in defect.misread_by:
            expected[name] = "misread"
        elif defect and defect.is_lower_bound:
            expected[name] = actual[name]
    assert actual == expected


def run_installer(files):
    """Install the skills in the repository `files`, and return the installed paths."""
    provider = create_provider("bubblewrap")
    require_node(INSTALLER_PACKAGE)
    provider.prepare(INSTALLER_PACKAGE)
    home = {f"repository/skills/{name}": FileData(content) for name, content in files.items()}
    with provider.start(Layout(home=home, package=INSTALLER_PACKAGE)) as sandbox:
        command = ["skills", "add", f"{sandbox.home}/repository", "-y", "-s", "*", "-a", "codex"]
        result = sandbox.run(command, timeout=120, env={"DISABLE_TELEMETRY": "1"})
        assert result.exit_code == 0, result.stdout + result.stderr
        return {
            name.removeprefix(".agents/skills/"): file.content
            for name, file in sandbox.snapshot().files.items()
        }


@pytest.mark.parametrize("agent", SHIPPED_AGENTS)
def test_agent_treats_frontmatter_as_lint_predicts(project, agent):
    files = {name: build_sample_file(name) for name in SAMPLES}
    skills = tuple(
        InstalledSkill.from_files(name, {file_name: FileData(content)})
        for name, (file_name, content) in files.items()
    )
    result, _ = run_scripted_agent(agent, make_task(skills=skills), in_turn("Done."), "bubblewrap")
    assert result.failure is None
    definition, actual = SHIPPED_AGENTS[agent], {}
    for skill in skills:
        entry = result.listings[skill.name]
        description = skill.description or DESCRIPTION
        is_whole = entry.shown == description
        actual[skill.name] = (
            "listed" if is_whole or not definition.lists_descriptions else "misread"
        )
        if not entry.listed:
            actual[skill.name] = "dropped"
    assert_lint_predicts(project, agent, actual)


def test_installer_treats_frontmatter_as_lint_predicts(project):
    files = {name: build_sample_file(name) for name in SAMPLES}
    installed = run_installer({f"{name}/{file}": data for name, (file, data) in files.items()})
    actual = {
        name: "listed" if content in installed.values() else "dropped"
        for name, (_, content) in files.items()
    }
    assert_lint_predicts(project, INSTALLER, actual)


def test_installer_omits_metadata_json():
    names = [OMITTED_FILE_NAME, f"data/{OMITTED_FILE_NAME}", "README.md", "data/zones.json"]
    files = {f"valid/{name}": b"{}" for name in names}
    installed = run_installer(files | {"valid/SKILL.md": build_sample_file("valid")[1]})
    assert [name for name in names if f"valid/{name}" not in installed] == names[:2]


@pytest.mark.parametrize("agent", LISTING_BUDGETS)
def test_listing_budget_is_within_five_percent(agent):
    budget = LISTING_BUDGETS[agent]
    skill_count = max(budget.max_chars // 600, 2)
    for scale, fits in ((0.95, True), (1.05, False)):
        entry_chars = int(budget.max_chars * scale / skill_count) - budget.entry_overhead_chars
        skills = tuple(
            make_skill(f"s{index:03}", "x" * (entry_chars - len("s000")))
            for index in range(skill_count)
        )
        result, _ = run_scripted_agent(
            agent, make_task(skills=skills), in_turn("Done."), "bubblewrap"
        )
        assert result.failure is None
        assert all(entry.status == "whole" for entry in result.listings.values()) is fits


def invoke_skills(bodies_and_extras, *later_calls):
    """Have Claude Code, in its default permission mode, load each skill with seven arguments.

    Returns the run's result, and the text of its last request.
    """
    files = {samples.SCRIPT_PATH: FileData(samples.SCRIPT, executable=True)}
    skills = tuple(
        make_skill(f"s{index}", body=f"{body}\nLoaded sample {index}.\n", extra=extra, files=files)
        for index, (body, extra) in enumerate(bodies_and_extras)
    )
    calls = [call("Skill", skill=skill.name, args="WORD " * 7) for skill in skills]
    command = ("claude", "--print", "--permission-mode=default", "--allowedTools=Skill")
    result, requests = run_scripted_agent(
        "claude",
        make_task(skills=skills),
        in_turn(*calls, *later_calls, "Done."),
        "bubblewrap",
        claude=AgentDefinition(command=command),
    )
    assert result.failure is None
    return result, "\n".join(requests[-1].strings)


def test_claude_code_substitutes_arguments_as_lint_predicts():
    body = "".join(f"Sample: {text}\n" for text, _ in samples.ARGUMENT_SAMPLES)
    _, request_text = invoke_skills([(body, "")])
    actual = ["WORD" in line for line in request_text.split("\n") if line.startswith("Sample: ")]
    assert actual == [is_replaced for _, is_replaced in samples.ARGUMENT_SAMPLES]


def test_claude_code_runs_load_commands_as_lint_predicts():
    _, request_text = invoke_skills(
        (body, samples.format_allowed_tools(tools)) for body, tools, _ in samples.LOAD_SAMPLES
    )
    assert [
        (body, tools, f"Loaded sample {index}." in request_text)
        for index, (body, tools, _) in enumerate(samples.LOAD_SAMPLES)
    ] == samples.LOAD_SAMPLES


def test_claude_code_runs_hooks_as_lint_predicts():
    commands = [command for command, _ in samples.HOOK_SAMPLES]
    result, _ = invoke_skills(
        [("", samples.format_hook(f"{command} {index}")) for index, command in enumerate(commands)],
        call("Bash", command="ls"),
    )
    assert [
        (command, f"ran-{index}" in result.produced) for index, command in enumerate(commands)
    ] == samples.HOOK_SAMPLES


def test_claude_code_reads_keys_as_lint_predicts():
    hide = "disable-model-invocation: true\n"
    result, request_text = invoke_skills(
        [("", hide), ("", f"# --- Claude Code\n{hide}"), ("", "disallowedTools: Bash\n")],
        call("Bash", command="ls"),
    )
    assert [f"Loaded sample {index}." in request_text for index in range(3)] == [False, True, True]
    assert "denied" in result.transcript.tool_calls[-1].result
