"""Infer from a transcript what the agent's shell commands did."""
