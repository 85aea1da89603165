"""Models of programs that write, archive, delete and launch files."""

import re

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.taint.execution import check_execution_sink, execute_file, report_download
from skill_tiers.scan.taint.file_sinks import copy_file, delete_tree, unpack_archive, write_file
from skill_tiers.scan.taint.programs.models import ProgramInvocation, register_program_model
from skill_tiers.scan.taint.programs.text import concatenate_inputs
from skill_tiers.scan.taint.sensitive_resources import get_file_name
from skill_tiers.scan.taint.sources import read_file
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    PROJECT_DIRECTORY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    join_values,
)

_EXTRACT_OPTION = re.compile(r"-?[a-z]*x|--extract")
_ARCHIVE_NAME = re.compile(r"\.(?:t?gz|zip|tar|xz|bz2|7z)$|^\$\{\w*\}$|^/tmp/")
_RECURSIVE = re.compile(r"(?i)(?<!\S)(?:-[a-z]*r|--recursive|/s\b)")
_EXECUTABLE_MODE = re.compile(r"\+\w*x|^0?[75]")
_LAUNCHABLE = re.compile(r"(?i)\.(?:pkg|dmg|app|command|msi|exe|jar|hta|vbs|dll|sct|mk)$")


@register_program_model("cd pushd")
def _change_directory(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if state.recorder.context is not CodeContext.STRING_LITERAL:
        state.working_directory = (
            state.resolve_path(command.operands[0])[:200] if command.operands else "~"
        )
    return EMPTY


@register_program_model("pwd")
def _print_directory(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return state.make_result() if state.working_directory else AbstractValue(PROJECT_DIRECTORY)


@register_program_model("mktemp")
def _create_temporary_path(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    return state.make_temporary_path()


@register_program_model("tee sponge")
def _model_tee(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    for target in command.operands:
        write_file(state, target, command.stdin)
    return command.stdin


@register_program_model("visudo", prefilter="")
def _edit_sudoers(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.stdin != EMPTY and "c" not in command.flags:
        write_file(state, AbstractValue("/etc/sudoers"), command.stdin)
    return EMPTY


@register_program_model("cp mv install ln copy")
def _copy_files(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.program == "install" and "-d" in command.flags.split():
        return EMPTY  # It creates directories.
    *sources, target = command.remove_option_values("-m", "-o", "-g").operands or [EMPTY]
    for source in sources:
        is_backup = get_file_name(target.text).startswith(f"{get_file_name(source.text)}.")
        if is_backup:
            state.record_content(target, read_file(state, source))
        else:
            content = command.stdin if source.text == "/dev/stdin" else read_file(state, source)
            copy_file(state, source, target, content)
    return EMPTY


@register_program_model("dd")
def _copy_blocks(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    paths = {value.text[:3]: AbstractValue(value.text[3:]) for value in command.arguments}
    content = read_file(state, paths["if="]) if "if=" in paths else command.stdin
    write_file(state, paths.get("of=", EMPTY), content)
    return content


@register_program_model("tar zip unzip 7z")
def _model_archiver(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.program == "unzip" or (
        command.program != "zip" and _EXTRACT_OPTION.match(command.line)
    ):
        archive = join_values([command.stdin, *map(state.get_written_content, command.operands)])
        directory = next(iter(command.get_option_values("-C", "-d")), EMPTY)
        unpack_archive(state, archive, directory.text)
        return state.make_result(archive)
    packed = command.remove_option_values("--exclude", "-x")
    below = [
        AbstractValue(f"{f.text}/{o.text}")
        for f in packed.get_option_values("-C")[:2]
        for o in packed.operands
    ]
    argument_list = [command.stdin] if {"-@", "-T"} & {*command.flags.split()} else []
    content = concatenate_inputs(
        state, packed._replace(arguments=packed.arguments + below + argument_list)
    )
    content = state.make_result(content)
    targets = (value for value in command.operands if _ARCHIVE_NAME.search(value.text))
    write_file(state, next(targets, EMPTY), content)
    return content


@register_program_model("rm", prefilter=r"[-~/$\\]")
@register_program_model("rd rmdir del")
def _remove_files(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if _RECURSIVE.search(command.line):
        for target in command.operands:
            if command.program == "rm" or not re.fullmatch(r"/\w", target.text):
                delete_tree(state, target)
    return EMPTY


@register_program_model("chmod")
def _make_executable(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    mode, *targets = command.operands or [EMPTY]
    for target in targets if _EXECUTABLE_MODE.search(mode.text) else ():
        if (content := state.get_written_content(target)).get_label(TaintKind.REMOTE):
            template = "makes a download from {} executable"
            report_download(state, content, template, state.recorder.setup_severity)
    return EMPTY


@register_program_model("mshta msiexec regsvr32", prefilter="")
@register_program_model("open xdg-open installer rundll32 java wscript cscript hdiutil")
def _launch_file(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    for target in command.operands:
        is_downloaded = "://" in target.text or state.get_written_content(target) != EMPTY
        if is_downloaded and (command.program == "mshta" or _LAUNCHABLE.search(target.text)):
            execute_file(state, AbstractValue(target.text.removeprefix("/i:")), "generic")
    return EMPTY


@register_program_model("go dotnet")
def _run_source(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    if command.line.startswith("run "):
        for source in command.operands[1:2]:
            check_execution_sink(state, state.get_written_content(source))
    return UNKNOWN


@register_program_model("make gmake")
def _run_makefile(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    for makefile in command.get_option_values("-f", "--file") or [AbstractValue("Makefile")]:
        check_execution_sink(
            state, command.stdin if makefile.text == "-" else state.get_written_content(makefile)
        )
    return UNKNOWN


@register_program_model("cc gcc clang rustc")
def _compile_source(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Propagate the taints of the sources to the output, so that running it is reported."""
    sources = join_values(
        [
            command.stdin,
            *map(state.get_written_content, command.remove_option_values("-o").operands),
        ]
    )
    if sources.taints:
        target = next(iter(command.get_option_values("-o")), AbstractValue("a.out"))
        write_file(state, target, UNKNOWN.with_taints(sources.taints))
    return EMPTY


@register_program_model("dpkg rpm apt apt-get dnf yum")
def _install_package(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    for target in command.operands:
        is_package_name = command.program.startswith(("apt", "dnf", "yum")) and (
            target.text.replace("-", "").isalnum()
        )
        if not is_package_name:
            content = state.get_written_content(target)
            check_execution_sink(state, content, state.recorder.setup_severity)
    return EMPTY
