"""Immutable types, protocols, errors and utilities that every other package shares."""
