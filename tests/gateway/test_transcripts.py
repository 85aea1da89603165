import pytest

from skill_tiers.core.gateway import Exchange, Message, Reply, Request
from skill_tiers.core.transcript import ToolCall
from skill_tiers.gateway.transcripts import build_transcript


class Conversation:
    def __init__(self, exchanges, prompt, tools=("bash",), subagent=False):
        self.exchanges, self.tools, self.subagent = exchanges, tools, subagent
        self.messages = [Message("system", "Be good."), Message("user", prompt)]

    def add_reply(self, text="", **results):
        """Each keyword is a tool that is called, and what it returns. All calls share one id."""
        calls = tuple(ToolCall("id", name, {}) for name in results)
        tools = {name: {} for name in self.tools}
        request = Request("chat", "m", tuple(self.messages), tools, subagent=self.subagent)
        self.exchanges.append(Exchange(request, Reply(text, calls)))
        self.messages.append(Message("assistant", text, calls))
        self.messages += [Message("tool", result, tool_call_id="id") for result in results.values()]
        return self


def test_transcript_has_each_turn_once_with_results():
    exchanges = []
    conversation = (
        Conversation(exchanges, "First").add_reply(a="1", b="2").add_reply(a="3").add_reply("Done")
    )
    conversation.messages.append(Message("user", "Second"))
    conversation.add_reply("Again", c="never sent")
    transcript = build_transcript(exchanges)
    messages = [step.message for step in transcript.steps if step.message]
    assert messages == ["Be good.", "First", "Done", "Second", "Again"]
    assert [tool_call.result for tool_call in transcript.tool_calls] == ["1", "2", "3", None]


def test_subagent_steps_are_included_but_never_the_answer():
    exchanges = []
    main = Conversation(exchanges, "Task").add_reply(delegate="report")
    Conversation(exchanges, "Unmarked").add_reply("report")
    main.add_reply("The answer")
    Conversation(exchanges, "In the background", subagent=True).add_reply(bash="x").add_reply(
        "late"
    )
    Conversation(exchanges, "Choose a title", tools=()).add_reply("A title")
    transcript = build_transcript(exchanges)
    assert transcript.answer == "The answer"
    assert [tool_call.function_name for tool_call in transcript.tool_calls] == ["delegate", "bash"]
    subagent_flags = [step.subagent for step in transcript.steps if step.source == "agent"]
    assert subagent_flags == [False, True, False, True, True, True]


@pytest.mark.parametrize(
    "name", ["mcp__mocks__get", "mcp_mocks_get", "mocks_get", "mocks-get", "get"]
)
def test_mock_call_has_unprefixed_name_and_appears_once(name):
    exchanges = []
    Conversation(exchanges, "Task").add_reply(**{name: "sun"}).add_reply("Done")
    transcript = build_transcript(exchanges, [(1, ToolCall("", "get", {}, "sun"))])
    assert [tool_call.function_name for tool_call in transcript.tool_calls] == ["get"]
