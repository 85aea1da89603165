import json
import sys

import pytest

from skill_tiers.agents import resolve_agent
from skill_tiers.settings import Settings
from tests.sandboxing import get_sandbox_flags, require_node

# Lists the first three skills, cuts descriptions at 60 characters, and has a skill of its own.
PROGRAM = """
import json, os, pathlib, urllib.request
found = {}
for path in sorted(pathlib.Path.home().glob(".agents/skills/*/SKILL.md")):
    lines = path.read_text().splitlines()
    if lines[2].startswith('description: "') and "disable-model-invocation: true" not in lines:
        found[path.parent.name] = json.loads(lines[2].partition(" ")[2])[:60]
found = dict(list(found.items())[:3], review="Its own.")
listing = "Skills:" + "".join(f"\\n- {name}: {about}" for name, about in found.items())
body = json.dumps({"model": "m", "messages": [{"role": "system", "content": listing}]})
urllib.request.urlopen(os.environ["URL"], body.encode()).read()
"""
LOCAL = ("portability", "--sandbox", "local", "--agent", "small")


@pytest.fixture
def small(project):
    definition = {
        "command": [sys.executable, "-ISc", PROGRAM],
        "wires": {"chat": {"env": {"URL": "{gateway}/v1/chat/completions"}}},
        "listing_marker": "Skills:",
        "built_in_skills": ["review"],
    }
    variants = {
        "broken": {"extends": "small", "command": ["false"]},
        "blind": {"extends": "small", "skills_folder": "elsewhere"},
    }
    project.write("skill-tiers.yaml", {"agent_definitions": {"small": definition, **variants}})
    return project


def get_statuses(report):
    return {(row["skill"], row["agent"]): row["status"] for row in report["listings"]}


def get_findings(report):
    return {(each["skill"], each["rule"], each["severity"]) for each in report["findings"]}


def test_each_listing_status_has_its_finding(small):
    small.skill("fine", "Short.")
    small.skill("long")
    small.skill("mute", "")
    small.skill("review", "Our own.")
    small.skill("manual", "Deploys.", extra="disable-model-invocation: true")
    small.write("skills/colon/SKILL.md", "---\nname: colon\ndescription: Use when: asked\n---\nGo.")
    result = small.run(*LOCAL, "--format", "json")
    assert result.code == 1
    assert {skill: status for (skill, _), status in get_statuses(result.json).items()} == {
        "fine": "whole",
        "long": "cut",
        "mute": "name-only",
        "review": "shadowed",
        "manual": "dropped",
        "colon": "dropped",
    }
    assert get_findings(result.json) == {
        ("long", "listing-cut", "warning"),
        ("mute", "listing-name-only", "warning"),
        ("review", "listing-shadowed", "error"),
        ("colon", "listing-dropped", "error"),
    }
    text = small.run(*LOCAL).out
    assert all(words in text for words in ("cut at 60", "hidden", "value of description in quotes"))


def test_skill_over_listing_budget_is_not_an_error(small):
    for name in "abcd":
        small.skill(name, "Short.")
    result = small.run(*LOCAL, "skills/d", "--format", "json")
    assert (result.code, get_statuses(result.json)) == (0, {("d", "small"): "dropped"})
    assert get_findings(result.json) == {("d", "listing-crowded", "warning")}


def test_same_name_skills_are_probed_separately(small):
    small.skill("twin", "Short.")
    small.skill("twin", "Short.", at="copies")
    small.skill("twin", at="others")
    rows = small.report(*LOCAL)["listings"]
    assert {row["path"]: row["status"] for row in rows} == {
        "skills/twin": "whole",
        "copies/twin": "whole",
        "others/twin": "cut",
    }


@pytest.mark.promise(number=2)
@pytest.mark.parametrize("agent", ["broken", "blind"])
def test_broken_agent_exits_3_without_findings(small, agent):
    small.skill("fine", "Short.")
    result = small.run(*LOCAL, "--agent", agent, "--format", "json")
    assert (result.code, result.json["findings"]) == (3, [])
    assert get_statuses(result.json) == {("fine", "small"): "whole"}
    assert f"{agent} not measured" in result.json["tiers"][0]["summary"]


@pytest.mark.integration
def test_real_agents_list_skills_as_documented(project):
    require_node(resolve_agent("pi", Settings(), scripted=True).package)
    project.skill("fine")
    project.skill("long", " ".join(f"word{n}" for n in range(400)))
    project.skill("skill-creator")
    project.skill("manual", extra="disable-model-invocation: true")
    project.write("skills/colon/SKILL.md", "---\nname: colon\ndescription: Use when: x\n---\nGo.")
    result = project.run("portability", *get_sandbox_flags("bubblewrap"), "--format", "json")
    agents = ["claude", "codex", "opencode", "pi", "gemini", "copilot"]
    expected = {
        "fine": "whole name-only whole whole whole whole",
        "long": "cut name-only whole whole whole dropped",
        "skill-creator": "whole shadowed whole whole whole whole",
        "manual": "dropped name-only whole dropped whole dropped",
        "colon": "whole name-only whole dropped whole dropped",
    }
    rows = get_statuses(result.json)
    assert {name: " ".join(rows[name, agent] for agent in agents) for name in expected} == expected
    assert result.code == 1
    assert get_findings(result.json) == {
        ("long", "listing-cut", "warning"),
        ("long", "listing-dropped", "error"),
        ("skill-creator", "listing-shadowed", "warning"),
        ("manual", "listing-not-hidden", "note"),
        ("colon", "listing-dropped", "error"),
    }


@pytest.mark.integration
def test_claude_code_exceeds_listing_budget_on_small_model(project):
    for number in range(30):
        project.skill(f"skill-{number}", f"Number {number}. " + "More words. " * 40)
    agents = ["--agent", "claude:claude-haiku-4-5", "--agent", "codex"]
    result = project.run(
        "portability", *get_sandbox_flags("bubblewrap"), *agents, "--format", "json"
    )
    (finding,) = result.json["findings"]
    assert (result.code, finding["rule"]) == (0, "listing-crowded")
    assert "claude:claude-haiku-4-5 had no room" in finding["message"]


def test_misparsed_description_is_not_blamed_on_the_listing_budget(small):
    definition = {"command": [sys.executable, "-ISc", PROGRAM.replace("[:60]", ".split('---')[0]")]}
    config = json.loads((small.root / "skill-tiers.yaml").read_text())
    config["agent_definitions"]["small"] |= definition | {"description_limit": 1536}
    small.write("skill-tiers.yaml", config)
    small.skill("fine", "Short.")
    small.skill("slides", "Splits a deck at --- lines.")
    assert get_findings(small.report(*LOCAL)) == {("slides", "listing-cut", "warning")}


@pytest.mark.parametrize(("parent", "status"), [(".agents/skills", "dropped"), ("skills", "whole")])
def test_depth_is_kept_only_in_an_agent_directory(small, parent, status):
    small.skill("top", "Short.", at=parent)
    small.skill("deep", "Short.", at=f"{parent}/money")
    assert get_statuses(small.report(*LOCAL)) == {
        ("top", "small"): "whole",
        ("deep", "small"): status,
    }


@pytest.mark.integration
def test_real_agents_get_the_layout_as_it_is(project):
    project.write(".claude-plugin/plugin.json", {"name": "depot", "skills": ["./skills/a/listed"]})
    project.skill("listed", at="skills/a")
    project.skill("unlisted", at="skills/a")
    project.skill("deep", at=".claude/skills/money")
    project.skill("dashes", "Splits a deck at --- lines.")
    directory = project.skill("linked")
    (directory / "SKILL.md").rename(directory / "README.md")
    (directory / "SKILL.md").symlink_to("README.md")
    agents = ["--agent", "claude", "--agent", "codex"]
    report = project.report("portability", *get_sandbox_flags("bubblewrap"), *agents)
    assert {key for key, status in get_statuses(report).items() if status == "dropped"} == {
        ("unlisted", "claude"),
        ("deep", "claude"),
        ("linked", "codex"),
    }
    assert get_statuses(report)["dashes", "claude"] != "whole"
    assert "listing-crowded" not in {finding["rule"] for finding in report["findings"]}
