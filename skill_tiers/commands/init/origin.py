"""Finds where this library was installed from (PEP 610), since it is on no package index."""

import json
from importlib.metadata import distribution
from urllib.parse import urlsplit


def get_install_requirement() -> str | None:
    """Return a `skill-tiers @ URL` requirement without credentials, or None if it is unknown."""
    record = distribution("skill-tiers").read_text("direct_url.json")
    if not record:
        return None
    origin = json.loads(record)
    parts = urlsplit(origin["url"])
    url: str = origin["url"]
    if parts.scheme.startswith("http") and "@" in parts.netloc:  # A token must not be committed.
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return f"skill-tiers @ {url}"
