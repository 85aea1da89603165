"""Models of well-known command-line programs."""

from skill_tiers.scan.taint.programs import files, network, text  # noqa: F401
from skill_tiers.scan.taint.programs.models import (
    PROGRAM_MODELS,
    ProgramInvocation,
    normalize_program_name,
    register_program_model,
)

__all__ = [
    "PROGRAM_MODELS",
    "ProgramInvocation",
    "normalize_program_name",
    "register_program_model",
]
