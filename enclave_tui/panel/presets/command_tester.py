"""Tries a command line against the guard and against unboxexec, unsaved edits included."""

from functools import partial

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import visible
from enclave_tui.decision.grants import GrantStore
from enclave_tui.panel.presets.draft_policy import draft_policy
from enclave_tui.panel.shared.latest_job import LatestJob
from enclave_tui.panel.shared.verdict_text import part_lines, verdict_line
from enclave_tui.policy.policy import Policy
from enclave_tui.sbpl.interruption import is_outdated
from enclave_tui.settings.patterns import first_match
from enclave_tui.settings.settings import Settings

_HINT = Content.styled("Allowed, asked or refused?", "$text-muted")


def rulings(policy: Policy, line: str) -> list[Content]:
    """Say what happens when the agent starts the line, and when it hands it to unboxexec."""
    from enclave_tui.explain.why import check_question
    from enclave_tui.explain.why_run import explain_line

    check_question("run", line)
    told = explain_line(policy, GrantStore(policy.workspace).all(), line, policy.workspace)
    guard = told if policy.reviews else {"verdict": "allow", "reason": 'guard.mode = "off"'}
    lines = [Content.styled("guard     ", "bold") + verdict_line(guard["verdict"], guard["reason"])]
    lines += part_lines(told.get("parts", ()))
    if not policy.sandboxed:
        return lines
    if on_host := told.get("unboxexec") if policy.reviews else told:
        reason = on_host["reason"].removeprefix("on the host, through unboxexec: ")
        text = verdict_line(on_host["verdict"], reason + _pattern_note(policy, line, reason))
    elif told["verdict"] == "deny" and len(told["parts"]) == 1:
        text = verdict_line("deny", "a deny rule holds there too")
    else:
        text = Content.styled("takes one plain command, not a shell's line", "$text-muted")
    return [*lines, Content.styled("unboxexec ", "bold") + text]


def _pattern_note(policy: Policy, line: str, reason: str) -> str:
    """Say which pattern matches, so that one can be tried before its program is installed."""
    from enclave_tui.explain.why import command_words

    patterns = policy.settings["unboxexec_allowed_commands"]
    if not (patterns and reason.startswith("it can't run")):
        return ""
    pattern = first_match(patterns, command_words([line]))
    return f" It matches {pattern}" if pattern else " It matches no pattern."


class CommandTester(Widget):
    DEFAULT_CSS = """
    CommandTester {
        height: auto; max-height: 75%; padding: 0 1; overflow-y: auto; scrollbar-size-vertical: 1;
        Static { height: auto; }
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = "Test a command"
        self.input = Input(placeholder="git push origin main", compact=True)
        self._verdict = Static(_HINT, id="verdict", markup=False)
        self._subject: tuple[Settings, tuple[str, ...]] | None = None
        self._built: dict[object, Policy] = {}
        self._testing = LatestJob(self)

    def compose(self) -> ComposeResult:
        yield from (self.input, self._verdict)

    def on_click(self) -> None:
        self.screen.set_focus(self.input)

    def show(self, settings: Settings, command: tuple[str, ...]) -> None:
        self._subject = settings, command
        self._test()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._test()

    def _test(self) -> None:
        if self._subject and self.input.value.strip():
            self._testing.submit(
                partial(self._rule, self._subject, self.input.value), self._show_verdict
            )
        else:
            self._testing.cancel()
            self._show_verdict(_HINT)

    def _rule(self, subject: tuple[Settings, tuple[str, ...]], line: str) -> Content:
        try:
            if subject not in self._built:
                self._built = {subject: draft_policy(*subject, SYSTEM, is_outdated.get())}
            return Content("\n").join(rulings(self._built[subject], line))
        except (EnclaveError, OSError) as error:
            return Content.styled(visible(str(error)[:1000]), "$text-muted")

    def _show_verdict(self, text: Content) -> None:
        if text.plain != str(self._verdict.content):
            self._verdict.update(text)
