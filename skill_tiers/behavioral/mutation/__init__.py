"""Mutation testing for skills: remove each section and file, and see whether a case fails."""
