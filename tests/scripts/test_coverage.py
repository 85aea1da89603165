"""Coverage of bundled scripts, with real interpreters."""

import shutil

import pytest

from tests.project import require

SCRIPTS = {
    "run.py": "import helper\n",
    "helper.py": "VALUE = 1\n",
    "run.sh": '#!/bin/bash\ncd "$(dirname "$0")"\n. ./lib.sh\n',
    "lib.sh": "greet() { :; }\n",
    "posix.sh": "#!/bin/sh\n:\n",
    "tool": "#!/usr/bin/perl\n1;\n",
    "report.pl": "1;\n",
    "main.mjs": 'import "./util.cjs";\n',
    "util.cjs": "\n",
}
PYTHON_PREAMBLE = """\
import os, shutil, subprocess, sys, tempfile
scripts = os.environ["SKILL_DIR"] + "/scripts"
"""
SHELL_PREAMBLE = 'set -eu\nscripts="$SKILL_DIR/scripts"\n'


@pytest.fixture
def run_test(project):
    project.skill("a", at="my skills")
    for name, text in SCRIPTS.items():
        project.write(f"my skills/a/scripts/{name}", text).chmod(0o755)

    def run_test(suffix, text, *arguments):
        preamble = PYTHON_PREAMBLE if suffix == "py" else SHELL_PREAMBLE
        project.write(f"my skills/a/tests/test_it.{suffix}", preamble + text)
        report = project.report("scripts", *arguments)
        assert arguments or report["scripts"][0]["status"] == "passed", report["scripts"]
        return report

    return run_test


def get_executed_names(report):
    return {row["path"].split("/")[-1] for row in report["script_coverage"] if row["executed"]}


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        ("py", "subprocess.check_call([sys.executable, scripts + '/run.py'])", "run.py helper.py"),
        ("py", "sys.path.insert(0, scripts)\ndef test_a():\n    import helper", "helper.py"),
        (
            "py",
            "subprocess.check_call([sys.executable, '-I', 'helper.py'], cwd=scripts, env={})",
            "helper.py",
        ),
        ("py", "subprocess.check_call([scripts + '/run.sh'])", "run.sh lib.sh"),
        ("py", "subprocess.check_call(['/bin/sh', '-e', scripts + '/posix.sh'])", "posix.sh"),
        ("py", "assert not os.system('\"$SKILL_DIR/scripts/posix.sh\" | cat')", "posix.sh"),
        (
            "py",
            "subprocess.check_call(['sh', shutil.copy(scripts + '/posix.sh', tempfile.mkdtemp())])",
            "posix.sh",
        ),
        ("sh", 'source "$scripts/lib.sh"', "lib.sh"),
        ("sh", 'set -x\nsource "$scripts/lib.sh"', "lib.sh"),
        ("sh", 'check() { output=$("$scripts/posix.sh" 2>&1); }\ncheck', "posix.sh"),
        ("sh", 'cd "$scripts"\npython -m run', "run.py helper.py"),
        ("sh", 'cd "$scripts"\nenv A=1 perl -w report.pl lib.sh\n./tool', "report.pl tool"),
        ("sh", 'node "$scripts/main.mjs"', "main.mjs util.cjs"),
    ],
)
def test_coverage_counts_executed_scripts(run_test, suffix, text, expected):
    for program in ("perl", "node"):
        require(program not in text or shutil.which(program), f"{program} on PATH")
    assert get_executed_names(run_test(suffix, text)) == set(expected.split())


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("py", "compile(open(scripts + '/run.py').read(), scripts + '/run.py', 'exec')"),
        ("py", "subprocess.run(['cat', scripts + '/run.sh'])\nif False: os.system('sh run.sh')"),
        ("py", "assert os.system('false && sh \"$SKILL_DIR/scripts/posix.sh\"')"),
        ("sh", 'cd "$scripts"\nbash -n run.sh\nsh -n posix.sh\ngrep -q bin tool\necho sh lib.sh'),
        ("sh", 'cd "$scripts"\npython -m tokenize run.py\nnode --check util.cjs || true'),
        ("sh", 'cd "$scripts"\nchmod -x posix.sh\n./posix.sh || true'),
    ],
)
def test_coverage_ignores_scripts_that_are_only_read(run_test, suffix, text):
    assert get_executed_names(run_test(suffix, text)) == set()


@pytest.mark.promise(number=1)
def test_test_that_executes_no_script_warns_of_each(run_test):
    report = run_test("py", "assert True")
    assert report["tiers"][0]["summary"].endswith("; 0 of 9 bundled scripts executed")
    assert {(f["rule"], f["severity"], f["path"]) for f in report["findings"]} == {
        ("script-not-executed", "warning", f"my skills/a/scripts/{name}") for name in SCRIPTS
    }


def test_partial_coverage_gives_notes_and_names_the_test(run_test):
    report = run_test("sh", '"$scripts/run.sh"', "--strict")
    assert report["outcome"] == "passed"
    assert [finding["severity"] for finding in report["findings"]] == ["note"] * 7
    assert {tuple(row["tests"]) for row in report["script_coverage"] if row["executed"]} == {
        ("my skills/a/tests/test_it.sh",)
    }


def test_bash_probe_leaves_output_and_user_trace_unchanged(run_test):
    report = run_test("sh", 'true last\necho "$_"\nset -x\necho traced')
    assert report["scripts"][0]["output"] == "last\n+ echo traced\ntraced\n"


@pytest.mark.integration
def test_bash_probe_limits_log_size(run_test):
    loop = 'for ((i = 0; i < 60000; i++)); do :; done\nwc -l <"$SKILL_TIERS_EXECUTION_LOG"'
    assert 99_000 < int(run_test("sh", loop)["scripts"][0]["output"]) < 101_000


def test_coverage_lists_only_runnable_files(project):
    project.skill("a")
    for name in ("assets/app.js", "scripts/__init__.py", "scripts/README", "scripts/a.py", "b.sh"):
        project.write(f"skills/a/{name}", "x\n")
    report = project.report("scripts")
    assert [row["path"] for row in report["script_coverage"]] == [
        "skills/a/b.sh",
        "skills/a/scripts/a.py",
    ]
    assert (report["tiers"][0]["applicable"], report["findings"]) == (False, [])
