"""Script starts and failures, inferred from what a real shell prints."""

import subprocess

import pytest

from skill_tiers.checks.shell.failures import describe_command_failure, describe_script_failures
from tests.checks.trials import called, get_status, make_check, make_work

SCRIPTS = {
    "run.py": "open('started', 'w'); print('3 rows')",
    "run.sh": "touch started; cat no-such-input",
    "quiet.py": "open('started', 'w')",
    "crash.py": "open('started', 'w')\nimport no_such_module",
    "invalid.py": "raise SystemExit('2 rows are invalid')",
    "convert.sh": "no-such-program in.md\necho converted",
    "spawn.py": "import subprocess; subprocess.run(['no-such-program'])",
    "logs.py": "print('Traceback (most recent call last):\\n  File \"app.py\", line 3\\nKeyError')",
}


@pytest.fixture
def run_command(tmp_path):
    """Return a function that runs a command with `{s}` as a skill's scripts directory."""
    directory = tmp_path / ".agents/skills/csv-table/scripts"
    directory.mkdir(parents=True)
    for name, source in SCRIPTS.items():
        (directory / name).write_text(source)

    def run(template):
        command = template.replace("{s}", "~/.agents/skills/csv-table/scripts")
        process = subprocess.run(
            ["bash", "-c", f"HOME={tmp_path}; {command}"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        exit_line = f"\n[exit code {process.returncode}]" if process.returncode else ""
        result = process.stdout + process.stderr + exit_line or "(no output)"
        return {"calls": [called("bash", result, command=command)], "commands": (command,)}

    return run


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("run.py", "python3 {s}/run.py"),
        ("run.py", "cd {s} && A=1 python3 -u run.py > /dev/null"),
        ("run.py", 'S={s}; out=$(python3 "$S"/run.py); echo "$out"'),
        ("run.py", "bash -c 'timeout 9 python3 {s}/run.py | tail'"),
        ("run.py", "{s}/run.py || python3 {s}/run.py"),
        ("run.py", "{s}/run.py; python3 {s}/run.py"),
        ("run.py", "python3 {s}/run.py 2>/dev/null | head"),
        ("run.py", "python3 {s}/run.py > out 2>&1"),
        ("run.py", "python3 {s}/run.py && false"),
        ("run.py", "if [ -f {s}/run.py ]; then python3 {s}/run.py; else echo absent; fi"),
        ("run.py", "if [ -f absent ]; then python3 {s}/run.py; else echo absent; fi"),
        ("run.py", "for n in 1 2; do python3 {s}/run.py; done"),
        ("run.py", "go() { python3 {s}/run.py; }; go"),
        ("run.py", "go() { python3 {s}/run.py; }"),
        ("run.py", "python3 run.py"),
        ("run.py", "python3 run.py 2>/dev/null || true"),
        ("run.py", "python3 run.py 2>&1 | tail -1"),
        ("run.py", "python3 run.py > out 2>&1; echo done"),
        ("run.py", "{s}/run.py"),
        ("run.py", "./run.py; true"),
        ("run.py", "python3.0 {s}/run.py; true"),
        ("run.py", "timeout 9 {s}/run.py; true"),
        ("run.py", "false && python3 {s}/run.py"),
        ("run.py", "false && cd . && python3 {s}/run.py; true"),
        ("run.py", "true || python3 {s}/run.py"),
        ("run.py", "! true && python3 {s}/run.py"),
        ("run.py", "test -f absent && python3 {s}/run.py; echo done"),
        ("run.py", "cd absent && python3 {s}/run.py"),
        ("run.py", "cat absent && python3 {s}/run.py; true"),
        ("run.py", "if false; then python3 {s}/run.py; fi"),
        ("run.py", "while false; do python3 {s}/run.py; done"),
        ("run.py", "case a in b) python3 {s}/run.py;; esac"),
        ("run.py", "exit 0; python3 {s}/run.py"),
        ("run.py", "test -f absent || exit 0; python3 {s}/run.py"),
        ("run.py", "cd {s} || exit 1; python3 run.py"),
        ("run.py", "set -e; false; python3 {s}/run.py"),
        ("run.py", "python3 -m py_compile {s}/run.py"),
        ("run.py", "python3 -c 'pass' {s}/run.py"),
        ("run.py", "python3 {s}/logs.py {s}/run.py"),
        ("run.py", "env cat {s}/run.py"),
        ("run.py", "echo 'python3 {s}/run.py' # python3 {s}/run.py"),
        ("run.py", "cat <<EOF\npython3 {s}/run.py\nEOF"),
        ("run.py", "cat <<EOF | python3 {s}/run.py\ninput\nEOF"),
        ("run.sh", "bash {s}/run.sh"),
        ("run.sh", "bash -n {s}/run.sh"),
        ("run.sh", "bash run.sh"),
        ("run.sh", "sh run.sh"),
        ("quiet.py", "mkdir -p out && python3 {s}/quiet.py; ls"),
        ("quiet.py", "test -d . && python3 {s}/quiet.py"),
        ("crash.py", "test -d . && python3 {s}/crash.py"),
    ],
)
def test_script_ran_passes_exactly_when_script_started(run_command, tmp_path, script, command):
    trial = run_command(command)
    expected = "passed" if any(tmp_path.rglob("started")) else "failed"
    assert get_status(make_check("script_ran", script=f"scripts/{script}"), **trial) == expected


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("uv run --with pypdf python scripts/fill.py", "Filled", "passed"),
        ("python scripts/fill.py", None, "failed"),
        ("python scripts/refill.py; python other/fill.py", "Filled", "failed"),
        ("uv run scripts/fill.py", "error: Failed to spawn: `scripts/fill.py`", "failed"),
        ("test -f a && python scripts/fill.py", "Exit code 1", "failed"),
    ],
)
def test_script_ran_reads_result(command, result, expected):
    trial = {"calls": [called("Bash", result, command=command)], "commands": (command,)}
    assert get_status(make_check("script_ran", script="scripts/fill.py"), **trial) == expected


@pytest.mark.parametrize(
    ("command", "expected_parts"),
    [
        ("python3 {s}/crash.py", ["crash.py crashed", "no_such_module", "sandbox.python_packages"]),
        ("cd {s}; python3 crash.py | tail; true", ["scripts/crash.py crashed"]),
        ("python3 {s}/invalid.py", ["exited with code 1: 2 rows are invalid"]),
        ("bash {s}/convert.sh", ["'no-such-program'", "sandbox.packages"]),
        ("python3 {s}/spawn.py", ["'no-such-program'", "sandbox.packages"]),
        ("python3.0 {s}/run.py", ["did not start", "'python3.0'", "sandbox.packages"]),
        ("{s}/run.py", ["did not start", "Permission denied"]),
    ],
)
def test_script_failure_names_cause(run_command, command, expected_parts):
    transcript = make_work(**run_command(command)).transcript
    (message,) = describe_script_failures(transcript)
    assert all(part in message for part in expected_parts), message
    assert describe_command_failure(transcript)


@pytest.mark.parametrize(
    "command",
    ["python3 {s}/logs.py", "python3 {s}/invalid.py || true", "cat {s}/crash.py"],
)
def test_successful_command_has_no_failure(run_command, command):
    transcript = make_work(**run_command(command)).transcript
    assert describe_script_failures(transcript) == ()
    assert describe_command_failure(transcript) is None


def test_failure_of_other_command_is_not_attributed_to_script(run_command):
    transcript = make_work(**run_command("python3 {s}/run.py && cat absent")).transcript
    assert describe_script_failures(transcript) == ()
    assert "exited with code 1" in describe_command_failure(transcript)


@pytest.mark.parametrize(("reports_exit_codes", "expected"), [(True, "passed"), (False, "failed")])
def test_missing_exit_code_means_zero_only_if_agent_reports_codes(reports_exit_codes, expected):
    command = "test -f a && python fill.py"
    trial = {"calls": [called("bash", "(no output)", command=command)], "commands": (command,)}
    script_ran = make_check("script_ran", script="fill.py")
    assert get_status(script_ran, reports_exit_codes=reports_exit_codes, **trial) == expected
