import os

import pytest

from enclave_tui.guard.ruling import Guard
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.settings import Layer, Settings


@pytest.fixture
def make_guard(workspace):
    def make(allowed=(), denied=(), preset="protected", **more):
        values = {
            "preset": preset,
            "guard.allowed_commands": tuple(allowed),
            "guard.denied_commands": tuple(denied),
        }
        settings = Settings(os.fspath(workspace), [Layer("flags", "", values | more)])
        return Guard(build_policy(settings))

    return make


@pytest.fixture
def verdicts(make_guard, workspace):
    """Line → verdict, under one set of rules."""

    def rule(lines, *rules, **more):
        guard = make_guard(*rules, **more)
        return {line: guard.rule_line(line, str(workspace)).decision.verdict for line in lines}

    return rule
