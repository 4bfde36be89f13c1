"""Checks what command review can do on this system, and which model judges."""

from collections.abc import Iterator

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.system import SYSTEM
from enclave_tui.doctor.check import Check, Status, Topic
from enclave_tui.doctor.trial import Trial
from enclave_tui.judge.check import try_judge
from enclave_tui.judge.setup import judge_from
from enclave_tui.sandbox.availability import is_in_sandbox
from enclave_tui.settings.judge_policy import read_policy, user_policy_path
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.trust import JUDGE_PROMPT

SECTION = "Review"
_HOLDING = Topic(
    SECTION,
    "review",
    "Command review",
    "Claude Code, Codex, Copilot, Gemini and OpenCode are reviewed through their hooks. On Linux "
    "any other program is too, as the kernel holds each command that it starts: the doctor has a "
    "shell start two, one of them denied.",
)
JUDGE = Topic(
    SECTION,
    "judge",
    "Judge",
    'The model that rules on commands under guard.mode = "auto". Testing it makes two calls, '
    "which a provider may charge for.",
)
_POLICY = Topic(
    SECTION, "judge-policy", "Judge's policy", "A policy that can't be read counts as absent."
)
_ONLY_HOOKS = (
    "only for agents with hooks. macOS can't hold another program's commands, so in a "
    "sandbox they are NOT reviewed, and a host preset that reviews won't start."
)
_DENYING = ("--preset=free", '--set=guard.denied_commands=["ls -d"]')
_SCRIPT = """
/bin/ls / || exit
# The option is in a variable, so that only holding the command can stop it.
option=-d
if /bin/ls $option /; then echo "A denied command ran." >&2; exit 1; fi
"""


def check_review(settings: Settings, *, test_judge: bool) -> Iterator[Check]:
    yield _holding(settings["guard.mode"] != "off" or bool(settings["guard.denied_commands"]))
    yield _judge(settings, test=test_judge)
    for path in (f"{settings.workspace}/{JUDGE_PROMPT}", user_policy_path()):
        try:
            read_policy(path)
        except SettingsError as error:
            yield _POLICY.found("warn", f"{error}\nUntil then the judge gets the next policy.")
            return


def _holding(wanted: bool) -> Check:
    if SYSTEM != "linux":
        fix = "start claude, codex, copilot, gemini or opencode directly" if wanted else ""
        return _HOLDING.found("warn" if wanted else "info", _ONLY_HOOKS, fix)
    if is_in_sandbox():
        return _HOLDING.found("skip", "not tried from inside a sandbox")
    with Trial("") as trial:
        problem = trial.launch_problem(_DENYING, _SCRIPT)
    if not problem:
        return _HOLDING.found("ok", "of any program: the kernel held a command, and it was denied")
    status: Status = "fail" if wanted else "warn"
    cause = f"Only agents with hooks can be reviewed here. {problem.cause}"
    return _HOLDING.found(status, cause, "use Linux 5.19 or later, from outside any run")


def _judge(settings: Settings, *, test: bool) -> Check:
    if test:
        works, words = try_judge(settings)
        return JUDGE.found("ok" if works else "fail", words)
    try:
        name = judge_from(settings).name
    except EnclaveError as error:
        if settings["guard.mode"] == "auto":
            return JUDGE.found("warn", f"{error}\nUntil then you are asked about every command.")
        return JUDGE.found("info", "none is set up, and these settings need none")
    return JUDGE.found("info", f"{name}; `enclave doctor --judge` tests it")
