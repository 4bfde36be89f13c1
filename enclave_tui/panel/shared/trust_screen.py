"""Shows what a workspace's own files would do, and trusts them or revokes that."""

import textwrap
from typing import Any, Literal

from textual.app import App
from textual.content import Content

from enclave_tui.base.text import short_path
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.panel.shared.notices import reporting
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings import trust
from enclave_tui.settings.trust_review import FileReview, review
from enclave_tui.widgets.dialogs import Option

Outcome = Literal["trusted", "without", "revoked"]

TRUST = Option("t", "trust")
WITHOUT = Option("w", "go on without them")
REVOKE = Option("r", "revoke trust")


class TrustScreen(GuardedDialog):
    DEFAULT_CSS = "TrustScreen #box { width: 90; } TrustScreen #body { max-height: 70vh; }"


async def review_trust(app: App[Any], session: Session) -> Outcome | None:
    with reporting(app):
        return await _review(app, session)
    return None


async def _review(app: App[Any], session: Session) -> Outcome | None:
    session.reload()
    workspace, pending = session.selection.workspace, session.untrusted
    known = {name: said for name, said in trust.trusted_contents(workspace).items() if said}
    width = max(min(app.size.width, 90) - 7, 20)
    if pending:
        title, options = "Trust this workspace's files?", [TRUST, WITHOUT]
        opening = "has settings of its own. They do nothing until you trust them."
        states = {"new": "is new, and would", "changed": "has changed, and would"}
        gone = {file.name: "is gone or empty, which would" for file in pending if not file.content}
        if len(gone) == len(pending):
            opening = "has lost settings that you trusted."
        files = [_described(x, gone.get(x.name, states[x.state]), width) for x in review(pending)]
    elif known:
        title, options = "This workspace is trusted", []
        opening = "has settings of its own, which you trusted as follows."
        as_new = [trust.UntrustedFile(name, said, None) for name, said in known.items()]
        files = [_described(file, "may", width) for file in review(as_new)]
    elif session.problem:
        raise session.problem
    else:
        app.notify("This workspace has no settings of its own, so there is nothing to trust.")
        return None

    body = Content("\n\n").join([Content(f"{short_path(workspace)} {opening}"), *files])
    options += [REVOKE] if known else []
    answer = await app.push_screen_wait(TrustScreen(title, body, options))
    if answer == WITHOUT.key:
        session.go_without(pending)
        changed_again = session.untrusted and not session.selection.ignore_untrusted
        return await _review(app, session) if changed_again else "without"
    if answer == REVOKE.key:
        trust.revoke(workspace)
        session.reload()
        if session.live_settings:
            app.notify("Trust is revoked. The running command keeps the settings it started with.")
        return "revoked"
    if answer != TRUST.key:
        return None
    trust.grant(workspace, {file.name: file.content for file in pending})
    session.select(session.selection._replace(ignore_untrusted=False))
    # The files may have changed again while they were being read.
    return await _review(app, session) if session.untrusted else "trusted"


def _item(mark: str, text: str, width: int) -> str:
    return textwrap.fill(text, width, initial_indent=f" {mark} ", subsequent_indent="   ")


def _described(file: FileReview, verb: str, width: int) -> Content:
    lines = [Content.assemble((file.name, "bold"), f" {verb}:")]
    lines += (Content.styled(_item("!", line, width), "$text-warning") for line in file.loosens)
    lines += (Content(_item("·", line, width)) for line in file.other)
    if not file.loosens:
        lines.append(Content.styled(" This loosens nothing.", "$text-success"))
    return Content("\n").join(lines)
