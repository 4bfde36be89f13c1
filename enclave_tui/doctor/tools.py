"""The toolchains and agents that are installed. None of them is run."""

import os
from collections.abc import Iterator

from enclave_tui.base import data
from enclave_tui.base.paths import programs_named
from enclave_tui.base.text import quoted, short_path
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.policy import toolchains
from enclave_tui.policy.environment import environment
from enclave_tui.settings.settings import Settings

_TOOLCHAINS, _AGENTS = "Toolchains", "Agents"


def check_toolchains(settings: Settings) -> Iterator[Check]:
    search_path = dict.fromkeys(environment(settings, (), run_folder="")["PATH"].split(":"))
    about = "Where a run looks for programs. The first folder holds `enclave`."
    yield Topic(_TOOLCHAINS, "path", "PATH", about).found(
        "info", "\n".join(map(short_path, search_path))
    )
    found = toolchains.discover(settings)
    for id, program, roots, enabled in found:
        shown = "\n".join(map(short_path, roots))
        about = f"Stays readable when the home folder is hidden:\n{shown}" if roots else ""
        topic = Topic(_TOOLCHAINS, f"toolchain:{id}", id, about if enabled else "")
        if enabled:
            yield topic.found("ok", short_path(program))
        else:
            yield topic.found("info", f"{short_path(program)}, left out by your settings")
    for id in settings["toolchains.include"]:
        if all(id != each.id for each in found):
            cause = "unavailable: it is in toolchains.include, but not on PATH"
            fix = f"install {id}, or take it out of toolchains.include"
            yield Topic(_TOOLCHAINS, f"toolchain:{id}", id).found("warn", cause, fix)
    for path, exists in toolchains.extra_paths(settings):
        about = "From toolchains.extra_paths: readable in a sandbox, and not added to PATH."
        topic = Topic(_TOOLCHAINS, f"extra-path:{path}", "Extra path", about)
        if exists:
            yield topic.found("ok", short_path(path))
        else:
            fix = f"create {quoted(path)}, or take it out of toolchains.extra_paths"
            yield topic.found("warn", f"unavailable: {short_path(path)} doesn't exist", fix)


def check_agents() -> Iterator[Check]:
    search_path, missing = os.environ.get("PATH", os.defpath), []
    for name in data.agents():
        if program := next(programs_named(name, search_path), None):
            topic = Topic(_AGENTS, f"agent:{name}", name, f"Start it with `enclave run {name}`.")
            yield topic.found("ok", short_path(program))
        else:
            missing.append(name)
    if missing:
        topic = Topic(_AGENTS, "agents", "Not on PATH", "Any other command can be sandboxed too.")
        yield topic.found("info", ", ".join(missing))
