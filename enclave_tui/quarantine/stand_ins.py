"""Makes the private copies of git's config and hooks, which a sandbox writes in their place."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within
from enclave_tui.policy.git_config import git_text
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT
from enclave_tui.policy.resolver import Resolver
from enclave_tui.policy.rules import Access, Rule, Rules
from enclave_tui.quarantine.entries import DISARMED, MAX_BYTES, Content, Entry

# Past these limits, the rest stays read-only.
MAX_STAND_INS = 300
_MAX_POINTERS = 100
MAX_HOOKS = 200
MAX_CONFIG_BYTES = 1 << 20
# On macOS, a pipe beside the configs, by which our `git` asks for its edits to be carried.
WAKE = "wake"
_SOURCE = "this run's copy of git's config and hooks"


class StandIn(NamedTuple):
    real: str
    copy: str
    # What both held at launch, by each file's name in the folder. A config's name is "".
    files: dict[str, Content]

    @property
    def is_config(self) -> bool:
        return "" in self.files


def stand_in_folder(policy: Policy) -> str:
    return f"{policy.run_folder}/git"


def make_stand_ins(policy: Policy) -> tuple[Policy, list[StandIn]]:
    """Returns the copies, and the Policy that puts them in place."""
    if not (wanted := list(islice(_wanted(policy), MAX_STAND_INS))):
        return policy, []
    folder, made, mounts = stand_in_folder(policy), [], {}
    os.makedirs(f"{folder}/configs")
    writable = [f"{folder}/configs"]
    if not policy.has_mounts:
        os.mkfifo(f"{folder}/configs/{WAKE}")
    for number, (real, is_config) in enumerate(wanted):
        source = f"{folder}/{number}"
        try:
            if is_config:
                # Git follows the link, and takes its lock beside the target.
                os.symlink(copy := f"{folder}/configs/{number}", source)
                files = {"": read_config(real) if os.path.lexists(real) else Content(b"")}
            else:
                os.mkdir(copy := source)
                files = read_hooks(real)
                # Without a mount, a copy lies elsewhere, and its links would lead astray.
                if not policy.has_mounts:
                    if any(each.is_link for each in files.values()):
                        continue
                    writable.append(copy)
            for name, content in files.items():
                _create(f"{copy}/{name}" if name else copy, content)
        except OSError:
            continue  # It stays read-only.
        made.append(StandIn(real, copy, files))
        mounts[real] = source
    # Git writes these again, unchanged, as it checks submodules out. Nothing is carried back.
    for number, real in enumerate(submodule_pointers(policy)[:_MAX_POINTERS]):
        if policy.has_mounts and policy.explain(real)[1].source == GIT:
            with suppress(OSError):
                _create(copy := f"{folder}/pointer-{number}", read_config(real))
                mounts[real] = copy
    writes = Rules([*policy.writes, *(Rule(True, each, _SOURCE) for each in writable)])
    return policy._replace(writes=writes, stand_ins=mounts), made


def submodule_pointers(policy: Policy) -> list[str]:
    """Returns the protected `.git` files of the submodules in the workspace."""
    paths = (r.path for r in policy.writes if r.source == GIT and r.path.endswith("/.git"))
    inside = (path for path in paths if is_within(os.path.dirname(path), policy.workspace))
    return [p for p in dict.fromkeys(inside) if os.path.isfile(p) and "/modules/" in git_text(p)]


def has_stand_in(policy: Policy, path: str) -> bool:
    """Returns whether a run writes a copy in the place of this real path."""
    return any(is_within(path, place) for place, _ in islice(_wanted(policy), MAX_STAND_INS))


def _wanted(policy: Policy) -> Iterator[tuple[str, bool]]:
    """Yields each place that is read-only just because git obeys it, and whether it is a config."""
    denied = [rule for rule in policy.writes if rule.source == "filesystem.deny_write"]
    paths = dict.fromkeys(rule.path for rule in policy.writes if rule.source == GIT)
    resolver = Resolver()
    for guarded in sorted(paths, key=lambda each: each.count("/")):
        path = guarded
        is_config = path.endswith(("/config", "/config.worktree"))
        # A bare repository in the workspace may be a tracked test fixture.
        is_outside = not is_within(path, policy.workspace)
        if "/.git/" in path or (is_outside and os.path.exists(f"{os.path.dirname(path)}/HEAD")):
            counts = is_config or path.endswith("/hooks")
            counts = counts and not _is_of_a_closed_worktree(policy, path, resolver)
        else:
            # Husky's folder, which git ignores. Tracked hooks are the project's own files.
            path = path if path.endswith("/_") else f"{path}/_"
            counts = os.path.isfile(f"{path}/.gitignore") and not os.path.islink(path)
        if counts and policy.could_create(guarded):
            access, rule = policy.explain(path)
            is_ours = (access, rule.source) == (Access.READ, GIT)
            is_named = any(each.covers(path) or is_within(each.path, path) for each in denied)
            if is_ours and not is_named and (os.path.exists(path) or policy.is_created(rule)):
                yield path, is_config


def _is_of_a_closed_worktree(policy: Policy, config: str, resolver: Resolver) -> bool:
    """Tells whether a config belongs to another worktree, in which the sandbox can't work."""
    own = os.path.dirname(config)
    if not (config.endswith(".worktree") and os.path.dirname(own).endswith("/worktrees")):
        return False
    tree = resolver.real(own, os.path.dirname(git_text(f"{own}/gitdir")))
    return policy.access(tree) is not Access.WRITE and not is_within(policy.workspace, tree)


def read_config(path: str) -> Content:
    """Raises if it has gone: read as empty, a lost copy would take the host's settings with it."""
    with Entry(path) as entry:
        content = entry.read()
    if content is None:
        os.lstat(path)
        content = Content(b"")
    if content.is_link or len(content.data) > MAX_CONFIG_BYTES:
        raise OSError(0, "it is a link, or larger than the limit of 1 MiB")
    return content


def hook_files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yields the name and status of each file and link in a hooks folder, at any depth."""
    pending, count = [""] if os.path.isdir(folder) else [], 0
    for prefix in pending:
        with os.scandir(f"{folder}/{prefix}") as entries:
            for entry in entries:
                if (count := count + 1) > MAX_HOOKS:
                    raise OSError(0, f"it has more than the limit of {MAX_HOOKS} files")
                if not entry.name.endswith((".sample", DISARMED)):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(f"{prefix}{entry.name}/")
                    else:
                        yield prefix + entry.name, status


def read_hooks(folder: str) -> dict[str, Content]:
    files, size = {}, 0
    for name, status in hook_files(folder):
        if (size := size + status.st_size) > MAX_BYTES:
            raise OSError(0, "it is larger than the limit of 16 MiB")
        with Entry(f"{folder}/{name}") as entry:
            if content := entry.read():
                files[name] = content
    return files


def _create(path: str, content: Content) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if content.is_link:
        os.symlink(content.data, path)
        return
    with open(path, "xb") as file:
        file.write(content.data)
        os.fchmod(file.fileno(), content.mode)
