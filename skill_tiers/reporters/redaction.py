"""Redact recognised secrets from a report, before any format or plugin sees it."""

from functools import cache
from typing import Any

from msgspec import Struct, structs

from skill_tiers.core.report import Report
from skill_tiers.core.secrets import redact_secrets


def redact_report(report: Report) -> Report:
    """Return `report` with the secrets in all its strings redacted, whichever tier added them."""

    @cache
    def redact_text(text: str) -> str:
        return redact_secrets(text, is_fragment="\n" not in text)

    def redact_entry(key: Any, value: Any) -> Any:
        """Redact a value of a mapping, whose key may be what marks it as a secret."""
        value = redact_value(value)
        return redact_text(f"{key}: {value}")[len(f"{key}: ") :] if type(value) is str else value

    def redact_value(value: Any) -> Any:
        value_type = type(value)
        if value_type is str:
            return redact_text(value)
        if value_type is tuple or value_type is list:
            return value_type(map(redact_value, value))
        if value_type is dict:
            return {redact_value(key): redact_entry(key, item) for key, item in value.items()}
        if isinstance(value, Struct):
            changes = {
                name: redacted
                for name, item in structs.asdict(value).items()
                if item and (redacted := redact_value(item)) != item
            }
            return structs.replace(value, **changes) if changes else value
        return value

    redacted_report: Report = redact_value(report)
    return redacted_report
