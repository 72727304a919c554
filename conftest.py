"""When tests and lessons may be skipped."""

import os
from importlib.util import find_spec

import pytest

from minimarl.envs.atari import MODULES


def pytest_runtest_setup(item):
    """The emulator cannot be had everywhere. Whatever needs it has "atari" in its name."""
    if "atari" in item.nodeid and not all(map(find_spec, MODULES)):
        pytest.skip("Atari is not installed; see docs/rainbow.md")


def pytest_sessionfinish(session):
    """CI has every package, so a skip there means that the install has lost one."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: under CI nothing may be skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
