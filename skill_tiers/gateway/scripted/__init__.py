"""A scripted stand-in for a model, so that real agents can run with no key and no cost."""

from skill_tiers.gateway.scripted.script import (
    Action,
    BrokenStream,
    Failure,
    Hang,
    Script,
    call,
    in_turn,
)
from skill_tiers.gateway.scripted.server import ScriptedModel

__all__ = [
    "Action",
    "BrokenStream",
    "Failure",
    "Hang",
    "Script",
    "ScriptedModel",
    "call",
    "in_turn",
]
