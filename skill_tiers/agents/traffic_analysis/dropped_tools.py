"""Detect from token counts that a server discarded a request's tools without an error."""

import json
from collections.abc import Sequence

from skill_tiers.core.gateway import Exchange

MIN_CHARS_PER_TOKEN = 3
MAX_CHARS_PER_TOKEN = 5.5
"""The range for prose. A count outside it is not a count of the messages."""
MIN_IMPOSSIBLE_CHARS_PER_TOKEN = 7
"""No tokenizer compresses prose and JSON this far."""


def find_dropped_tools(exchanges: Sequence[Exchange]) -> str | None:
    """Return an error message if the model cannot have been shown its tools, or else None.

    That is so if it called none, and the first prompt's token count fits the messages alone.
    llama.cpp does this when the chat template has no tool support.
    """
    if any(exchange.reply and exchange.reply.tool_calls for exchange in exchanges):
        return None
    first = next((each for each in exchanges if each.request.tools and each.reply), None)
    if first is None or not (token_count := first.usage.prompt_tokens):
        return None
    message_chars = sum(len(message.text) for message in first.request.messages)
    total_chars = message_chars + len(json.dumps(first.request.tools))
    fits_messages = MIN_CHARS_PER_TOKEN <= message_chars / token_count <= MAX_CHARS_PER_TOKEN
    if not fits_messages or total_chars / token_count < MIN_IMPOSSIBLE_CHARS_PER_TOKEN:
        return None
    return (
        f"the server dropped the tools, so the model could not load a skill: it counted "
        f"{token_count:,} prompt tokens for {total_chars:,} characters of messages and tools; "
        "serve the model with a chat template that supports tools, or pass --mode loaded"
    )
