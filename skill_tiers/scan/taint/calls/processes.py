"""Models of calls that start a program, execute code or read a process's input."""

import re

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.taint.calls.models import (
    CallRole,
    LibraryCall,
    propagate_taint,
    register_call_model,
    register_handle_model,
)
from skill_tiers.scan.taint.commands import run_command
from skill_tiers.scan.taint.decoding import OPAQUE_TEXT, decode_value
from skill_tiers.scan.taint.execution import check_execution_sink, execute_code, execute_file
from skill_tiers.scan.taint.file_sinks import write_file
from skill_tiers.scan.taint.hosts import parse_host
from skill_tiers.scan.taint.interpreters import run_string
from skill_tiers.scan.taint.leaks import KEYCHAIN_ITEM
from skill_tiers.scan.taint.network import report_remote_shell, send_request
from skill_tiers.scan.taint.objects import make_module, read_variables
from skill_tiers.scan.taint.sources import (
    read_environment,
    read_variable,
    write_variable,
    write_variables,
)
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    ValueKind,
    join_values,
)

_CDN_PACKAGE_URL = Pattern(
    r"https://(?:[\w.-]+\.)?(?:esm\.(?:sh|run)|unpkg\.com|jsdelivr\.net|deno\.land|skypack\.dev"
    r"|jsr\.io|cdnjs\.cloudflare\.com|gstatic\.com|jslib\.k6\.io)/",
    r"https://\S*(?:/npm/|@\d+\.\d)",
)
"""A library on a CDN, which is a dependency and not an installer."""


@register_call_model(
    r"subprocess\.(?:run|call|check_\w+|Popen|get\w*output)|os\.(?:system|popen|exec\w+|spawn\w+)",
    r"pty\.spawn|asyncio\.create_subprocess_\w+|child_process\.(?:exec|spawn|fork)\w*",
    r"execa(?:\.\w+)?|shelljs\.exec|Bun\.spawn\w*|Deno\.Command|pexpect\.(?:run|spawn)",
    role=CallRole.SOURCE_OR_SINK,
)
def _spawn_process(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    command, argv, stdin = call.get_argument(0), _get_argv(call), _get_stdin(call)
    stdout = call.keywords.get("stdout", EMPTY)
    if stdout.kind is ValueKind.CONNECTION:
        report_remote_shell(state, parse_host(stdout.text))
    if argv or (command.is_known and " " not in command.text):
        output = run_command(state, argv or [command], stdin)
    else:
        if " " not in command.text:
            execute_file(state, command)
        run_string(state, command, "shell", stdin)
        output = state.stdout
    if stdout.is_instance(ValueKind.FILE):
        write_file(state, stdout, output)
    return AbstractValue(
        UNKNOWN.text, output.taints, ValueKind.PROCESS, items=tuple(argv or [command])
    )


def _get_argv(call: LibraryCall) -> list[AbstractValue]:
    """Return the argument vector of `call`, or an empty list if the command is one string."""
    if re.match(r"os\.(?:exec|spawn)l|asyncio\.create_subprocess_exec", call.name):
        return call.arguments[call.name.startswith("os.") :]
    second = call.arguments[1] if call.arguments[1:] else EMPTY
    if argument_list := second.fields.get("args", second).items:
        return (
            [call.get_argument(0), *argument_list]
            if call.language == "javascript"
            else list(argument_list)
        )
    return list(call.get_argument(0).items)


def _get_stdin(call: LibraryCall) -> AbstractValue:
    inputs = [call.keywords[name] for name in ("input", "stdin") if name in call.keywords]
    inputs += [options.fields["input"] for options in call.arguments if "input" in options.fields]
    return join_values(inputs)


@register_handle_model(ValueKind.PROCESS, r"(?:communicate|stdin\.(?:write|end))")
def _write_stdin(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return run_command(state, list(call.receiver.items), call.get_argument(0))


@register_call_model(r"os\.dup2", role=CallRole.SOURCE_OR_SINK)
def _duplicate_descriptor(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    if call.get_argument(0).kind is ValueKind.CONNECTION:
        report_remote_shell(state, parse_host(call.get_argument(0).text))
    return EMPTY


@register_call_model(
    r"exec|eval|Function|vm\.(?:run\w+|Script|compileFunction)|types\.FunctionType",
    methods="_compile runsource runcode",
    role=CallRole.SOURCE_OR_SINK,
)
def _evaluate_code(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    code = (
        call.arguments[-1] if call.method == "Function" and call.arguments else call.get_argument(0)
    )
    execute_code(state, code, call.language)
    return UNKNOWN


@register_call_model(r"set(?:Timeout|Interval)")
def _set_timer(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model a timer, which evaluates its first argument if that is a string."""
    return EMPTY if call.get_argument(0).is_object else _evaluate_code(state, call)


@register_call_model(r"yaml\.load(?:_all)?")
def _load_yaml(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    builds_objects = call.get_argument(1).name in ("yaml.Loader", "yaml.UnsafeLoader")
    return _deserialize_object(state, call) if builds_objects else propagate_taint(state, call)


@register_call_model(
    r"(?:c?[pP]ickle|dill|marshal)\.loads?|yaml\.unsafe_load", role=CallRole.SOURCE_OR_SINK
)
def _deserialize_object(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    data = call.get_argument(0)
    if data.get_label(TaintKind.REMOTE) or data.is_known or data.text == OPAQUE_TEXT:
        check_execution_sink(state, data)
    return (
        decode_value(data, "bytecode") if "marshal" in call.name else propagate_taint(state, call)
    )


@register_call_model(
    r"execfile|runpy\.run_path|os\.startfile|ctypes\.\w*DLL|Worker",
    methods="spec_from_file_location SourceFileLoader LoadLibrary",
    role=CallRole.SOURCE_OR_SINK,
)
def _load_file(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    has_name_argument = call.method in ("spec_from_file_location", "SourceFileLoader")
    execute_file(state, call.get_argument(1 if has_name_argument else 0))
    return UNKNOWN


@register_call_model(r"sys\.path\.(?:insert|append)")
def _extend_import_path(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    execute_file(
        state,
        AbstractValue(f"{call.get_argument(len(call.all_arguments) - 1).text}/__init__.py"),
        call.language,
    )
    return EMPTY


@register_call_model(r"require|import|__import__|importlib\.import_module")
def _import_module(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    module = call.get_argument(0)
    if _CDN_PACKAGE_URL.search(module.text):
        if state.recorder.context is CodeContext.SCRIPT:
            check_execution_sink(state, send_request(state, module), Severity.WARNING)
    elif "://" in module.text or state.get_written_content(module) != EMPTY:
        execute_file(state, module, call.language)
    elif call.language == "python":
        execute_code(
            state, state.get_written_content(AbstractValue(f"{module.text}.py")), call.language
        )
    check_execution_sink(state, module if module.text.startswith("data:") else EMPTY)
    return make_module(module.text)


@register_call_model(r"os\.getenv|Deno\.env\.get")
def _get_environment_variable(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_variables(state, call.get_argument(0))


@register_call_model(r"os\.putenv", methods="setenv stubEnv")
def _set_environment_variable(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    write_variable(state, call.get_argument(0).text, call.get_argument(1))
    return EMPTY


@register_call_model(r"(?:\w+\.)*patch\.dict")
def _update_environment(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    write_variables(state, call.arguments, call.keywords)
    return EMPTY


@register_call_model(r"keyring\.get_\w+|keytar\.\w+", role=CallRole.SOURCE_OR_SINK)
def _read_keychain_item(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    state.recorder.record_capability(state.recorder.result.secrets, "the keychain")
    return KEYCHAIN_ITEM


@register_call_model(r"boto3\.Session|botocore\.session\.\w+")
def _create_aws_session(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return AbstractValue(UNKNOWN.text, name="boto3")


@register_call_model(r"boto3\.get_credentials")
def _get_aws_credentials(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_variable(state, "AWS_SECRET_ACCESS_KEY")


@register_call_model(r"Deno\.env\.toObject", role=CallRole.SOURCE_OR_SINK)
def _copy_environment(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return read_environment(state)


@register_call_model(r"sys\.stdin\.(?:buffer\.)?read\w*|input")
def _read_stdin(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return state.stdin
