"""The process that takes a run's checkpoints, driven in this one."""

import socket

from support import write

from enclave_tui.process.channel import send
from enclave_tui.services.checkpoints import helper


def test_it_keeps_no_listing_once_it_has_described_the_changes(project, monkeypatch):
    store, (ours, theirs), said = project.store(), socket.socketpair(), []

    def hear(_, kind, *rest):
        said.append((kind, *rest))
        if kind == "ready":
            write(project.folder / "new/file", "text")
            send(ours.fileno(), "finish")

    monkeypatch.setattr(helper, "send", hear)
    with ours, theirs:
        helper.Helper(theirs.fileno(), store, "abc123", "").run(None, "true", on_terminal=False)
    assert [message[1]["added"] for message in said if message[0] == "state"] == [1]
    assert not store.trees._recent
