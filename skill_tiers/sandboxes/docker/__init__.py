"""A sandbox provider that uses containers. The engine needs no access to the client's files."""
