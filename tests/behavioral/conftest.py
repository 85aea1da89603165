from tests.behavioral.harness import harness
from tests.scripted import scripted

__all__ = ["harness", "scripted"]
