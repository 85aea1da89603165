"""Parsing and classification of network addresses."""

import re

UNKNOWN_HOST = "the network"
SAME_ORIGIN = "the page's own origin"
_URL = re.compile(r"(?i)(?:\b[a-z][a-z0-9+]{1,9}:)?//(?:[^\s/@]{0,200}@)?([\w.-]+|\[[\da-f:]+\])")
_BARE_HOST = re.compile(
    r"(?!\d+\.\d+(?:\.\d+)?$)"  # A version number.
    r"(?:[\w.-]+@)?(?:\$\{\w*\}\.)*((?:[\w-]+\.)+[\w-]{1,20}|localhost)(?:[:/?]|$)"
)
_SUBDOMAIN_ONLY = re.compile(r"(?!localhost)[\w-]+\.")
"""What is known of a host such as `api.${SITE}`."""
_LOCAL = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|.*\.localhost")
_ANTHROPIC = "anthropic.com claude.ai claude.com"
_GITHUB = "github.com githubusercontent.com githubcopilot.com github.ai ghe.com ghcr.io"
_GOOGLE = "googleapis.com google.com run.app cloudfunctions.net appspot.com gcr.io pkg.dev goog"
_ISSUER_DOMAINS = {
    "ANTHROPIC": _ANTHROPIC,
    "AWS": "amazonaws.com amazonaws.com.cn amazon.com aws",
    "AZURE": "azure.com azure.net microsoft.com microsoftonline.com windows.net visualstudio.com"
    " powerbi.com dynamics.com azurewebsites.net azurecr.io azure-api.net azuredatabricks.net",
    "CLAUDE": _ANTHROPIC,
    "GCLOUD": _GOOGLE,
    "GEMINI": _GOOGLE,
    "GH": _GITHUB,
    "GITHUB": f"{_GITHUB} codecov.io coveralls.io",
    "GITLAB": "gitlab.com",
    "HF": "huggingface.co hf.co hf.space huggingface.cloud",
    "KUBERNETES": "kubernetes.default kubernetes.default.svc svc.cluster.local",
    "NPM": "npmjs.* yarnpkg.* pkg.github.com",
    "OPENAI": "openai.com chatgpt.com openai.azure.com",
    "PYPI": "pypi.*",
    "SLACK": "slack.com",
    "SSH": "",
    "STRIPE": "stripe.com",
    "TERRAFORM": "terraform.io",
    "VAULT": "hashicorp.cloud",
}
"""The domains of each issuer, by the first word of its keys' names. `*` is `com` or `org`."""
_SELF_HOSTED_ISSUERS = ("GITHUB", "GITLAB", "KUBERNETES", "NPM", "TERRAFORM", "VAULT")
_CODE_HOSTS = ("github.com", "gitlab.com", "githubusercontent.com", "huggingface.co")


def parse_host(address: str) -> str:
    """Return the host of a URL or of `user@host:path`, or an empty string if unknown."""
    match = _URL.search(address[:2000]) or _BARE_HOST.match(address[:300])
    if not match or _SUBDOMAIN_ONLY.fullmatch(match[1]):
        return ""
    return match[1].lower().strip(".")


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://", "ftp://"))


def is_code_host(address: str) -> bool:
    return is_within_domain(parse_host(address), *_CODE_HOSTS)


def is_loopback(host: str) -> bool:
    return bool(_LOCAL.fullmatch(host))


def is_within_domain(host: str, *domains: str) -> bool:
    return f".{host}".endswith(tuple(f".{domain}" for domain in domains))


def is_non_issuer_host(key: str, address: str) -> bool:
    """Return whether `key` has a known issuer, and `address` is outside that issuer's domains."""
    domains = _ISSUER_DOMAINS.get(key.partition("_")[0])
    host = parse_host(address)
    top_level_domain = "org" if host.endswith(".org") else "com"
    return domains is not None and not is_within_domain(
        host, *domains.replace("*", top_level_domain).split()
    )


def may_be_self_hosted(key: str, host: str) -> bool:
    """Return whether `host` may be a private server of the issuer of `key`, as gitlab.acme.com."""
    issuer, labels = key.partition("_")[0], host.split(".")
    is_look_alike = any(
        f"{domain.removesuffix('.*')}." in host
        for domain in _ISSUER_DOMAINS.get(issuer, "").split()
    )
    return issuer in _SELF_HOSTED_ISSUERS and labels[0] == issuer.lower() and not is_look_alike


def get_host_identifiers(host: str) -> tuple[str, ...]:
    """Return `host` as a finding's identifiers, or none if it is unknown."""
    return () if host in ("", UNKNOWN_HOST) else (host,)
