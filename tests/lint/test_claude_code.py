"""The rules for Claude Code. test_real_agents.py puts the same samples to the agent itself."""

import pytest

from tests.lint import claude_code_samples as samples


def lint_skill(project, rule, body="Run `convert`.\n", extra=""):
    project.skill("a", body=body, extra=extra)
    project.write(f"skills/a/{samples.SCRIPT_PATH}", samples.SCRIPT).chmod(0o755)
    return [finding["severity"] for finding in project.findings("lint", rule=rule)]


@pytest.mark.parametrize(("text", "is_replaced"), samples.ARGUMENT_SAMPLES)
def test_argument_substitution(project, text, is_replaced):
    assert lint_skill(project, "argument-substitution", text) == ["warning"] * is_replaced


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Fix issue $0.", []), ("It costs $2.", ["warning"]), ("f() { echo $1; }", ["warning"])],
)
def test_argument_substitution_allows_declared_arguments(project, text, expected):
    assert lint_skill(project, "argument-substitution", text, "argument-hint: ISSUE") == expected


@pytest.mark.parametrize(("body", "tools", "loads"), samples.LOAD_SAMPLES)
def test_load_command(project, body, tools, loads):
    extra = samples.format_allowed_tools(tools)
    assert lint_skill(project, "load-command", body, extra) == ["warning"] * (not loads)


@pytest.mark.parametrize(("command", "runs"), [*samples.HOOK_SAMPLES, ("./lint.sh 'open", True)])
def test_hook_command(project, command, runs):
    extra = samples.format_hook(command)
    assert lint_skill(project, "hook-command", extra=extra) == ["error"] * (not runs)


def test_hook_command_resolves_from_plugin_root(project):
    project.write(".claude-plugin/plugin.json", {"name": "kit"})
    for path, expected in (("skills/a/scripts/guard.sh", []), ("scripts/guard.sh", ["warning"])):
        extra = samples.format_hook(f"${{CLAUDE_PLUGIN_ROOT}}/{path}")
        assert lint_skill(project, "hook-command", extra=extra) == expected


@pytest.mark.parametrize(
    "hooks", ["a", "[a]", "{Stop: a}", "{Stop: [a, {hooks: [a, {command: 1}]}]}"]
)
def test_hook_command_skips_malformed_hooks(project, hooks):
    assert lint_skill(project, "hook-command", extra=f"hooks: {hooks}") == []


@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("First invoke the `setup` skill.", True),
        ('Call `Skill("kit:setup")`.', True),
        ("Invoke `/setup`, then continue.", True),
        ("Use the Skill tool to load `setup`.", True),
        ("Tell the user to invoke `/setup`.", False),
        ("Do not invoke the `setup` skill.", False),
        ("Invoke the `visible` skill.", False),
    ],
)
def test_calls_hidden_skill(project, body, is_reported):
    project.skill("setup", extra="disable-model-invocation: true")
    project.skill("visible")
    assert lint_skill(project, "calls-hidden-skill", body) == ["warning"] * is_reported
