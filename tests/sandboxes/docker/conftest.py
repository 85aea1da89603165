from tests.faults.docker_proxy import docker_proxy

__all__ = ["docker_proxy"]
