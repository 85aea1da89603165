"""Model package managers."""

import re

from skill_tiers.core.formatting import format_list
from skill_tiers.scan.detections import CodeContext, DetectionKind
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint.execution import check_execution_sink
from skill_tiers.scan.taint.hosts import is_code_host
from skill_tiers.scan.taint.network import send_request
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue

PACKAGE_MANAGERS = make_word_set("pip pipx uv uvx npm npx pnpm yarn bun bunx gem cargo go")
_INSTALL = re.compile(
    r"(?:pip|pipx|uv pip|uv tool|gem|cargo|go) install |(?:npm|pnpm|yarn|bun|uv) (?:install|add|i) "
    r"|(?P<runs>(?:npx|uvx|bunx|pnpm dlx|pipx run) )"
)
_PACKAGE = re.compile(r"@?[A-Za-z][\w./\[\],-]*(?:@latest|[<>~]=?[\d.]+)?")
_PACKAGE_URL = re.compile(r"\.whl\W?$|git\+")
_INDEX_URL = re.compile(r"/simple/?$")
"""The root of a package index, which only an option's value can be."""
_OPTIONS_WITH_VALUE = make_word_set(
    "-r -c -e -i -f -t --find-links --git --index "
    "--index-url --extra-index-url --registry --python --target --prefix --cache"
)


def check_install(state: AnalysisState, program: str, arguments: str) -> None:
    """Report packages that `program` installs from a URL or without a version."""
    line = f"{program} {arguments}"
    command = _INSTALL.match(line)
    if not command or state.recorder.context is CodeContext.STRING_LITERAL:
        return
    inputs = line[command.end() :].split()
    names = [
        word
        for before, word in zip(["", *inputs], inputs, strict=False)
        if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE
    ][: 1 if command["runs"] else None]
    for address in (name for name in names if re.search(r"(?<!file)://", name)):
        if not (is_code_host(address) or _INDEX_URL.search(address)):
            severity = state.recorder.setup_severity if _PACKAGE_URL.search(address) else None
            check_execution_sink(state, send_request(state, AbstractValue(address)), severity)
    for name in names:
        check_execution_sink(
            state, state.get_written_content(AbstractValue(name)), state.recorder.setup_severity
        )
    if unpinned := [
        name for name in names if _PACKAGE.fullmatch(name) and "--version" not in inputs
    ]:
        state.recorder.report(
            DetectionKind.UNPINNED_INSTALL,
            f"installs {format_list(unpinned, max_items=3)} with no version",
            identifiers=tuple(unpinned),
        )
