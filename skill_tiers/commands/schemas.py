"""The published JSON Schemas, by file name."""

import json
from pkgutil import resolve_name
from typing import Any

import msgspec

from skill_tiers.core.report import Report

SCHEMAS = {
    "config.schema.json": "skill_tiers.settings.schema:build_config_schema",
    "evals.schema.json": "skill_tiers.catalog.evals.schemas:build_evals_schema",
    "triggers.schema.json": "skill_tiers.catalog.evals.schemas:build_triggers_schema",
    "report.schema.json": f"{__name__}:build_report_schema",
}


def render_schema(name: str) -> str:
    return json.dumps(resolve_name(SCHEMAS[name])(), indent=1, ensure_ascii=False) + "\n"


def build_report_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Report)
    report = schema["$defs"]["Report"]
    report["required"] = list(report["properties"])  # An unfilled section is an empty list.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
