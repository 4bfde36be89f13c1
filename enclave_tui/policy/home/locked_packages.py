"""Names the archives, in Cargo's and Go's caches, of the packages that a lock file lists."""

import os
import re

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.folder_search import listing

# Any more are downloaded, so that a launch stays quick.
_MAX_ARCHIVES = 4000
# No step of a name starts with a dot, so none leads out of the cache.
_CRATE = re.compile(r'^name = "(\w[\w-]*)"\r?\nversion = "(\w[\w.+-]*)"\r?\nsource', re.M | re.A)
_MODULE = re.compile(r"^(\w[\w.~-]*+(?:/\w[\w.~-]*+)*) (v[\w.+-]++)(/go\.mod)? ", re.M | re.A)


def archives(lock: str, caches: list[str]) -> list[str]:
    """Returns paths relative to a cache. An unreadable lock file names none."""
    try:
        text = (read_bytes(lock) or b"").decode("utf-8-sig", "replace")
    except SettingsError:
        return []
    if lock.endswith("go.sum"):
        names = [
            _go_spelling(f"{module}/@v/{version}.{'mod' if only_mod else 'zip'}")
            for module, version, only_mod in _MODULE.findall(text)
        ]
    else:
        registries = {name for each in filter(os.path.isdir, caches) for name in listing(each)[1]}
        crates = [f"{name}-{version}.crate" for name, version in _CRATE.findall(text)]
        names = [f"{each}/{crate}" for each in sorted(registries)[:8] for crate in crates]
    return names[:_MAX_ARCHIVES]


def _go_spelling(path: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", path)
