"""Gives package managers and git a copy, without the secrets, of settings that are hidden.

The copies are kept with the status of their files, so that a usual launch parses nothing.
"""

import os
from collections.abc import Mapping

import enclave_tui
from enclave_tui.base import checked, data, locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import read_bytes
from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_within, resolve
from enclave_tui.policy.home.places import HOME, is_showable
from enclave_tui.policy.needs import expand
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT_CONFIG
from enclave_tui.policy.rules import Rule, Rules

COPIES = "copies of your settings, without secrets"
Tool = Mapping[str, Any]


class _Index(NamedTuple):
    # Changes with the release and the allow-list.
    recipe: str
    # The status of each file that the copy was made of.
    sources: dict[str, tuple[int, ...]]
    named: list[str]
    variables: dict[str, str]


def with_copies(policy: Policy) -> Policy:
    copier = _Copier(policy)
    for name, tool in data.load("builtin/tool_settings").items():
        try:
            copier.provide(name, tool)
        except SettingsError as error:
            copier.notes.append(f"{name} runs without your settings. {error}")
    return copier.policy()


def file_status(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _files(tool: Tool) -> list[str]:
    chosen = [path for entry in tool.get("instead", ()) for path in expand(entry)]
    usual = [expand(entry)[0] for entry in tool["files"]]
    paths = []
    for path in dict.fromkeys(chosen or usual):
        names = listing(path)[0] if tool["format"] == "jj" and os.path.isdir(path) else ()
        paths += [f"{path}/{name}" for name in sorted(names) if name.endswith(".toml")] or [path]
    return list(filter(os.path.isfile, paths))


class _Copier:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._cache = locations.project_cache(policy.workspace)
        self.notes = list(policy.notes)
        self._reads, self._writes = list(policy.reads), list(policy.writes)
        self._variables: dict[str, str] = {}
        self._files: dict[str, bytes] = {}
        self._copies = dict(policy.copies)
        self._shown_links = dict(policy.shown_links)
        self._private_links = dict(policy.private_links)

    def policy(self) -> Policy:
        fixed = self._policy.settings["env.set"]
        variables = {name: text for name, text in self._variables.items() if name not in fixed}
        return self._policy._replace(
            environment={**self._policy.environment, **variables},
            reads=Rules(self._reads),
            writes=Rules(self._writes),
            fresh_files={**self._policy.fresh_files, **self._files},
            copies=self._copies,
            shown_links=self._shown_links,
            private_links=self._private_links,
            notes=tuple(self.notes),
        )

    def provide(self, name: str, tool: Tool) -> None:
        link = tool.get("link", "~")
        if link[0] != "~":
            # An earlier run's link must go if there is nothing to link to now.
            self._private_links.setdefault(f"{self._cache}/{link}", "")
        files = [path for path in _files(tool) if not self._is_denied(path)]
        if not files:
            return
        if all(map(self._is_readable, files)):
            # Cargo and git find their own, and Cargo would repeat the lists of one met twice.
            if len(files) == 1 and name not in ("cargo", "git"):
                self._point(name, tool, files[0])
            return
        files[:0] = filter(os.path.isfile, [tool.get("system", "")])
        key = locations.digest("\0".join(files))
        folder = os.path.realpath(f"{locations.state_folder()}/copies/{name}-{key}")
        index, copy = self._index(tool, files, folder), f"{folder}/{tool['copy']}"
        self._reads.append(Rule(True, folder, COPIES))
        self._show_named(index)
        if name == "npm":
            # `npm config set` must have a file to write to.
            self._copies[own := f"{self._policy.run_folder}/tmp/.npmrc"] = copy
            copy = own
        elif name == "uv":
            # UV_CONFIG_FILE would turn the project's own settings off.
            others = self._policy.environment.get("XDG_CONFIG_DIRS") or "/etc/xdg"
            self._variables["XDG_CONFIG_DIRS"] = f"{folder}:{others}"
        elif name == "git":
            # The state folder is read-only anyway. This gives `git config --global` its advice.
            self._writes.append(Rule(False, folder, GIT_CONFIG))
        self._point(name, tool, copy)
        if not self._link_in_home(link, copy) and name.startswith("yarn"):
            self._pass_to_yarn(name, index.variables, copy)

    def _is_denied(self, path: str) -> bool:
        """Tells whether the user has hidden this very file, which then gets no copy either."""
        real = os.path.realpath(path)
        return any(
            rule.covers(real) and (rule.pattern or not is_within(self._policy.home, rule.path))
            for rule in self._policy.reads
            if not rule.allow and rule.source.startswith(("filesystem.deny_read", "the custom"))
        )

    def _is_readable(self, path: str) -> bool:
        real, links = resolve(path)
        steps = [real, *(link for link in links if link not in self._shown_links)]
        return all(self._policy.reads.deciding(step).allow for step in steps)

    def _index(self, tool: Tool, files: list[str], folder: str) -> _Index:
        recipe = locations.digest(f"{enclave_tui.__version__}{tool}")
        if stored := checked.load(f"{folder}/index"):
            index = _Index(*stored)
            is_fresh = all(file_status(path) == old for path, old in index.sources.items())
            if is_fresh and index.recipe == recipe and os.path.exists(f"{folder}/{tool['copy']}"):
                return index
        from enclave_tui.policy.home.settings_filters import Filter

        made = Filter(tool, folder, file_status)
        made.copy(files)
        index = _Index(recipe, made.sources, made.named, made.variables)
        self._files |= {path: os.fsencode(text) for path, text in made.copies.items()}
        # It is written last, so it never vouches for an older copy.
        self._files[f"{folder}/index"] = checked.pack(tuple(index))
        return index

    def _show_named(self, index: _Index) -> None:
        """Shows the certificates and the like that a copy names, unless a sandbox chose them."""
        policy, named = self._policy, list(filter(is_showable, index.named))
        if not named or any(map(policy.can_influence, index.sources)):
            return
        for path in named:
            real, links = resolve(path)
            if not policy.can_influence(path):
                self._shown_links |= links
                if (hiding := policy.reads.deciding(real)).source == HOME and not hiding.allow:
                    shown = Rule(True, real, "named by your tools' settings")
                    self._reads.insert(self._reads.index(hiding) + 1, shown)

    def _point(self, name: str, tool: Tool, path: str) -> None:
        if variable := tool.get("variable"):
            self._variables[variable] = path
        if tool.get("link", "~")[0] != "~":
            self._private_links[f"{self._cache}/{tool['link']}"] = path
        if name == "maven" and (options := self._policy.environment.get("MAVEN_OPTS")):
            # Unlike --settings, this works with every Maven, and yields to the command's own flag.
            self._variables["MAVEN_OPTS"] = f"{options} -Duser.home={self._cache}/maven"

    def _link_in_home(self, link: str, copy: str) -> bool:
        policy = self._policy
        is_hidden = not policy.reads.deciding(policy.home).allow
        if not (link.startswith("~/") and policy.system == "linux" and is_hidden):
            return False
        if policy.reads.deciding(place := policy.home + link[1:]).allow:
            return False
        self._shown_links[place] = copy
        return True

    def _pass_to_yarn(self, name: str, variables: dict[str, str], copy: str) -> None:
        """Hands Yarn its settings as variables, where it can't be shown a file."""
        workspace = self._policy.workspace
        # Later versions refuse to start with a variable that only Yarn 1 knows.
        if (name == "yarn-classic") != (b"yarn lockfile v1" in _start_of(f"{workspace}/yarn.lock")):
            return
        # A variable would override the project's own setting.
        own = read_bytes(f"{workspace}/{os.path.basename(copy)}") or b""
        lines = own.decode("utf-8-sig", "replace").replace(":", " ").splitlines()
        keys = {_letters(line.partition(" ")[0]) for line in lines}
        for variable, text in variables.items():
            if _letters(variable.removeprefix("YARN_")) not in keys:
                self._variables[variable] = text
        content = self._files.get(copy) or read_bytes(copy) or b""
        has_scopes = b"npmScopes" in content or b":registry" in content
        if has_scopes and os.path.exists(f"{workspace}/yarn.lock"):
            original = f"~/{os.path.basename(copy)}"
            self.notes.append(
                f"Yarn can't be given the registries of the scopes in {original} here. Put them "
                f"in the project's own file, or add {original} to filesystem.allow_read."
            )


def _letters(key: str) -> str:
    return "".join(filter(str.isalpha, key)).lower()


def _start_of(path: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            return file.read(200) or b""
    except OSError:
        return b""
