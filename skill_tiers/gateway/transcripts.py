"""Builds a transcript from model traffic alone, so that it works for every agent."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from skill_tiers.core.gateway import MCP_SERVER, Exchange, Message, Reply, Request
from skill_tiers.core.transcript import Step, ToolCall, Transcript, Usage

# Each agent names an MCP tool after its server in its own way, such as `mcp__mocks__lookup`.
_MOCK_PREFIX = re.compile(rf"^(?:mcp[_.-]+)?{MCP_SERVER}(?:__|[_./-])")


class _Turn(Struct):
    """A request that got a complete reply, or none because the session was stopped."""

    exchange_index: int
    request: Request
    reply: Reply | None
    calls: list[ToolCall]
    result_index: int = 0
    """The index of the last request that first carried a result of these calls."""
    is_auxiliary: bool = False


def build_transcript(
    exchanges: Sequence[Exchange], mock_calls: Sequence[tuple[int, ToolCall]] = ()
) -> Transcript:
    """Return the transcript of `exchanges`.

    Each of `mock_calls` is paired with the number of exchanges that had started before it.
    """
    turns = [
        _Turn(
            exchange_index,
            exchange.request,
            exchange.reply,
            list(exchange.reply.tool_calls if exchange.reply else ()),
        )
        for exchange_index, exchange in enumerate(exchanges)
        if exchange.reply or not exchange.error
    ]
    _attach_tool_results(turns, [_group_tool_results(exchange.request) for exchange in exchanges])
    _mark_auxiliary_turns(turns, uses_tools=any(exchange.request.tools for exchange in exchanges))
    _add_mock_calls(turns, mock_calls)
    main = [turn for turn in turns if turn.reply and not turn.is_auxiliary]
    last = main[-1].reply if main else None
    return Transcript(
        steps=tuple(_iter_steps(turns)),
        answer=last.text if last else "",
        model_name=(last.model or main[-1].request.model) if last else "",
        final_metrics=sum((exchange.usage for exchange in exchanges if exchange.reply), Usage()),
    )


def _group_tool_results(request: Request) -> dict[str, list[str]]:
    """Return the tool results in `request`, by call id."""
    results = defaultdict(list)
    for message in request.messages:
        if message.role == "tool":
            results[message.tool_call_id].append(message.text)
    return results


def _attach_tool_results(turns: list[_Turn], results: list[dict[str, list[str]]]) -> None:
    """Set each tool call's result to the next one sent under its id. Some servers reuse ids."""
    for turn in turns:
        earlier: Counter[str] = Counter()
        for index, call in enumerate(turn.calls):
            key = call.tool_call_id
            occurrence = len(results[turn.exchange_index].get(key, ())) + earlier[key]
            earlier[key] += 1
            for later in range(turn.exchange_index + 1, len(results)):
                if len(found := results[later].get(key, ())) > occurrence:
                    turn.calls[index] = replace(call, result=found[occurrence])
                    turn.result_index = max(turn.result_index, later)
                    break


def _mark_auxiliary_turns(turns: list[_Turn], *, uses_tools: bool) -> None:
    """Mark the turns of subagents, with or without a header, and calls such as for a title."""
    pending_result_index = 0
    for turn in turns:
        is_tool_free = uses_tools and not turn.request.tools and not turn.request.results
        turn.is_auxiliary = (
            turn.request.subagent or is_tool_free or turn.exchange_index < pending_result_index
        )
        if not turn.is_auxiliary:
            pending_result_index = turn.result_index


def _add_mock_calls(turns: list[_Turn], mock_calls: Sequence[tuple[int, ToolCall]]) -> None:
    """Restore the names of mock tools, and add the calls made from code or from a shell."""
    names = {call.function_name for _, call in mock_calls}
    for turn in turns:
        turn.calls = [_strip_mock_prefix(call, names) for call in turn.calls]
    seen = Counter(call.function_name for turn in turns for call in turn.calls)
    for number, (started_count, call) in enumerate(mock_calls, 1):
        seen[call.function_name] -= 1
        callers = [turn for turn in turns if turn.calls and turn.exchange_index < started_count]
        if seen[call.function_name] < 0 and callers:
            callers[-1].calls.append(replace(call, tool_call_id=f"mock-{number}"))


def _strip_mock_prefix(call: ToolCall, names: Collection[str]) -> ToolCall:
    """Return `call` without the MCP server prefix that an agent adds to a mock tool's name."""
    if call.function_name in names:
        return call
    return replace(call, function_name=_MOCK_PREFIX.sub("", call.function_name))


def _iter_steps(turns: list[_Turn]) -> Iterator[Step]:
    instructions: set[str] = set()
    unanswered: list[Message] = []
    for turn in turns:
        new_messages = _get_new_messages(turn.request)
        for message in new_messages if new_messages != unanswered else ():
            if message.role == "user":
                yield Step(source="user", message=message.text, subagent=turn.is_auxiliary)
            elif message.role == "system" and message.text not in instructions:
                instructions.add(message.text)
                yield Step(source="system", message=message.text, subagent=turn.is_auxiliary)
        unanswered = [] if turn.reply else new_messages
        if turn.reply:
            yield Step(
                source="agent",
                message=turn.reply.text,
                tool_calls=tuple(turn.calls),
                subagent=turn.is_auxiliary,
                truncated=turn.reply.truncated,
            )


def _get_new_messages(request: Request) -> list[Message]:
    """Return the messages that follow the last assistant message."""
    newest_first = takewhile(
        lambda message: message.role != "assistant", reversed(request.messages)
    )
    return list(newest_first)[::-1]
