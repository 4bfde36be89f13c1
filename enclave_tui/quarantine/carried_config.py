"""Merges a run's copy of a git config with the host's. Only harmless settings go out unasked."""

import os
import time
from contextlib import suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.quarantine.carrying import Pair
from enclave_tui.quarantine.entries import Content, Entry
from enclave_tui.quarantine.file_modes import unpin_if_off
from enclave_tui.quarantine.git_edits import Edits, as_config, edited, edits_between, without
from enclave_tui.quarantine.git_settings import Setting, is_harmless, settings_in
from enclave_tui.quarantine.stand_ins import MAX_CONFIG_BYTES, read_config

# Husky names its folder first and fills it afterwards, and the card is to show what is in it.
_HOOKS_SECONDS = 1
_MODES = "core.filemode"


def carry_config(pair: Pair, held: dict[str, str], *, strict: bool) -> None:
    """Raises BlockingIOError while git has either file. `held` maps settings to their items."""
    inside, outside = read_config(pair.copy), read_config(pair.real)
    ours, theirs = _edits(pair.inside[""], inside), _edits(pair.outside[""], outside)
    names_hooks = any(each.key == "core.hookspath" for each in ours.added)
    if (
        names_hooks
        and not strict
        and 0 <= time.time() - os.lstat(pair.copy).st_ctime < _HOOKS_SECONDS
    ):
        raise BlockingIOError
    # Where both sides have changed a key, the host's value stands.
    taken = {each.key for each in (*theirs.removed, *theirs.added)}
    unpin_if_off(pair.copy, outside)
    # `git init` turns file modes off by mistake: see file_modes.py.
    modes, new_modes = ([each for each in side if each.key == _MODES] for side in ours)
    if (modes or new_modes) and [each.value for each in new_modes] != ["true"]:
        taken.add(_MODES)
        pair.tell(f"{_MODES} stays as it is in {pair.name(pair.real)}. Change it on the host.")
    else:
        modes = []
    lost = [each for each in ours.added if each.key in taken]
    free = Edits(*([each for each in side if each.key not in taken] for side in ours))
    harmless = Edits(*([each for each in side if is_harmless(*each[:2])] for side in free))
    outside = _change(pair.real, outside, harmless, inside)
    # The host's edits count as seen only once they are in the copy.
    pair.outside[""] = _with(pair.outside[""], harmless, inside)
    pair.inside[""] = inside
    _ask_about(pair, free, settings_in(os.fsdecode(outside.data)), held)
    to_remove = [*theirs.removed, *without(lost, theirs.added)]
    to_add = [each for each in (*theirs.added, *without(modes, theirs.removed)) if each.key]
    pair.inside[""] = _change(pair.copy, inside, Edits(to_remove, to_add), outside)
    pair.outside[""] = outside


def hold_the_rest(pair: Pair) -> None:
    """Keeps for a card the settings that could not be written to the host."""
    with suppress(EnclaveError, OSError):
        inside = read_config(pair.copy)
        if added := _edits(pair.inside[""], inside).added:
            pair.hold(pair.real, Content(os.fsencode(as_config(added)), inside.mode))


def _edits(old: Content, new: Content) -> Edits:
    return edits_between(os.fsdecode(old.data), os.fsdecode(new.data))


def _with(config: Content, edits: Edits, source: Content) -> Content:
    text = edited(os.fsdecode(config.data), edits, os.fsdecode(source.data))
    return config._replace(data=os.fsencode(text))


def _change(path: str, seen: Content, edits: Edits, source: Content) -> Content:
    if (new := _with(seen, edits, source)) != seen:
        if len(new.data) > MAX_CONFIG_BYTES:
            raise OSError(0, "it would be larger than the limit of 1 MiB")
        with Entry(path) as entry:
            entry.rewrite_config(seen, new)
    return new


def _ask_about(pair: Pair, edits: Edits, host: list[Setting], held: dict[str, str]) -> None:
    for setting in edits.removed:
        item = held.pop(as_config([setting]), "")
        if item not in held.values():
            pair.withdraw(item)
    replaced = {each.key for each in edits.added}
    staying = without(edits.removed, without(edits.removed, host))
    if keys := sorted({each.key for each in staying} - replaced - {""}):
        names = ", ".join(keys)[:200]
        pair.tell(f"{names} stays in {pair.name(pair.real)}. Remove it on the host.")
    if new := without(edits.added, host):
        text = Content(os.fsencode(as_config(new)))
        item = pair.hold(pair.real, text)
        held |= {as_config([each]): item for each in new}
