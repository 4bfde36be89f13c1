"""Keeps what was set aside in a workspace, and what its user has accepted.

It lies in the project's state, which no sandbox can see. Each step writes one whole file, and
nothing leaves its place before its copy is on the disk.
"""

import fcntl
import os
import time
from binascii import a2b_base64, b2a_base64

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import (
    damaged,
    read_store,
    remove_if_present,
    write_atomically,
    write_store,
)
from enclave_tui.base.text import short_path
from enclave_tui.quarantine.entries import MAX_BYTES, Content, Entry

MAX_ITEMS = 2000
MAX_STORE_BYTES = 500 << 20
REPLACED = "it was in the way of what you put back"
# How long a config that is in use may keep a setting from being put back.
_IN_USE_SECONDS = 2
# It may hold the only copy of a file.
_KEEP_IT = "Move it away."
_SHAPE: dict[str, object] = {
    **dict.fromkeys(("id", "path", "reason", "run", "content"), str),
    "created": float,
    "mode": int,
    "partial": bool,
    "left": str | None,
    "hooks": dict[str, str] | None,
}


class Item(NamedTuple):
    id: str
    # Relative to the workspace, unless it lies outside.
    path: str
    reason: str
    run: str
    created: float
    content: Content
    # Whether the content is git settings that were taken out of the file, and not all of it.
    partial: bool
    # The key of the content that was left in its place, which a restore may replace.
    left: str = ""
    # The files that it switches on, by path, as the user was shown them. A restore accepts them.
    hooks: dict[str, str] | None = None


class Store:
    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.folder = f"{locations.project_state(workspace)}/quarantine"

    def subfolder(self, name: str) -> str:
        """Returns one of the store's folders, which it creates."""
        # makedirs would give only the last one this mode.
        for folder in (os.path.dirname(self.folder), self.folder, f"{self.folder}/{name}"):
            os.makedirs(folder, 0o700, exist_ok=True)
        return folder

    def names_in(self, name: str) -> list[str]:
        folder = f"{self.folder}/{name}"
        return [n for n in os.listdir(folder) if n[0] != "."] if os.path.isdir(folder) else []

    def lock(self) -> int:
        """Waits until no other run or command is moving files. Closing the result unlocks."""
        descriptor = os.open(self.subfolder("items"), os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return descriptor

    def hold(
        self,
        path: str,
        content: Content,
        reason: str,
        run: str = "",
        *,
        partial: bool = False,
        left: Content | None = None,
    ) -> Item:
        """Keeps content for a path, and leaves the path itself alone."""
        path = path.removeprefix(f"{self.workspace}/")
        folder, names = self.subfolder("items"), self.names_in("items")
        if len(content.data) > MAX_BYTES:
            raise EnclaveError("It is larger than the quarantine's limit of 16 MiB.")
        size = sum(os.path.getsize(f"{folder}/{name}") for name in names)
        if len(names) >= MAX_ITEMS or size > MAX_STORE_BYTES:
            raise EnclaveError(f"The quarantine is at its limit of {MAX_ITEMS} files or 500 MiB.")
        item = Item(content.key(path), path, reason, run, time.time(), content, partial)
        item = item._replace(left=left.key(path) if left else "")
        encoded = {"content": b2a_base64(content.data).decode(), "mode": content.mode}
        write_store(self._file(item.id), item._asdict() | encoded)
        return item

    def _file(self, item_id: str) -> str:
        return f"{self.folder}/items/{item_id}.json"

    def has(self, item_id: str) -> bool:
        return os.path.exists(self._file(item_id))

    def item(self, item_id: str) -> Item | None:
        return self._read(self._file(item_id))

    def _read(self, file: str) -> Item | None:
        if not (record := read_store(file, _SHAPE, _KEEP_IT)):
            return None
        try:
            record["content"] = Content(a2b_base64(record["content"]), record.pop("mode"))
            return Item(**record)
        except (KeyError, TypeError, ValueError):
            raise damaged(file, _KEEP_IT) from None

    def items(self) -> list[Item]:
        """Lists what is held, the oldest first."""
        found = (self.item(name.removesuffix(".json")) for name in self.names_in("items"))
        return sorted(filter(None, found), key=lambda item: item.created)

    def discard(self, item: Item) -> None:
        remove_if_present(self._file(item.id))

    def accept(self, path: str, content: Content) -> None:
        """Records that the user wants this content at this path, so that no run sets it aside."""
        key = content.key(os.path.join(self.workspace, path))
        write_atomically(f"{self.subfolder('accepted')}/{key}", b"")

    def is_accepted(self, path: str, content: Content) -> bool:
        key = content.key(os.path.join(self.workspace, path))
        return os.path.exists(f"{self.folder}/accepted/{key}")

    def current(self, item: Item) -> Content | None:
        """Returns what now stands in the item's place."""
        try:
            with Entry(os.path.join(self.workspace, item.path)) as entry:
                return entry.read()
        except OSError:
            return None

    def restore(self, item: Item) -> None:
        """Puts an item back. What has been written there since is held in its turn."""
        lock = self.lock()
        try:
            with Entry(os.path.join(self.workspace, item.path), create_folders=True) as entry:
                current = entry.read()
                content = self._prepare(item, current)
                if item.partial and current and not current.is_link:
                    _rewrite_when_free(entry, current, content)
                else:
                    entry.write(content)
            os.rename(self._file(item.id), self._restored_file(item.path))
        except OSError as error:
            problem = error.strerror
            if isinstance(error, NotADirectoryError):
                problem = "a link or a file stands where one of its folders was"
            raise EnclaveError(
                f"Can't put {short_path(item.path)} back: {problem}. It is still in quarantine."
            ) from None
        finally:
            os.close(lock)

    def _restored_file(self, path: str) -> str:
        name = locations.digest(os.path.join(self.workspace, path))
        return f"{self.subfolder('restored')}/{name}.json"

    def restored_since(self, path: str, nanoseconds: int) -> Content | None:
        """Returns the whole file that was last put back at a path, if that was after this time."""
        file = self._restored_file(path)
        if not os.path.exists(file) or os.stat(file).st_ctime_ns < nanoseconds:
            return None
        item = self._read(file)
        return item.content if item and not item.partial else None

    def _prepare(self, item: Item, current: Content | None) -> Content:
        """Accepts the item, and returns what its file is to hold."""
        for path, text in (item.hooks or {}).items():
            self.accept(path, Content(os.fsencode(text)))
        if item.partial:
            from enclave_tui.quarantine.git_settings import settings_in

            for setting in settings_in(os.fsdecode(item.content.data)):
                self.accept(item.path, setting_content(setting.key, setting.value))
            if current and not current.is_link and len(current.data) <= MAX_BYTES:
                rest = current.data.removesuffix(item.content.data).removesuffix(b"\n")
                return Content(rest + b"\n" + item.content.data, current.mode)
        if current and current.data and current.key(item.path) not in (item.id, item.left):
            self.hold(item.path, current, REPLACED, item.run)
        self.accept(item.path, item.content)
        return item.content


def setting_content(key: str, value: str) -> Content:
    """Returns what stands for one git setting among the accepted contents."""
    return Content(os.fsencode(f"\0{key}\0{value}"))


def _rewrite_when_free(entry: Entry, seen: Content, new: Content) -> None:
    """Waits for a config's readers. A sleeping watcher is one, until it hears of the first try."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            return entry.rewrite_config(seen, new)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise OSError(0, "another program is using it") from None
            time.sleep(0.01)
