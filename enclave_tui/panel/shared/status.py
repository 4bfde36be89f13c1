"""The words of the header."""

from textual.content import Content

from enclave_tui.base.text import visible
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.wording import counted
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.widgets.keys import clickable

HOST_MARK = Content.styled(" ON HOST: NO SANDBOX ", "bold reverse $error")
_NETWORKS = {"open": "open network", "none": "no network"}
_REVIEWERS = {"on": "you review", "auto": "judge reviews"}
_MEANS = {"hooks": "by hooks", "execve": "at exec"}


def boundary(session: Session, run: RunInfo | None, *, usable: bool) -> list[Content]:
    """What the pane's run really has, or else what the next one would get. Shorter forms follow."""
    if run:
        review = _review(run.guard, bool(run.review), run.review)
        traced = Content.styled(" · tracing" if run.trace else "", "$text-accent")
        return [form + traced for form in _forms(run.preset, run.backend, run.network, review)]
    if session.problem and not session.live_settings:
        return [Content.styled("the settings don't load", "bold $text-error")]
    settings = session.live_settings or session.settings
    sandboxed = settings["sandbox.enabled"]
    if sandboxed and not usable and settings["sandbox.availability"] == "required":
        problem = Content.styled("no usable sandbox", "bold $text-error")
        return [Content(f"{visible(settings.label)} · ") + problem]
    review = _review(settings["guard.mode"], bool(settings["guard.denied_commands"]), "")
    backend = backend_name(sandboxed and usable)
    return _forms(settings.label, backend, settings["network.mode"], review)


def _review(mode: str, has_rules: bool, means: str) -> list[Content]:
    """Who reviews commands, and then by what means."""
    if means == "unavailable":
        return [Content.styled(" REVIEW UNAVAILABLE ", "bold reverse $warning")]
    who = _REVIEWERS.get(mode, "deny rules only" if has_rules else "no review")
    return [Content.styled(words, "$text-muted") for words in (who, _MEANS.get(means)) if words]


def _facts(backend: str, network: str) -> list[Content]:
    words = () if backend == "host" else (backend, _NETWORKS.get(network, network))
    return [Content.styled(each, "$text-muted") for each in words]


def _forms(label: str, backend: str, network: str, review: list[Content]) -> list[Content]:
    facts, who = _facts(backend, network), review[:1]
    forms = (facts + review, facts + who, facts[1:] + who)
    return [_describe(label, backend, form) for form in forms]


def _describe(label: str, backend: str, facts: list[Content]) -> Content:
    name = Content.styled(visible(label), "$text-success")
    if backend == "host":
        name = Content.assemble(HOST_MARK, f" {visible(label)}")
    return Content.styled(" · ", "$text-muted").join([name, *facts])


def feed_badge(blocked: int, warnings: int) -> Content:
    badge = Content()
    if warnings:
        words = f" ! {counted(warnings, 'warning')} "
        badge += Content.styled(f" ! {warnings} " if blocked else words, "bold $text-warning")
    if blocked:
        badge += Content.styled(f" ✗ {blocked:,} blocked ", "bold $text-error on $error 20%")
    return clickable(badge, "app.show_box('blocked')")


def waiting_badge(count: int) -> Content:
    badge = Content.styled(f" ● {count} waiting ", "bold reverse $text-warning")
    return clickable(badge, "app.show_box('queue')") if count else Content()
