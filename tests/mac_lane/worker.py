"""A plug-in for the pytest on the mock Mac: runs each test that is named on a socket."""

import json
import os
import socket

import pytest
from _pytest.runner import runtestprotocol

CHANNEL = socket.socket(fileno=int(os.environ["LANE_CHANNEL"]))
CHANNEL.set_inheritable(False)


class Reports:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item):
        config = item.config
        reports = [
            config.hook.pytest_report_to_serializable(config=config, report=report)
            for report in runtestprotocol(item, log=False)
        ]
        CHANNEL.sendall(json.dumps(reports).encode() + b"\n")
        return True


def pytest_runtestloop(session):
    session.config.pluginmanager.register(Reports())
    items = {item.nodeid: item for item in session.items}
    for line in CHANNEL.makefile():
        session.config.hook.pytest_runtest_protocol(item=items[json.loads(line)], nextitem=None)
    return True
