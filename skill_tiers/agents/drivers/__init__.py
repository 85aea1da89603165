"""Drivers that run a task's conversations with an agent, in its sandbox."""
