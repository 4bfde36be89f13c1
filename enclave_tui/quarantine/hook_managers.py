"""Finds the project's files from which git's hooks take their commands, as lefthook's do."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from enclave_tui.base import data
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.folder_search import listing
from enclave_tui.policy.git_config import git_text

HUSKY = ".husky"


@cache
def hook_names() -> frozenset[str]:
    return frozenset(data.load("builtin/quarantine")["git"]["hooks"].split())


def _managers() -> "Iterable[dict[str, Any]]":
    return data.load("builtin/quarantine")["git"]["managers"].values()  # type: ignore[no-any-return]


@cache
def usual_names() -> frozenset[str]:
    """Returns names of which a path has at least one, if a manager reads it by default."""
    files = (name for each in _managers() for name in each["files"].split())
    return frozenset({HUSKY, *hook_names(), *(name.rpartition("/")[2] for name in files)})


def read_by_hooks(folders: Iterable[str], tree: str) -> list[str]:
    """Returns the files and folders, existing or not, that the hooks in these folders obey."""
    found: list[str] = []
    for folder in folders:
        above, name = os.path.split(folder)
        # Each of husky's hooks runs a script beside it, and then its namesake in the folder above.
        if name == "_":
            is_its_own = os.path.basename(above) == HUSKY
            found += [above] if is_its_own else [folder, *(f"{above}/{n}" for n in hook_names())]
        for hook in hook_names().intersection(listing(folder)[0]):
            found += read_by_hook(git_text(f"{folder}/{hook}"), tree)
    return list(dict.fromkeys(found))


def read_by_hook(text: str, tree: str) -> Iterator[str]:
    for manager in _managers():
        if any(mark in text for mark in manager["marks"]):
            words = (word.strip("()'\"") for word in text.split() if "--config=" in word)
            chosen = [word.partition("=")[2].strip("'\"") for word in words]
            for name in (*manager["files"].split(), *chosen):
                if (path := os.path.normpath(os.path.join(tree, name))) != tree:
                    yield path
