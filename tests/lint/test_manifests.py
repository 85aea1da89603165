import codecs
from contextlib import closing

import pytest

from skill_tiers.agents import resolve_agent
from skill_tiers.core.sandbox import FileData, Layout
from skill_tiers.sandboxes import select_provider
from skill_tiers.settings import load_settings
from tests.sandboxing import get_sandbox_flags

CLAUDE = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
CODEX = ".codex-plugin/plugin.json"
CODEX_MARKETPLACE = ".agents/plugins/marketplace.json"
HOOKS = "hooks/hooks.json"
OPTION = {"type": "string", "title": "A", "description": "A."}
GEMINI = "gemini-extension.json"
OPENAI = "skills/a/agents/openai.yaml"
RULES = ("manifest-*", "marketplace-*", "plugin-*", "codex-*", "hidden-from-*")
SELECT = [f"--select={rule}" for rule in RULES]


def make_plugin(**fields):
    return {CLAUDE: {"name": "depot", **fields}}


def make_hook(command):
    hook = {"type": "command", "command": command}
    return make_plugin() | {HOOKS: {"hooks": {"Stop": [{"hooks": [hook]}]}}}


def make_marketplace(**entry):
    entries = [{"name": "depot", "source": "./", **entry}]
    return {MARKETPLACE: {"name": "store", "owner": {"name": "Team"}, "plugins": entries}}


def make_codex_marketplace(**entry):
    entries = [{"name": "depot", "source": {"source": "local", "path": "./"}, **entry}]
    return {CODEX: {"name": "depot"}, CODEX_MARKETPLACE: {"name": "store", "plugins": entries}}


def lint_files(project, files, *arguments):
    project.skill("a")
    for name, content in files.items():
        project.write(name, content)
    findings = project.findings("lint", *SELECT, *arguments)
    return [(finding["rule"], finding["severity"]) for finding in findings]


CLAUDE_ERRORS = [
    ({CLAUDE: '{"name": "depot",}'}, "manifest-invalid"),
    ({CLAUDE: []}, "manifest-invalid"),
    ({CLAUDE: {}}, "manifest-invalid"),
    (make_plugin(author="Team"), "manifest-invalid"),
    (make_plugin(version=1), "manifest-invalid"),
    (make_plugin(repository={"url": "x"}), "manifest-invalid"),
    (make_plugin(skills=[{"path": "./skills/a"}]), "manifest-invalid"),
    (make_plugin(homepage="example"), "manifest-invalid"),
    (make_plugin(mcpServers={"a": {"url": "https://example.invalid"}}), "plugin-config-invalid"),
    (make_plugin(mcpServers={"a": {"type": "web", "url": "x"}}), "plugin-config-invalid"),
    (make_plugin(userConfig={"a": OPTION | {"label": "A"}}), "manifest-invalid"),
    (make_plugin(userConfig={"a-b": OPTION}), "manifest-invalid"),
    (
        make_plugin() | {HOOKS: {"hooks": {"PreToolUse": [{"command": "x"}]}}},
        "plugin-config-invalid",
    ),
    (make_plugin(name="my depot"), "manifest-name"),
    (make_plugin(name="claude-depot"), "manifest-name"),
    (make_plugin(skills="skills"), "manifest-path"),
    (make_plugin(skills=["./skills/gone"]), "manifest-path"),
    (make_plugin(skills=["./skills/a/SKILL.md"]), "manifest-path"),
    (make_plugin(skills=["./skills/../skills"]), "manifest-path"),
    (make_plugin(agents="./skills"), "manifest-path"),
    (make_plugin() | {"hooks/hooks.json": {"Stop": []}}, "plugin-config-invalid"),
    (make_plugin() | {".mcp.json": "{"}, "plugin-config-invalid"),
    (make_plugin() | {".mcp.json": {"mcpServers": {"a": {}}}}, "plugin-config-invalid"),
    ({MARKETPLACE: {"name": "store", "plugins": []}}, "manifest-invalid"),
    (make_marketplace(name="a:b"), "manifest-name"),
    (make_marketplace(source="skills"), "marketplace-source"),
    (make_marketplace(source="./../x"), "marketplace-source"),
    (make_marketplace(source={"source": "github"}), "marketplace-source"),
    (make_marketplace(source={"source": "local", "path": "./"}), "marketplace-source"),
    (
        make_marketplace(source={"source": "github", "repo": "a/b", "sha": "1"}),
        "marketplace-source",
    ),
    (make_plugin() | make_marketplace(strict=False, skills=["./skills"]), "marketplace-conflict"),
]
CLAUDE_VALID = [
    make_plugin(userConfig={"a": OPTION | {"sensitive": True}}),
    make_plugin(mcpServers={"a": {"type": "streamable-http", "url": "https://example.invalid"}}),
    make_hook("sh ${CLAUDE_PLUGIN_ROOT}/run.sh") | {"run.sh": "true"},
    make_plugin(skills=["./skills/a", "."], colour="red", author={"name": "Team"}),
    make_plugin() | {".mcp.json": {"a": {"type": "http", "url": "https://example.invalid"}}},
    make_plugin(name="declaude") | {"hooks/hooks.json": {"hooks": {}}},
    make_marketplace(strict=False, skills=["./skills/a"]),
    make_marketplace(source={"source": "github", "repo": "a/b"}, skills=["./elsewhere"]),
    {CLAUDE: codecs.BOM_UTF8 + b'{\r\n"name": "depot"\r\n}'},
]


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        *CLAUDE_ERRORS,
        (make_hook("sh ${CLAUDE_PLUGIN_ROOT}/gone.sh"), "plugin-script-missing"),
        (make_marketplace(source="./gone"), "marketplace-source"),
        (make_marketplace(source="./\0"), "marketplace-source"),
        (make_marketplace(skills=["./skills/gone"]), "manifest-path"),
        (make_marketplace(skills=["./a\0/b"]), "manifest-path"),
        ({CODEX: {"name": "depot", "keywords": "a"}}, "manifest-invalid"),
        ({CODEX: {"name": "depot", "skills": "./gone"}}, "manifest-path"),
        (make_codex_marketplace(policy={"installation": "yes"}), "manifest-invalid"),
        (make_codex_marketplace(name="other"), "marketplace-conflict"),
        (make_codex_marketplace(source="./skills"), "marketplace-conflict"),
        ({GEMINI: {"name": "depot"}}, "manifest-invalid"),
        ({GEMINI: {"name": "a_b", "version": "1"}}, "manifest-name"),
        ({GEMINI: {"name": "a", "version": "1", "contextFileName": "X.md"}}, "manifest-path"),
        ({OPENAI: "interface: [\n"}, "codex-metadata-invalid"),
        ({OPENAI: "policy: {allow_implicit_invocation: 'false'}"}, "codex-metadata-invalid"),
    ],
)
def test_manifest_defect_is_one_error(project, files, rule):
    assert lint_files(project, files) == [(rule, "error")]


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        (make_plugin(version="1") | make_marketplace(version="2"), "marketplace-conflict"),
        ({CODEX: {"name": "depot", "interface": {"logo": "./gone.png"}}}, "manifest-path"),
        (make_hook("node ${CLAUDE_PLUGIN_ROOT}/dist/a.js"), "plugin-script-missing"),
        (make_plugin() | {HOOKS: {"hooks": {"Stop": [{"command": "x"}]}}}, "plugin-config-invalid"),
        (
            {CODEX: {"name": "depot"}, "build/gemini-extension.json": {"name": "a"}},
            "manifest-invalid",
        ),
        ({OPENAI: "interface: {icon_small: ./gone.png}"}, "codex-metadata-invalid"),
        ({OPENAI: "allow_implicit_invocation: false"}, "codex-metadata-invalid"),
        ({OPENAI: "policy: {allow_implicit_invocation: false}"}, "hidden-from-one-agent"),
    ],
)
def test_defect_that_does_not_block_installation_is_a_warning(project, files, rule):
    assert lint_files(project, files) == [(rule, "warning")]


@pytest.mark.parametrize(
    "files",
    [
        *CLAUDE_VALID,
        make_codex_marketplace(),
        {GEMINI: {"name": "depot", "version": "1"}},
        {"plugin.json": "{ another tool's file"},
        {f"tests/fixtures/broken/{CLAUDE}": "{"},
        {OPENAI: "interface: {display_name: 5}\npolicy: {allow_implicit_invocation: true}"},
    ],
)
def test_valid_manifest_has_no_finding(project, files):
    assert lint_files(project, files) == []


def test_manifest_is_linted_as_a_path_argument(project):
    assert lint_files(project, {CLAUDE: {}}, CLAUDE) == [("manifest-invalid", "error")]


def test_path_argument_leaves_out_other_plugins(project):
    assert lint_files(project, {f"plugins/other/{CLAUDE}": {}}, "skills/a") == []


@pytest.mark.integration
def test_claude_plugin_validate_agrees_with_lint(project):
    cases = [*(files for files, _ in CLAUDE_ERRORS), *CLAUDE_VALID]
    project.skill("a")
    workspace = {
        f"{index:02}/{name}": FileData(project.write("buffer", content).read_bytes())
        for index, files in enumerate(cases)
        for name, content in {**files, "skills/a/SKILL.md": "---\ndescription: A.\n---\nA."}.items()
    }
    settings = load_settings(get_sandbox_flags("bubblewrap"), project.root, project.root)
    package = resolve_agent("claude", settings, scripted=True).package
    script = 'for each in *; do claude plugin validate "$each" >/dev/null; echo $?; done'
    with (
        closing(select_provider(settings)) as provider,
        provider.start(Layout(workspace=workspace, package=package)) as sandbox,
    ):
        exit_codes = sandbox.run(["sh", "-c", script], timeout=300).stdout.split()
    assert exit_codes == ["1"] * len(CLAUDE_ERRORS) + ["0"] * len(CLAUDE_VALID)


@pytest.mark.parametrize(
    ("schema_host", "expected"),
    [("agent-plugins.org", [("manifest-invalid", "error")]), ("example.invalid", [])],
)
def test_broken_plugin_json_is_reported_if_it_names_the_schema(project, schema_host, expected):
    text = f'{{"$schema": "https://{schema_host}/plugin.json", "name": "depot",}}'
    assert lint_files(project, {"plugin.json": text}) == expected


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        ({CLAUDE: '{"name": "old", "name": "depot"}'}, "manifest-invalid"),
        (make_plugin() | {HOOKS: '{"hooks": {"Stop": [], "Stop": []}}'}, "plugin-config-invalid"),
        (
            make_plugin() | {".mcp.json": {"mcpServers": [{"command": "a"}]}},
            "plugin-config-invalid",
        ),
        (make_plugin() | {".mcp.json": [{"command": "a"}]}, "plugin-config-invalid"),
        ({OPENAI: "interface: {}\ninterface: {}\n"}, "codex-metadata-invalid"),
    ],
)
def test_repeated_key_or_list_of_servers_is_a_warning(project, files, rule):
    assert lint_files(project, files) == [(rule, "warning")]
