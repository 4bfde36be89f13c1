"""Path rules. In a list of them, the last that covers a path decides."""

from collections.abc import Iterable, Iterator

from enclave_tui.base.fast_imports import Enum, Literal, NamedTuple
from enclave_tui.base.paths import is_within
from enclave_tui.base.spelling import fold
from enclave_tui.settings.globs import matches

# What to do about a path that isn't there at launch. The first two create it, `report` tells
# the user if it appears, and `remove` also moves it aside.
IfMissing = Literal["", "folder", "file", "report", "remove"]

GRANT = "a grant"
OUTSIDE = "outside the workspace and filesystem.allow_write"
SYSTEM_READABLE = "the system is readable"
SECRETS = "built-in secrets"
_MAX_REMEMBERED = 20_000
# A missing allow_write path is created as a folder, unless its name ends like this.
_FILE_ENDINGS = (
    *(".cfg", ".conf", ".csv", ".db", ".html", ".ini", ".json", ".jsonl", ".lock", ".log", ".md"),
    *(".out", ".pdf", ".png", ".py", ".sh", ".sqlite", ".sqlite3", ".svg", ".toml", ".tsv", ".txt"),
    *(".xml", ".yaml", ".yml", ".zip", "_history"),
)
_DOTFILE_ENDINGS = (
    *("aliases", "config", "credentials", "ignore", "login", "logout", "pgpass", "profile"),
    *("rc", "shenv"),
)


class Rule(NamedTuple):
    allow: bool
    # A real path. The rule covers it and all below it or, with a pattern, the matches below it.
    path: str
    # The setting behind the rule, or the built-in reason.
    source: str
    pattern: str = ""
    if_missing: IfMissing = ""
    # For a denied read: the sandbox gets an empty folder of its own there instead.
    private: bool = False
    # Only spells out what another rule's pattern matched at launch.
    matched: bool = False

    def covers(self, path: str) -> bool:
        if not is_within(path, self.path):
            return False
        if not self.pattern:
            return True
        below = path.split("/")[self.path.rstrip("/").count("/") + 1 :]
        return matches(self.pattern, "/".join(below), path.rpartition("/")[0])

    def may_match_in(self, folder: str) -> bool:
        """Whether the pattern reaches into a folder, or lies beyond it."""
        depth = folder.rstrip("/").count("/") - self.path.rstrip("/").count("/")
        reaches = "**" in self.pattern or depth <= self.pattern.count("/")
        return is_within(self.path, folder) or (reaches and is_within(folder, self.path))

    @property
    def target(self) -> str:
        return f"{self.path.rstrip('/')}/{self.pattern}" if self.pattern else self.path


def file_or_folder(path: str) -> IfMissing:
    name = path.rstrip("/").rpartition("/")[2]
    is_dotfile = name[:1] == "." and name != ".config" and name.endswith(_DOTFILE_ENDINGS)
    return "file" if is_dotfile or name.endswith(_FILE_ENDINGS) else "folder"


class Rules:
    """An ordered list of rules that starts with one for /."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)
        self._last_at = {rule.path: i for i, rule in enumerate(self._rules) if not rule.pattern}
        self._spellings: dict[str, list[str]] = {}
        for path in self._last_at:
            self._spellings.setdefault(fold(path), []).append(path)
        self._patterned = [i for i, rule in enumerate(self._rules) if rule.pattern][::-1]
        self._remembered = {"": self._last_at.get("/", 0)}

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    def _last_plain(self, path: str) -> int:
        """Returns the index of the last plain rule that covers a path, and remembers it.

        A launch asks many times about thousands of paths, which share a few folders.
        """
        above, unknown = path, []
        while (last := self._remembered.get(above)) is None:
            unknown.append(above)
            above = above.rpartition("/")[0]
        may_remember = len(self._remembered) < _MAX_REMEMBERED
        for folder in reversed(unknown):
            for spelled in self._spellings.get(fold(folder), ()):
                # What another spelling means depends on the disk, which can change.
                may_remember = may_remember and spelled == folder
                if self._last_at[spelled] > last and is_within(folder, spelled):
                    last = self._last_at[spelled]
            if may_remember:
                self._remembered[folder] = last
        return last

    def deciding(self, path: str) -> Rule:
        if (plain := self._remembered.get(path)) is None:
            plain = self._last_plain(path)
        if not self._patterned:
            return self._rules[plain]
        later = (i for i in self._patterned if i > plain and self._rules[i].covers(path))
        return self._rules[next(later, plain)]

    def effective(self) -> list[Rule]:
        """Returns the rules that no later one overrides completely."""
        return [rule for i, rule in enumerate(self._rules) if self._last_plain(rule.path) <= i]


class Access(Enum):
    HIDDEN = "hidden"
    # The host's files are out of sight, and what is written there vanishes with the run.
    PRIVATE = "private"
    READ = "read-only"
    WRITE = "writable"
