"""Relays all model traffic: adds the API key, meters usage, and builds the transcript."""

import os

# Set before anything can import pydantic-ai, whose update check would make a network request.
os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
