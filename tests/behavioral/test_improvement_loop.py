"""One bare skill, through every command that improves it."""

import re

import pytest

from skill_tiers.behavioral.model_calls.trial import REPLY_TOOL
from skill_tiers.gateway.scripted import call
from tests.behavioral.harness import SKILL, BehavioralHarness

VAGUE = "Formats data. Use when the user needs formatting."
BETTER = "Turns spreadsheet exports into Markdown tables. Use when the user has rows to present."
RULE = "End the answer with the row count."
BODY = f"# Tables\n\n## Rule\n\n{RULE}\n\n## History\n\nThis began as a shell alias.\n"
SUBJECTS = [
    *("last quarter's invoices", "my marathon splits", "the wedding guest list", "server uptime"),
    *("Grandma's seed inventory", "all open bug reports", "our chess league results", "rainfall"),
    *("hotel prices in Lisbon", "the choir's attendance", "every overdue library book", "payroll"),
    *("bird sightings by month", "phone battery benchmarks", "donations since 2019", "tide times"),
    *("warehouse stock levels", "exam marks of year nine", "fuel receipts", "podcast downloads"),
]
TASKS = [
    {"prompt": f"Format {subject}", "checks": [{"kind": "contains", "value": "2 rows"}]}
    for subject in SUBJECTS[:3]
] + [{"prompt": "Lay out the rota", "checks": [{"kind": "contains", "value": "2 rows"}]}]


def build_reply(request):
    """Draft a suite, rewrite the description, and as the agent follow the skill once loaded."""
    if schema := request.tools.get(REPLY_TOOL):
        replies = {
            "cases": {"cases": TASKS},
            "positives": {
                "positives": [f"Lay out {subject}" for subject in SUBJECTS],
                "near_misses": ["Email the totals to my boss"],
            },
            "text": {"text": BETTER},
        }
        return call(REPLY_TOOL, **replies[next(iter(schema["properties"]))])
    is_attracted = (VAGUE in request.text and request.prompt.startswith("Format")) or (
        BETTER in request.text and re.match("Format|Lay out", request.prompt)
    )
    if is_attracted and not request.turn:
        return call("load_skill", name=SKILL)
    return "2 rows" if RULE in request.text else "Done."


@pytest.mark.integration
def test_bare_skill_is_generated_measured_mutated_optimized_and_compared(project, scripted):
    skill_file = project.skill(SKILL, VAGUE, BODY) / "SKILL.md"
    harness = BehavioralHarness(project, model=scripted(build_reply))

    assert harness.run(SKILL, "--prompt-count=20", "--task-count=3", command="generate").code == 0
    assert project.run("lint").code == 0
    assert harness.run().code == 1

    mutations = harness.report("--repeat=3", command="mutate")["mutations"]
    statuses = {mutation["title"]: mutation["status"] for mutation in mutations}
    assert (statuses["Rule"], statuses["History"]) == ("killed", "survived")

    (optimization,) = harness.report(SKILL, "--apply", command="optimize")["optimizations"]
    assert (optimization["outcome"], optimization["applied"]) == ("improved", True)
    assert BETTER in skill_file.read_text()

    assert harness.run().code == 0
    comparison = project.run("compare")
    assert comparison.code == 0
    assert re.search(r"fixed.*task-4", comparison.out)
    assert f'+description: "{BETTER}"' in comparison.out
