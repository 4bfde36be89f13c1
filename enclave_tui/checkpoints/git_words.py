"""Says in words what happened to a git folder."""

from collections.abc import Callable, Iterator

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.text import counted, shortened, visible
from enclave_tui.checkpoints.compare import Difference, is_index_refresh
from enclave_tui.checkpoints.git_commits import Commits, is_file
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.trees import Entry, Trees

MAX_EVENTS = 50
MAX_PACKED_BYTES = 64 << 20
REF_KINDS = {"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": "remote branch "}
STASHES = "logs/refs/stash"


class GitEvent(NamedTuple):
    # One visible line, such as "main moved back 2 commits".
    text: str
    # Whether history was lost.
    lost: bool = False


def text_at(trees: Trees, folder: Entry | None, path: str, limit: int = 4096) -> str:
    entry = trees.below(folder, path)
    if not (entry and is_file(entry, limit)):
        return ""
    return trees.read(entry.ref).decode(errors="surrogateescape").strip()


def packed_refs(trees: Trees, folder: Entry | None) -> dict[str, str]:
    lines = text_at(trees, folder, "packed-refs", MAX_PACKED_BYTES).split("\n")
    pairs = (line.partition(" ") for line in lines if line[:1] not in "#^")
    return {name: commit for commit, _, name in pairs}


def _loose_refs(trees: Trees, folder: Entry | None) -> dict[str, str]:
    paths = (path for path, _ in trees.files(trees.below(folder, "refs"), "refs"))
    return {path: text_at(trees, folder, path) for path in paths if not path.endswith(".lock")}


def refs_in(trees: Trees, folder: Entry | None) -> dict[str, str]:
    return packed_refs(trees, folder) | _loose_refs(trees, folder)


def stashes_in(trees: Trees, folder: Entry | None) -> dict[str, str]:
    """Maps each stash's commit to its title, such as "WIP on main: 1a2b3c4 Add a cart"."""
    lines = text_at(trees, folder, STASHES, 1 << 20).split("\n")
    return {line.split(" ")[1]: line.partition("\t")[2] for line in lines if " " in line}


def git_events(
    objects: Objects,
    trees: Trees,
    old: Entry | None,
    new: Entry | None,
    inside: list[Difference],
    is_described: Callable[[str], bool],
) -> list[GitEvent]:
    """Describes a git folder's change, losses first. `inside` is what differs in it.

    `is_described` says which refs and logs count.
    """
    had, has = ("HEAD" in trees.children(folder) for folder in (old, new))
    if had != has:
        return [GitEvent("the repository was deleted" if had else "a repository was created", had)]
    events = list(_ref_events(Commits(objects, trees, [new, old]), trees, old, new, is_described))
    for each in inside:
        name = each.in_git
        if name == "HEAD" or (name.startswith("worktrees/") and name.count("/") == 2):
            events += _head_events(trees, old, new, name)
        if name.rpartition("/")[2] == "index" and not is_index_refresh(trees, each):
            events.append(GitEvent("the staged files changed"))
        elif name in ("config", "info/exclude"):
            events.append(GitEvent(f"git's {name} changed"))
        elif name == "reftable/tables.list":
            events.append(GitEvent("branches or tags changed"))
    stored = [each for each in inside if each.is_git_object]
    # Repacking removes objects too, but writes a pack in their place.
    before, after = (trees.children(trees.below(each, "objects/pack")) for each in (old, new))
    repacked = any(name.endswith(".pack") for name in after.keys() - before.keys())
    if not repacked and any(each.old and each.old.files and not each.new for each in stored):
        events.append(GitEvent("stored history was deleted", lost=True))
    events = sorted(dict.fromkeys(events), key=lambda event: not event.lost)
    if len(events) > MAX_EVENTS:
        events[MAX_EVENTS:] = [GitEvent(f"and {counted(len(events) - MAX_EVENTS, 'more change')}")]
    return [GitEvent(visible(shortened(text, 200)), lost) for text, lost in events]


def _head_events(trees: Trees, old: Entry | None, new: Entry | None, name: str) -> list[GitEvent]:
    if not name.endswith("/HEAD") and name != "HEAD":
        return []
    who = "HEAD" if name == "HEAD" else f"worktree {name.split('/')[1]}"
    head = text_at(trees, new, name)
    if not (head and text_at(trees, old, name)):
        return [GitEvent(f"{who} {'added' if head else 'removed'}")]
    place = head.removeprefix("ref: ").removeprefix("refs/heads/") if " " in head else head[:8]
    return [GitEvent(f"{who} switched to {place}")]


def _ref_events(
    commits: Commits,
    trees: Trees,
    old: Entry | None,
    new: Entry | None,
    is_described: Callable[[str], bool],
) -> Iterator[GitEvent]:
    before, after = refs_in(trees, old), refs_in(trees, new)
    logs = (old if is_described(STASHES) else new, new)
    had, has = (stashes_in(trees, each).keys() for each in logs)
    if had - has:
        yield GitEvent(f"{counted(len(had - has), 'stashed change')} dropped", lost=True)
    if has - had:
        yield GitEvent(f"{counted(len(has - had), 'change')} stashed")
    for ref in sorted((before.keys() | after.keys()) - {"refs/stash"}):
        if before.get(ref) == after.get(ref) or not is_described(ref):
            continue
        prefix = next((prefix for prefix in REF_KINDS if ref.startswith(prefix)), "")
        kind, name = REF_KINDS.get(prefix, ""), ref.removeprefix(prefix)
        is_own = prefix in ("refs/heads/", "refs/tags/")
        if ref not in after:
            yield GitEvent(f"{kind}{name} deleted", is_own)
        elif ref not in before:
            yield GitEvent(f"{kind}{name} created")
        else:
            match commits.distance(before[ref], after[ref]):
                case (0, gained):
                    yield GitEvent(f"{name} gained {counted(gained, 'commit')}")
                case (lost, 0):
                    yield GitEvent(f"{name} moved back {counted(lost, 'commit')}", is_own)
                case (lost, gained):
                    counts = f"lost {counted(lost, 'commit')} and gained {gained:,}"
                    yield GitEvent(f"{name} was rewritten: it {counts}", is_own)
                case _:
                    yield GitEvent(f"{name} moved to {after[ref][:8]}")
