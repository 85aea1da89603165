"""Models of library calls, shared by Python and JavaScript."""

from skill_tiers.scan.taint.calls import files, network, processes, strings  # noqa: F401
from skill_tiers.scan.taint.calls.models import LibraryCall, apply_call_model, is_modelled

__all__ = ["LibraryCall", "apply_call_model", "is_modelled"]
