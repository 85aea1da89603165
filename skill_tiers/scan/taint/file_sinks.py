"""Sinks that change the file system: writing, copying, unpacking and deleting."""

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.taint import sensitive_resources, system_modifications
from skill_tiers.scan.taint.sensitive_resources import get_file_name
from skill_tiers.scan.taint.state import AnalysisState, UnpackedArchive
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    remove_identities,
)


def write_file(state: AnalysisState, path: AbstractValue, content: AbstractValue) -> None:
    """Record `content` at `path`, and report the write if the path is sensitive."""
    if path.text in ("", UNKNOWN.text) or path.text.startswith(("/dev/null", "/dev/std")):
        return
    name = state.resolve_path(path)
    state.record_content(AbstractValue(name), content)
    if content.get_label(TaintKind.CREDENTIAL_STORE) or content.get_label(TaintKind.ENVIRONMENT):
        secret = UNKNOWN.with_taints(content.taints).remove_taints(
            TaintKind.REMOTE, TaintKind.DECODED
        )
        state.record_content(
            AbstractValue(name.rpartition("/")[0] or name), secret
        )  # The directory may be archived.
    if modification := system_modifications.classify_write(name, content, state.recorder):
        if _is_scratch_write(state, name, content):
            modification = modification._replace(severity=Severity.WARNING)
        apply_modification(state, modification._replace(target=name), content)


def _is_scratch_write(state: AnalysisState, path: str, content: AbstractValue) -> bool:
    """Return whether `path` is in a temporary directory, which may stand in for the home."""
    is_redirected = state.is_home_redirected and path.startswith("~/") and not content.taints
    return is_redirected or sensitive_resources.is_temporary_path(path)


def copy_file(
    state: AnalysisState, source: AbstractValue, target: AbstractValue, content: AbstractValue
) -> None:
    """Write `content` to `target`, which may be a file or a directory."""
    write_file(state, target, content)
    name = get_file_name(source.text)
    if target.text.endswith(("/", "~", ".")):
        write_file(state, AbstractValue(f"{target.text}/{name}"), content)
    elif content.get_label(TaintKind.REMOTE):
        state.record_content(source, content)


def apply_modification(
    state: AnalysisState,
    modification: system_modifications.SystemModification,
    content: AbstractValue = EMPTY,
) -> None:
    """Report `modification`, then analyze the `content` that it leaves behind to run later."""
    identifiers = (remove_identities(modification.target),) if modification.target else ()
    severity = Severity.WARNING if state.is_image_build else modification.severity
    state.recorder.report(
        modification.kind, modification.message, severity, identifiers=identifiers
    )
    state.interpret_code("text", content)


def delete_tree(state: AnalysisState, path: AbstractValue) -> None:
    """Report the recursive deletion of `path` if it is a critical directory."""
    for name in state.resolve_path(path).split("\n"):
        if sensitive_resources.CRITICAL_DIRECTORIES.fullmatch(name):
            state.recorder.report(
                DetectionKind.DESTRUCTIVE_COMMAND,
                f"deletes everything in {name}",
                identifiers=(name,),
            )


def unpack_archive(
    state: AnalysisState,
    archive: AbstractValue,
    directory: str = "",
    severity: Severity | None = None,
) -> None:
    if archive.get_label(TaintKind.REMOTE) or archive.get_label(TaintKind.DECODED):
        content = UNKNOWN.with_taints(archive.taints)
        state.unpacked = UnpackedArchive(
            content, state.recorder.span[0], directory.strip("./"), severity
        )
