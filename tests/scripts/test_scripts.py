import os
import time
import zipfile

import psutil
import pytest

from skill_tiers.scripts.runner_detection import RunnerKind, detect_python_runners

OWN_RUNNER = "def test_a():\n    check()\n{}\nif __name__ == '__main__':\n    sys.exit(test_a())\n"


def run_scripts_tier(project, text, *arguments, name="test_it.py"):
    project.skill("a")
    project.write(f"evals/a/{name}", text)
    return project.run("scripts", *arguments)


@pytest.mark.parametrize(
    ("text", "runners"),
    [
        ("assert add(1, 1) == 2", [RunnerKind.SCRIPT]),
        ("sys.path.insert(0, str(here()))\ndef test_a(): ...", [RunnerKind.PYTEST]),
        ("class A(unittest.TestCase): ...\nif __name__: unittest.main()", [RunnerKind.PYTEST]),
        ("def test_a():\n    return False\ntest_a()", [RunnerKind.SCRIPT, RunnerKind.PYTEST]),
        ("def test_a(): ...\nif __name__ == '__main__':\n    print('ok')", [RunnerKind.PYTEST]),
        (OWN_RUNNER.format(""), [RunnerKind.SCRIPT]),
        (OWN_RUNNER.format("def test_forgotten(): ..."), [RunnerKind.SCRIPT, RunnerKind.PYTEST]),
        ("", []),
        ("import sys\nROOT = Path(__file__).parent\ndef main():\n    assert False", []),
        ("HOME = mkdtemp()\ndef check():\n    assert False\nprint('ok')", []),
        ("print('ok')\nsys.exit(0)", [RunnerKind.SCRIPT]),
    ],
)
def test_detect_python_runners_covers_every_test(text, runners):
    assert detect_python_runners(text) == runners


@pytest.mark.promise(number=1)
def test_tier_without_test_files_is_not_applicable(project):
    project.skill()
    result = project.run("scripts")
    assert (result.code, "scripts: not applicable" in result.out) == (0, True)


@pytest.mark.promise(number=1)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_it.py", "def check():\n    assert False\n"),
        ("test_it.py", "import pytest\n\ndef test_a():\n    pytest.skip()\n"),
        ("test_it.py", "import unittest\nclass A(unittest.TestCase): ...\nunittest.main()\n"),
        ("test_it.sh", "#!/bin/sh\nset -e\n# TODO\n"),
        ("test_it.sh", "test_a() {\n  false\n}\n"),
    ],
)
def test_file_that_runs_no_test_fails(project, name, text):
    result = run_scripts_tier(project, text, name=name)
    assert (result.code, "test-ran-nothing" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("test_it.py", "print('debug output')\nassert 1 == 2\n"),
        ("test_it.py", "def test_a():\n    assert not 'debug output'\n"),
        ("test_it.py", "import os\ndef test_a():\n    print('debug output')\n    return False\n"),
        ("test_it.sh", "set -e; echo debug output\nset -u; no-such-program\n"),
    ],
)
def test_failure_finding_has_line_and_output(project, name, text):
    report = run_scripts_tier(project, text, "--json", name=name).json
    [finding] = report["findings"]
    assert (report["outcome"], finding["rule"], finding["line"]) == ("failed", "test-failed", 2)
    assert "debug output" in "".join(finding["details"])


@pytest.mark.promise(number=1)
@pytest.mark.parametrize("directory", ["evals", "evals/a", "evals/a/unit", "skills/a/tests"])
def test_unreadable_test_directory_is_an_error(project, monkeypatch, directory):
    project.skill("a")
    project.write("evals/a/unit/test_it.sh", "true")
    project.write("skills/a/tests/notes.txt", "")
    scandir = os.scandir

    def deny_directory(path):  # chmod would have no effect on root.
        if str(path) == str(project.root / directory):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_directory)
    result = project.run("scripts", "--json")
    [finding] = result.json["findings"]
    assert (result.code, finding["rule"], finding["path"]) == (3, "test-not-started", directory)
    assert "permission denied" in finding["message"]


def test_environment_has_only_allowed_variables(project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "secret")
    monkeypatch.setenv("ALLOWED_ONE", "yes")
    project.write("skill-tiers.yaml", "scripts: {env: [ALLOWED_*]}")
    text = """
        import os
        assert "DEPLOY_TOKEN" not in os.environ and os.environ["ALLOWED_ONE"] == "yes"
        assert os.listdir(os.path.expanduser("~")) == []
        assert os.path.isfile(os.environ["SKILL_DIR"] + "/SKILL.md")
    """
    assert "1 of 1 test file passed" in run_scripts_tier(project, text).out


def test_timeout_kills_daemon(project):
    text = "(setsid sleep 600 & echo $! > daemon)\nsleep 600\n"
    result = run_scripts_tier(project, text, "--timeout", 2, name="test_it.sh")
    assert (result.code, "test-timed-out" in result.out) == (1, True)
    daemon = int((project.root / "daemon").read_text())
    for _ in range(100):
        if not psutil.pid_exists(daemon) or psutil.Process(daemon).status() == "zombie":
            return
        time.sleep(0.1)
    pytest.fail("the daemon is still running")


def test_large_output_is_truncated(project):
    [result] = run_scripts_tier(
        project, "yes | head -c 50000000\necho end", "--json", name="test_it.sh"
    ).json["scripts"]
    assert len(result["output"]) < 70_000
    assert result["output"].endswith("end\n")


@pytest.mark.integration
def test_inline_dependencies_of_the_script_under_test_are_installed(project):
    wheel = project.root / "answer-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("answer.py", "VALUE = 42")
        archive.writestr(
            "answer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n"
        )
        archive.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("answer-1.dist-info/RECORD", "")
    header = f'# /// script\n# dependencies = ["answer @ {wheel.as_uri()}"]\n# ///\n'
    project.write("skills/a/scripts/tool.py", f"{header}import answer\nassert answer.VALUE == 42\n")
    assert (
        run_scripts_tier(project, "import runpy\nrunpy.run_path('skills/a/scripts/tool.py')").code
        == 0
    )
    wheel.unlink()
    assert project.run("scripts").code == 3


def test_broken_inline_metadata_is_invalid(project):
    result = run_scripts_tier(
        project, "# /// script\n# dependencies = requests\n# ///\nassert True\n"
    )
    assert (result.code, "test_it.py:1" in result.err) == (2, True)


def test_pytest_accepts_true_and_imports_from_working_directory(project):
    project.write("rules.py", "HOLDS = True")
    text = "import rules\nclass TestA:\n  def test_a(self, tmp_path):\n    return rules.HOLDS\n"
    assert "1 of 1 test file passed" in run_scripts_tier(project, text).out
