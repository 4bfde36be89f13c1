"""Works out what the known agents need, and what must be kept from them."""

import os
from collections.abc import Iterator, Mapping, Sequence

from enclave_tui.base import data, locations
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import is_within, programs_named, real_path, with_ending
from enclave_tui.base.system import SYSTEM
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.rules import IfMissing
from enclave_tui.settings.settings import Settings

# Programs that start the one named after them, and the words they take before its name.
_WRAPPERS = {
    **dict.fromkeys(("env", "nice", "nohup", "time", "caffeinate", "npx", "bunx", "uvx"), ()),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("exec", "dlx", "x")),
    **dict.fromkeys(("uv", "pipx"), ("tool", "run")),
    **dict.fromkeys(("python", "python3", "node"), ()),
}
# Their options whose value is the next word.
_OPTIONS_WITH_VALUE = (
    *("-u", "--unset", "-C", "--chdir", "-n", "-p", "--package", "--registry"),
    *("--python", "--with", "--from", "--spec"),
)
_WORD_END = r"""[\s"'\\;&|)`\0]"""
_SCRIPT_ENDINGS = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_URL = r"(?i)\s*(https?)://(?:[^/?#]*@)?([a-z0-9._-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(?:[/?#]|\s*$)"
_LOOPBACK = r"(.*\.)?localhost\.?|127\.[\d.]+|0\.0\.0\.0|\[::1?\]"


def agents_of(settings: Settings, command: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, [agent_in(command), *settings["agents"]])))


def agent_in(command: Sequence[str]) -> str:
    """Names the known agent that the command starts, or returns ""."""
    word = started_program(command)
    if not word.startswith("@"):
        word = os.path.basename(word)
    # A package may come with a version: @openai/codex@latest, aider-chat==0.86.
    program = word[:1] + word[1:].partition("@")[0].partition("==")[0]
    known = data.agents().items() if program else ()
    return next((name for name, agent in known if program in (name, agent["package"])), "")


def started_program(command: Sequence[str]) -> str:
    return "".join(command[program_index(command) :][:1])


def program_index(command: Sequence[str]) -> int:
    """Returns the index of the program's name, after any `env X=1`, `npx -y` and the like."""
    wrapper, words = "", enumerate(command)
    for index, word in words:
        if wrapper and word in _OPTIONS_WITH_VALUE:
            next(words, None)
        elif os.path.basename(word) in _WRAPPERS:
            wrapper = os.path.basename(word)
        elif not wrapper or not (
            word.startswith("-") or word in _WRAPPERS[wrapper] or (wrapper == "env" and "=" in word)
        ):
            return index
    return len(command)


def agent_domains(
    agents: Sequence[str], variables: Mapping[str, str] = os.environ
) -> tuple[str, ...]:
    """Returns allow-list entries for the agents' services, and for those that variables name."""
    entries = [entry for name in agents for entry in data.agents()[name]["domains"]]
    entries += [f"{host}:{port}" for _, host, port in _addresses(agents, variables) if host]
    for name in agents:
        for switch, hosts in data.agents()[name].get("regional_domains", {}).items():
            if variables.get(switch, "").lower() not in ("", "0", "false"):
                entries += filled_hosts(hosts, variables)
    return tuple(dict.fromkeys(entries))


def filled_hosts(hosts: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Yields each host with its ${NAME} or ${NAME:-default} replaced by one label of a name."""
    for host in hosts.split():
        before, has_variable, rest = host.partition("${")
        inside, _, after = rest.partition("}")
        name, _, default = inside.partition(":-")
        label = variables.get(name) or default
        if not has_variable:
            yield host
        elif label.isascii() and label.replace("-", "").isalnum() and len(label) < 64:
            yield f"{before}{label.lower()}{after}"


def is_telemetry(agents: Sequence[str], host: str) -> bool:
    """Returns whether the host takes an agent's telemetry, which is refused without asking."""
    # It can't be allowed, since other people have accounts on the same host.
    return any(host in data.agents()[name].get("telemetry", "").split() for name in agents)


def unreachable_models(
    settings: Settings, agents: Sequence[str], variables: Mapping[str, str]
) -> list[str]:
    """Returns a note for each model server on this machine that network.host_ports leaves out."""
    return [
        f"{name} names port {port} of this machine, which the sandbox can't reach. "
        f"Add {port} to network.host_ports."
        for name, host, port in _addresses(agents, variables)
        if not host
        and settings["network.mode"] == "allowlist"
        and port not in settings["network.host_ports"]
    ]


def _addresses(
    agents: Sequence[str], variables: Mapping[str, str]
) -> Iterator[tuple[str, str, int]]:
    """Yields each variable that names a server, with its host ("" for this machine) and port."""
    names = [name for agent in agents for name in data.agents()[agent]["addresses"].split()]
    for name in filter(variables.get, dict.fromkeys(names)):
        if server := server_in(variables[name]):
            yield name, *server


def server_in(address: str) -> tuple[str, int] | None:
    """Returns a URL's host, or "" for this machine, and its port."""
    import re

    if not (url := re.match(_URL, address)):
        return None
    host = "" if re.fullmatch(_LOOPBACK, url[2].lower()) else url[2].lower()
    port = int(url[3] or (443 if url[1].lower() == "https" else 80))
    return (host, port) if 0 < port < 65536 else None


def agent_needs(settings: Settings, running: Sequence[str], system: str) -> list[Needs]:
    needs = []
    may_create = bool(settings["filesystem.allow_write"] or settings.custom_profile)
    for name, spec in data.agents().items():
        if "problem" in spec:
            # Without its file, we don't know which logins to hide.
            raise spec["problem"]
        if "file" in spec:
            needs.append(_users_file(spec))
        agent = _Agent(name, spec, system, settings.workspace)
        needs += agent.running() if name in running else agent.idle(may_create)
    if not any(each.keychain for each in needs) and system == "darwin":
        needs.append(Needs("the keychain"))
        needs[-1].secret = expand("~/Library/Keychains")
    return needs


def _users_file(spec: dict[str, Any]) -> Needs:
    """Checks the hosts in a file of the user's, and protects it: it may be a link into dotfiles."""
    import re

    from enclave_tui.settings.validate import problem_with

    regional = " ".join(spec.get("regional_domains", {}).values())
    examples = dict.fromkeys(re.findall(r"\$\{(\w+)", regional), "region")
    hosts = [*spec["domains"], *filled_hosts(regional, examples)]
    if problem := problem_with("network.allowed_domains", hosts):
        raise SettingsError(spec["file"], problem.removeprefix("network.allowed_"))
    needs = Needs("your agents' files")
    needs.protected = dict.fromkeys((locations.user_agents_folder(), spec["file"]), "report")
    return needs


def _keychain_folders() -> list[str]:
    folders = expand("~/Library/Keychains")
    if SYSTEM == "darwin" and (cache := os.confstr(65538)):
        # _CS_DARWIN_USER_CACHE_DIR: every keychain call opens mds.lock there for writing.
        folders.append(os.path.join(cache, "mds"))
    return folders


class _Agent:
    def __init__(self, name: str, spec: dict[str, Any], system: str, workspace: str) -> None:
        self.name, self.spec, self.system, self.workspace = name, spec, system, workspace
        self.usual_home = expand(spec["home"])[0]
        self.variable = spec.get("home_variable", "")
        moved = os.environ.get(self.variable, "")
        self.moved_to = moved and os.path.abspath(os.path.join(workspace, moved))
        self.home = self.usual_home
        if moved:
            self.home = os.path.normpath(f"{self.moved_to}/{spec.get('home_below', '')}")
        self.homes = list(dict.fromkeys((self.home, *expand(spec["home"]))))

    def idle(self, may_create: bool) -> list[Needs]:
        login = Needs(f"{self.name}'s login and history")
        # Most agents aren't installed. One rule for each of those keeps the launch quick,
        # unless the user's own write rules might name the missing folder.
        used = [home for home in self.homes if may_create or os.access(home, os.F_OK)]
        login.secret = [home for home in self.homes if home not in used]
        login.secret += self._paths("secret", used)
        return [login, self._settings(used, creates=False)]

    def running(self) -> list[Needs]:
        real_home = real_path(self.home)
        if is_within(locations.home(), real_home):
            raise EnclaveError(
                f"{self.name}'s state would be {self.home}, so your whole home folder would be "
                f"writable. Point {self.variable or self.usual_home} at a folder of its own."
            )
        # No placeholder may appear in the workspace.
        creates = not (self.workspace and is_within(real_home, self.workspace))
        state = Needs(f"{self.name}'s state")
        folders = [self.home, *(expand(e)[0] for e in data.words(self.spec.get("writable", "")))]
        if self.system == "darwin":
            folders += self._paths("writable_on_macos", [])
            state.keychain = self.spec.get("keychain", False)
            folders += _keychain_folders() if state.keychain else []
            defaults = self.spec.get("defaults_on_macos", {})
            state.variables |= {name: os.environ.get(name) or defaults[name] for name in defaults}
        if around := [each for each in folders if is_within(locations.home(), real_path(each))]:
            raise EnclaveError(
                f"{self.name}'s file makes {around[0]} writable, which holds your whole home "
                "folder. Name a folder of its own there."
            )
        state.writable = dict.fromkeys(folders, "folder")
        state.shown = self._paths("shown", [self.home])
        state.passed = self.spec["passed"].split()
        cache = locations.project_cache(self.workspace)
        for name, value in self.spec.get("variables", {}).items():
            state.variables[name] = value.replace("$CACHE", cache)
        for entry, text in self.spec.get("first_files", {}).items():
            state.first_files[expand(entry)[0]] = text
        if self.moved_to:
            state.variables[self.variable] = self.moved_to
        # The usual home is then another account's.
        others = [home for home in self.homes if real_path(home) != real_home]
        state.secret = self._paths("secret", others, relative_only=True)
        settings = self._settings(self.homes, creates=creates)
        # A folder of dotfiles may hold what they link to. What is always there is always
        # read-only, so it can't have been planted.
        settings.shown = [
            path
            for path, if_missing in settings.protected.items()
            if if_missing != "report" and is_within(path, self.home) and os.path.islink(path)
        ]
        settings.protected |= dict.fromkeys([*self._named_scripts(), *self._programs()], "")
        from enclave_tui.policy.private_config import BY_AGENT

        if keep_config_private := BY_AGENT.get(self.name):
            keep_config_private(state, settings, self.home, creates=creates)
        return [state, settings]

    def _settings(self, homes: Sequence[str], *, creates: bool) -> Needs:
        needs = Needs(f"files that {self.name} would run on the host")
        kinds: tuple[IfMissing, ...] = ("folder", "file", "report")
        for kind in kinds:
            # An ending is listed as it is written too, so that the quarantine finds new matches.
            needs.protected |= dict.fromkeys(self._entries(f"protected_{kind}", homes), "report")
            paths = self._paths(f"protected_{kind}", homes)
            needs.protected |= dict.fromkeys(paths, kind if creates else "report")
        for path in self._paths("private", homes):
            needs.protected[path] = "folder" if creates else "report"
        if creates and self.system == "linux":
            private = self._paths("private", [real_path(self.home)])
            needs.private = [path for path in private if not os.path.islink(path)]
        return needs

    def _named_scripts(self) -> Iterator[str]:
        """Yields the agent's scripts that its settings name as hooks, servers or a status line."""
        import re

        mark = f"/{os.path.basename(self.home)}/"
        for path in self._paths("names_scripts", [self.home]):
            try:
                text = os.fsdecode(read_bytes(path) or b"")
            except EnclaveError:
                # Then the agent can't use it either, and says so itself.
                continue
            for rest in text.split(mark)[1:]:
                script = f"{self.home}/{re.split(_WORD_END, rest, maxsplit=1)[0]}"
                runs = script.endswith(_SCRIPT_ENDINGS) or os.access(script, os.X_OK)
                if runs and os.path.isfile(script):
                    yield script

    def _programs(self) -> Iterator[str]:
        """Yields the agent's installation outside the workspace, which allow_write may cover."""
        for program in programs_named(self.name, os.environ.get("PATH", "")):
            real = real_path(program)
            if not any(self.workspace and is_within(p, self.workspace) for p in (program, real)):
                package = self.spec["package"]
                above, found, _ = real.partition(f"/node_modules/{package}/")
                yield from (program, f"{above}{found}".rstrip("/"))
            return

    def _paths(self, key: str, homes: Sequence[str], *, relative_only: bool = False) -> list[str]:
        return [
            path
            for entry in self._entries(key, homes, relative_only=relative_only)
            for path in with_ending(entry)
        ]

    def _entries(self, key: str, homes: Sequence[str], *, relative_only: bool = False) -> list[str]:
        entries: list[str] = []
        for entry in data.words(self.spec.get(key, "")):
            if entry[0] not in "~$/":
                entries += [f"{home}/{entry}" for home in homes]
            elif not relative_only:
                entries += expand(entry)
        return entries
