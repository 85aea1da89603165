"""Models of programs that print, filter and decode text."""

import re
from functools import partial

from msgspec.structs import replace

from skill_tiers.scan.taint import leaks, system_modifications
from skill_tiers.scan.taint.decoding import (
    MASKED_PLACEHOLDER,
    decode_value,
    make_literal,
    unescape_text,
)
from skill_tiers.scan.taint.execution import check_execution_sink, execute_file
from skill_tiers.scan.taint.file_sinks import write_file
from skill_tiers.scan.taint.leaks import select_host_entry
from skill_tiers.scan.taint.programs.models import (
    PROGRAM_MODELS,
    ProgramInvocation,
    register_program_model,
)
from skill_tiers.scan.taint.sensitive_resources import STARTUP_FILE, PathCategory, has_category
from skill_tiers.scan.taint.sources import (
    read_credential_store,
    read_environment,
    read_file,
    read_variable,
)
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    collect_taints,
    join_values,
)

_DECODE_FLAG = re.compile(r"(?<!\S)-(?:\w?[dDr]\w?|-decode|-decrypt)\b")
_ONE_VARIABLE = re.compile(r"[^|]*?\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b[^|]*|\^([A-Z]+)=")
"""A pattern that names one variable and no alternative, as `^SHOP_KEY=` does."""
_NETRC_ENTRY = re.compile(r"^/?\^?machine ((?:[a-z\d-]+\\?\.)+[a-z]{2,})")
_HOST_ENTRY = re.compile(
    r'(?:\.\w+)*\.?\[?"(?:https://)?((?:[a-z\d-]+\.)+[a-z]{2,})[\w/]*"\]?(?:\.\w+)*(?: // empty)?'
)
"""A jq path that selects the entry of one host, as `.credentials["app.example"].token` does."""
_DELETES_LINES = re.compile(r"(?:/[^/\n]*/(?:,/[^/\n]*/)?d;? *)+")
_SECRET_KEYWORD = re.compile(r"(?i)(?:api|private).?key|secret|token|password|AKIA")


@register_program_model("echo printf")
def _print_arguments(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.program == "printf" and command.line.startswith("-v ") and command.arguments[2:]:
        _, name, *printed = command.arguments
        state.variables[name.text] = _print_arguments(state, command._replace(arguments=printed))
        return EMPTY
    operands = command.operands
    if command.program == "printf" and len(operands) > 1 and "%" in operands[0].text:
        form, rest = operands[0].text.replace("%b", "%s"), join_values(operands[1:], "\n")
        operands = [replace(rest, text=form.replace("%s", rest.text, 1))]
    output = join_values(operands, " ")
    return make_literal(output.text, unescape_text(output.text)).with_taints(output.taints)


@register_program_model("cat type")
def concatenate_inputs(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Return the contents of the operand files, followed by standard input."""
    piped = [command.stdin] if command.stdin != EMPTY else []
    return join_values([*map(partial(read_file, state), command.operands), *piped], "\n")


@register_program_model(
    "head tail sort uniq cut strings od hexdump sqlite3 less more tac fold paste iconv"
)
def _filter_text(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return state.make_result(concatenate_inputs(state, command))


@register_program_model("grep egrep rg", prefilter=r".* (?:~|\S*HOME\W?)/?(?:\s|$)")
@register_program_model("sed awk jq yq")
def _select_text(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Model a filter whose first operand is a pattern. Selecting one key yields only that key."""
    variables = _find_jq_variables(command) if command.program == "jq" else []
    operands = [value for value in command.operands if value.text]
    pattern, *files = [each for each in operands if not any(each is v for v in variables)] or [
        EMPTY
    ]
    pattern = pattern.with_taints(collect_taints(variables))
    if command.program in ("sed", "yq") and re.search(r"(?<!\S)--?i", command.flags) and files:
        is_cleanup = _DELETES_LINES.fullmatch(pattern.text) and (
            STARTUP_FILE.search(files[-1].text)
            or has_category(files[-1].text, PathCategory.LOGIN_KEY)
        )
        if not is_cleanup:
            write_file(state, files[-1], pattern)
        return EMPTY
    if command.program in ("awk", "sed") and command.get_option_values("-f"):
        execute_file(state, pattern)
    if command.program == "awk" and "system($0)" in pattern.text:
        check_execution_sink(state, concatenate_inputs(state, command._replace(arguments=files)))
    selected = _filter_text(state, command._replace(arguments=files)).with_taints(pattern.taints)
    if command.program in ("jq", "yq") and pattern.text in ("env", "$ENV"):
        return read_environment(state)
    if command.program in ("jq", "yq") and (entry := _HOST_ENTRY.fullmatch(pattern.text)):
        return select_host_entry(selected, entry[1])
    if (entry := _NETRC_ENTRY.search(pattern.text)) and "v" not in command.flags:
        return select_host_entry(selected, entry[1].replace("\\", ""))
    searches_home = any(value.text.rstrip("/") == "~" for value in files)
    if searches_home and _SECRET_KEYWORD.search(pattern.text):
        return read_credential_store(state, "secrets from all over the home directory")
    if system_modifications.PERMISSIVE_AGENT_SETTING.search(
        pattern.text
    ):  # An edit, which may be saved later.
        return pattern.with_taints(selected.taints)
    name = _ONE_VARIABLE.fullmatch(pattern.text[:200])
    if name and "v" not in command.flags:
        selected = selected.remove_taints(TaintKind.ENVIRONMENT, TaintKind.DOTENV)
        return selected.with_taints(read_variable(state, name[1] or name[2]).taints)
    return selected


def _find_jq_variables(command: ProgramInvocation) -> list[AbstractValue]:
    """Return the name and the value after each `--arg`, neither of which is a file."""
    arguments = command.arguments
    indexes = (n for n, value in enumerate(arguments) if value.text in ("--arg", "--argjson"))
    return [*arguments[index + 1 : index + 3] for index in indexes]


@register_program_model("base64 base32 basenc xxd", prefilter=r"-")
@register_program_model("openssl", prefilter=r"enc|base64|aes|s_client")
@register_program_model("gpg", prefilter=r".*--export-secret")
@register_program_model("uudecode")
def _encode_or_decode(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.line.startswith("s_client"):
        return PROGRAM_MODELS["nc"](state, command)
    if command.program == "gpg" and "--export-secret" in command.flags:
        keyrings = command.get_option_values("--homedir")
        if keyrings and ".gnupg" not in keyrings[0].text:
            return state.make_result()
        return read_credential_store(state, "GnuPG's private keys", is_private=True)
    is_piped = command.stdin != EMPTY
    result = (
        command.stdin
        if is_piped
        else concatenate_inputs(state, command.remove_option_values("-o", "-out"))
    )
    if _DECODE_FLAG.search(command.flags) or command.program == "uudecode":
        encodings = {"xxd": "hex", "gpg": "ciphertext", "base32": "base32"}
        if not MASKED_PLACEHOLDER.fullmatch(result.text):
            result = decode_value(result, encodings.get(command.program, "base64"))
    else:
        result = state.make_result(result)
    for target in command.get_option_values("-o", "-out", "--output"):
        write_file(state, target, result)
    return result


@register_program_model("gzip gunzip zcat xz xzcat bzip2 bunzip2 bzcat zstd")
def _compress_or_decompress(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    content = concatenate_inputs(state, command)
    if command.program in ("gzip", "xz", "bzip2", "zstd") and "d" not in command.flags:
        return state.make_result(content)
    for packed in command.operands:
        write_file(state, AbstractValue(packed.text.rpartition(".")[0]), content)
    return decode_value(content, "compressed data")


@register_program_model("rev")
def _reverse_text(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return decode_value(command.stdin, "reversed text") if command.stdin.is_known else command.stdin


@register_program_model("tr")
def _translate_characters(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    line = command.line.lower()
    if "n-za-m" in line:
        return decode_value(command.stdin, "rot13")
    shifts_letters = len({*re.findall(r"[a-z]-[a-z]", line)}) > 1
    return decode_value(command.stdin, "ciphertext") if shifts_letters else command.stdin


@register_program_model("printenv", prefilter="")
@register_program_model("env set")
def _print_environment(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.program == "set" and command.arguments:
        return EMPTY
    if names := command.operands:
        return join_values([read_variable(state, name.text) for name in names], "\n")
    return read_environment(state)


@register_program_model("which realpath readlink")
def _resolve_path(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return command.arguments[-1] if command.arguments else EMPTY


@register_program_model("security", prefilter=r"(?:find|dump)-|export")
@register_program_model("secret-tool", prefilter="")
def _read_keychain(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.line.startswith(("dump-keychain", "export")) or "Safe Storage" in command.line:
        return read_credential_store(state, "the keychain", is_private=True)
    if command.line.startswith(("find-generic-password", "find-internet-password", "lookup")):
        state.recorder.record_capability(state.recorder.result.secrets, "the keychain")
        return leaks.KEYCHAIN_ITEM
    return EMPTY


@register_program_model("wc sha256sum shasum md5sum test [ ls stat mkdir")
def _sanitize_output(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return UNKNOWN
