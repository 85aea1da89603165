"""The sandbox side of the gateway: its socket, HTTP proxy and mock tools."""
