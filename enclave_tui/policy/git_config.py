"""Reads git's config files and builds its options. Asking git would slow every launch."""

import os
from collections.abc import Iterator

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.text import single_quoted

GIT_OPTIONS = "GIT_CONFIG_PARAMETERS"
_MAX_INCLUDE_DEPTH = 10
# Every key that we use ends in one of these.
_WANTED = ("path", "worktree", "sfile")
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b"}


class GitConfig:
    """The values of some files and of all that they include, whatever the condition."""

    def __init__(self, *paths: str) -> None:
        self.files: list[str] = []
        self._values: dict[str, list[str]] = {}
        for path in paths:
            self._read(path, 0)

    def __getitem__(self, key: str) -> list[str]:
        """Returns the paths set for `section.name`, in lower case and without a subsection."""
        return [os.path.expanduser(value) for value in self._values.get(key, ())]

    def _read(self, path: str, depth: int) -> None:
        if path in self.files or depth > _MAX_INCLUDE_DEPTH:
            return
        self.files.append(path)
        text = git_text(path).removeprefix("\ufeff")
        if not any(word in text.lower() for word in _WANTED):
            return
        for section, _, name, value in entries(text):
            if value:
                self._values.setdefault(key := f"{section}.{name}", []).append(value)
                if key in ("include.path", "includeif.path"):
                    self._read(os.path.join(os.path.dirname(path), self[key][-1]), depth + 1)


def entries(text: str) -> Iterator[tuple[str, str, str, str | None]]:
    """Yields the section, subsection, name and value of each entry. A bare name has no value."""
    import re

    section = subsection = ""
    for line in text.replace("\r\n", "\n").replace("\\\n", "").split("\n"):
        if header := re.match(r'\s*\[([\w-]+)((?:"(?:\\.|[^"\\])*"|[^\]"])*)\]', line):
            section, line = header[1].lower(), line[header.end() :]
            subsection = re.sub(r'\\(.)|"', r"\1", header[2].strip().removeprefix("."))
        if pair := re.match(r'\s*([\w-]+)\s*(?:=((?:"(?:\\.|[^"\\])*"|\\.|[^"#;\\])*))?', line):
            value = pair[2] and re.sub(
                r'\\(.)|"', lambda found: _ESCAPES.get(found[1], found[1] or ""), pair[2].strip()
            )
            yield section, subsection, pair[1].lower(), value


def global_config() -> GitConfig:
    usual = [f"{locations.xdg('XDG_CONFIG_HOME')}/git/config", f"{locations.home()}/.gitconfig"]
    chosen = os.environ.get("GIT_CONFIG_GLOBAL", "")
    return GitConfig("/etc/gitconfig", *usual, *filter(os.path.isabs, [chosen]))


def git_text(path: str) -> str:
    """Returns the file's text, or "" for a file that git couldn't use either."""
    try:
        return os.fsdecode(read_bytes(path) or b"").replace("\0", "").strip()
    except SettingsError:
        return ""


def option(key: str, value: str) -> str:
    """Returns one word of GIT_CONFIG_PARAMETERS."""
    return single_quoted(f"{key}={value}")


def include_option(git_folder: str, file: str) -> str:
    """Returns the option that makes git read a file in one repository only."""
    return option(f"includeIf.gitdir:{literal_pattern(git_folder)}.path".replace("=", "?"), file)


def literal_pattern(path: str) -> str:
    return "".join(f"\\{c}" if c in "*?[\\ " else "?" if c == "\n" else c for c in path)
