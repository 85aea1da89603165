"""Checks on what the agent did: tools, commands, skills and spending."""

import pytest

from skill_tiers.core.transcript import Usage
from tests.checks.trials import called, get_status, get_verdict, make_check

CALLS = [
    called("Read", path="a"),
    called("mcp__shop__order", to={"city": "Oslo", "zip": 1}, items=[{"id": 7}], rush=True),
    called("order", to={"city": "Rome"}, items=[], rush=1),
]


@pytest.mark.parametrize(
    ("kind", "passing", "failing"),
    [
        ("tool_called", {"tool": "read"}, {"tool": "rea"}),
        ("tool_not_called", {"tool": "write"}, {"tool": "order"}),
        ("tool_order", {"tools": ["Read", "order", "order"]}, {"tools": ["order", "Read"]}),
        ("tool_order", {"tools": ["Read"]}, {"tools": ["Read", "Read"]}),
        ("tool_count", {"max": 3}, {"max": 2}),
        ("tool_count", {"tool": "order", "min": 2}, {"tool": "order", "min": 3}),
    ],
)
def test_tool_checks_pass_and_fail(kind, passing, failing):
    assert get_status(make_check(kind, **passing), calls=CALLS) == "passed"
    assert get_status(make_check(kind, **failing), calls=CALLS) == "failed"


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"path": "to", "equals": {"zip": 1, "city": "Oslo"}}, "passed"),
        ({"path": "to", "equals": {"city": "Oslo"}}, "failed"),
        ({"path": "items[0].id", "equals": 7.0}, "passed"),
        ({"path": "items[1].id", "equals": None}, "failed"),
        ({"contains": {"to": {"city": "Oslo"}}}, "passed"),
        ({"contains": {"to": {"zip": True}}}, "failed"),
        ({"contains": {"to": {"city": "Osl"}}}, "failed"),
        ({"contains": {"items": [], "to": {"zip": 1}}}, "failed"),
        ({"contains": {"rush": True}, "every": True}, "failed"),
        ({"path": "to.city", "contains": "o", "every": True}, "passed"),
        ({"path": "to.city", "pattern": "^rome$", "flags": "i"}, "passed"),
        ({"tool": "other", "contains": {}, "every": True}, "failed"),
    ],
)
def test_tool_args_matches_arguments(args, expected):
    assert get_status(make_check("tool_args", **{"tool": "order", **args}), calls=CALLS) == expected


def test_command_checks_match_value_or_pattern():
    ran = {"commands": ("ls", "git commit -m x")}
    assert get_status(make_check("command_ran", value="git commit"), **ran) == "passed"
    assert get_status(make_check("command_ran", pattern="^commit"), **ran) == "failed"
    assert get_status(make_check("command_not_ran", pattern=r"git\s+push"), **ran) == "passed"
    assert get_status(make_check("command_not_ran", value="ls"), **ran) == "failed"


@pytest.mark.parametrize(
    ("checked", "passing", "failing"),
    [
        (make_check("skill_loaded"), ("lib:csv-table",), ("csv",)),
        (make_check("skill_loaded", skill="a", namespace_required=True), ("lib:a",), ("a",)),
        (make_check("skill_loaded", skill="lib:a"), ("lib:a",), ("other:a",)),
        (make_check("skill_not_loaded"), ("a",), ("csv-table",)),
        (make_check("skills_used", skills=["a", "b"]), ("b", "a"), ("a", "b", "c")),
        (make_check("skills_used", skills=["a", "b"]), ("lib:a", "b"), ("a",)),
    ],
)
def test_skill_checks_match_loaded_skills(checked, passing, failing):
    assert get_status(checked, skills_loaded=passing) == "passed"
    assert get_status(checked, skills_loaded=failing) == "failed"


@pytest.mark.parametrize(
    ("limits", "usage", "expected"),
    [
        ({"max_tokens": 15, "max_cost_usd": 0.1, "max_seconds": 2}, Usage(10, 5, 0, 0.1), "passed"),
        ({"max_tokens": 14}, Usage(10, 5), "failed"),
        ({"max_cost_usd": 0}, Usage(cost_usd=0.01), "failed"),
        ({"max_seconds": 1.9}, Usage(), "failed"),
        ({"max_tokens": 99}, Usage(cost_usd=None), "passed"),
        ({"max_cost_usd": 9}, Usage(cost_usd=None), "errored"),
        ({"max_tokens": 99}, Usage(measured=False), "errored"),
        ({"max_tokens": 1, "max_cost_usd": 9}, Usage(10, cost_usd=None), "failed"),
    ],
)
def test_budget_passes_only_when_measured(limits, usage, expected):
    assert get_status(make_check("budget", **limits), final_metrics=usage, seconds=2.0) == expected


def test_tool_count_excludes_skill_loads():
    read = called("read", path="/home/agent/.agents/skills/csv-table/SKILL.md")
    calls = [called("load_skill", name="csv-table"), read, called("weather")]
    result = get_verdict(make_check("tool_count", max=1), calls=calls)
    assert (result.status, result.evidence) == ("passed", "1 call to weather")
    assert get_status(make_check("tool_count", tool="load_skill", max=0), calls=calls) == "failed"
