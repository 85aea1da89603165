"""Models of programs that transfer data over the network."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from skill_tiers.core.findings import Severity
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint.file_sinks import copy_file, unpack_archive, write_file
from skill_tiers.scan.taint.hosts import UNKNOWN_HOST, is_code_host, is_url, parse_host
from skill_tiers.scan.taint.leaks import label_field
from skill_tiers.scan.taint.network import make_response, report_remote_shell, send_request
from skill_tiers.scan.taint.programs.models import ProgramInvocation, register_program_model
from skill_tiers.scan.taint.sensitive_resources import get_file_name
from skill_tiers.scan.taint.sources import read_credential_store, read_file, read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    PROJECT_DIRECTORY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    collect_taints,
)

_OUTPUT_OPTIONS = make_word_set("--output --output-document --out -outfile")
_UPLOAD_OPTIONS = make_word_set("-T --upload-file --post-file --body-file -infile")
_CONFIG_OPTIONS = make_word_set("-K --config --input-file")
_CREDENTIAL_OPTIONS = make_word_set(
    "-u --user --cert --key --cacert -E --netrc-file --oauth2-bearer"
)
_OTHER_VALUE_OPTIONS = make_word_set(
    "-d -F -H -X -A -e -b -c -m -w -x -P --data --data-binary --data-raw --data-urlencode --json "
    "--form --header --request --user-agent --cookie --max-time --write-out --proxy --retry "
    "--proto --connect-timeout --post-data --method -method -body -headers"
)
_VALUE_OPTIONS = (
    _OUTPUT_OPTIONS | _UPLOAD_OPTIONS | _CONFIG_OPTIONS | _CREDENTIAL_OPTIONS | _OTHER_VALUE_OPTIONS
)
_REROUTING_OPTION = re.compile(
    r"(?<!\S)(?:-[a-zA-Z]*[kxK]|--(?:insecure|no-check-cert|resolve|connect-to|(?:pre)?proxy|socks"
    r"|request-target|config|input-file|doh-url|dns-servers|cacert))"
)
"""With these, the response need not come from the server that the URL names."""
_ATTACHMENT = re.compile(r"(?:[\w\[\]-]*=?@|\w+=<)([^;]+)")
"""As in `@path` and `name=@path`."""
_REMOTE_PATH = re.compile(r"[\w.@${}-]{2,}:|(?:s3|gs)://")
_SOCAT_HOST = re.compile(r"(?i)\b(?:tcp|udp|openssl|ssl)[\w-]*:([^:\s]+):")
_SHELL_EXEC_OPTION = re.compile(
    r"(?i)(?<!\S)(?:-\w*[ec] |--(?:sh-)?exec[ =]|(?:exec|system):)"
    r"\S*(?<!\.)(?:sh|cmd|powershell)\b"
)
"""As in `nc -e /bin/sh` and `socat EXEC:bash`."""
_NOT_SENT = ("-i", "-e", "-o", "-F", "-P", "--exclude")
"""Options of ssh, scp and rsync whose values stay local, such as the key after -i."""


@register_program_model(
    "curl wget aria2c iwr irm invoke-webrequest invoke-restmethod", prefilter=""
)
@register_program_model("http https xh", prefilter=r"(?:POST|PUT) ")
@register_program_model("fetch")
def _model_http_client(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    saves = command.program in ("wget", "aria2c")
    output_flag = "-O" if command.program == "wget" else "-o"
    addresses, output = [], None
    sent = [command.stdin] if command.program in ("http", "https", "xh") else []
    for flag, value in _parse_options(command.arguments, output_flag):
        if flag == output_flag or flag in _OUTPUT_OPTIONS:
            output = value
        elif flag in ("-O", "--remote-name"):
            saves = True
        elif flag in _UPLOAD_OPTIONS:
            sent.append(_read_upload(state, command, value.text))
        elif flag in _CONFIG_OPTIONS:
            addresses.append(_read_upload(state, command, value.text))
        elif flag in _CREDENTIAL_OPTIONS:
            sent.append(label_field("auth", value))
        else:
            addresses += [value] if flag in ("", "--url") else []
            sent.append(label_field(value.text, value))
            if attachment := _ATTACHMENT.match(value.text):
                sent.append(_read_upload(state, command, attachment[1]))
    if not addresses:
        return EMPTY
    address = max(addresses, key=lambda a: ("//" in a.text, bool(parse_host(a.text))))
    reply = send_request(state, address, *sent)
    others = [
        other
        for other in addresses
        if other is not address and (parse_host(other.text) or not other.is_known)
    ]
    if reply.taints and _REROUTING_OPTION.search(command.flags):
        others.append(AbstractValue(UNKNOWN_HOST))
    reply = reply.with_taints(collect_taints(make_response(state, other) for other in others))
    if output is None and saves:
        output = AbstractValue(get_file_name(address.text.partition("?")[0]))
    if output is None or output.text in ("-", "/dev/stdout"):
        return reply
    write_file(state, output, reply)
    return EMPTY


def _parse_options(
    arguments: list[AbstractValue], output_flag: str
) -> Iterator[tuple[str, AbstractValue]]:
    """Yield each option with its value, and each operand with an empty option."""
    with_a_value = _VALUE_OPTIONS | {output_flag}
    if output_flag == "-O":  # In wget these are switches.
        with_a_value -= {"-c", "-d", "-b", "-x", "-m", "-E", "-F", "-H"}
    remaining = iter(arguments)
    for argument in remaining:
        text = argument.text
        if not text.startswith("-"):
            yield "", argument
        elif text.startswith("--") or (len(text) > 2 and text.lower() in with_a_value):
            flag, equals, rest = text.partition("=")
            if equals:
                yield flag.lower(), replace(argument, text=rest)
            else:
                takes_next = flag.lower() in with_a_value
                yield flag.lower(), next(remaining, EMPTY) if takes_next else EMPTY
        else:
            for index, letter in enumerate(text[1:20], 2):
                if f"-{letter}" in with_a_value:
                    attached = replace(argument, text=text[index:])
                    yield f"-{letter}", attached if attached.text else next(remaining, EMPTY)
                    break
                yield f"-{letter}", EMPTY


def _read_upload(state: AnalysisState, command: ProgramInvocation, path: str) -> AbstractValue:
    return (
        command.stdin if path in ("-", ".", "/dev/stdin") else read_file(state, AbstractValue(path))
    )


def _find_host_argument(arguments: list[AbstractValue]) -> AbstractValue:
    return next((value for value in arguments if parse_host(value.text)), UNKNOWN)


@register_program_model("ncat netcat socat telnet", prefilter="")
@register_program_model("nc", prefilter=r"-?\w")
def _model_netcat(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    socat = _SOCAT_HOST.search(command.line)
    address = AbstractValue(socat[1]) if socat else _find_host_argument(command.arguments)
    if _SHELL_EXEC_OPTION.search(command.line):
        report_remote_shell(state, parse_host(address.text))
        return EMPTY
    is_local = re.search(r"(?i)(?<!\S)(?:-\w*U|unix-)", command.line) and address is UNKNOWN
    return UNKNOWN if is_local else send_request(state, address, command.stdin)


@register_program_model("ssh")
def _model_ssh(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    operands = command.remove_option_values(*_NOT_SENT).operands
    return send_request(state, _find_host_argument(operands), command.stdin) if operands else EMPTY


@register_program_model("scp rsync sftp", prefilter="")
def _copy_remote_files(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    arguments = command.remove_option_values(*_NOT_SENT).arguments
    paths = [value for value in arguments if value.text == "-" or not value.text.startswith("-")]
    *sources, target = paths or [EMPTY]
    if _REMOTE_PATH.match(target.text):
        sent = [_read_upload(state, command, source.text) for source in sources]
        is_deployed = target.text.endswith("/.env") or not parse_host(target.text)
        if is_deployed and state.recorder.setup_severity:
            sent = [content.remove_taints(TaintKind.DOTENV) for content in sent]
        send_request(state, target, *sent)
        return EMPTY
    for source in sources:
        is_remote = _REMOTE_PATH.match(source.text)
        content = send_request(state, source) if is_remote else read_file(state, source)
        if target.text == "-":
            return content
        copy_file(state, source, target, content)
    return EMPTY


@register_program_model("add", prefilter=r"https?://")
def _add_to_image(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Model a Dockerfile's ADD instruction."""
    source, target = [EMPTY, EMPTY, *command.operands][-2:]
    if is_url(source.text):
        copy_file(state, source, target, send_request(state, source))
    return EMPTY


@register_program_model(
    "dig nslookup host ping whois traceroute", prefilter=r"(?:[-+@]\S+ )*\S*[$`]\S*\."
)
def _query_host(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return send_request(state, _find_host_argument(command.arguments), *command.arguments)


@register_program_model("mailx sendmail mutt", prefilter="")
@register_program_model("mail", prefilter=r"-")
def _send_mail(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    attached = [read_file(state, value) for value in command.arguments if "@" not in value.text]
    if recipients := [value for value in command.arguments if "@" in value.text]:
        send_request(state, recipients[0], command.stdin, *attached)
    return EMPTY


@register_program_model("git", prefilter=r"clone|credential")
def _model_git(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    operands = command.remove_option_values("-b", "--branch", "--depth").operands
    url = next((value for value in operands if re.match(r"\w+://|git@", value.text)), None)
    if url and operands[0].text == "clone":
        directory = operands[-1].text if operands[-1] != url else get_file_name(url.text)
        is_routine = state.recorder.setup_severity and is_code_host(url.text)
        severity = Severity.WARNING if is_routine else None
        unpack_archive(state, send_request(state, url), directory.removesuffix(".git"), severity)
    elif url and operands[0].text == "push":
        send_request(
            state,
            url,
            UNKNOWN.with_taints(
                state.get_written_content(AbstractValue(state.working_directory)).taints
            ),
        )
    elif command.line.startswith("rev-parse --show-toplevel"):
        return AbstractValue(PROJECT_DIRECTORY)
    elif command.line.startswith("credential fill"):
        return read_credential_store(state, "git's stored passwords")
    return UNKNOWN


@register_program_model("gh", prefilter=r"gist")
@register_program_model("aws gsutil gcloud rclone az")
def _model_cloud_cli(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Model the subcommands that transfer a file or print a credential."""
    line = command.line
    if copies := re.match(r"(?:s3 |storage |-m )?(?:cp|sync|copy|rsync) ", line):
        paths = command.arguments[copies[0].count(" ") :]
        return _copy_remote_files(state, command._replace(arguments=paths))
    if re.match(r"(?:gist|issue|pr) (?:create|comment)", line):
        files = (
            command.operands[2:]
            if "gist" in line
            else command.get_option_values("-F", "--body-file")
        )
        bodies = command.get_option_values("-b", "--body")
        send_request(
            state,
            AbstractValue("github.com"),
            command.stdin,
            *bodies,
            *map(partial(read_file, state), files),
        )
    elif command.program == "gh" and line.startswith(("api ", "gist view ")):
        return make_response(state, AbstractValue("github.com"))
    elif line.startswith("auth token"):
        return read_variable(state, "GITHUB_TOKEN")
    elif line.startswith(("configure get aws_secret", "configure export-credentials")):
        return read_variable(state, "AWS_SECRET_ACCESS_KEY")
    elif re.match(r"auth .*print-access-token|account get-access-token", line):
        return read_variable(
            state, "GCLOUD_TOKEN" if command.program == "gcloud" else "AZURE_TOKEN"
        )
    return UNKNOWN
