"""Reads the environment variables that hold keys and locations."""

import os
import re

from skill_tiers.core.errors import UsageError
from skill_tiers.core.secrets import redact_secrets


def read_variable(name: str) -> str:
    """Return the variable `name`, stripped, since pasted keys often end in a newline."""
    return os.environ.get(name, "").strip()


def read_location_variable(*names: str) -> str:
    """Return the first of `names` that is set: a region, project or resource, to put in a URL."""
    name = next(filter(read_variable, names), "")
    value = read_variable(name)
    if not re.fullmatch(r"[\w.:-]*", value, re.ASCII):
        raise UsageError(
            f"{name} is {redact_secrets(value)!r}, which is not a name",
            "Set it to the name alone, with no URL, quotes or spaces.",
        )
    return value
