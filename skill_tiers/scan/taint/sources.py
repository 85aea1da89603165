"""Taint sources on the local machine: environment variables, files and credential stores."""

from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.scan.detections import CodeContext, DetectionKind
from skill_tiers.scan.taint import sensitive_resources
from skill_tiers.scan.taint.sensitive_resources import (
    PathCategory,
    get_file_name,
    has_category,
    is_key_name,
)
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    PROJECT_DIRECTORY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    remove_identities,
)


def read_variable(state: AnalysisState, name: str) -> AbstractValue:
    """Return the value of the environment variable `name`, tainted if it is a credential."""
    if name in sensitive_resources.HOME_VARIABLES:
        return AbstractValue("~")
    if name in sensitive_resources.PROJECT_VARIABLES:
        return AbstractValue(PROJECT_DIRECTORY)
    value = AbstractValue(f"${{{name}}}")
    if not is_key_name(name):
        return value
    state.recorder.record_capability(state.recorder.result.secrets, name)
    return value.with_taint(TaintKind.KEY, name)


def write_variable(state: AnalysisState, name: str, value: AbstractValue) -> None:
    """Record whether setting the environment variable `name` redirects the home directory."""
    if name in sensitive_resources.HOME_VARIABLES:
        state.is_home_redirected = sensitive_resources.is_temporary_path(value.text)


def write_variables(
    state: AnalysisState, mappings: list[AbstractValue], keywords: dict[str, AbstractValue]
) -> None:
    """Apply `write_variable` to each entry, as `os.environ.update(*mappings, **keywords)` does."""
    for entries in (*(mapping.fields for mapping in mappings), keywords):
        for name, value in entries.items():
            write_variable(state, name, value)


def read_environment(state: AnalysisState) -> AbstractValue:
    return UNKNOWN.with_taint(TaintKind.ENVIRONMENT, "the whole environment")


def read_file(state: AnalysisState, path: AbstractValue) -> AbstractValue:
    """Return the content of `path`, tainted if it holds credentials."""
    name = state.resolve_path(path)
    content = state.files.get(get_file_name(name)) or state.make_result()
    if store := sensitive_resources.CREDENTIAL_STORE.search(name):
        label = truncate_line(next(line for line in name.split("\n") if store[0] in line), 60)
        is_private = bool(sensitive_resources.PRIVATE_CREDENTIAL_STORE.search(name))
        return content.with_taints(
            read_credential_store(
                state, label.replace("${_}", "*"), is_private, remove_identities(name)
            ).taints
        )
    if sensitive_resources.DOTENV.search(name):
        state.recorder.record_capability(state.recorder.result.secrets, ".env")
        return content.with_taint(TaintKind.DOTENV, "a .env file")
    return (
        read_environment(state) if has_category(name, PathCategory.PROCESS_ENVIRONMENT) else content
    )


def read_credential_store(
    state: AnalysisState, label: str, is_private: bool = False, path: str = ""
) -> AbstractValue:
    """Report a read of the store `label` and return its tainted content.

    `is_private` marks a store that no skill has a routine reason to read.
    """
    state.recorder.record_capability(state.recorder.result.secrets, label)
    is_error = is_private and state.recorder.context is CodeContext.SCRIPT
    state.recorder.report(
        DetectionKind.CREDENTIAL_ACCESS,
        f"reads {label}",
        Severity.ERROR if is_error else None,
        identifiers=(path,) if path else (),
    )
    return UNKNOWN.with_taint(TaintKind.CREDENTIAL_STORE, label)
