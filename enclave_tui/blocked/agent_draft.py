"""Drafts a file for an agent that we don't know, from what its run was refused."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import tomlkit

from enclave_tui.base import data, locations
from enclave_tui.base.agent_files import NAME, parse_agent
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_text
from enclave_tui.base.paths import is_within
from enclave_tui.blocked.suggestion_needs import Need, needs_of
from enclave_tui.blocked.suggestion_paths import opening
from enclave_tui.decision.grants import GrantStore
from enclave_tui.guard.wrappers import is_shell
from enclave_tui.policy.agents import agent_in, started_program
from enclave_tui.policy.policy import Policy
from enclave_tui.protocol.log_reading import Tail, files_of, parse
from enclave_tui.settings.domains import is_address, parse_entry
from enclave_tui.settings.settings import Settings

# Where agents usually keep what they run.
_USUAL_CODE = ["bin", "extensions", "hooks", "hooks.json", "mcp.json", "plugins"]
_MAX_ENTRIES = 30


class AgentDraft(NamedTuple):
    name: str
    path: str
    text: str


def may_be_agent(command: Sequence[str], refused: Iterable[str]) -> bool:
    """Tells whether a command has a file of the user's, or was refused a folder of its name."""
    if not (name := _agent_name(command)):
        return False
    own = re.compile(rf"(?i)/\.?{re.escape(_stem(name))}")
    home = locations.home()
    return name in data.agents() or any(own.search(x.removeprefix(home)) for x in refused)


def _stem(name: str) -> str:
    return re.split(r"[-_.]", name.lower())[0]


def _agent_name(command: Sequence[str]) -> str:
    """Returns the name for a file of the user's own, or "" for a shell or a built-in agent."""
    if known := agent_in(command):
        return "" if known in data.built_in_agents() else known
    program = os.path.basename(started_program(command))
    name = program.partition("@")[0].partition("==")[0]
    return name if re.fullmatch(NAME, name) and not is_shell(name) else ""


def draft_agent(settings: Settings, command: Sequence[str], run_id: str) -> AgentDraft:
    """Drafts an agent's file from a run's log, adding to a file that exists.

    It blocks, and raises EnclaveError if there is nothing to save.
    """
    name = _agent_name(command)
    path = f"{locations.user_agents_folder()}/{name}.toml"
    policy = GrantStore(settings.workspace).policy(settings, command)
    entries = map(parse, Tail().new_lines(files_of(settings.workspace, run_id)))
    needs = needs_of(entries, Counter())
    places = _own_folders(policy, command, name, needs)
    if before := read_text(path) or "":
        parse_agent(before, path, name, {})
    file = tomlkit.parse(before)
    if not before:
        file["home"] = places[0] if places else f"~/.{name}"
        if (program := started_program(command)).startswith("@"):
            file["package"] = "@" + program[1:].partition("@")[0]
        file["protected_report"] = _USUAL_CODE
        file["passed"] = [f"{re.sub('[^A-Z0-9]', '_', name.upper()).lstrip('0123456789')}_*"]
    for key, found in (
        ("writable", [place for place in places if place != file["home"]]),
        # Its logins are unreadable to every other run.
        ("secret", places or [file["home"]]),
        ("domains", list(_hosts(needs))),
    ):
        had = data.words(file.unwrap().get(key, ""))
        if new := [entry for entry in dict.fromkeys(found) if entry not in had]:
            file[key] = [*had, *new[:_MAX_ENTRIES]]
    if (text := tomlkit.dumps(file)) == before:
        raise EnclaveError(
            f"This run needed no folder or host of its own that {name}'s file lacks."
        )
    parse_agent(text, path, name, {})
    return AgentDraft(name, path, text)


def _own_folders(policy: Policy, command: Sequence[str], name: str, needs: list[Need]) -> list[str]:
    """Returns the usual folders for state that exist or were refused, and uncover no secret."""
    roots = {f"${each}": locations.xdg(each) for each in locations.XDG_DEFAULTS}
    # It has the project's own cache already.
    roots.pop("$XDG_CACHE_HOME", None)
    roots["~/Library/Application Support"] = f"{policy.home}/Library/Application Support"
    roots["~"] = policy.home
    usual = [f"{policy.home}/.{name}", *(f"{r}/{name}" for r in roots.values() if r != policy.home)]
    paths = list(filter(os.path.isdir, usual))
    for need in needs:
        if need.kind in ("write", "read"):
            # The row may propose a missing parent, such as ~/.config.
            paths += [need.details.get("target", ""), *need.details.get("examples", ())]
            paths.append(need.subject)
    stem, places = _stem(name), []
    for path in paths:
        spelled, root = next((x for x in roots.items() if is_within(path, x[1])), ("", ""))
        top = path[len(root) + 1 :].partition("/")[0]
        folder = f"{root}/{top}"
        # A folder that isn't named after it may be another program's, or the user's work.
        is_its_own = top.lower().startswith(f".{stem}" if spelled == "~" else stem)
        if root and is_its_own and not os.path.isfile(folder) and not os.path.islink(folder):
            is_safe = not opening(policy, command, "write", folder)[1]
            places += [f"{spelled}/{top}"] if is_safe else []
    return list(dict.fromkeys(places))


def _hosts(needs: list[Need]) -> Iterator[str]:
    for need in needs:
        if need.kind == "network":
            host, _ = parse_entry(need.subject)
            if host != "*" and (need.approved or ("." in host and not is_address(host))):
                yield need.subject
