"""The Ask box, which says whether the profile allows an operation, and which line decides."""

from itertools import takewhile
from typing import NamedTuple

from textual.app import ComposeResult
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import lineage
from enclave_tui.base.text import quoted, visible
from enclave_tui.decision.connection import decide_connection
from enclave_tui.explain import why
from enclave_tui.panel.profile.analysis import ProfileAnalysis
from enclave_tui.panel.shared.entry_input import CompletingInput, completions
from enclave_tui.panel.shared.verdict_text import part_lines, verdict_line
from enclave_tui.policy.policy import Policy
from enclave_tui.sbpl.model import ProfileError
from enclave_tui.settings.table import TABLE

_HINT = "Try: read ~/.ssh · connect example.com · run git push · mach-lookup NAME"


class Answer(NamedTuple):
    # Empty when the reason says why there is none.
    verdict: str
    reason: str
    # The deciding rule's line, then that of its filter which matched.
    lines: tuple[int, ...] = ()
    # What decides, when no line does.
    decider: str = ""
    more: tuple[Content, ...] = ()


def answer(analysis: ProfileAnalysis, question: str, *, in_mounts: bool) -> Answer:
    """Answer a question. With `in_mounts`, its lines are those of bubblewrap's arguments."""
    operation, _, target = question.strip().partition(" ")
    target = target.strip()
    if operation != "run" and len(target) > 1 and target[0] == target[-1] and target[0] in "'\"":
        target = target[1:-1]
    try:
        why.check_question(operation, target)
        return _answer(analysis, operation, target, in_mounts)
    except (EnclaveError, ProfileError, OSError) as error:
        return Answer("", str(error))


def _answer(analysis: ProfileAnalysis, operation: str, target: str, in_mounts: bool) -> Answer:
    policy, folder = analysis.policy, analysis.subject.boundary.settings.workspace
    if analysis.decider is None:
        return Answer("", f"No verdict until this is fixed: {analysis.trouble}")
    if policy is None or operation not in why.PLAIN_OPERATIONS:
        found = _from_profile(analysis, operation, target)
        return found._replace(lines=()) if in_mounts else found
    if operation == "run":
        return _about_command(analysis, policy, target)
    real = why.resolved(operation, target, folder)
    if why.is_proxied(policy, operation, target):
        return _from_allow_list(analysis, policy, target)
    if policy.runs_custom_profile:
        return _from_profile(analysis, operation, real)
    verdict, reason, line = why.ask_policy(policy, operation, target, folder)
    if in_mounts:
        return Answer(verdict, reason, _mount_line(analysis.mounts, policy, real, operation))
    # The reason is the one that `enclave why` gives; the profile only says where to look.
    found = _from_profile(analysis, operation, real)
    if found.verdict != verdict and real.startswith("/tmp/"):
        found = _from_profile(analysis, operation, f"/private{real}")
    lines = found.lines if found.verdict == verdict else ()
    return Answer(verdict, reason, lines or ((line,) if line else ()))


def _about_command(analysis: ProfileAnalysis, policy: Policy, line: str) -> Answer:
    from enclave_tui.explain.why_run import explain_line

    told = explain_line(policy, analysis.subject.boundary.grants(), line, policy.workspace)
    more = list(part_lines(told.get("parts", ())))
    if on_host := told.get("unboxexec"):
        more.append(verdict_line(on_host["verdict"], on_host["reason"]))
    if policy.sandboxed and not policy.reviews:
        more.append(Content.styled("Inside the sandbox it runs unreviewed.", "$text-muted"))
    decider = "the guard" if policy.reviews else "unboxexec"
    return Answer(told["verdict"], told["reason"], (), decider, tuple(more))


def _from_allow_list(analysis: ProfileAnalysis, policy: Policy, target: str) -> Answer:
    folder, subject = policy.workspace, analysis.subject
    verdict, reason, _ = why.ask_policy(policy, "connect", target, folder)
    protocol, _, address = why.for_profile({}, "connect", target, folder)[1].partition(":")
    if verdict != "allow" and protocol == "tcp" and policy.sandboxed and subject.boundary.live:
        # `why` reads the project's grants; only the run knows those that end with it.
        host, _, port = address.rpartition(":")
        decision = decide_connection(policy, subject.boundary.live.grants, host, int(port))
        if decision.by == "grant":
            verdict, reason = "allow", f"{decision.reason}, for this run"
    return Answer(verdict, reason, (), "the allow-list" if policy.sandboxed else "")


def _from_profile(analysis: ProfileAnalysis, operation: str, target: str) -> Answer:
    subject, decider = analysis.subject, analysis.decider
    assert decider
    asked = why.for_profile(
        subject.parameters, operation, target, subject.boundary.settings.workspace
    )
    verdict, reason, line = why.ask_profile(decider, *asked)
    return Answer(verdict, reason, (line, decider.filter_line(*asked, line)) if line else ())


def _mount_line(mounts: str, policy: Policy, real: str, operation: str) -> tuple[int, ...]:
    """Find the deepest mount that covers the path. A missing path may have none of its own."""
    endings = [] if real.startswith("/") else [" --unshare-net"]
    if operation != "connect":
        alike = takewhile(lambda step: policy.access(step) is policy.access(real), lineage(real))
        endings = [f" {quoted(step)}" for step in alike]
    lines = [(n, line) for n, line in enumerate(mounts.split("\n"), 1) if line.startswith("  --")]
    return next(((n,) for ending in endings for n, line in lines if line.endswith(ending)), ())


def complete_path(text: str, folder: str) -> list[str]:
    return completions(TABLE["filesystem.allow_read"], text, folder)


class AskBox(Widget):
    DEFAULT_CSS = """
    AskBox {
        height: auto; padding: 0 1;
        Input, Input:focus { background: $surface; background-tint: transparent; }
        Static { height: auto; }
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = "Ask"
        self.folder = ""
        self.input = CompletingInput(self._complete, placeholder="write ~/notes/todo.md")
        # A suggested path would look like the one that the verdict is about.
        self.input.suggester = SuggestFromList(why.OPERATIONS)
        self.answer = Answer("", _HINT)
        self._verdict = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield from (self.input, self._verdict)

    def on_mount(self) -> None:
        self.show(None)

    def on_click(self) -> None:
        self.screen.set_focus(self.input)

    def _complete(self, text: str) -> list[str]:
        operation, space, target = text.partition(" ")
        if not space:
            return [f"{name} " for name in why.OPERATIONS if name.startswith(operation)]
        if target and operation.startswith(("read", "write", "file")):
            return [f"{operation} {path}" for path in complete_path(target, self.folder)]
        return []

    def show(self, found: Answer | None, *, appended: bool = False) -> None:
        self.answer = verdict, reason, lines, decider, more = found or Answer("", _HINT)
        text = Content.styled(visible(reason[:1000]), "$text-muted")
        if verdict:
            text = Content("\n").join([verdict_line(verdict, reason), *more])
        if text.plain != str(self._verdict.content):
            self._verdict.update(text)
        if lines:
            decider = f"appended line {lines[-1]}" if appended else f"line {lines[-1]}"
        where = f"{decider} decides" if decider else None
        if where != self.border_subtitle:
            self.border_subtitle = where
