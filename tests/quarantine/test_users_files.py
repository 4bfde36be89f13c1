"""The user's own files stay, however late the first search comes."""

import time

import pytest
from support import linux_only, live_shell, sandboxed, wait_for, write

from enclave_tui.quarantine.store import Store
from enclave_tui.quarantine.survey import Survey, save_survey


def held(workspace):
    return sorted(item.path for item in Store(str(workspace)).items())


@pytest.mark.parametrize("checkpoints", [True, False])
def test_in_a_large_tree_a_quick_command_takes_none_of_the_users_files(workspace, checkpoints):
    for name in ("kept", "changed"):
        write(f"{name}/.qwen/settings.json", "the user's")
    store = Store(str(workspace))
    store.subfolder("items")
    save_survey(store, Survey({}, is_large=True))
    time.sleep(0.05)
    script = "touch a kept/a; echo planted > changed/.qwen/settings.json"
    assert sandboxed(script, {"checkpoints.enabled": checkpoints}).returncode == 0
    assert held(workspace) == ["changed/.qwen/settings.json"]
    for name in ("kept", "changed"):
        assert (workspace / name / ".qwen/settings.json").read_text() == "the user's"


@linux_only
def test_a_file_deep_in_the_tree_does_not_wait_for_the_next_poll(workspace):
    write("a/b/c/file")
    planted, waits = workspace / "a/b/c/.crushrc", []
    with live_shell() as shell:
        time.sleep(1)
        for number in range(7):
            shell(f"echo {number} > {planted}")
            started = time.monotonic()
            wait_for(lambda: not planted.exists())
            waits.append(time.monotonic() - started)
        shell.finish()
    # By polling, each would take the whole half second after the search that found the last.
    assert sorted(waits)[1] < 0.3
