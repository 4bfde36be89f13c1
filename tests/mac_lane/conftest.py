"""Hands each test of this folder to a second pytest, which runs on the mock Mac."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mac_lane.machine import Mac

HERE = Path(__file__).parent
MAC = pytest.StashKey[Mac | None]()


def pytest_collection_modifyitems(items):
    if sys.platform != "linux" and not os.path.isdir("/.lane"):
        for item in filter(in_the_lane, items):
            item.add_marker(pytest.mark.skip(reason="the other tests cover a real Mac"))


def in_the_lane(item):
    return item.path.is_relative_to(HERE)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if sys.platform != "linux" or not in_the_lane(item):
        return None
    config = item.config
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    # The test before this one left its session's fixtures for us to carry on with.
    item.session._setupstate.teardown_exact(None)
    try:
        if not config.stash.get(MAC, None):
            files = {str(each.path) for each in item.session.items if in_the_lane(each)}
            config.stash[MAC] = Mac(sorted(files))
            config.add_cleanup(config.stash[MAC].close)
        reports = [
            config.hook.pytest_report_from_serializable(config=config, data=data)
            for data in json.loads(config.stash[MAC].run(item.nodeid))
        ]
    except (OSError, subprocess.CalledProcessError) as error:
        config.stash[MAC] = None
        reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", str(error), "call")]
    for report in reports:
        if isinstance(report.longrepr, list):
            report.longrepr = tuple(report.longrepr)  # The place and reason of a skip.
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="et-", dir="/Users"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
