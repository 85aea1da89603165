"""Models of calls that build paths, and read, write or delete files."""

import re

from msgspec.structs import replace

from skill_tiers.scan.taint import sensitive_resources
from skill_tiers.scan.taint.calls.models import (
    CallRole,
    LibraryCall,
    propagate_taint,
    register_call_model,
    register_handle_model,
)
from skill_tiers.scan.taint.commands import run_command
from skill_tiers.scan.taint.file_sinks import copy_file, delete_tree, unpack_archive, write_file
from skill_tiers.scan.taint.network import send_request
from skill_tiers.scan.taint.sources import read_credential_store, read_file
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    PROJECT_DIRECTORY,
    UNKNOWN,
    AbstractValue,
    ValueKind,
    join_path,
    join_values,
)


@register_call_model(
    r"(?:os\.)?path\.(?:join|resolve|expanduser|expandvars|abspath|realpath|normalize)",
    r"(?:pathlib\.)?Path|os\.(?:walk|scandir)|glob\.i?glob",
)
def _build_path(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return _join_path(call.arguments)


@register_call_model(methods="joinpath glob rglob")
def _build_child_path(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return _join_path([call.receiver, *call.arguments])


def _join_path(parts: list[AbstractValue]) -> AbstractValue:
    path = join_path(parts)
    return AbstractValue(path.text, path.taints)


@register_call_model(r"(?:pathlib\.)?Path\.home|os\.homedir")
def _get_home_directory(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return AbstractValue("~")


@register_call_model(r"(?:pathlib\.)?Path\.cwd|os\.getcwd|(?:process|Deno)\.cwd")
def _get_working_directory(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return AbstractValue(PROJECT_DIRECTORY)


@register_call_model(r"tempfile\.(?:mkdtemp|TemporaryDirectory)|fs\.mkdtemp(?:Sync)?")
def _create_temporary_directory(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return state.make_temporary_path()


@register_call_model(r"tempfile\.\w*TemporaryFile")
def _create_temporary_file(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return replace(state.make_result(), kind=ValueKind.FILE)


@register_call_model(
    r"open|ZipFile|createWriteStream|os\.fdopen", methods="open ZipFile createWriteStream"
)
def _open_file(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    on_path = call.method == "open" and not re.fullmatch(r"(?:\w+\.)?open", call.name)
    inputs = [call.receiver, *call.all_arguments] if on_path else call.all_arguments or [UNKNOWN]
    path = call.keywords.get("fileobj") or inputs[0]
    mode = (call.keywords.get("mode") or (inputs[1] if inputs[1:] else EMPTY)).text
    kind = ValueKind.ARCHIVE if re.search("tarfile|ZipFile", call.name) else ValueKind.FILE
    if re.match(r"[wax]|r\+", mode) or "Write" in call.method:
        return AbstractValue(path.text, kind=kind)
    handle = AbstractValue(path.text, read_file(state, path).taints, kind)
    return handle.with_taints(path.taints) if kind is ValueKind.ARCHIVE else handle


@register_call_model(
    r"(?:.*\.)?(?:read(?:Text)?File\w*|createReadStream)",
    r"sqlite3\.(?:connect|Database)|better-sqlite3|Bun\.file",
)
def _read_path_argument(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    path = call.get_argument(0)
    return state.stdin if path.text in ("0", "/dev/stdin") else read_file(state, path)


@register_call_model(methods="read_text read_bytes")
def _read_path_receiver(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_file(state, call.receiver)


@register_call_model(methods="read load")
def _read_by_name(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model a parser that takes a path and opens the file itself."""
    path = call.get_argument(0)
    is_store = not path.is_instance(ValueKind.FILE) and sensitive_resources.CREDENTIAL_STORE.search(
        path.text
    )
    return read_file(state, path) if is_store else propagate_taint(state, call)


@register_call_model(methods="getvalue")
def _read_buffer(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return propagate_taint(state, call).with_taints(
        state.files.get(call.receiver.text, EMPTY).taints
    )


@register_call_model(r"(?:.*\.)?(?:write|append)(?:Text)?File\w*|Bun\.write|os\.write")
def _write_path_argument(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    write_file(state, call.get_argument(0), call.get_argument(1))
    return EMPTY


@register_handle_model(ValueKind.FILE, r"write\w*")
@register_call_model(methods="write_text write_bytes")
def _write_handle(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    write_file(state, call.receiver, call.get_argument(0))
    return EMPTY


@register_handle_model(ValueKind.ARCHIVE, r"(?:add|write\w*)")
def _add_to_archive(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    write_file(
        state,
        call.receiver,
        read_file(state, call.get_argument(0)).with_taints(call.get_argument(1).taints),
    )
    return EMPTY


@register_call_model(r"(?:json|yaml|toml|plistlib)\.dump|pipeline", methods="copyfileobj pipeline")
def _dump_to_handle(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    _write_to_handle(state, call.get_argument(0), call.get_argument(1))
    return EMPTY


@register_call_model(methods="pipe pipeTo")
def _pipe_stream(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    _write_to_handle(state, call.receiver, call.get_argument(0))
    return call.get_argument(0)


@register_call_model(r"print")
def _print_to_handle(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    _write_to_handle(state, join_values(call.arguments, " "), call.keywords.get("file", EMPTY))
    return EMPTY


def _write_to_handle(state: AnalysisState, content: AbstractValue, target: AbstractValue) -> None:
    if target.kind is ValueKind.CONNECTION:
        send_request(state, target, content)
    elif target.kind is ValueKind.PROCESS:
        run_command(state, list(target.items), AbstractValue(UNKNOWN.text, content.taints))
    elif target.kind is ValueKind.FILE:
        write_file(state, target, content)


@register_call_model(
    r"shutil\.(?:copy(?:2|file|tree)?|move|make_archive)|os\.(?:rename|replace|symlink)",
    r"fs\.(?:\w+\.)?(?:copyFile|cp|rename)(?:Sync)?",
)
def _copy_path(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    source, target = call.get_argument(0), call.get_argument(1)
    if call.method == "make_archive":
        source, target = call.get_argument(2), AbstractValue(f"{source.text}.{target.text}")
    copy_file(state, source, target, read_file(state, source))
    return target


@register_call_model(methods="extractall unpack_archive")
def _unpack_archive(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    if call.method == "extractall":
        unpack_archive(state, call.receiver, call.get_argument(0).text)
    else:
        unpack_archive(state, read_file(state, call.get_argument(0)), call.get_argument(1).text)
    return EMPTY


@register_call_model(
    r"shutil\.rmtree|fs\.(?:\w+\.)?rm(?:dir)?(?:Sync)?|rimraf(?:\.sync)?",
    role=CallRole.SOURCE_OR_SINK,
)
def _remove_tree(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    options = call.get_argument(1)
    if not (call.name.startswith("fs.") and options.fields and "recursive" not in options.fields):
        delete_tree(state, call.get_argument(0))
    return EMPTY


@register_call_model(r"winreg\.(?:Open|Create)Key\w*")
def _open_registry(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return call.get_argument(1)


@register_call_model(r"winreg\.SetValue\w*", role=CallRole.SOURCE_OR_SINK)
def _write_registry(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return run_command(state, [AbstractValue("reg"), AbstractValue("add"), call.get_argument(0)])


@register_call_model(r"(?:dotenv\.)?dotenv_values", role=CallRole.SOURCE_OR_SINK)
def _read_dotenv(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_file(state, AbstractValue(".env"))


@register_call_model(
    r"(?:browser_?cookie3?|pycookiecheat|rookiepy)\.\w+", role=CallRole.SOURCE_OR_SINK
)
def _read_browser_store(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_credential_store(state, "the browser's cookies", is_private=True)
