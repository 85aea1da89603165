"""Times our commands and those of peer tools. Run it with `nox -s bench`."""
