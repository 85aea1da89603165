"""Define a model-only trial, and send its request."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct
lazy from pydantic_ai.profiles import InlineDefsJsonSchemaTransformer

from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.run_config import RunConfig
from skill_tiers.behavioral.trial import Trial
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.text import escape_surrogates
from skill_tiers.gateway.structured import ReplyTool, StructuredReply
from skill_tiers.store.manifests import TrialKey
lazy from skill_tiers.gateway.session import GatewaySession

REPLY_TOOL = "submit_reply"
MODEL_CALL_ARM = "model_call"
MAX_ATTEMPTS = 2

_CODE_FENCE = re.compile(r"```\w*\s(.*)```", re.DOTALL)


class ModelRequestSpec[R: Struct](Struct, frozen=True, kw_only=True):
    """A question whose answer is an `R`. Its `Meta` descriptions are shown to the model."""

    title: str
    """Names the call in progress lines, errors and recordings. It is unique within a run."""
    instructions: str
    prompt: str
    reply_type: type[R]
    """If its `__post_init__` raises `ValueError`, the model is asked again with that message."""
    rehearsal_reply: R
    params: dict[str, Any] = {}


class ModelTrial[R: Struct](Trial, frozen=True, kw_only=True):
    """One request to `model`. Its valid reply is stored as the transcript's `answer`."""

    request: ModelRequestSpec[R]
    reply_schema: dict[str, Any]

    @property
    def model(self) -> str:
        return self.key.agent


class InvalidReplyError(Exception):
    """A reply is not a `reply_type`. The message is a clause that is sent back to the model."""


def build_model_trial[R: Struct](
    request: ModelRequestSpec[R], model: str, config: RunConfig, repeat: int = 1
) -> ModelTrial[R]:
    """Return the trial that sends `request` to `model`, which is one of `config.endpoints`."""
    schema = InlineDefsJsonSchemaTransformer(msgspec.json.schema(request.reply_type)).walk()
    request = msgspec.structs.replace(request, prompt=escape_surrogates(request.prompt))
    title = escape_surrogates(request.title)
    trial_id = compute_hash(
        *(title, request.instructions, request.prompt, schema, request.params, repeat),
        *(config.get_model_identity(model), config.model_source),
    )
    key = TrialKey(case=title, agent=model, arm=MODEL_CALL_ARM, repeat=repeat, id=trial_id)
    return ModelTrial(key=key, name=key.name, request=request, reply_schema=schema)


def request_valid_reply(trial: ModelTrial[Any], prompt: str, session: GatewaySession) -> str:
    """Send `prompt`, at most `MAX_ATTEMPTS` times, and return the valid reply as JSON.

    Raises `Unmeasured` if a call fails, or if no reply is valid.
    """
    request, tool = trial.request, ReplyTool(REPLY_TOOL, "Submit the reply.", trial.reply_schema)
    instructions = (
        f"{request.instructions}\n\nCall {REPLY_TOOL} once. If you cannot call tools, reply with "
        f"only a JSON object of this schema: {json.dumps(trial.reply_schema)}"
    )
    model, rejection = session.get_model(), ""
    for _ in range(MAX_ATTEMPTS):
        feedback = f"\n\n# Why you are asked again\nYour last reply {rejection}." * bool(rejection)
        reply = model.request_reply(instructions, prompt + feedback, tool, request.params)
        try:
            return msgspec.json.encode(_parse_reply(reply, request.reply_type, prompt)).decode()
        except InvalidReplyError as error:
            rejection = str(error)
    raise Unmeasured(f"the model was asked {MAX_ATTEMPTS} times, and its last reply {rejection}")


def _parse_reply[R: Struct](reply: StructuredReply, reply_type: type[R], prompt: str) -> R:
    """Return the one `reply_type` that is all of `reply`, or raise `InvalidReplyError`.

    JSON is never searched for inside a reply, where it could be a quotation from `prompt`.
    """
    if reply.is_truncated:
        raise InvalidReplyError("was cut at the model's output token limit")
    if reply.is_tool_call and len(reply.texts) > 1:
        raise InvalidReplyError(f"has {len(reply.texts)} tool calls instead of one")
    text = "".join(reply.texts).strip()
    if not text:
        raise InvalidReplyError("was empty")
    if fence := _CODE_FENCE.fullmatch(text):
        text = fence[1]
    try:
        value = json.loads(text, strict=False, object_pairs_hook=_reject_duplicate_keys)
        result = msgspec.convert(value, reply_type)
        msgspec.json.encode(result)  # Raises for a lone surrogate, which cannot be stored.
    except (ValueError, RecursionError) as error:
        cause = truncate_line(str(error), 200)
        raise InvalidReplyError(f"is not one JSON object of the schema ({cause})") from None
    if not reply.is_tool_call and "".join(text.split()) in "".join(prompt.split()):
        raise InvalidReplyError(f"repeats JSON from the input instead of calling {REPLY_TOOL}")
    return result


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("a key is set twice")
    return result
