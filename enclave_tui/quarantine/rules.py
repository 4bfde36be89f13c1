"""Says whether the host would run a file, by its path and its content."""

import os
from functools import cache

from enclave_tui.base import data
from enclave_tui.base.fast_imports import Literal
from enclave_tui.base.paths import PathSet, ends_with, is_within, real_path
from enclave_tui.base.spelling import fold
from enclave_tui.policy.git_config import global_config
from enclave_tui.quarantine.hook_managers import hook_names, read_by_hooks, usual_names
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.repository import repository_at

# `always` counts whatever it holds; the others depend on the content.
Kind = Literal["always", "plugins", "markdown", "hook", "managed", "config", "pointer"]

REASONS: "dict[Kind, str]" = {
    "always": "an agent, editor or shell on the host would run what it says",
    "plugins": "it names plugins that an agent on the host would load",
    "markdown": "it declares hooks or servers that an agent on the host would run",
    "hook": "git on the host would run it as a hook",
    "managed": "one of git's hooks on the host would run what it says",
    "config": "these settings could make git on the host run a command",
    "pointer": "it would make git on the host use other hooks and settings",
}
# A key at the start of a line, or YAML that could spell one in some other way.
_DECLARES = (
    r"""(?im)^[ \t]*(["']?(hooks|mcp[-_]?servers)["']?[ \t]*:|"[^"\n]*\\[^\n]*:)"""
    r"|^[{?*&!<]|\A\s*[{?*&!<]"
)


@cache
def named() -> "dict[str, Kind]":
    """Maps each name that counts in a project's folder to its kind."""
    lists = data.load("builtin/quarantine")
    names: dict[str, Kind] = {}
    names |= dict.fromkeys([*data.load("builtin/paths")["protected"], *lists["files"]], "always")
    names |= dict.fromkeys(lists["plugin_lists"], "plugins")
    names |= dict.fromkeys(lists["markdown_folders"], "markdown")
    return names


@cache
def first_names() -> frozenset[str]:
    """Returns the names in a project's folder at which something that counts can begin."""
    return frozenset({".git", *(name.partition("/")[0] for name in named())})


def is_in_a_package(path: str) -> bool:
    folders = data.load("builtin/quarantine")["package_folders"]
    return any(f"/{name}/" in f"/{path}/" for name in folders)


def kind_of(path: str) -> "Kind | None":
    """Returns the kind of a file that has one of the listed names, or lies below one."""
    padded = f"/{fold(path)}/"
    # The innermost name decides, so that .codex/skills is not just a part of .codex.
    matches = [(padded.rfind(f"/{name}/"), name) for name in named() if f"/{name}/" in padded]
    if not matches:
        return None
    _, name = max(matches, key=lambda match: (match[0] + len(match[1]), len(match[1])))
    return kind_in_markdown_folder(path) if named()[name] == "markdown" else named()[name]


def is_markdown_folder(path: str) -> bool:
    return named().get("/".join(fold(path).split("/")[-2:])) == "markdown"


def kind_in_markdown_folder(path: str) -> "Kind | None":
    names = fold(path).split("/")
    if set(names) & set(data.load("builtin/quarantine")["plugin_parts"]):
        return "always"
    return "markdown" if names[-1].endswith(".md") else None


def is_active(kind: "Kind", content: bytes) -> bool:
    """Returns whether a file of this kind makes the host run something when it holds this."""
    if kind == "plugins":
        return b"plugin" in content or b"\\u" in content
    if kind == "markdown":
        return _declares_hooks(content)
    if kind == "config":
        from enclave_tui.quarantine.git_settings import split

        return bool(split(os.fsdecode(content), lambda _: False)[1])
    return bool(content)


def is_empty_fetch(path: str, content: bytes) -> bool:
    """Recognises an agent's note that its server had no settings for it."""
    names = data.load("builtin/quarantine")["fetched_settings"]
    return os.path.basename(path) in names and content.strip() == b"{}"


def _declares_hooks(content: bytes) -> bool:
    text = content.decode(errors="replace").lstrip("\ufeff \t\r\n").replace("\r", "\n")
    if not text.startswith("---"):
        return False
    import re

    front_matter = re.split(r"\n---[ \t]*\n", text[3:], maxsplit=1)[0]
    return bool(re.search(_DECLARES, front_matter))


def ways_to(name: str) -> list[str]:
    """Lists each folder on the way to a relative name, and then the name."""
    parts = name.split("/")
    return ["/".join(parts[: count + 1]) for count in range(len(parts))]


class Classifier:
    """Judges many paths of one workspace, for one undo, merge or look at new commits."""

    def __init__(self, workspace: str) -> None:
        self._workspace, self._tree = workspace, work_tree_of(workspace) or workspace
        self._user_config = global_config()
        files = [*self._user_config.files, *repository_at(self._tree).config.files]
        self._config_files = PathSet(map(real_path, files))

    def would_run(self, path: str, content: bytes, *, is_link: bool = False) -> str:
        """Returns why the host would run this content at a path in the workspace, or ""."""
        kind = self._git_kind(path)
        has_a_name = not first_names().isdisjoint(fold(path).split("/"))
        if not kind and has_a_name and not is_in_a_package(path):
            kind = kind_of(path)
            ways = (way for name in named() for way in ways_to(name))
            if not kind and is_link and any(f"/{fold(path)}".endswith(f"/{way}") for way in ways):
                kind = "always"
        if not kind and os.path.normpath(f"{self._workspace}/{path}") in self._config_files:
            kind = "config"
        return REASONS[kind] if kind and (is_link or is_active(kind, content)) else ""

    def may_run(self, path: str) -> bool:
        """Rules most paths out unread, since a link counts wherever any content would."""
        return bool(self.would_run(path, b"", is_link=True))

    def _git_kind(self, path: str) -> "Kind | None":
        folder, name = os.path.split(whole := os.path.normpath(os.path.join(self._workspace, path)))
        name = fold(name)
        if name == ".git":
            return "pointer"
        if not usual_names().isdisjoint(fold(path).split("/")):
            # These are looked up each time, since an undo may have just put the config back.
            found = repository_at(self._tree).hook_folders(self._user_config)
            folders = list(map(real_path, found))
            is_in_git = ends_with(folder, "hooks") and _is_git(os.path.dirname(folder))
            if name in hook_names() and (is_in_git or real_path(folder) in folders):
                return "hook"
            if any(is_within(whole, place) for place in read_by_hooks(folders, self._tree)):
                return "managed"
        if name == "commondir" and (".git/" in f"{fold(folder)}/" or _is_git(folder)):
            return "pointer"
        if name in ("config", "config.worktree") and _is_git(folder):
            return "config"
        return "pointer" if name == "hooks" and _is_git(folder) else None


def _is_git(folder: str) -> bool:
    # These hold files that are named after branches, and a branch may be called `config`.
    inside = fold(folder).partition(".git/")[2]
    if f"{inside}/".startswith(("refs/", "logs/")):
        parts = (os.path.lexists(f"{folder}/{name}") for name in ("objects", "commondir"))
        return os.path.lexists(f"{folder}/HEAD") and any(parts)
    return ".git/" in f"{fold(folder)}/" or os.path.lexists(f"{folder}/HEAD")
