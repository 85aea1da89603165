"""Rules for a skill that works in its repository and breaks once installed."""

import os

import pytest

SYS_PATH = "import os, sys\nfrom pathlib import Path\n{}\nimport units\n"


def lint_files(project, rule, body="Run `convert`.\n", files=None, at="skills", extra=""):
    """Lint a skill named `a` with `files`, and return the severities of the findings of `rule`."""
    for name in ("common/guide.md", "references/root.md", "common/units.py", "common/lib.mjs"):
        project.write(name, "")
    project.write("skills/other/references/theirs.md", "")
    project.skill("other")
    project.skill("a", body=body, at=at, extra=extra)
    for name, content in ({"scripts/run.py": "print(1)\n"} | (files or {})).items():
        project.write(f"{at}/a/{name}", content)
    return [finding["severity"] for finding in project.findings("lint", rule=rule)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("See [it](../../common/guide.md#top).\n", ["warning"]),
        ("See [it][1].\n\n[1]: ../../common/guide.md\n", ["warning"]),
        ("```sh\npython ${CLAUDE_SKILL_DIR}/../../common/units.py\n```\n", ["warning"]),
        ("Read `references/root.md`.\n", ["warning"]),
        ("Follow `common/guide.md`.\n", ["warning"]),
        ("See [it](../other/references/theirs.md).\n", ["note"]),
        ("See [it](../other/SKILL.md) and [it](../other/).\n", []),
        ("See [it](../a/scripts/run.py).\n", []),
        ("Save it to `common/guide.md`.\n", []),
        ("```markdown\n[it](../../common/guide.md)\n```\n", []),
    ],
)
def test_outside_skill_rates_references(project, body, expected):
    assert lint_files(project, "outside-skill", body) == expected


def test_outside_skill_checks_reference_files_but_not_readme(project):
    files = {"README.md": "[a](../../common/guide.md)", "doc/a.md": "[a](../../../common/guide.md)"}
    assert lint_files(project, "outside-skill", files=files) == ["warning"]


def test_outside_skill_is_note_within_plugin(project):
    project.write(".claude-plugin/plugin.json", {"name": "kit"})
    assert lint_files(project, "outside-skill", "See [it](../../common/guide.md).") == ["note"]


def test_project_skill_may_use_its_repository(project):
    body = "See [it](../../../common/guide.md). Run `python .claude/skills/a/scripts/run.py`."
    assert lint_files(project, "outside-skill", body, at=".claude/skills") == []
    assert project.findings("lint", rule="fixed-path") == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "sys.path.insert(0, str(Path(__file__).resolve().parents[3] / 'common'))", 1),
        ("a.py", "sys.path.append(os.path.join(os.path.dirname(__file__), '../../../common'))", 1),
        ("a.py", "R = Path(__file__).parent.parent\nsys.path.append(str(R / '../../common'))", 1),
        ("a.py", "sys.path.insert(0, str(Path(__file__).parent))", 0),
        ("a.py", "sys.path.insert(0, os.environ['TOOLS'])", 0),
        ("test_a.py", "sys.path.insert(0, str(Path(__file__).parents[3] / 'common'))", 0),
        ("a.mjs", "import { a } from '../../../common/lib.mjs';\n", 1),
        ("a.sh", 'source "$(dirname "$0")/../../../common/guide.md"\n', 1),
    ],
)
def test_outside_skill_reports_imports(project, name, text, expected):
    files = {f"scripts/{name}": SYS_PATH.format(text) if name.endswith(".py") else text}
    assert lint_files(project, "outside-skill", files=files) == ["warning"] * expected


@pytest.mark.parametrize(
    ("body", "script", "expected"),
    [
        ("Read `metadata.json`.", "", ["warning"]),
        ("Run it.", "open(Path(__file__).parents[1] / 'metadata.json')", ["warning"]),
        ("Read `out/metadata.json`.", "open(output / 'metadata.json', 'w')", []),
    ],
)
def test_file_not_installed_reports_used_metadata_json(project, body, script, expected):
    files = {"metadata.json": {}, "scripts/run.py": script}
    assert lint_files(project, "file-not-installed", body, files) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [("Run `lib/a.py`.", ["warning"]), ("Create `lib/a.py`. Then run `lib/a.py`.", [])],
)
def test_file_not_installed_reports_git_ignored_file(project, body, expected):
    project.write(".gitignore", "lib/\n")
    project.commit()
    assert lint_files(project, "file-not-installed", body, {"lib/a.py": ""}) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Run `python ~/.claude/skills/a/scripts/run.py`.", ["warning"]),
        ('Run `python "$HOME/.codex/skills/a/scripts/run.py"`.', ["warning"]),
        ("Run `python .claude/skills/a/scripts/run.py`.", ["warning"]),
        ("Run `python skills/a/scripts/run.py`.", ["warning"]),
        ("Run `cd ~/.claude/skills/a && python scripts/run.py`.", ["warning"]),
        ("Read `~/.claude/skills/other/references/theirs.md`.", ["warning"]),
        ("Run `python /Users/kim/work/a/scripts/run.py`.", ["error"]),
        ("Read `/home/kim/notes/zones.csv`.", ["warning"]),
        ("Read `C:\\Users\\kim\\zones.csv`.", ["warning"]),
        ("Read `/Users/yourname/zones.csv` or https://example.invalid/home/kim/a.md.", []),
        ("Give a full path, such as `/Users/kim/zones.csv`.", []),
        ('Run `"${CLAUDE_PLUGIN_ROOT}"/skills/a/scripts/run.py`.', []),
        ("Run `/path/to/a/scripts/run.py`.", []),
        ("Install it with `git clone URL ~/.claude/skills/a`.", []),
        ("Run `~/.claude/skills/a/scripts/run.py` or `~/.codex/skills/a/scripts/run.py`.", []),
    ],
)
def test_fixed_path_in_skill_file(project, body, expected):
    assert lint_files(project, "fixed-path", body) == expected


def test_fixed_path_skips_data_directory_named_after_skill(project):
    body = "Read `~/.config/a/config.json`."
    assert lint_files(project, "fixed-path", body, {"config.json": {}}) == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("open('/Users/kim/zones.csv')\n", ["warning"]),
        ("run('~/.claude/skills/a/scripts/run.py')\n", ["warning"]),
        ("# See '/Users/kim/zones.csv'\n", []),
    ],
)
def test_fixed_path_in_script(project, script, expected):
    assert lint_files(project, "fixed-path", files={"scripts/b.py": script}) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.mjs", "import { a } from './gone.mjs';\n", ["error"]),
        ("a.cjs", "const a = require('./gone');\n", ["error"]),
        ("a.ts", "export * from './gone.js';\n", ["error"]),
        ("a.mjs", "import '../dist/index.js';\n", ["warning"]),
        ("unnamed.mjs", "import './gone.mjs';\n", ["warning"]),
        ("a.py", "from .gone import a\n", ["error"]),
        ("a.py", "import os\nfrom pkg.gone import a\n", ["error"]),
        ("a.sh", 'D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\n. "$D/gone.sh"\n', ["error"]),
        ("a.sh", 'D="$(dirname "$1")"\nsource "$D/gone.sh"\n', []),
        ("a.ts", "import './util.js';\nimport './util';\nimport './pkg';\n", []),
        ("a.cjs", "try { require('./gone'); } catch {}\n", []),
        ("a.mjs", "// import './gone.js';\nlog(`import a from './gone.js'`);\n", []),
        ("a.mjs", "log(\"node -p require('./gone.json')\");\n", []),
        ("a.py", "from os.path import join\nT = '''\nfrom .gone import a\n'''\n", []),
    ],
)
def test_script_missing_import(project, name, text, expected):
    files = {f"scripts/{name}": text, "scripts/util.ts": "", "scripts/pkg/__init__.py": ""}
    body = "Use " + ", ".join(f"scripts/a.{suffix}" for suffix in ("mjs", "cjs", "ts", "py", "sh"))
    assert lint_files(project, "script-missing-import", body, files) == expected


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("```bash\nscripts/a.sh box.csv\n```\n", ["error"]),
        ('```sh\ncat x | DEBUG=1 "${CLAUDE_SKILL_DIR}/scripts/a.sh"\n```\n', ["error"]),
        ("Run `./scripts/a.sh`.\n", ["error"]),
        ("State: !`${CLAUDE_SKILL_DIR}/scripts/a.sh`\n", ["error"]),
        ("Run `scripts/a.sh --all`.\n", ["warning"]),
        ("Run `scripts/run.py --all`.\n", ["note"]),
        ("Run `scripts/a.sh`.\n", []),
        ("```bash\nbash scripts/a.sh\nout=$(bash scripts/a.sh)\nbash \\\n scripts/a.sh\n```\n", []),
        ("```\nscripts/a.sh   Weighs a parcel\n```\n", []),
        ("```bash\nchmod +x scripts/*\n./scripts/a.sh\n```\n", []),
    ],
)
def test_script_not_executable(project, body, expected):
    files = {"scripts/a.sh": "#!/bin/sh\n"}
    assert lint_files(project, "script-not-executable", body, files) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"#!/usr/bin/env python3\n", None),
        (b"print(1)\n", "it has no shebang"),
        (b"\xef\xbb\xbf#!/usr/bin/env python3\n", "a byte order mark hides its shebang"),
    ],
)
def test_executable_script_needs_shebang(project, content, expected):
    project.skill("a", body="Run `./scripts/a.py`.\n")
    project.write("skills/a/scripts/a.py", content).chmod(0o755)
    findings = project.findings("lint", rule="script-not-executable")
    assert [f["message"].partition(" but ")[2] for f in findings] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("a.sh", "Run `bash scripts/a.sh`.", ["error"]),
        ("a.py", "Run `./scripts/a.py`.", ["error"]),
        ("a.py", "Run `python scripts/a.py`.", []),
    ],
)
def test_script_line_endings(project, name, body, expected):
    shebang = b"#!/bin/sh" if name == "a.sh" else b"#!/usr/bin/python3"
    files = {f"scripts/{name}": shebang + b"\r\nexit\r\n"}
    assert lint_files(project, "script-line-endings", body, files) == expected


@pytest.mark.parametrize("is_converted", [True, False])
def test_script_line_endings_skips_conversion_at_checkout(project, is_converted):
    project.skill("a")
    path = project.write("skills/a/scripts/a.sh", b"echo\n")
    project.commit()
    project.git("config", "core.autocrlf", str(is_converted))
    path.unlink()
    project.git("checkout", ".") if is_converted else path.write_bytes(b"echo\r\n")
    assert path.read_bytes() == b"echo\r\n"
    assert bool(project.findings("lint", rule="script-line-endings")) is not is_converted


CONFLICT = "<<<<<<< HEAD\nUp.\n=======\nDown.\n>>>>>>> 1a2b3c4\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONFLICT, ["error"]),
        (CONFLICT.replace("\n", " \n"), ["error"]),
        (f"```sh\n{CONFLICT}```\n", ["error"]),
        (f"Resolve the merge.\n\n{CONFLICT}", ["error"]),
        (f"A conflict looks like this:\n\n```\n{CONFLICT}```\n", []),
        ("Title\n=======\n", []),
    ],
)
def test_conflict_marker(project, text, expected):
    assert lint_files(project, "conflict-marker", files={"references/a.md": text}) == expected


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot create these files")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ["error"]) for name in ("a:b.md", "why?/a.md", "aux.md", "b./a.md", "a.md ")),
        *((name, []) for name in ("console.md", "a b.md", "表.md", "ignored/10:30.log")),
    ],
)
def test_file_name_portability(project, name, expected):
    project.write(".gitignore", "ignored/\n")
    project.commit()
    assert lint_files(project, "file-name-portability", files={name: "a"}) == expected


def test_names_that_differ_in_case_are_a_warning(project):
    if project.write("probe", "").with_name("PROBE").exists():
        pytest.skip("needs a case-sensitive file system")
    assert lint_files(project, "file-name-portability", files={"A.md": "", "a.md": ""}) == [
        "warning"
    ]
