"""`python -m pytest`, except that a test that returns False fails, where pytest only warns.

It is run as a file, by whichever Python the test needs, so it uses only Python 3.8 syntax.
"""

import functools
import inspect
import os
import sys
import unittest
from typing import Any

import pytest


class FailOnFalsePlugin:
    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> None:
        test = pyfuncitem.obj
        if inspect.iscoroutinefunction(test):
            return

        @functools.wraps(test)
        def run_and_check_result(**fixtures: object) -> None:
            __tracebackhide__ = True
            if test(**fixtures) is False:
                path, line, name = pyfuncitem.location
                pytest.fail(f"{path}:{(line or 0) + 1}: {name} returned False", pytrace=False)

        pyfuncitem.obj = run_and_check_result


if __name__ == "__main__":
    sys.path[0] = os.getcwd()  # As `python -m` does, instead of this file's directory.
    # With no main guard around it, this call would end pytest as it imports the file.
    vars(unittest)["main"] = lambda *_, **__: None
    sys.exit(pytest.main(plugins=[FailOnFalsePlugin()]))
