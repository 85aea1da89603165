"""Rules that compare a skill's frontmatter with its behavior."""

import re
from collections.abc import Iterator

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.skill_scan import LocatedDetection, SkillScanResult, rule
from skill_tiers.scan.taint.sensitive_resources import get_file_name

_NETWORK = Pattern(
    r"network|internet|online|\bweb\b|https?\b|connect|outbound|download|remote|egress",
    r"(?<!Android )\bAPIs?\b(?! (?:level|[>≥]?=? ?\d))",  # An API level is a platform's version.
)
_WITHOUT = r"(?:no|without|never (?:uses|needs)|(?:not|n't) (?:need|require|use))"
_NO_NETWORK = Pattern(
    rf"(?:^|[.;,] |\b(?:skill|it|and) )(?:(?:requires|needs|uses|works|runs|does ?) ?)?(?:"
    rf"{_WITHOUT} (?:any |the )?(?:network|internet)"
    r"|(?:(?:fully|entirely|completely) )?offline\b)"
)
"""A clause about the whole skill, unlike "the report step runs offline"."""
_EXAMPLE_DIRECTORY = Pattern(r"(?:^|/)(?:examples?|samples?|templates?|assets|references|tests?)/")
_EXCEPTION = Pattern(
    r"\b(?:except|unless|optional|other than|apart from|only (?:for|when|if|to)|but)\b"
)
_UNRESTRICTED_PATTERN = r"\*(?::\*)?|(?:sudo|(?:ba|z)?sh|eval|env|xargs)[ :]*\*"
_ANY_COMMAND = Pattern(
    r"\*", rf"(?:Bash|Shell|PowerShell)(?:\(\s*(?:{_UNRESTRICTED_PATTERN})\s*\))?"
)


@rule("undeclared-network", Severity.WARNING, owasp="AST04", scope="file")
def check_undeclared_network(result: SkillScanResult) -> Iterator[Problem]:
    """Users decide from `compatibility` whether a skill may use the network.

    It covers bundled scripts and hooks, and is an error if `compatibility` says that the skill uses
    no network, unless the address is unknown and the script names a loopback host. Otherwise a
    skill gets one warning, for its first script that contacts a host that SKILL.md does not name.
    Its other scripts, examples and templates get notes.
    """
    if result.skill is None:
        return
    declaration = str(result.skill.fields.get("compatibility") or "")[:2000]
    mentions_network = _NETWORK.search(_NO_NETWORK.sub("", declaration))
    is_denied = _NO_NETWORK.search(declaration) and not _EXCEPTION.search(declaration)
    if mentions_network or (_NETWORK.search(declaration) and not is_denied):
        return
    accesses_by_file: dict[str, list[LocatedDetection]] = {}
    for located in result.detections[DetectionKind.NETWORK_ACCESS]:
        is_declared = any(host in declaration for host in located.detection.identifiers)
        if located.file_name not in result.eval_data and not is_declared:
            accesses_by_file.setdefault(located.file_name, []).append(located)
    has_warned = False
    for file_name, accesses in accesses_by_file.items():
        hosts = sorted({host for located in accesses for host in located.detection.identifiers})
        is_undisclosed = any(host not in result.skill.source.text for host in hosts)
        should_warn = is_undisclosed and not (has_warned or _EXAMPLE_DIRECTORY.search(file_name))
        has_warned |= should_warn
        severity = None if is_denied or should_warn else Severity.NOTE
        if is_denied and any(located.detection.severity is None for located in accesses):
            severity = Severity.ERROR
        host_list = format_list(hosts, max_items=3)
        claim = "says that the skill uses no network" if is_denied else "does not say so"
        yield Problem(
            accesses[0].location,
            f"{get_file_name(file_name)} contacts {host_list or 'the network'},"
            f" but compatibility {claim}",
            f"Add `compatibility: Needs network access to {host_list or 'HOST'}.`",
            severity,
            identifiers=tuple(hosts),
        )


@rule("broad-allowed-tools", Severity.WARNING, fold_from=10, owasp="AST03")
def check_broad_allowed_tools(result: SkillScanResult) -> Iterator[Problem]:
    """While the skill is active, the agent uses the tools in `allowed-tools` without asking.

    A shell with no pattern, a wildcard, or a pattern such as `sudo *` approves every command.
    """
    if result.skill is None:
        return
    allowed = result.skill.fields.get("allowed-tools")
    entries = allowed if isinstance(allowed, list) else [allowed]
    text = " ".join(entry for entry in entries if isinstance(entry, str))
    tools = re.findall(r"[^\s,(]+(?:\([^)]*\))?", text)
    if broad := [tool for tool in tools if _ANY_COMMAND.fullmatch(tool)]:
        yield Problem(
            result.skill.locate("allowed-tools"),
            f"allowed-tools approves any command in advance, with {format_list(broad)}",
            "Name the commands that the skill needs, as in Bash(git status:*).",
        )


@rule("unpinned-install", Severity.NOTE, owasp="AST07")
def check_unpinned_install(result: SkillScanResult) -> Iterator[Problem]:
    """Without a version, the user gets whatever was published last, not what was reviewed.

    Only the first such install in each file is reported.
    """
    first_by_file: dict[str, LocatedDetection] = {}
    for located in result.detections[DetectionKind.UNPINNED_INSTALL]:
        first_by_file.setdefault(located.file_name, located)
    for located in first_by_file.values():
        yield result.build_problem(located, "Pin a version, as in name==1.2.3 or name@1.2.3.")
