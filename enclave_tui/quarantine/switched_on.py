"""Finds what else the host would run once an item is back, so that one answer covers it all."""

import os
from collections.abc import Iterator
from contextlib import suppress

from enclave_tui.base.paths import is_within, real_path
from enclave_tui.quarantine.entries import Content, Entry
from enclave_tui.quarantine.git_settings import settings_in
from enclave_tui.quarantine.hook_managers import hook_names, read_by_hook, read_by_hooks
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.stand_ins import read_hooks
from enclave_tui.quarantine.store import Item, Store


def with_switched_on(item: Item, store: Store) -> Item:
    """Returns the item with those files as they are now. Call it just before showing the item."""
    found: dict[str, str] = {}
    for place in _places(item, store.workspace):
        if is_within(place := real_path(place), store.workspace):
            with suppress(OSError):
                found |= {p: os.fsdecode(c.data) for p, c in _files(place) if not c.is_link}
    return item._replace(hooks=found)


def _places(item: Item, workspace: str) -> Iterator[str]:
    path, text = os.path.join(workspace, item.path), os.fsdecode(item.content.data)
    # A linked work tree's hooks and config lie in another checkout.
    tree = work_tree_of(path if is_within(path, workspace) else workspace)
    if item.partial:
        named = (each.value for each in settings_in(text) if each.key == "core.hookspath")
        folders = [os.path.normpath(os.path.join(tree, each)) for each in named]
        yield from (f"{folder}/{name}" for folder in folders for name in hook_names())
        yield from read_by_hooks(folders, tree)
    elif os.path.basename(path) in hook_names():
        yield from read_by_hook(text, tree)


def _files(place: str) -> Iterator[tuple[str, Content]]:
    if os.path.isdir(place):
        yield from ((f"{place}/{name}", content) for name, content in read_hooks(place).items())
        return
    with Entry(place) as entry:
        if content := entry.read():
            yield place, content
