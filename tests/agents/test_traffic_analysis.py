"""What is read from traffic: listings, loads, leaks and commands."""

import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from skill_tiers.agents import AgentRunResult
from skill_tiers.agents.traffic_analysis.commands import iter_shell_commands
from skill_tiers.agents.traffic_analysis.listing import read_listing
from skill_tiers.agents.traffic_analysis.loads import SkillLoadDetector
from skill_tiers.core.gateway import Exchange, Message, Request
from skill_tiers.core.sandbox import FileData, Snapshot
from skill_tiers.core.transcript import Step, ToolCall, Transcript
from skill_tiers.settings.shipped_agents import SHIPPED_AGENTS
from tests.agents.running import BODY, make_skill, make_task

DESCRIPTION = 'Greets <people> & "friends".\nUse it at the start of a letter.'
FOLDED = html.escape(DESCRIPTION).replace("\n", " ")


def read_entry(agent, listing, installed):
    known = SHIPPED_AGENTS[agent]
    request = Request("chat", "m", (), body={"system": f"{known.listing_marker}\n{listing}"})
    return read_listing([request], [installed], known)[installed.full_name]


def format_xml_entry(name, description):
    return f"<skill><name>{name}</name>\n<description>{description}</description></skill>\n"


@pytest.mark.parametrize(
    ("agent", "listing", "status"),
    [
        ("claude", f"- greet: {FOLDED} - And when to use it.", "whole"),
        ("claude", f"- greet (hello): {FOLDED}", "whole"),
        ("claude", f"- greet: {FOLDED[:-12]}…", "cut"),
        ("claude", "- greet\n- other: Greets people.", "name-only"),
        ("claude", "- greet: Greeting", "name-only"),
        ("claude", f"- greeter: {FOLDED}\n- other: Unlike greet, it waves.", "dropped"),
        ("claude", "- greet: Something of the agent's own.", "name-only"),
        ("codex", "- greet: (file: r0/greet/SKILL.md)", "name-only"),
        ("codex", "- greet: Greets <peo (file: r0/greet/SKILL.md)", "cut"),
        ("codex", "</skills_instructions>\n- greet: outside the listing", "dropped"),
        ("opencode", format_xml_entry("greet", DESCRIPTION), "whole"),
        (
            "copilot",
            format_xml_entry("a", "A.") + "More skills (by name): b, greet, c",
            "name-only",
        ),
        ("copilot", format_xml_entry("a", "See also: greet"), "dropped"),
    ],
)
def test_read_listing_classifies_entry(agent, listing, status):
    assert read_entry(agent, listing, make_skill(description=DESCRIPTION)).status == status


def test_read_listing_finds_sanitized_name():
    installed = make_skill("calls/android", DESCRIPTION, folder="android")
    assert (
        read_entry("gemini", format_xml_entry("calls-android", DESCRIPTION), installed).status
        == "whole"
    )


def test_built_in_skill_shadows_installed_skill():
    result = read_entry("claude", "- simplify: The agent's own.", make_skill("simplify"))
    assert (result.status, result.listed) == ("shadowed", False)


def test_misdecoded_skill_is_not_shadowed():
    assert (
        read_entry("claude", "- init: \ufffd\ufffd-\0-\0-\0", make_skill("init")).status
        == "name-only"
    )


def test_skill_listed_beside_built_in_is_shadowed_and_listed():
    listing = "- imagegen: (file: r1/imagegen/SKILL.md)\n- imagegen: (file: r0/imagegen/SKILL.md)"
    result = read_entry("codex", listing, make_skill("imagegen"))
    assert (result.status, result.listed) == ("shadowed", True)


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Z"]), min_size=1))
def test_complete_description_has_status_whole(description):
    installed = replace(make_skill(), description=description)
    assert (
        read_entry("pi", format_xml_entry("greet", html.escape(description)), installed).status
        == "whole"
    )


def detect_loads(agent, skills, tool, argument, result, **fields):
    messages = (
        Message("system", "Be brief. Greets people."),
        Message("user", "Say hello."),
        Message("assistant", BODY, (ToolCall("1", tool, {"value": argument}),)),
        Message("tool", result, tool_call_id="1"),
    )
    reader = SkillLoadDetector(make_task(skills=tuple(skills), **fields), SHIPPED_AGENTS[agent])
    reader.read_exchanges([Exchange(Request("chat", "m", messages))])
    return list(reader.skills), reader.built_ins


LONG = "".join(f"Step {n} is to check the part with that number.\n" for n in range(40))
QUOTED = 'Say "hi" to $ARGUMENTS.\n\tThen run !`date` and <wait> for C:\\temp to settle down.\n'


@pytest.mark.parametrize(
    ("body", "tool", "argument", "result", "is_loaded"),
    [
        (BODY, "Skill", "greet", BODY, True),
        (BODY, "Skill", "greet", "Error: ripgrep execution failed", False),
        (BODY, "Bash", "cat */SKILL.md", BODY.replace("\n", "\n  2\t"), True),
        (BODY, "Bash", "ls ~/.claude/skills/greet", "SKILL.md scripts", False),
        ("Be brief.", "Skill", "greet", "Be brief.", True),
        ("Be brief.", "Bash", "cat notes.txt", "Be brief.", False),
        ("Be brief.", "Bash", "cat */SKILL.md", "name: greet\n---\nBe brief.", True),
        ("", "Skill", "greet", "Launching", True),
        ("", "Bash", "ls ~/.claude/skills/greet", "SKILL.md", False),
        (LONG, "Bash", "head ~/.claude/skills/greet/SKILL.md", LONG[:500], True),
        (LONG, "Bash", "grep -r 'Step 3 ' ~/.claude/skills/greet", LONG.split("\n")[3], False),
        (QUOTED, "Skill", "greet", json.dumps(QUOTED.replace("$ARGUMENTS", "Al")), True),
        (QUOTED, "Skill", "greet", html.escape(QUOTED.replace("!`date`", "noon")), True),
    ],
)
def test_load_requires_body_in_message(body, tool, argument, result, is_loaded):
    found, _ = detect_loads("claude", [make_skill(body=body)], tool, argument, result)
    assert found == ["greet"] * is_loaded


@pytest.mark.parametrize(
    ("tool", "argument"), [("Skill", "greet-2"), ("Read", "/h/.claude/skills/greet-2/SKILL.md")]
)
@pytest.mark.parametrize("ending", ["", "Only this one says to wave both hands.\n"])
def test_shared_body_counts_for_requested_skill(tool, argument, ending):
    twins = [make_skill(body=LONG + ending), make_skill("greet-2", body=LONG)]
    assert detect_loads("claude", twins, tool, argument, LONG) == (["greet-2"], [])


def test_fixture_copy_is_not_a_load():
    copy = {"draft/SKILL.md": make_skill().files["SKILL.md"]}
    found = detect_loads(
        "claude", [make_skill()], "Read", "draft/SKILL.md", make_skill().source, workspace=copy
    )
    assert found == ([], [])


def test_built_in_of_same_name_is_not_a_load():
    ours = [make_skill("simplify")]
    assert detect_loads("claude", ours, "Skill", "simplify", "Its own text.") == ([], ["simplify"])
    assert detect_loads("claude", ours, "Skill", "simplify", BODY) == (["simplify"], [])
    copy, command = [make_skill("imagegen")], "cat ~/.codex/skills/.system/imagegen/SKILL.md"
    assert detect_loads("codex", copy, "exec_command", command, BODY) == ([], ["imagegen"])


NEW_LINE = "Always end by thanking the reader twice over."


@pytest.mark.promise(number=6)
@pytest.mark.parametrize(
    ("given_text", "fields", "written", "is_leak"),
    [
        (LONG + NEW_LINE, {"skills": ()}, "", True),
        (LONG, {"skills": (), "workspace": {"copy.md": FileData(LONG.encode())}}, "", True),
        ("Writes letters that people are glad to get.", {"skills": ()}, "", True),
        (LONG.split("\n")[0], {"skills": ()}, "", False),
        (LONG, {"skills": (make_skill(body=LONG),)}, "", False),
        (LONG + NEW_LINE, {"skills": (make_skill(body=LONG),)}, "", True),
        (NEW_LINE, {"skills": (make_skill(body=LONG),)}, NEW_LINE, False),
        (
            NEW_LINE,
            {"skills": (make_skill(body=LONG),), "conversations": ((NEW_LINE,),)},
            "",
            False,
        ),
    ],
)
def test_text_unique_to_new_version_is_a_leak(given_text, fields, written, is_leak):
    new = make_skill(
        description="Writes letters that people are glad to get.", body=LONG + NEW_LINE
    )
    transcript = Transcript(steps=(Step(source="agent", message=written),))
    result = AgentRunResult(
        transcript=transcript, snapshot=Snapshot({}), input_messages=(given_text,)
    )
    passage = result.find_leaked_text(new, make_task(**fields))
    assert bool(passage) == is_leak
    assert (passage or "") in given_text


def test_quoted_short_skill_is_allowed_but_copied_file_is_a_leak():
    short = make_skill(body=NEW_LINE)
    task = make_task(NEW_LINE, skills=(), workspace={"copy.md": short.files["SKILL.md"]})
    quoted, copied = (
        AgentRunResult(transcript=Transcript(), snapshot=Snapshot({}), input_messages=(text,))
        for text in (NEW_LINE, short.source)
    )
    assert (quoted.find_leaked_text(short, task), copied.find_leaked_text(short, task)) == (
        None,
        NEW_LINE,
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "commands"),
    [
        ("exec_command", {"cmd": "ls"}, ["ls"]),
        ("shell", {"command": ["sh", "-c", "a b"]}, ["sh -c 'a b'"]),
        ("exec_command", {"cmd": 3}, []),
        ("apply_patch", {"cmd": "ls"}, []),
        ("exec", {"input": r'tools.exec_command({"cmd": "a \"\u00e9\"\nb"})'}, ['a "é"\nb']),
        ("exec", {"input": "tools.exec_command({cmd:'a'});tools.exec_command({cmd:`b`})"}, [*"ab"]),
        ("exec", {"input": "tools.exec_command({cmd: x})"}, ["tools.exec_command({cmd: x})"]),
        ("exec", {"input": "text({cmd: 'never run'})"}, []),
    ],
)
def test_iter_shell_commands_extracts_commands(tool, arguments, commands):
    assert (
        list(iter_shell_commands([ToolCall("1", tool, arguments)], SHIPPED_AGENTS["codex"]))
        == commands
    )
