from tests.faults.docker_proxy import docker_proxy
from tests.scripted import scripted

__all__ = ["docker_proxy", "scripted"]
