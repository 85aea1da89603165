import os
import re

import pytest

from skill_tiers.lint import markdown
from skill_tiers.lint.rules import script_syntax
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS

VALID_FRONTMATTER = "name: a\ndescription: Converts tables.\n"
BODY = "Run `convert`.\n"


def run_lint(project, *arguments):
    found = project.findings("lint", *arguments)
    return [finding for finding in found if not finding["rule"].endswith("no-tests")]


def lint_skill_text(project, head=VALID_FRONTMATTER, body=BODY):
    project.write("skills/a/scripts/run.py", "print(1)\n")
    project.write("skills/a/references/guide.md", "Text.\n")
    project.write("skills/a/SKILL.md", f"---\n{head}---\n{body}".encode())
    return [
        (finding["rule"], finding["severity"], finding["line"]) for finding in run_lint(project)
    ]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("name: a\ndescription: Use when: x\n", ("unquoted-value", "error", 3)),
        ("name: a\ndescription:\tUse when: x\n", ("unquoted-value", "error", 3)),
        ("name: a\ndescription: Fix issue #12 fast\n", ("comment-cuts-value", "error", 3)),
        ("name: a\ndescription: Converts.  # to revise\n", ("comment-cuts-value", "warning", 3)),
        (VALID_FRONTMATTER + "description: Again.\n", ("repeated-key", "error", 4)),
        (VALID_FRONTMATTER + "metadata:\n\tx: y\n", ("frontmatter-invalid", "error", 5)),
        ("- a list\n", ("frontmatter-invalid", "error", 2)),
        ("description: Converts.\n", ("required-field", "error", 1)),
        ("name: a\nDescription: Converts.\n", ("required-field", "error", 3)),
        ("name: a\ndescription: ''\n", ("required-field", "error", 3)),
        ("name: {a: b}\ndescription: Converts.\n", ("required-field", "error", 2)),
        ("name: b\ndescription: Converts.\n", ("name-matches-folder", "error", 2)),
        (f"name: a\ndescription: {'x' * 1025}\n", ("field-too-long", "error", 3)),
        (VALID_FRONTMATTER + f"compatibility: {'x' * 501}\n", ("field-too-long", "error", 4)),
        (VALID_FRONTMATTER + "metadata:\n  version: 1.10\n", ("field-type", "warning", 5)),
        (VALID_FRONTMATTER + 'user-invocable: "true"\n', ("field-type", "error", 4)),
        (VALID_FRONTMATTER + "argument-hint: [file]\n", ("field-type", "warning", 4)),
        (VALID_FRONTMATTER + "allowed-tools: Read, Write\n", ("allowed-tools-format", "note", 4)),
        (VALID_FRONTMATTER + "allowed_tools: Read\n", ("misspelled-key", "error", 4)),
        (VALID_FRONTMATTER + "user_invocable: false\n", ("misspelled-key", "error", 4)),
        (VALID_FRONTMATTER + "user_invocable: true\n", ("misspelled-key", "warning", 4)),
        (VALID_FRONTMATTER + "colour: red\n", ("unknown-key", "note", 4)),
        ("name: a\ndescription: TODO\n", ("unfilled-placeholder", "error", 3)),
        ("name: a\ndescription: <what it does>\n", ("unfilled-placeholder", "error", 3)),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_frontmatter_defect_gives_one_finding(project, head, expected):
    assert lint_skill_text(project, head) == [expected]


@pytest.mark.parametrize(
    "head",
    [
        VALID_FRONTMATTER + "argument-hint: '[file]'\nuser-invocable: false\nversion: 1.0\n",
        VALID_FRONTMATTER + "allowed-tools: Bash(git add, git commit) Read\nmetadata: {a: b}\n",
        VALID_FRONTMATTER + "metadata: {at: 12:30, on: 2025-01-01, live: no}\n",
        "name: a\ndescription: >\n  Use when: x #1\n",
        "name: a\ndescription: 'Use when: x #1'\n",
        'name: a\ndescription: Use when asked to "rate [skill-name]".\n',
        "name: a\ndescription: Writes C# and lists TODO comments.\n# A comment\n",
        f"name: a\ndescription: {'表' * 1024}\n",
    ],
    ids=lambda value: value[-30:],
)
def test_valid_frontmatter_gives_no_finding(project, head):
    assert lint_skill_text(project, head) == []


@pytest.mark.parametrize("name", ["Upper", "a_b", "a b", "-a", "a--b", "x" * 65, "pаypal"])
def test_name_format_rejects_invalid_name(project, name):
    project.skill(name, body=BODY)
    assert [(f["rule"], f["severity"]) for f in run_lint(project)] == [("name-format", "error")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", ("empty-body", "warning", 4)),
        ("line\n" * 501, ("body-size", "warning", 2)),
        ("Text.\n\n```sh\nls\n", ("unclosed-fence", "warning", 7)),
        ("é\n\n[TODO: the steps]\n", ("unfilled-placeholder", "error", 7)),
        ("TODO: finish\n", ("unfilled-placeholder", "warning", 5)),
        ("é😀\n\nSee [it](references/gone.md#top).\n", ("dead-link", "error", 7)),
        ("See [it][1].\n\n[1]: references/gone.md\n", ("dead-link", "error", 5)),
        ("See [it](${CLAUDE_SKILL_DIR}/gone.md).\n", ("dead-link", "error", 5)),
        ("See `reference/guide.md`.\n", ("dead-path", "error", 5)),
        ("Words " * 2000 + "and run scripts/gone.py\n", ("dead-path", "error", 5)),
        ("See [it](references/Guide.md).\n", ("dead-link", "error", 5)),
        ("See [it](../gone/SKILL.md).\n", ("dead-link", "error", 5)),
        ("Run `scripts/gone.py`.\n", ("dead-path", "error", 5)),
        ("If it fails, read references/gone.md.\n", ("dead-path", "error", 5)),
        ("Create the report using scripts/gone.py\n", ("dead-path", "error", 5)),
        ("```bash\npython ${CLAUDE_SKILL_DIR}/gone.py\n```\n", ("dead-path", "error", 6)),
        ("The logo is `assets/logo.png`.\n", ("dead-path", "warning", 5)),
        ("## Files\n\n- `references/gone.md`: the details\n", ("dead-path", "error", 7)),
        ("See `references/gone.md` for project setup.\n", ("dead-path", "error", 5)),
        ("Read this skill's `references/gone.md`.\n", ("dead-path", "error", 5)),
        ("From the root of the clone, run `scripts/build.py`.\n", ("dead-path", "note", 5)),
        ("Read the theme's `references/colors.md`.\n", ("dead-path", "note", 5)),
        ("Run `python x.py --log ${CLAUDE_SKILL_DIR}/state.json`.\n", ("dead-path", "warning", 5)),
        ("Open your project.\n\nRun `scripts/build.py`.\n", ("dead-path", "warning", 7)),
        ("`python scripts/run.py references/in.md`\n", ("dead-path", "warning", 5)),
        ("`python scripts/run.py && python scripts/gone.py`\n", ("dead-path", "error", 5)),
        ("Load `${CLAUDE_SKILL_DIR}/cache/state.json`.\n", ("dead-path", "warning", 5)),
        ("- `reference/guide.md`: now `references/guide.md`\n", ("dead-path", "warning", 5)),
        ("```sh\nSKILL_DIR=$(pwd)\nsh $SKILL_DIR/gone.sh\n```\n", ("dead-path", "warning", 7)),
        ("See [the forms](FORMS.md).\n", ("dead-link", "error", 5)),
        ("## More\n\n- [Forms](FORMS.md)\n", ("dead-link", "error", 7)),
        ("Generate this page:\n\n- [Intro](./intro.md)\n", ("dead-link", "warning", 7)),
        ("Run `scripts\\run.py`.\n", ("backslash-path", "error", 5)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_body_defect_gives_one_finding(project, body, expected):
    assert lint_skill_text(project, body=body) == [expected]


@pytest.mark.parametrize(
    "body",
    [
        "[a](references/guide.md) [b](./scripts/) [c](../sibling/SKILL.md) [d](#top) [e](url)\n",
        "[a]({baseDir}/references/guide.md) [b](${CLAUDE_PLUGIN_ROOT}/guide.md)\n",
        "[a](https://example.invalid/a.md) [b](mailto:a@example.invalid) [c]({name}.md)\n",
        "```markdown\n[a](gone.md)\n[TODO: fill]\nreferences/gone.md\n```\n`[b](gone.md)`\n",
        "Edit `src/app.py`, https://example.invalid/scripts/a.py and `~/bin/scripts/a.py`.\n",
        "Save it to `references/notes.md`. Later, read `references/notes.md`.\n",
        "Keep helpers there, e.g. `scripts/rotate.py`. Read `references/own.md` if it exists.\n",
        "See the sibling skill's `scripts/theirs.py`.\n",
        "For phase N, read `references/phaseN.md`.\n",
        "Allow only what is needed, such as `Bash(python3 scripts/other.py:*)`.\n",
        "When a cache is present, query it with `scripts/query.py`.\n",
        'Weak wording: "Read references/tone.md before drafting."\n',
        "```sh\npy scripts\\run.py  # Windows\n```\n",
        "On Windows, run `scripts\\run.py`. Lines end in \\r\\n.\n",
        "````markdown\n```sh\nls\n```\n````\n",
    ],
    ids=lambda value: value[:30],
)
def test_valid_body_gives_no_finding(project, body):
    project.skill("sibling", body=BODY)
    project.write("skills/sibling/scripts/theirs.py", "")
    assert lint_skill_text(project, body=body) == []


def test_dead_link_in_reference_file_is_one_warning(project):
    project.write("skills/a/references/more.md", "[a](guide.md) [b](one.md)\n[c](two.md)\n")
    assert lint_skill_text(project) == [("dead-link", "warning", 1)]
    assert "two.md" in run_lint(project)[0]["details"][0]


def test_dead_link_relative_to_skill_directory_is_note(project):
    project.write("skills/a/references/more.md", "[a](references/guide.md)\n")
    assert lint_skill_text(project) == [("dead-link", "note", 1)]
    assert run_lint(project)[0]["help"] == "Did you mean guide.md?"


@pytest.mark.parametrize(
    "body",
    [
        "| Kind | Example |\n|---|---|\n| Reference | `references/gone.md` |\n",
        "Put the table in a new `references/gone.md`.\n",
        "Copy `references/guide.md` to `scripts/guide.md`.\n\nRead `scripts/guide.md`.\n",
        "Write links as `[text](references/gone.md)`.\n",
        "```sh\npython scripts/train.py\ndocker build .\n```\n",
        "| `references/path/file.md` | What it provides |\n",
        "Save it to [the guide](./guide.md).\n",
    ],
)
def test_example_or_output_path_is_no_error(project, body):
    assert "error" not in [severity for _, severity, _ in lint_skill_text(project, body=body)]


def test_dead_path_is_warning_if_git_would_ignore_it(project):
    project.write(".gitignore", "**/references/cache/\n")
    project.commit()
    body = "Read `references/cache/a.md`.\n\nRead `references/b.txt`.\n"
    assert lint_skill_text(project, body=body) == [
        ("dead-path", "warning", 5),
        ("dead-path", "error", 7),
    ]


def test_dead_path_reports_case_mismatch(project):
    project.write("skills/a/forms.md", "Text.")
    assert lint_skill_text(project, body="Read FORMS.md.\n") == [("dead-path", "error", 5)]
    assert run_lint(project)[0]["help"] == "Did you mean forms.md?"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.py", "x = 1\nif x\n", 2),
        ("a.sh", "echo\nif true; then\nfi fi\n", 3),
        ("a.js", "let a = 1;\nlet b = = 2;\n", 2),
        ("tool", "#!/usr/bin/env python3\nprint 1\n", 2),
        ("new.py", "type Pair = tuple[int, int]\n", None),
        ("cell.py", "import asyncio\nawait asyncio.sleep(1)\n", None),
        ("old.py", "#!/usr/bin/env python2\nprint 1\n", None),
        ("test.sh", "#!/usr/bin/env bats\n@test a {\n", None),
        ("null-byte.js", "console.log('\0');\n", None),
        ("template.py", "{{ name }} =\n", None),
        ("glob.sh", "shopt -s extglob\nrm !(a|b)\n", None),
        ("launcher.sh", 'exec python3 -x "$0"\nrun(str(1), 2)\n', None),
        ("early.sh", "if true; then\nexit 1\nfi\nrun(str(1), 2)\n", 4),
    ],
)
def test_script_syntax_reports_line_of_error(project, name, text, line):
    project.write(f"skills/a/scripts/{name}", text)
    assert lint_skill_text(project) == ([("script-syntax", "error", line)] if line else [])


@pytest.mark.parametrize(
    ("name", "encoding", "rule"),
    [
        ("skill.md", "utf-8", "file-name-case"),
        ("SKILL.md", "utf-8-sig", "byte-order-mark"),
        ("SKILL.md", "utf-16", "file-encoding"),
        ("SKILL.md", "cp1252", "frontmatter-invalid"),
    ],
)
def test_file_name_and_encoding_errors_are_reported(project, name, encoding, rule):
    project.write(f"skills/a/{name}", f"---\n{VALID_FRONTMATTER}---\nCafé: {BODY}".encode(encoding))
    assert [finding["rule"] for finding in run_lint(project)] == [rule]


@pytest.mark.promise(number=1)
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["SKILL.md", "scripts/a.py", "guide.md"])
def test_unreadable_file_fails_lint(project, name):
    path = project.skill("a") / name
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    result = project.run("lint")
    assert (result.code, "not a regular file" in result.out) == (1, True)


def test_prompt_dump_is_note(project):
    project.skill(body="You are an expert. Be thorough.")
    assert [(f["rule"], f["severity"]) for f in run_lint(project)] == [("prompt-dump", "note")]


def test_duplicate_name_severity_depends_on_location(project):
    for plugin in ("one", "two"):
        project.write(f"{plugin}/.claude-plugin/plugin.json", {"name": plugin})
        project.skill("deploy", body=f"`{plugin}`", at=f"{plugin}/skills")
        project.skill("review", body=f"`{plugin}`", at=f"skills/{plugin}")
        project.skill("copied", body=BODY, at=f"skills/{plugin}")
    assert {(f["skill"], f["severity"]) for f in run_lint(project)} == {
        ("deploy", "note"),
        ("review", "warning"),
    }


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("pdf-tool", "pdftools", True),
        ("release-notes-writer", "release-notes-writter", True),
        ("docx", "docs", False),
        ("go-implementation", "ng-implementation", False),
        ("migrate-to-vue2", "migrate-to-vue3", False),
    ],
)
def test_look_alike_name_matches_typos_only(project, one, other, alike):
    project.skill(one)
    project.skill(other)
    assert len(project.findings("lint", rule="look-alike-name")) == 2 * alike


def test_shadowed_by_built_in_lists_agents(project):
    project.skill("skill-creator", body=BODY)
    [finding] = run_lint(project)
    assert all(SHIPPED_AGENTS[agent].title in finding["message"] for agent in ("codex", "gemini"))


@pytest.mark.parametrize(
    ("skill_count", "severity", "owners"),
    [
        (2, None, []),
        (20, "note", ["Claude Code with a 200,000-token context window"]),
        (30, "warning", ["Copilot CLI"]),
        (50, "warning", ["Claude Code", "Copilot CLI"]),
    ],
)
def test_listing_budget_names_agents(project, skill_count, severity, owners):
    for number in range(skill_count):
        project.skill(f"skill-{number}", "x" * 500, body=BODY)
    actual = [
        (finding["severity"], re.findall(r"(?:of|and) (C.*?) \(", finding["message"]))
        for finding in project.findings("lint", rule="listing-budget")
    ]
    assert actual == [(severity, owners)] * bool(owners)


def test_listing_budget_is_configurable(project):
    for number in range(17):
        project.skill(f"skill-{number}", "x" * 1000, body=BODY)
    assert [finding["rule"] for finding in run_lint(project)] == ["listing-budget"]
    project.write("skill-tiers.yaml", "lint: {listing_budget: 20000}")
    assert run_lint(project) == []


def test_markdown_chunks_do_not_split_code_blocks(project, monkeypatch):
    monkeypatch.setattr(markdown, "MIN_CHUNK_CHARS", 20)
    code = "```\n" + "[a](sample.md)\n\n" * 9 + "```\n\n"
    body = f"Début.\n\n{code}{BODY}\n{code}[b](gone.md)\n\n```\nopen\n"
    assert lint_skill_text(project, body=body) == [
        ("dead-link", "error", 51),
        ("unclosed-fence", "warning", 53),
    ]


def test_script_syntax_reports_oversized_and_utf16_scripts(project, monkeypatch):
    monkeypatch.setattr(script_syntax, "MAX_SCRIPT_CHARS", 20)
    project.write("skills/a/scripts/big.js", "let a = 1;\n" * 3)
    project.write("skills/a/scripts/wide.py", "print(1)\n".encode("utf-16"))
    assert lint_skill_text(project) == [
        ("script-syntax", "warning", 1),
        ("script-syntax", "error", 1),
    ]


def test_skill_over_file_limit_is_rejected(project, monkeypatch):
    monkeypatch.setattr("skill_tiers.core.skill.MAX_FILES", 1)
    project.skill()
    project.write("skills/csv-table/a.md", "a")
    result = project.run("lint")
    assert (result.code, "more than the limit of 1 files" in result.err) == (2, True)


def test_rule_stops_with_error_at_finding_limit(project):
    project.skill(body="TODO: more\n" * 1500)
    todos, stop = project.findings("lint", rule="unfilled-placeholder")
    assert (todos["severity"], len(todos["repeats"])) == ("warning", 999)
    assert (stop["severity"], stop["line"]) == ("error", 1005)


def test_frontmatter_over_line_limit_is_rejected(project):
    project.skill(extra="".join(f"key{n}: a: b\n" for n in range(2001)))
    assert "over the limit of 2,000 lines" in run_lint(project)[0]["message"]


def test_dead_path_resolves_in_mentioned_skill_of_another_plugin(project):
    project.write("plugin/skills/palette/references/colors.md", "Text.")
    project.skill("palette", body=BODY, at="plugin/skills")
    assert lint_skill_text(project, body="Load palette. Read `references/colors.md`.\n") == []
    assert lint_skill_text(project, body="Read `references/colors.md`.\n") == [
        ("dead-path", "error", 5)
    ]


def test_script_syntax_is_warning_without_interpreter(project, monkeypatch):
    project.write("skills/a/scripts/a.js", "let b = = 2;\n")
    monkeypatch.setenv("PATH", "")
    assert lint_skill_text(project) == [("script-syntax", "warning", 1)]


def test_name_of_unpacked_root_skill_need_not_match_directory(project):
    project.write("SKILL.md", f"---\n{VALID_FRONTMATTER}---\n{BODY}")
    assert [(f["rule"], f["severity"]) for f in run_lint(project)] == [
        ("name-matches-folder", "note")
    ]


@pytest.mark.parametrize(("directory", "severity"), [("assets", "warning"), ("parts", "error")])
def test_errors_in_bundled_sample_skill_are_warnings(project, directory, severity):
    project.write(f"skills/a/{directory}/broken/SKILL.md", "No frontmatter, `on purpose`.")
    assert lint_skill_text(project) == [("frontmatter-invalid", severity, 1)]


@pytest.mark.parametrize(
    ("directory", "severity"),
    [
        ("template", "warning"),
        ("docs/templates/sdk", "warning"),
        ("skills/_template", "warning"),
        ("skills/template", "error"),
    ],
)
def test_errors_in_template_outside_skills_directory_are_warnings(project, directory, severity):
    project.write(f"{directory}/SKILL.md", "---\nname: my-skill\ndescription: Use it.\n---\nText\n")
    findings = project.findings("lint")
    assert {f["severity"] for f in findings if f["rule"] == "name-matches-folder"} == {severity}


@pytest.mark.parametrize(("bundled", "severity"), [("ab", "error"), ("", "warning")])
def test_missing_script_is_error_only_if_other_named_scripts_are_bundled(
    project, bundled, severity
):
    for name in ("unrelated", *bundled):
        project.write(f"skills/a/scripts/{name}.py", "")
    body = "".join(f"Run `python scripts/{name}.py`.\n" for name in ("a", "b", "report"))
    assert ("dead-path", severity, 7) in lint_skill_text(project, body=body)


def test_missing_script_with_template_is_warning(project):
    project.write("skills/a/assets/templates/report.sh", "")
    findings = lint_skill_text(project, body="Run `bash scripts/report.sh`.\n")
    assert ("dead-path", "warning", 5) in findings


def test_dead_link_to_file_with_template_is_warning(project):
    project.write("skills/a/config.example.json", "{}")
    findings = lint_skill_text(project, body="Read [the settings](config.json).\n")
    assert ("dead-link", "warning", 5) in findings


def test_list_entry_that_says_to_create_its_path_is_not_dead(project):
    assert lint_skill_text(project, body="- `references/notes.md`: create when needed\n") == []


@pytest.mark.parametrize(
    ("variable", "severity"), [("<skill-dir>", "warning"), ("${CLAUDE_SKILL_DIR}", "error")]
)
def test_placeholder_directory_may_mean_mentioned_skill(project, variable, severity):
    project.skill("lessons")
    project.write("skills/lessons/scripts/show.py", "")
    body = f"Run `python {variable}/scripts/show.py`, which lessons installs.\n"
    assert ("dead-path", severity, 5) in lint_skill_text(project, body=body)


def test_script_in_quoted_assignment_is_not_run_directly(project):
    project.write("skills/a/scripts/run.sh", "echo done\n")
    assert lint_skill_text(project, body='```bash\nRUN="bash scripts/run.sh"\n```\n') == []


def test_missing_file_in_shared_directory_is_warning(project):
    project.write("shared/style.md", "Be brief.")
    findings = lint_skill_text(project, body="See `references/style.md`.\n")
    assert findings == [("dead-path", "warning", 5)]


def test_install_time_variable_in_body_is_warning(project):
    findings = lint_skill_text(project, body="Follow this:\n{{CONTRACT}}\n")
    assert findings == [("unfilled-placeholder", "warning", 6)]


def test_source_command_in_heredoc_is_no_import(project):
    script = 'DIR="$(dirname "$0")"\ncat > hook.sh <<\'END\'\n. "$DIR/input.sh"\nEND\n'
    project.write("skills/a/scripts/setup.sh", script)
    assert lint_skill_text(project, body="Run `bash scripts/setup.sh`.\n") == []


@pytest.mark.parametrize(("block_count", "severity"), [(1, "error"), (4, "warning")])
def test_missing_script_among_many_code_blocks_is_warning(project, block_count, severity):
    body = "```bash\npython scripts/report.py\n```\n" + "```\nacme list\n```\n" * (block_count - 1)
    project.skill("manual", body=body)
    assert [each["severity"] for each in project.findings("lint", rule="dead-path")] == [severity]


def test_dead_link_into_missing_hidden_directory_is_warning(project):
    findings = lint_skill_text(project, body="Load [pages](.deps/pages/SKILL.md).\n")
    assert findings == [("dead-link", "warning", 5)]
