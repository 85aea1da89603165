"""A sandbox provider that uses Linux namespaces and needs no daemon."""
