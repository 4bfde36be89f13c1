"""Lets tools read what the host's caches hold, while they write only to the project's own."""

import os
from collections.abc import Iterator, Mapping

from enclave_tui.base import data, locations
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.paths import is_within
from enclave_tui.policy.git_config import git_text
from enclave_tui.policy.home.places import is_showable
from enclave_tui.policy.needs import Needs, expand


def add_host_caches(needs: Needs, workspace: str) -> None:
    """Adds the links and variables to the needs of the project's cache."""
    cache = locations.project_cache(workspace)
    for spec in data.load("builtin/host_caches").values():
        found = (path for entry in spec["host"] for path in expand(entry))
        # In a run inside a run, the variables name a private cache.
        host = next((p for p in found if is_showable(p) and not is_within(p, cache)), "")
        if "place" in spec:
            _link_entries(needs, spec, host, f"{cache}/{spec['place']}", workspace)
        elif host:
            needs.offered.append(host)
            if "variable" in spec:
                needs.variables[spec["variable"]] = host
            elif "MAVEN_OPTS" in needs.variables and " " not in host:
                needs.variables["MAVEN_OPTS"] += f" {spec['option']}={host}"


def _link_entries(
    needs: Needs, spec: Mapping[str, Any], host: str, place: str, workspace: str
) -> None:
    if "variable" in spec:
        needs.variables[spec["variable"]] = place
    if "lock" not in spec:
        # A link to what the host has removed would be in the way of installing it again.
        own = (f"{place}/{name}" for name in _matches(place, spec["entries"], links_only=True))
        needs.private_links |= {path: "" for path in own if not os.path.exists(path)}
        names = list(_matches(host, spec["entries"])) if host else []
        if owner := spec.get("owner"):
            owners = {name: git_text(f"{host}/{name}/{owner}") for name in names}
            names = [name for name in names if is_within(owners[name], workspace)]
        elif names and spec.get("named_by_poetry"):
            from enclave_tui.policy.home.poetry import own_environments

            names = own_environments(names, workspace)
    elif os.path.isfile(lock := f"{workspace}/{spec['lock']}"):
        from enclave_tui.policy.home.locked_packages import archives

        names = archives(lock, [host, place])
    else:
        return
    needs.private_links |= {f"{place}/{name}": host and f"{host}/{name}" for name in names}
    if host and names:
        needs.offered += [f"{host}/{name}" for name in names] if spec.get("apart") else [host]


def _matches(folder: str, patterns: list[str], *, links_only: bool = False) -> Iterator[str]:
    """Yields the paths, relative to a folder, that match any of the patterns."""
    for pattern in patterns if os.access(folder, os.F_OK) else ():
        found = [""]
        for step in pattern.rstrip("/").split("/"):
            # The project's cache is the sandbox's, whose links could make the search endless.
            found = [each for each in found if not (links_only and os.path.islink(folder + each))]
            found = [f"{each}/{name}" for each in found for name in _named(folder + each, step)]
        if links_only:
            found = [each for each in found if os.path.islink(folder + each)]
        elif pattern.endswith("/"):
            found = [each for each in found if os.path.isdir(folder + each)]
        yield from (each[1:] for each in found)


def _named(folder: str, step: str) -> list[str]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError:
        return []
    start, star, _ = step.partition("*")
    return sorted(name for name in names if (name.startswith(start) if star else name == start))
