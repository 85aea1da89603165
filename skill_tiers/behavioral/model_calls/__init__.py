"""Trials that are one request to a model, with no agent and no sandbox."""
