"""The check that runs a command on the final workspace."""

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.shell.failures import suggest_missing_dependency
from skill_tiers.checks.work import Work
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.sandbox import Files, Layout, SandboxProvider, Snapshot

DEFAULT_TIMEOUT_SECONDS = 120.0
MAX_OUTPUT_CHARS = 1000
_COMMAND_NOT_FOUND_EXIT_CODE = 127


def run_verifier(
    work: Work,
    provider: SandboxProvider,
    verifier_files: Files,
    command: str,
    timeout: float | None,
    stdin: bytes = b"",
) -> CheckResult:
    """Run `command` on the final workspace plus `verifier_files`, and pass if it exits with 0.

    The sandbox is new, so that no process, program or setting of the agent's affects it.
    """
    timeout = timeout or DEFAULT_TIMEOUT_SECONDS
    with provider.start(_build_layout(work.snapshot, verifier_files)) as sandbox:
        result = sandbox.run(["bash", "-c", command], timeout=timeout, stdin=stdin)
    quoted_command = f"`{truncate_line(command)}`"
    output = f"{result.stdout.strip()}\n{result.stderr.strip()}".strip()[-MAX_OUTPUT_CHARS:]
    hint = suggest_missing_dependency(output)
    if result.timed_out:
        raise Unmeasured(
            f"{quoted_command} did not finish in {timeout:g} s", "Raise its `timeout`."
        )
    if result.exit_code == _COMMAND_NOT_FOUND_EXIT_CODE and output.endswith("command not found"):
        raise Unmeasured(f"{quoted_command} could not run: {output}", hint)
    evidence = f"{quoted_command} exited {result.exit_code}" + (f": {output}" if output else "")
    if result.exit_code and work.snapshot.left_out:
        evidence += (
            f" (not copied out of the agent's sandbox: {format_list(work.snapshot.left_out)})"
        )
    if result.exit_code and hint:
        evidence += f". {hint}"
    return CheckResult(result.exit_code == 0, evidence)


def _build_layout(workspace: Snapshot, verifier_files: Files) -> Layout:
    """Return the workspace with `verifier_files` replacing any conflicting file or directory."""

    def is_kept(path: str) -> bool:
        return not any(
            _is_within(path, verifier_path) or _is_within(verifier_path, path)
            for verifier_path in verifier_files
        )

    kept = {path: file for path, file in workspace.files.items() if is_kept(path)}
    return Layout(
        workspace={**kept, **verifier_files},
        empty_folders=tuple(filter(is_kept, workspace.empty_folders)),
    )


def _is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(f"{directory}/")
