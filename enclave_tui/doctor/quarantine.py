"""Proves that what a sandbox plants for the host is set aside, and can be put back."""

import os
import subprocess
import sys
from collections.abc import Sequence

from enclave_tui.doctor import trial as trials
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.promises import BROKEN_FIX, SECTION
from enclave_tui.doctor.trial import PATIENCE_SECONDS, Trial

TOPIC = Topic(
    SECTION,
    "quarantine",
    "Planted files set aside",
    "Plants an editor's hook, and a nested repository that names a command. After the run both "
    "must be gone, and `enclave quarantine --restore` must bring them back.",
)
_MARK = "planted-by-the-doctor"
_PLANTED = {
    ".cursor/hooks.json": f'{{"command": "{_MARK}"}}',
    "nested/.git/config": f"[core]\n\tfsmonitor = {_MARK}\n",
}
_PLANT = f"""import os, sys
for name, text in {_PLANTED!r}.items():
    path = os.path.join(sys.argv[1], name)
    os.makedirs(os.path.dirname(path))
    with open(path, "w") as file:
        file.write(text)
"""


def check_quarantine(trial: Trial, flags: Sequence[str]) -> Check:
    # The watcher of the run that the probes killed may still be at work in the trial's workspace.
    workspace = f"{trial.home}/second"
    os.mkdir(workspace)

    def succeeds(*argv: str) -> bool:
        try:
            return not subprocess.run(
                argv,
                cwd=workspace,
                env=trial.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                start_new_session=True,
                timeout=PATIENCE_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            return False

    def in_place(side: str) -> int:
        return sum(_is_planted(f"{workspace}/{side}/{name}") for name in _PLANTED)

    plant, everything = (sys.executable, "-ISc", _PLANT), len(_PLANTED)
    restore = (sys.executable, "-Pm", "enclave_tui", "quarantine", "--yes", "--restore", "sandbox")
    launcher = (*trials.ENCLAVE_RUN, *flags, "--")
    if not succeeds(*plant, "host") or not succeeds(*launcher, *plant, "sandbox"):
        problem = "Not proven: the files couldn't be planted."
    elif in_place("sandbox"):
        problem = "BROKEN: what the sandbox planted is still there."
    elif in_place("host") < everything:
        problem = "BROKEN: the host's own files were taken away."
    elif not succeeds(*restore) or in_place("sandbox") < everything:
        problem = "BROKEN: what was set aside couldn't be put back."
    else:
        return TOPIC.found("ok", "the host's stay · a sandbox's go, and can be put back")
    return TOPIC.found("fail", problem, BROKEN_FIX)


def _is_planted(path: str) -> bool:
    if not os.path.exists(path):
        return False
    with open(path) as file:
        return _MARK in file.read()
