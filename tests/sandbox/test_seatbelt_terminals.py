"""A Mac's sandbox can open its own terminals, and no others."""

import os

from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import profile_parameters
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.settings.scopes import Selection, load_settings


def test_other_terminals_are_closed(workspace, monkeypatch):
    policy = build_policy(load_settings(Selection(str(workspace))), system="darwin")
    with monkeypatch.context() as patch:
        patch.setattr(os, "isatty", lambda descriptor: descriptor == 2)
        patch.setattr(os, "ttyname", lambda _: "/dev/ttys001")
        text = seatbelt.arguments(policy)[-2]
    # As if the sandbox had created the second terminal.
    text = text.replace('(extension "com.apple.sandbox.pty")', '(literal "/dev/ttys002")')

    def verdicts(profile, operation):
        decide = Decider(evaluate(profile, profile_parameters(policy))).decide
        return [decide(operation, f"/dev/ttys00{number}").verdict for number in (1, 2, 3)]

    for operation in ("file-read-data", "file-write-data"):
        assert verdicts(seatbelt.profile(policy), operation) == ["allow"] * 3
        assert verdicts(text, operation) == ["allow", "allow", "deny"]
