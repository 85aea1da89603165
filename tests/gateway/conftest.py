from tests.scripted import gateway, scripted

__all__ = ["gateway", "scripted"]
