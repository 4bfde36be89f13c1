"""Works out which files of the work tree a git command would write or remove."""

import os
import re
import sys
import tempfile
from collections.abc import Callable

from enclave_tui.git_shim.call import Call, Words

_NAMES = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules")
_MERGING = "-s -X --strategy --strategy-option"
_PICKS = ("pick", "p", "reword", "r", "edit", "e", "squash", "s", "fixup", "f", "revert")
_IS_COMMIT = re.compile("[0-9a-f]{7,64}").fullmatch


def touched(call: Call) -> set[str]:
    """Returns paths from the top of the work tree."""
    valued, predict = _SUBCOMMANDS.get(call.subcommand, ("", None))
    words = Words(call.arguments, valued)
    return predict(call, words) if predict and not words.has("-h --help") else set()


def differing(call: Call, *words: str) -> set[str]:
    submodules = ["--ignore-submodules=dirty"] if call.recurses else []
    return call.names("diff", *_NAMES, *submodules, *words)


def _in_commits(call: Call, *revisions: str) -> set[str]:
    return {n.lstrip("\n") for n in call.names("log", "--format=", *_NAMES, *revisions, "--")}


def _untracked(call: Call, paths: list[str], *, ignored: bool) -> set[str]:
    which = [] if ignored else ["--exclude-standard"]
    return call.names("ls-files", "--full-name", "-o", *which, "--", *paths)


def _listed_paths(call: Call, words: Words) -> list[str]:
    file = words.value("--pathspec-from-file")
    text = os.fsdecode(_read(call, file)) if file else ""
    return list(filter(None, text.split("\0" if words.has("--pathspec-file-nul") else "\n")))


def _read(call: Call, file: str) -> bytes:
    """Reads a file, or standard input, which it leaves for git to read again."""
    if file != "-":
        path = os.path.join(call.folder, file)
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as opened:
            return opened.read()
    with tempfile.TemporaryFile() as again:
        again.write(data := sys.stdin.buffer.read())
        again.seek(0)
        os.dup2(again.fileno(), 0)
    return data


def _commit_or_remote(call: Call, name: str) -> str:
    """A name that only a remote has starts a branch from that one."""
    remotes = ("for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{name}")
    return call.commit(name) or call.ask(*remotes)


def destination(call: Call) -> str:
    """Returns the commit that a switch, checkout or reset names, if any."""
    words = Words(call.arguments, _SUBCOMMANDS[call.subcommand][0])
    return _commit_or_remote(call, words.operands[0]) if words.operands else ""


def _switch(call: Call, words: Words) -> set[str]:
    if call.subcommand == "switch" and words.has("--orphan"):
        return call.names("ls-files", "--full-name", ":/")
    target = _commit_or_remote(call, [*words.operands, "HEAD"][0])
    if not target or words.has("-f --force --discard-changes"):
        return differing(call, target, "--") if target else set()
    return differing(call, "HEAD", target, "--")


def _checkout(call: Call, words: Words) -> set[str]:
    operands, paths = words.operands, [*(words.paths or []), *_listed_paths(call, words)]
    source = call.commit(operands[0]) if operands else ""
    if words.paths is None and not words.has("-b -B --orphan"):
        paths += operands[1:] if source else operands
        if not source and len(operands) == 1 and (switched := _switch(call, words)):
            return switched
    if words.has("-p --patch"):
        return set()
    if not paths:
        return _switch(call, words)
    # Unlike restore, it leaves alone what the commit doesn't have.
    return differing(call, *(["--diff-filter=a", source] if source else []), "--", *paths)


def _restore(call: Call, words: Words) -> set[str]:
    paths = [*words.operands, *(words.paths or []), *_listed_paths(call, words)]
    is_staged = words.has("-S --staged")
    if not paths or words.has("-p --patch") or (is_staged and not words.has("-W --worktree")):
        return set()
    source = words.value("-s --source") or ("HEAD" if is_staged else "")
    return differing(call, *filter(None, [source]), "--", *paths)


def _reset(call: Call, words: Words) -> set[str]:
    target = [*words.operands, "HEAD"][0]
    if words.has("--hard"):
        return differing(call, target, "--")
    if words.has("--merge"):
        return differing(call, "--cached", target, "--")
    return differing(call, "HEAD", target, "--") if words.has("--keep") else set()


def _stash(call: Call, words: Words) -> set[str]:
    is_plain = not call.arguments or call.arguments[0].startswith("-")
    action, *rest = ["push", *words.operands] if is_plain else words.operands
    if action in ("push", "save") and not words.has("-p --patch"):
        paths = [*rest, *(words.paths or []), *_listed_paths(call, words)]
        paths = paths if paths and action == "push" else [":/"]
        found = differing(call, "--cached", "--", *paths)
        if not words.has("-S --staged"):
            found |= differing(call, "--", *paths)
        if words.has("-u --include-untracked -a --all"):
            found |= _untracked(call, paths, ignored=words.has("-a --all"))
        return found
    if action not in ("pop", "apply", "branch"):
        return set()
    name = [*rest[1 if action == "branch" else 0 :], "0"][0]
    stash = f"stash@{{{name}}}" if name.isdigit() and len(name) < 7 else name
    found = differing(call, f"{stash}^", stash, "--") & differing(call, stash, "--")
    found |= call.names("ls-tree", "-r", "--full-tree", "--name-only", f"{stash}^3")
    return found | (differing(call, "HEAD", f"{stash}^", "--") if action == "branch" else set())


def _stashed_first(call: Call, words: Words) -> set[str]:
    setting = call.ask("config", "--get", "--type=bool", f"{call.subcommand}.autostash")
    stashes = words.has("--autostash") or (setting == "true" and not words.has("--no-autostash"))
    return differing(call, "HEAD", "--") if stashes else set()


def _merge(call: Call, words: Words) -> set[str]:
    if words.has("--abort"):
        return differing(call, "--cached", "HEAD", "--")
    if words.has("--continue --quit"):
        return set()
    found = _stashed_first(call, words)
    for other in filter(None, map(call.commit, words.operands or ["@{upstream}"])):
        theirs = differing(call, f"HEAD...{other}", "--")
        found |= theirs & differing(call, "HEAD", other, "--")
    return found


def _rebase(call: Call, words: Words) -> set[str]:
    if words.has("--abort --continue --quit --skip --edit-todo --show-current-patch"):
        return _resumed(call, words, "rebase-merge/git-rebase-todo")
    operands = ["", *words.operands] if words.has("--root") else words.operands or ["@{upstream}"]
    upstream, branch = operands[0] and call.commit(operands[0]), [*operands, "HEAD"][1]
    onto = words.value("--onto") or upstream
    if words.has("--keep-base"):
        onto = f"{upstream}...{branch}"
    if "..." in onto:
        onto = call.ask("merge-base", *(each or "HEAD" for each in onto.split("...", 1)))
    found = _stashed_first(call, words) | differing(call, "HEAD", branch, "--")
    replays = words.has("-i --interactive -f --force-rebase --no-ff -x --exec --root --autosquash")
    if not replays and onto == upstream == call.ask("merge-base", upstream, branch):
        return found
    found |= differing(call, "HEAD", onto, "--") if onto else set()
    return found | _in_commits(call, f"{upstream}..{branch}" if upstream else branch)


def _resumed(call: Call, words: Words, todo: str) -> set[str]:
    """Predicts the rest of a rebase or a series of picks that has stopped."""

    def state(name: str) -> str:
        return os.fsdecode(_read(call, call.git_path("--git-path", name)))

    if words.has("--abort"):
        start = state("rebase-merge/orig-head") or state("rebase-apply/orig-head")
        return differing(call, start.strip(), "--") if start else set()
    if not words.has("--continue --skip"):
        return set()
    steps = [line.split() for line in state(todo).splitlines() if not line.startswith("#")]
    # The sequencer's list still starts with the commit at which it stopped.
    steps = steps[1:] if call.subcommand != "rebase" else steps
    commits = [w for step in steps for w in step[1:3] if step[0] in _PICKS and _IS_COMMIT(w)]
    found = _in_commits(call, "--no-walk", "--ignore-missing", *commits) if commits else set()
    # Only a rebase discards unstaged edits as it skips.
    staged = [] if call.subcommand == "rebase" else ["--cached"]
    return found | (differing(call, *staged, "HEAD", "--") if words.has("--skip") else set())


def _pick(call: Call, words: Words) -> set[str]:
    if words.has("--continue --skip"):
        return _resumed(call, words, "sequencer/todo")
    revisions = ["@{-1}" if each == "-" else each for each in words.operands]
    return _in_commits(call, "--no-walk", "-m", *revisions) if revisions else set()


def _apply(call: Call, words: Words) -> set[str]:
    only_looks = words.has("--cached --check --stat --numstat --summary") and not words.has(
        "--apply"
    )
    resumes = words.has("--abort --continue -r --resolved --skip --quit --show-current-patch")
    if only_looks or resumes:
        return set()
    shaping = [f"-p{words.value('-p') or 1}"]
    shaping += (
        f"{o}={words.value(o)}" for o in ("--directory", "--exclude", "--include") if words.has(o)
    )
    patches = (_read(call, file) for file in [*words.operands, *(words.paths or [])] or ["-"])
    listed = (call.ask("apply", "--numstat", "-z", *shaping, stdin=each) for each in patches)
    return {line.split("\t", 2)[-1] for each in listed for line in each.split("\0") if line}


def _remove(call: Call, words: Words) -> set[str]:
    paths = [*words.operands, *(words.paths or [])]
    paths = paths[:-1] if call.subcommand == "mv" else paths
    if not paths or words.has("--cached -n --dry-run"):
        return set()
    return call.names("ls-files", "--full-name", "--", *paths)


def _branch(call: Call, words: Words) -> set[str]:
    """A rename rewrites the HEAD of each work tree that is on the branch."""
    if not words.has("-m -M --move") or len(words.operands) != 2:
        return set()
    common, start = call.git_path("--git-common-dir"), f"ref: refs/heads/{words.operands[0]}\n"
    linked = os.listdir(f"{common}/worktrees") if os.path.isdir(f"{common}/worktrees") else []
    heads = [f"{common}/HEAD", *(f"{common}/worktrees/{name}/HEAD" for name in linked)]
    return {
        os.path.relpath(h, call.top or "/") for h in heads if _read(call, h) == os.fsencode(start)
    }


def _worktree(call: Call, words: Words) -> set[str]:
    if words.operands[:1] not in (["remove"], ["move"]) or len(words.operands) < 2:
        return set()
    listed = call.ask("worktree", "list", "--porcelain").split("\n")
    trees = [line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")]
    # Git takes a path, or the end of one.
    name = words.operands[1].rstrip("/")
    place = os.path.realpath(os.path.join(call.folder, name))
    named = (tree for tree in trees[1:] if tree == place or tree.endswith(f"/{name}"))
    return {os.path.relpath(f"{tree}/.git", call.top or "/") for tree in named}


_PATHS = "--pathspec-from-file"
# Each subcommand's options that take a value, and what predicts it. `pull` runs merge or rebase.
_SUBCOMMANDS: dict[str, tuple[str, Callable[[Call, Words], set[str]] | None]] = {
    "switch": ("-c -C --create --force-create --orphan", _switch),
    "checkout": (f"-b -B --orphan {_PATHS}", _checkout),
    "restore": (f"-s --source {_PATHS}", _restore),
    "reset": ("", _reset),
    "stash": (f"-m --message {_PATHS}", _stash),
    "merge": (f"-m -F --file --message --into-name {_MERGING}", _merge),
    "rebase": (f"--onto -x --exec -C {_MERGING}", _rebase),
    "cherry-pick": ("-m --mainline -X --strategy --strategy-option", _pick),
    "revert": ("-m --mainline -X --strategy --strategy-option", _pick),
    "apply": ("-p -C --directory --exclude --include --whitespace", _apply),
    "am": ("-p -C --directory --exclude --include --whitespace", _apply),
    "rm": ("", _remove),
    "mv": ("", _remove),
    "branch": ("", _branch),
    "worktree": ("", _worktree),
}
