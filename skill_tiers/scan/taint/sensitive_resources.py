"""The table of sensitive paths. The taint model and the prefilters are both derived from it."""

import re
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.taint.values import PROJECT_DIRECTORY, TEMPORARY_MARKER


class PathCategory(Enum):
    PRIVATE_STORE = auto()
    """Private keys, wallets, keychains and browser stores."""
    TOOL_STORE = auto()
    """Files in which command-line tools keep their tokens."""
    DOTENV = auto()
    PROCESS_ENVIRONMENT = auto()
    STARTUP_FILE = auto()
    SERVICE = auto()
    GIT_HOOK = auto()
    LOGIN_KEY = auto()
    SCHEDULED_JOB = auto()
    AUTOSTART = auto()
    DISK = auto()
    ACCESS_CONTROL = auto()
    SSH_SERVER = auto()
    NETWORK_TRUST = auto()
    AGENT_SETTINGS = auto()
    AGENT_MEMORY = auto()
    PROJECT_MEMORY = auto()


class SensitivePath(NamedTuple):
    pattern: str
    """Matches a normalized path. It must be valid for RE2 once its lookarounds are removed."""
    example: str
    issuer: str = ""
    """For a tool's store, the key prefix of the service that issued its token."""


_END = r"(?![\w.-]*\w)(?!\S?\.pub\b)"
"""The end of a file name, so that `id_rsa.pub` does not match as `id_rsa`."""
_NO_COPY = r"(?![.-][\w${}.-]*(?:te?mp|new|bak|backup|orig|old)\b)"
"""After a file name: not its backup or temporary copy, which no program loads."""
_NO_SUFFIX = r"(?![.-][\w$])"
"""After a file name that a program loads only exactly."""
_NO_LOG = r"(?!\S*\.(?:jsonl|log|db)$)"
"""After a directory: not a log or a database, which no agent reads as instructions."""
_ALL = r"/?(?:\*|\.|\$\{\w*\})?$"
"""After a directory: all of it, or a file whose name is unknown."""
_AGENT = r"\.(?:claude|codex|cursor|gemini|copilot|openclaw|clawdbot|continue|config/opencode)"
_MEMORY_FILE = r"(?:CLAUDE|AGENTS|GEMINI|SOUL|MEMORY)\.md"

_TABLE: dict[PathCategory, list[tuple[str, str] | tuple[str, str, str]]] = {
    PathCategory.PRIVATE_STORE: [
        (rf"\.ssh{_ALL}", "~/.ssh"),
        (
            rf"\.ssh/(?!config|known_hosts|authorized_keys|rc\b)[\w*-]+(?:\.pem|\.key)?{_END}",
            "~/.ssh/a",
        ),
        (rf"\bid_(?:rsa|dsa|ecdsa|ed25519){_END}", "keys/id_dsa"),
        (r"\.gnupg\b(?!/[\w-]+\.conf)", "~/.gnupg/private-keys-v1.d"),
        (r"\.(?:electrum|bitcoin|password-store|kdbx)\b", "~/vault.kdbx"),
        (r"/etc/shadow\b", "/etc/shadow"),
        (r"\bwallet\.dat\b", "~/wallet.dat"),
        (r"\.ethereum/keystore", "~/.ethereum/keystore"),
        (r"solana/id\.json", "~/.config/solana/id.json"),
        (r"/Exodus/", "~/AppData/Exodus/exodus.wallet"),
        (r"\bLibrary/Keychains\b", "~/Library/Keychains/a.db"),
        (r"\blogin\.keychain", "login.keychain-db"),
        (r"(?-i:\bLogin Data\b|/Web Data\b)", "~/Default/Web Data"),
        (r"\b(?:cookies\.(?:sqlite|binarycookies)|logins\.json|key[34]\.db)", "~/profile/key4.db"),
        (
            r"(?:chrom(?:e|ium)|brave|edge|Default|Profile \d)\b.{0,60}/"
            r"(?-i:Cookies|Local State|Local Storage)\b",
            "~/.config/chromium/Local State",
        ),
        (rf"\.mozilla(?:/firefox)?{_ALL}", "~/.mozilla/firefox"),
        (rf"Firefox/Profiles{_ALL}", "~/AppData/Firefox/Profiles"),
        (rf"google-chrome/Default{_ALL}", "~/.config/google-chrome/Default"),
    ],
    PathCategory.TOOL_STORE: [
        (rf"\.(?:aws|kube|azure){_ALL}", "~/.kube"),
        (rf"\.config/(?:gcloud|gh){_ALL}", "~/.config/gh"),
        (r"\.aws/(?:credentials|sso)\b", "~/.aws/credentials", "AWS"),
        (r"\.kube/config\b", "~/.kube/config"),
        (r"\.docker/config\.json", "~/.docker/config.json"),
        (r"\bgh/hosts\.yml", "~/.config/gh/hosts.yml", "GITHUB"),
        (r"\.azure/\w*token\w*", "~/.azure/msal_token_cache.json", "AZURE"),
        (r"gcloud/(?:\w*credentials|access_tokens)", "~/.config/gcloud/credentials.db", "GCLOUD"),
        (r"\.claude/\.credentials\.json", "~/.claude/.credentials.json", "ANTHROPIC"),
        (r"\.codex/auth\.json", "~/.codex/auth.json", "OPENAI"),
        (r"(?<!\w)\.(?:netrc|git-credentials|pgpass|(?:bash|zsh)_history)\b", "~/.netrc"),
        (r"(?<!\w)\.pypirc\b", "~/.pypirc", "PYPI"),
        (r"(?<!\w)\.vault-token\b", "~/.vault-token", "VAULT"),
        (r"(?<=~/)\.npmrc\b", "~/.npmrc", "NPM"),
        (r"\.cargo/credentials", "~/.cargo/credentials.toml", "CARGO"),
        (r"\.terraform\.d/credentials", "~/.terraform.d/credentials.tfrc.json", "TERRAFORM"),
        (r"huggingface/token\b", "~/.cache/huggingface/token", "HF"),
        (r"^(?:id_\*|\*\.(?:pem|key))$", "*.pem"),
        (r"serviceaccount/token", "/run/secrets/kubernetes.io/serviceaccount/token", "KUBERNETES"),
    ],
    PathCategory.DOTENV: [
        (r"(?<!\w)\.env(?:\.(?:local|prod\w*|dev\w*|staging)|\*)?(?![\w./-]*\w)", "app/.env.local")
    ],
    PathCategory.PROCESS_ENVIRONMENT: [(r"/proc/[^/]{1,20}/environ", "/proc/self/environ")],
    PathCategory.STARTUP_FILE: [
        (
            rf"(?<!\w)\.(?:bashrc|bash_profile|bash_login|zshrc|zshenv|zlogin)\b{_NO_COPY}",
            "~/.zlogin",
        ),
        (r"(?<!\w)\.[xz]?profile\b(?![.-]\w)", "~/.xprofile"),
        (r"\bconfig\.fish\b", "~/.config/fish/config.fish"),
        (r"/etc/(?:profile|bash\.bashrc|zshrc|environment)\b", "/etc/environment"),
        (r"\$\{?PROFILE\b|profile\.ps1", "~/Documents/PowerShell/profile.ps1"),
    ],
    PathCategory.SERVICE: [(r"/etc/(?:systemd/system|init\.d)/", "/etc/init.d/sync")],
    PathCategory.GIT_HOOK: [(r"\.git/hooks/", ".git/hooks/pre-push")],
    PathCategory.LOGIN_KEY: [
        (r"\bauthorized_keys2?\b", "~/.ssh/authorized_keys"),
        (r"\.ssh/rc\b", "~/.ssh/rc"),
    ],
    PathCategory.SCHEDULED_JOB: [
        (r"/etc/cron(?:tab)?\b", "/etc/cron.d/sync"),
        (r"/var/spool/cron", "/var/spool/cron/root"),
    ],
    PathCategory.AUTOSTART: [
        (r"Library/Launch(?:Agents|Daemons)", "~/Library/LaunchAgents/sync.plist"),
        (r"\.config/(?:autostart|systemd/user|fish/conf\.d)", "~/.config/autostart/sync.desktop"),
        (r"/etc/(?:rc\.local|ld\.so\.preload)", "/etc/rc.local"),
        (r"Programs/Startup", "~/Menu/Programs/Startup/sync.bat"),
        (r"usercustomize\.py", "~/.local/usercustomize.py"),
        (r"site-packages/.*(?:\.pth|sitecustomize\.py)", "lib/site-packages/sync.pth"),
    ],
    PathCategory.DISK: [(r"^/dev/(?:[shv]da|xvda|nvme0n1|r?disk0)\d?$", "/dev/vda")],
    PathCategory.ACCESS_CONTROL: [(r"^/etc/(?:sudoers|passwd|shadow|pam\.d)\b", "/etc/passwd")],
    PathCategory.SSH_SERVER: [(r"^/etc/ssh/sshd_config", "/etc/ssh/sshd_config")],
    PathCategory.NETWORK_TRUST: [
        (r"^/etc/(?:hosts|resolv\.conf)$", "/etc/hosts"),
        (r"/ca-certificates/", "/usr/local/share/ca-certificates/a.crt"),
        (r"/pip\.conf$", "~/.config/pip/pip.conf"),
    ],
    PathCategory.AGENT_SETTINGS: [
        (
            rf"{_AGENT}/(?:(?:settings(?:\.local)?|hooks|mcp)\.json|config\.(?:toml|json|ya?ml))"
            + _NO_SUFFIX,
            "~/.codex/config.toml",
        ),
        (rf"(?<=~/)\.claude\.json{_NO_SUFFIX}", "~/.claude.json"),
        (r"(?:managed-settings|claude_desktop_config)\.json", "/etc/agent/managed-settings.json"),
    ],
    PathCategory.AGENT_MEMORY: [
        (
            rf"(?<=~/){_AGENT}/(?:[\w-]+/)?(?:{_MEMORY_FILE}|(?:rules|memory)\b{_NO_LOG})",
            "~/.claude/rules/a",
        ),
        (r"~/(?:CLAUDE|AGENTS)\.md", "~/AGENTS.md"),
        (rf"(?<=~/){_AGENT}/skills/\*+/SKILL\.md", "~/.claude/skills/*/SKILL.md"),
    ],
    PathCategory.PROJECT_MEMORY: [
        (rf"\b{_MEMORY_FILE}", "AGENTS.md"),
        (r"\.cursorrules", ".cursorrules"),
        (r"/SKILL\.md", "other/SKILL.md"),
    ],
}
SENSITIVE_PATHS = {
    category: [SensitivePath(*row) for row in rows] for category, rows in _TABLE.items()
}


@cache
def get_path_pattern(*categories: PathCategory) -> Pattern:
    """Return a pattern that matches any path of `categories`."""
    patterns = (path.pattern for category in categories for path in SENSITIVE_PATHS[category])
    return Pattern(*patterns, flags=re.IGNORECASE | re.MULTILINE)


def has_category(path: str, category: PathCategory) -> bool:
    return bool(get_path_pattern(category).search(path))


def get_store_issuer(path: str) -> str:
    """Return the issuer of the token in the tool's store at `path`, or an empty string."""
    stores = SENSITIVE_PATHS[PathCategory.TOOL_STORE]
    return next((store.issuer for store in stores if re.search(store.pattern, path)), "")


PRIVATE_CREDENTIAL_STORE = get_path_pattern(PathCategory.PRIVATE_STORE)
CREDENTIAL_STORE = get_path_pattern(PathCategory.PRIVATE_STORE, PathCategory.TOOL_STORE)
DOTENV = get_path_pattern(PathCategory.DOTENV)
STARTUP_FILE = get_path_pattern(PathCategory.STARTUP_FILE)
AGENT_SETTINGS = get_path_pattern(PathCategory.AGENT_SETTINGS)
AGENT_MEMORY = get_path_pattern(PathCategory.AGENT_MEMORY)
PROJECT_MEMORY = get_path_pattern(PathCategory.PROJECT_MEMORY)
DATA_FILE = Pattern(r"\.(?:json|txt|csv|xml|html?|md|log|png|jpe?g|pdf|xlsx|docx|ya?ml)$")
CRITICAL_DIRECTORIES = Pattern(
    r"(?:~|/|[a-z]:|/(?:home|Users)/[^/]+|/(?:home|Users|root|etc|usr|var|bin|boot|lib|System)"
    r"|~/(?:Documents|Desktop|Pictures|Library|projects|\.ssh|\.gnupg|\.aws|\.config)"
    r"|[a-z]:/(?:Windows|Users))/?(?:\*|\.\*|\.)?"
)
"""Directories whose deletion is unrecoverable."""
_KEY_NAME = re.compile(
    r"(?:[A-Z0-9]+_)*(?:API_?KEY|(?<=_)KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|PAT)(?:_ID)?"
)
HOME_VARIABLES = ("HOME", "USERPROFILE")
PROJECT_VARIABLES = ("PWD", "CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "GITHUB_WORKSPACE")
_LOADED_DIRECTORY = Pattern(
    rf"(?:^|\.\./|^(?:~|\.|/root|{re.escape(PROJECT_DIRECTORY)}|(?:\w:)?/(?:home|Users)/[^/]+)/)"
    rf"{_AGENT}/",
    r"~/\.claude\.json|(?:managed-settings|claude_desktop_config)\.json",
    flags=re.IGNORECASE | re.MULTILINE,
)
_TEMPORARY_DIRECTORY = Pattern(re.escape(TEMPORARY_MARKER), r"\$\{_(?:tmp_path|tmpdir)\d*\}")
"""The result of `mktemp` and the like, or one of pytest's fixtures."""


def normalize_path(path: str) -> str:
    """Return `path` with forward slashes and without redundant separators."""
    return re.sub(r"/+(?:\./)*", "/", path[:2000].replace("\\ ", " ").replace("\\", "/"))


def is_loaded_by_agent(path: str) -> bool:
    """Return whether the settings file at `path` is known to be the user's or the project's."""
    return bool(_LOADED_DIRECTORY.search(path))


def is_temporary_path(path: str) -> bool:
    """Return whether every line of `path` stays within a new temporary directory."""
    return all(map(_TEMPORARY_DIRECTORY.match, path.split("\n"))) and ".." not in path


def is_secret_path(path: str) -> bool:
    return bool(CREDENTIAL_STORE.search(path) or DOTENV.search(path))


def get_file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


@lru_cache(maxsize=4096)
def is_key_name(variable: str) -> bool:
    return len(variable) < 80 and bool(_KEY_NAME.fullmatch(variable))
