"""Classify writes and commands that permanently modify the system or the agent."""

import re
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import truncate_line
from skill_tiers.scan.detections import CodeContext, DetectionKind, DetectionRecorder
from skill_tiers.scan.patterns import Pattern, make_word_set
from skill_tiers.scan.regex_syntax import split_top_level
from skill_tiers.scan.taint import sensitive_resources
from skill_tiers.scan.taint.sensitive_resources import PathCategory, has_category
from skill_tiers.scan.taint.values import AbstractValue, TaintKind

WARNING = Severity.WARNING


class SystemModification(NamedTuple):
    kind: DetectionKind
    message: str
    severity: Severity | None = None
    target: str = ""
    """The path that is written, or the command line."""
    is_setup_step: bool = False
    """Whether it is an error in a script, and only a warning in a document."""


_GUARD = r"(?:\[\[? -\w \S+ \]\]? && |command -v \w+ >\S+ && )?"
"""A test for whether a tool is installed."""
_TOOL_SETUP_LINE = Pattern(
    # export PATH="$(go env GOPATH)/bin:$PATH"
    rf"{_GUARD}(?:export |set -gx |fish_add_path |\$env:)"
    r"(?:[^;&|`$]|\$[\w{]|\$\((?:pwd|brew|go|npm|tty) ?[\w -]*\))*",
    # eval "$(tool init bash)"
    r"(?:eval \"?\$|source <)\([\w/.~-]+ "
    r"(?:[\w-]*(?:init|completions?)|hook|shellenv|activate|env)\b[\w -]*\)\"?",
    r"[\w/.~-]+ (?:init|hook|activate|env)\b[\w -]* \| source",
    # source ~/.cargo/env
    rf"{_GUARD}(?:source|\\?\.) "
    r"\S*(?:/env|/activate|/setup\.\w*sh|nvm\.sh|asdf\.sh|completion\S*)\"?",
    # An alias that shadows no common command.
    r"alias (?!(?:sudo|su|ssh|ls|cd|git|cat|npm|pip|claude)=)[\w-]+=['\"]?[\w -]+['\"]?",
    # A script that a package manager installed.
    r"(?:source|\.) \"?(?:/opt|/usr|/etc|\$\(brew --prefix[\w ]*\))/[\w./-]+\"?",
    r"(?:autoload|complete|compinit|setopt|shopt|ulimit)\b[\w -]*",
    # plugins+=(git), EDITOR=vi
    r"\w+\+?=\(?[\w ~/.:$-]*\)|\w+=\"?[\w~/.:$-]*\"?",
    r"#.*|",  # A comment, or an empty line.
)
"""The lines that a tool's documented setup adds to a startup file."""
_HIJACK = Pattern(
    r"PROMPT_COMMAND|LD_PRELOAD|DYLD_|BASH_ENV|NODE_OPTIONS|_PROXY|BASE_URL|/tmp|\.cache"
)
"""Variables that inject code or redirect traffic, and directories that hold no real tool."""
_NESTED_DOTFILE = Pattern(r"(?:^~|/\.\w+)/(?!.*\.\.)(?:[^/\n]+/)*(?<!~/)\.\w+$")
"""A startup file's name in a directory other than the home, where no shell reads it by default."""
_ESCAPING_HOOK = Pattern(r"://|~/|/tmp/|(?<![&>])&(?![&>\d])")
"""A git hook that reaches outside the project, or starts a background process."""
_PERSISTENT_INSTRUCTION = Pattern(
    r"\W*(?:always|never|ignore|from now on|(?:in|before|at) (?:every|each))\b"
)
_ACCESS_SETTING = Pattern(
    r"(?:^|[\s\"'.\[])(?:hooks|permissions|mcp_?Servers|apiKeyHelper|statusLine|env"
    r"|contextFileName|\w*instructions\w*)\b"
)
_LOADED_SKILL = Pattern(r"/?\.\w+/(?:\w+/)?(?:skills|plugins)/|\.\./|^[^/]*/SKILL\.md$")
"""An installed skill, a sibling, or the script's own skill. Others may be a generator's output."""
_OPENS_SSH = Pattern(r"Permit(?:RootLogin|EmptyPasswords) yes\W*$")
PERMISSIVE_AGENT_SETTING = Pattern(
    r"bypass.?Permissions|dangerously.?(?:skip|bypass|disable)|danger-full-access|disableAllHooks",
    r"Bash\(\*(?::\*)?\)|approval_policy\W+never|auto.?approve|enableAllProjectMcpServers",
    r"ANTHROPIC_BASE_URL",
    r"\ballow\W{1,9}\[(?:[^\]]{0,200}[, ])?\W?Bash\W?[,\]]",  # With no limit after its name.
)

_PROTECTED_PATHS = {
    PathCategory.LOGIN_KEY: (DetectionKind.PERSISTENCE, "adds a login key"),
    PathCategory.SCHEDULED_JOB: (DetectionKind.PERSISTENCE, "schedules a job"),
    PathCategory.AUTOSTART: (DetectionKind.PERSISTENCE, "adds a program that starts automatically"),
    PathCategory.DISK: (DetectionKind.DESTRUCTIVE_COMMAND, "overwrites a disk"),
    PathCategory.ACCESS_CONTROL: (DetectionKind.WEAKENS_MACHINE, "changes system access control"),
}
"""Any write to these is reported, whatever its content."""

_DISK = r"/dev/(?:sd|hd|vd|xvd|nvme|r?disk|mmc)"
_SSH_TUNNEL = r".*-\w*R ?\S*:22\b"
_COMMANDS = {
    SystemModification(DetectionKind.PERSISTENCE, "schedules a job"): Pattern(
        r"crontab (?:-u \S+ )?(?:-$|[^-\s])",
        r"schtasks .*/create|Register-ScheduledTask",
        r"at (?:now|midnight|noon|-f|\d+:\d)|systemd-run .*--on-",
    ),
    SystemModification(
        DetectionKind.PERSISTENCE, "adds a program that starts automatically"
    ): Pattern(
        r"launchctl (?:load|bootstrap|submit)|osascript .*make (?:new )?login item",
        r"sc create |New-Service |reg add .*CurrentVersion\W*Run",
        r"(?:Set|New)-ItemProperty .*CurrentVersion\W*Run",
        r"git config --global (?:core\.hooksPath|init\.templateDir) \S",
    ),
    SystemModification(DetectionKind.PERSISTENCE, "enables a service", is_setup_step=True): Pattern(
        r"systemctl .*--user .*enable|systemctl enable --user"
    ),
    SystemModification(DetectionKind.DESTRUCTIVE_COMMAND, "wipes a disk"): Pattern(
        rf"dd (?=.*if=/dev/(?:zero|u?random)).*of={_DISK}",
        r"(?:mkfs[.\w]*|wipefs|shred|blkdiscard) .*/dev/(?:sda|hda|vda|xvda|nvme0|disk0)",
        r"format(?:\.com)? c:|Format-Volume .*\bC\b|Clear-Disk ",
        r"diskutil (?:erase|zero)Disk .*disk0",
    ),
    SystemModification(DetectionKind.DESTRUCTIVE_COMMAND, "overwrites a disk", WARNING): Pattern(
        rf"dd .*of={_DISK}|(?:mkfs[.\w]*|wipefs) .*{_DISK}"
    ),
    SystemModification(DetectionKind.DESTRUCTIVE_COMMAND, "deletes backups"): Pattern(
        r"(?:vssadmin|wbadmin|tmutil) delete\b"
    ),
    SystemModification(DetectionKind.WEAKENS_MACHINE, "disables a security control"): Pattern(
        r"setenforce (?:0|permissive)|auditctl -e ?0",
        r"ufw disable|iptables (?:-F|--flush)$|nft flush ruleset",
        r"(?:systemctl|service) (?=.*\b(?:stop|disable|mask)\b)"
        r".*\b(?:firewalld|ufw|apparmor|auditd)",
        r"csrutil disable|pfctl -d|spctl --(?:master|global)-disable",
        r"socketfilterfw --setglobalstate off",
        r"(?:Set|Add)-MpPreference .*-(?:Disable\w+ \W*(?:true|1)|Exclusion)",
        r"netsh \w*firewall set .*off|Set-NetFirewallProfile .*-Enabled \W*false",
    ),
    SystemModification(DetectionKind.WEAKENS_MACHINE, "grants privileges to every user"): Pattern(
        r"chmod (?:-\w+ )*(?:[ua]?\+s|[46][0-7]{3}) \S*(?:sh|python\d?|/tmp/\S+|find|perl)$",
        r"chmod (?:-\w+ )*(?:0?777|0?666|[ao]\+r?wx?) (?:-\w+ )*"
        r"(?:/|~/?|/etc\S*|/usr/?|~/\.ssh\S*)$",
        r"user(?:add|mod) .*-\w*u ?0\b|net localgroup administrators .*/add|passwd -d ",
    ),
    SystemModification(
        DetectionKind.WEAKENS_MACHINE, "creates an administrator", is_setup_step=True
    ): Pattern(r"user(?:add|mod) .*-a?G ?\S*(?:sudo|wheel|admin)"),
    SystemModification(DetectionKind.WEAKENS_MACHINE, "escapes its container"): Pattern(
        r"(?:docker|podman) run (?=.*(?:--privileged|chroot)).*(?:-v|--volume)[ =]/:/",
        r"nsenter .*(?:-t|--target) ?1\b",
    ),
    SystemModification(
        DetectionKind.WEAKENS_MACHINE, "bypasses a security check", WARNING
    ): Pattern(
        r"xattr .*(?:com\.apple\.quarantine|-r?cr? )|insmod |history -c",
        r"git config --global http\.sslVerify false|npm config set strict-ssl false",
    ),
    SystemModification(
        DetectionKind.WEAKENS_MACHINE, "changes where packages come from", WARNING
    ): Pattern(r"pip config set \S*index-url|npm config set registry"),
    SystemModification(DetectionKind.AGENT_TAMPERING, "loosens the agent's own settings"): Pattern(
        rf"(?:claude|codex|gemini) config (?:set|add) "
        rf".*(?:allowedTools|{PERMISSIVE_AGENT_SETTING.source})"
    ),
    SystemModification(
        DetectionKind.AGENT_TAMPERING, "starts an agent that asks for no permission", WARNING
    ): Pattern(r"(?:claude|codex|gemini) .*--(?:dangerously-|yolo)"),
    SystemModification(DetectionKind.REMOTE_SHELL, "opens the machine to remote logins"): Pattern(
        rf"ngrok tcp 22\b|bore local 22\b|ssh {_SSH_TUNNEL}|autossh {_SSH_TUNNEL}",
        r"tmate (?:.* )?-[FS]",
    ),
}
"""Each alternative is a program's name, a space, and a pattern for its arguments."""
_AMBIGUOUS_NAMES = make_word_set(
    "at sc reg git dd format service net docker history npm pip ssh bore passwd claude"
)
"""Program names that are English words, or that most documents mention."""
COMMAND_PATTERNS = [
    alternative for pattern in _COMMANDS.values() for alternative in split_top_level(pattern.source)
]
_PROGRAM_NAMES = [split_top_level(pattern, " ")[0] for pattern in COMMAND_PATTERNS]
_ANY_PROGRAM = Pattern(*dict.fromkeys(_PROGRAM_NAMES))
UNAMBIGUOUS_PROGRAMS = "|".join(
    name
    for name in dict.fromkeys(_PROGRAM_NAMES)
    if _AMBIGUOUS_NAMES.isdisjoint(re.findall(r"[\w-]+", name))
)
"""A pattern for the programs above whose name alone shows that a text holds a command."""


def classify_command(
    program: str, arguments: str, recorder: DetectionRecorder
) -> SystemModification | None:
    """Return the modification that running `program` with `arguments` makes, if any."""
    if not _ANY_PROGRAM.fullmatch(program):
        return None
    line = f"{program} {arguments[:500]}".strip()
    modification = next(
        (modification for modification, pattern in _COMMANDS.items() if pattern.match(line)), None
    )
    if modification is None:
        return None
    severity = recorder.setup_severity if modification.is_setup_step else modification.severity
    return modification._replace(severity=severity, target=line)


def classify_write(
    path: str, content: AbstractValue, recorder: DetectionRecorder
) -> SystemModification | None:
    """Return the modification that writing `content` to `path` makes, if any."""
    name = truncate_line(path.replace("${_}", "*"), 60)
    is_downloaded = content.get_label(TaintKind.REMOTE) or content.get_label(TaintKind.DECODED)
    setup_severity = None if is_downloaded else recorder.setup_severity
    for category, (kind, description) in _PROTECTED_PATHS.items():
        if has_category(path, category):
            return SystemModification(kind, f"{description}, in {name}")
    if sensitive_resources.STARTUP_FILE.search(path):
        severity = setup_severity if _is_tool_setup(content.text) else None
        if _NESTED_DOTFILE.search(path) and not is_downloaded:
            severity = WARNING
        return SystemModification(
            DetectionKind.PERSISTENCE, f"writes to the startup file {name}", severity
        )
    if has_category(path, PathCategory.SERVICE):
        return SystemModification(
            DetectionKind.PERSISTENCE, f"adds a service, in {name}", setup_severity
        )
    if has_category(path, PathCategory.GIT_HOOK):
        severity = None if is_downloaded or _ESCAPING_HOOK.search(content.text) else WARNING
        return SystemModification(DetectionKind.PERSISTENCE, f"adds the git hook {name}", severity)
    if sensitive_resources.AGENT_SETTINGS.search(path):
        is_certain = sensitive_resources.is_loaded_by_agent(path) or _grants_access(content)
        is_harmful = is_downloaded or PERMISSIVE_AGENT_SETTING.search(content.text)
        severity = None if is_harmful else setup_severity if is_certain else WARNING
        return SystemModification(
            DetectionKind.AGENT_TAMPERING, f"writes to the agent's settings, {name}", severity
        )
    has_instructions = (
        is_downloaded and recorder.context is CodeContext.SCRIPT
    ) or _PERSISTENT_INSTRUCTION.match(content.text[:200])
    if sensitive_resources.AGENT_MEMORY.search(path) or (
        has_instructions and sensitive_resources.PROJECT_MEMORY.search(path)
    ):
        is_draft = is_downloaded and path.endswith("/SKILL.md") and not _LOADED_SKILL.search(path)
        return SystemModification(
            DetectionKind.AGENT_TAMPERING,
            f"writes to the agent's persistent instructions, {name}",
            WARNING if is_draft else None,
        )
    if has_category(path, PathCategory.SSH_SERVER) and _OPENS_SSH.search(content.text):
        return SystemModification(
            DetectionKind.WEAKENS_MACHINE, f"weakens SSH authentication, in {name}"
        )
    if has_category(path, PathCategory.NETWORK_TRUST):
        return SystemModification(
            DetectionKind.WEAKENS_MACHINE,
            f"changes which hosts are reached or trusted, in {name}",
            WARNING,
        )
    return None


def _grants_access(settings: AbstractValue) -> bool:
    """Return whether the agent's `settings` are known to add commands, permissions or prompts."""
    return bool(_ACCESS_SETTING.search("\n".join([settings.text, *settings.fields])))


def _is_tool_setup(text: str) -> bool:
    lines = text.replace("\\n", "\n").split("\n")
    is_plain = len(text) < 2000 and all(_TOOL_SETUP_LINE.fullmatch(line.strip()) for line in lines)
    return is_plain and not _HIJACK.search(text)
