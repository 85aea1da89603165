"""The guest: the program that runs as the first process of every sandbox.

The host sends these modules' source to the sandbox's own Python, so they must run on Python 3.8
with only the modules of Debian's python3-minimal. They avoid `typing` and `re`, whose import time
would be added to every trial.
"""
