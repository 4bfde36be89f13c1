"""Names what the host would run in a run's new commits, which a checkout would put in place."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import closing

from enclave_tui.base.text import short_path
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.commits import GIT_ENVIRONMENT, MAX_COMMITS, History
from enclave_tui.quarantine.entries import LINK, Content, Entry
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.scope import Scope
from enclave_tui.quarantine.store import Store

_PATIENCE_SECONDS = 3
_MAX_NAMED = 5
_UNCHECKED = "This run's commits could not be checked. Read them before you check them out."


def notices_of_commits(store: Store, scope: Scope) -> list[str]:
    """Returns a notice for each such file, unless the user has accepted it or it may stay."""
    tree, notices = work_tree_of(store.workspace), dict[str, str]()
    classifier = rules.Classifier(tree)
    try:
        files = [f for f in _new_files(scope) if classifier.may_run(f[1])]
        if not files:
            return []
        with closing(History(store, scope)) as history:
            for commit, path, blob, is_link in files:
                if path in notices:
                    continue
                content = Content(history.blob(blob) or b"", LINK if is_link else 0o644)
                reason = classifier.would_run(path, content.data, is_link=is_link)
                if reason and not _is_known(store, history, f"{tree}/{path}", content):
                    notices[path] = (
                        f"The new commit {commit[:7]} holds {short_path(path)}: {reason}. "
                        "A checkout or reset on the host would put it in place, so read it first."
                    )
                if len(notices) == _MAX_NAMED:
                    break
    except (OSError, ValueError, subprocess.SubprocessError):
        return [*notices.values(), _UNCHECKED]
    return list(notices.values())


def _is_known(store: Store, history: History, path: str, content: Content) -> bool:
    try:
        with Entry(path) as entry:
            current = entry.read()
    except OSError:
        current = None
    if current and current.key(path) == content.key(path):
        return True
    return store.is_accepted(path, content) or history.vouches_for(path, content)


def _new_files(scope: Scope) -> Iterator[tuple[str, str, str, bool]]:
    """Yields commit, path, blob and whether it is a link, for what the local branches gained."""

    def git(words: str, text: bytes) -> bytes:
        return subprocess.run(
            [scope.git, f"--git-dir={scope.repository}", *words.split()],
            input=text,
            env=GIT_ENVIRONMENT,
            cwd="/",
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        ).stdout

    known = "".join(f"^{tip}\n" for tip in scope.tips).encode()
    commits = git(f"rev-list --ignore-missing -n {MAX_COMMITS} --stdin --branches HEAD", known)
    listing = git("diff-tree --stdin -r -m -z --root --diff-filter=AMT", commits)
    commit, words = "", iter(os.fsdecode(listing).split("\0"))
    for word in words:
        if not word.startswith(":"):
            commit = word
            continue
        _, mode, _, blob, _ = word.split()
        yield commit, next(words, ""), blob, mode == "120000"
