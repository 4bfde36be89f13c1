"""Rewrites a tool's settings with only the keys on its allow-list. Comments are dropped too."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any
from enclave_tui.base.files import read_bytes
from enclave_tui.policy.git_config import entries
from enclave_tui.policy.home.secret_text import cleaned

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_MAX_VALUE = 4096
_MAX_GIT_FILES = 100
_YAML_PAIR = re.compile(r"""( *)("[^"]*"|'[^']*'|[^\s#:-][^:]*):(?:\s+(.*))?$""")
# A scope such as @design-tokens is no secret.
_SCOPE_REGISTRY = re.compile(r"@[\w.-]+:registry")


class Filter:
    """Makes the copies of one tool's files."""

    def __init__(
        self, tool: Mapping[str, Any], folder: str, status: Callable[[str], tuple[int, ...]]
    ) -> None:
        self._tool, self._folder, self._status = tool, folder, status
        self._keep, self._paths = tool["keep"].split(), tool.get("paths", "").split()
        self._names = tool.get("names", "").split()
        # Each copy's path → its text.
        self.copies: dict[str, str] = {}
        # The files that the copies name.
        self.named: list[str] = []
        # The status of each file from just before it was read.
        self.sources: dict[str, tuple[int, ...]] = {}
        # Yarn's plain settings, for where it can't be given a file.
        self.variables: dict[str, str] = {}
        self._included: dict[str, str] = {}

    def copy(self, files: Sequence[str]) -> None:
        """Raises SettingsError for a file that its tool couldn't read either."""
        formats: dict[str, Callable[[Sequence[str]], str]] = {
            "git": self._git,
            "ini": self._ini,
            "jj": self._jj,
            "lines": self._lines,
            "npmrc": self._npmrc,
            "properties": self._properties,
            "toml": self._toml,
            "xml": self._xml,
            "yaml": self._yaml,
            "yarnrc": self._yarnrc,
        }
        try:
            text = formats[self._tool["format"]](files)
        except (ValueError, SyntaxError, RecursionError):
            # The parser's own message may quote a secret.
            raise SettingsError([*self.sources][-1], "its syntax is broken. Mend it.") from None
        self.copies[f"{self._folder}/{self._tool['copy']}"] = text

    def _bytes(self, path: str) -> bytes:
        self.sources[path] = self._status(path)
        return read_bytes(path) or b""

    def _read(self, path: str) -> str:
        raw = self._bytes(path)
        encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return re.sub(r"\r\n?", "\n", raw.decode(encoding, "surrogateescape"))

    def _kept(self, key: str, value: str) -> str | None:
        """Returns what may be copied of a value, if anything."""
        # jj's scopes hold the same keys as its top level.
        key = key.lower().replace("--scope.", "")
        listed = (each for each in self._keep if fnmatchcase(key, each))
        if self._tool["format"] in ("toml", "jj"):
            listed = (each for each in listed if each.count(".") == key.count("."))
        if len(value) > _MAX_VALUE or not any(listed):
            return None
        is_name = any(fnmatchcase(key, each) for each in self._names) and "://" not in value
        kept = value if is_name else cleaned(value)
        if kept and any(fnmatchcase(key, each) for each in self._paths):
            self.named.append(os.path.expanduser(kept))
        return kept

    def _pairs(self, texts: Iterator[str], pattern: str) -> Iterator[tuple[str, str]]:
        for text in texts:
            for line in text.split("\n"):
                if pair := re.match(pattern, line.strip()):
                    key, value = _unquoted(pair[1].strip()), _unquoted(pair[2] or "true")
                    is_plain = _SCOPE_REGISTRY.fullmatch(key) or cleaned(key) == key
                    if is_plain and (kept := self._kept(key, value)) is not None:
                        yield key, kept

    def _npmrc(self, files: Sequence[str]) -> str:
        pattern = r"""([^=;#]+)(?:=\s*("[^"]*"|'[^']*'|\S*://\S*|[^;#]*[^;#\s]|(?=$))|$)"""
        pairs = self._pairs(map(self._read, files), pattern)
        return "".join(f"{key}={value}\n" for key, value in pairs)

    def _yarnrc(self, files: Sequence[str]) -> str:
        import json

        pattern = r"""("[^"]*"|[^\s#]+)\s+("[^"]*"|\S+)"""
        pairs = list(self._pairs(map(self._read, files), pattern))
        self.variables = {
            f"YARN_{key.lstrip('-').replace('-', '_').upper()}": text
            for key, text in pairs
            if re.fullmatch(r"[\w-]+", key)
        }
        is_bare = re.compile("true|false|[0-9]+").fullmatch
        values = ((key, text if is_bare(text) else json.dumps(text)) for key, text in pairs)
        return "".join(f"{json.dumps(key)} {value}\n" for key, value in values)

    def _lines(self, files: Sequence[str]) -> str:
        pairs = self._pairs(map(self._read, files), r"(\w+)=(.+)")
        return "".join(f"{key}={value}\n" for key, value in pairs)

    def _properties(self, files: Sequence[str]) -> str:
        # Java's tools save https://… as https\://….
        texts = (re.sub(r"\\\n[ \t]*|\\([:=])", r"\1", self._read(path)) for path in files)
        pairs = self._pairs(texts, r"([\w.-]+)\s*[=:\s]\s*(.+)")
        return "".join(f"{key}={value}\n" for key, value in pairs)

    def _ini(self, files: Sequence[str]) -> str:
        import configparser

        parser, lines = configparser.RawConfigParser(strict=False), []
        try:
            for path in files:
                parser.read_string(self._read(path))
        except configparser.Error:
            raise ValueError from None
        for section in parser.sections():
            lines.append(f"[{section}]\n")
            for key, value in parser.items(section):
                if kept := self._kept(f"{section}.{key.replace('_', '-').lstrip('-')}", value):
                    lines.append(f"{key} = {kept}".replace("\n", "\n    ") + "\n")
        return "".join(lines)

    def _toml(self, files: Sequence[str]) -> str:
        import tomllib

        merged: dict[str, Any] = {}
        for path in files:
            merged |= tomllib.loads(self._read(path))
        return _toml_text(self._tree(merged, "") or {})

    def _jj(self, files: Sequence[str]) -> str:
        """Makes a scope of each file, so that its conditions still apply to it alone."""
        import tomllib

        scopes = [self._tree(tomllib.loads(self._read(path)), "") for path in files]
        kept = [each for each in scopes if each]
        return _toml_text({"--scope": kept} if len(kept) > 1 else next(iter(kept), {}))

    def _tree(self, value: Any, key: str) -> Any:
        """Returns what may be copied of a table, a list or a value, or None."""
        if isinstance(value, dict):
            items = (
                (name, self._tree(each, f"{key}.{name.replace('.', '_')}"))
                for name, each in value.items()
            )
            return {name: each for name, each in items if each is not None} or None
        if isinstance(value, list):
            kept = [self._tree(each, key) for each in value]
            if key.endswith("--scope"):
                return [each for each in kept if each] or None
            if "--when" in key:
                return [each for each in kept if each is not None]
            # Half a list of flags means something else.
            return None if None in kept else kept or None
        text = self._kept(key[1:], str(value))
        return value if text is not None and not isinstance(value, str) else text

    def _xml(self, files: Sequence[str]) -> str:
        from xml.etree import ElementTree

        root = ElementTree.fromstring(self._bytes(files[-1]).lstrip() or b"<settings/>")
        return f"<settings>\n{''.join(self._element(child, '') for child in root)}</settings>\n"

    def _element(self, element: "Element", above: str) -> str:
        from html import escape

        tag = element.tag.rpartition("}")[2]
        if len(element):
            inner = "".join(self._element(child, f"{above}{tag}.") for child in element)
        else:
            inner = escape(self._kept(above + tag, (element.text or "").strip()) or "")
        return f"<{tag}>{inner}</{tag}>\n" if inner else ""

    def _yaml(self, files: Sequence[str]) -> str:
        """Reads the block style in which Yarn saves. It writes JSON, which is YAML too."""
        import json

        root: dict[str, Any] = {}
        # The indent, table and key of each line that leads to the current one.
        above: list[tuple[int, dict[str, Any], str]] = []
        for line in self._read(files[-1]).split("\n"):
            line = re.sub(r"(^|\s)#.*", "", line).rstrip()
            if pair := _YAML_PAIR.match(line):
                above = [each for each in above if each[0] < len(pair[1])]
                table = above[-1][1][above[-1][2]] if above else root
                if isinstance(table, dict):
                    table[_unquoted(pair[2])] = _yaml_value(pair[3]) if pair[3] else {}
                    above.append((len(pair[1]), table, _unquoted(pair[2])))
            elif above and line.lstrip().startswith("- "):
                _, table, key = above[-1]
                if isinstance(items := table[key] or [], list):
                    table[key] = items
                    items.append(_unquoted(line.lstrip()[2:].strip()))
        kept = self._tree(root, "") or {}
        self.variables = {
            f"YARN_{re.sub('(?=[A-Z])', '_', key).upper()}": value
            for key, value in kept.items()
            if isinstance(value, str)
        }
        return "".join(f"{key}: {json.dumps(value)}\n" for key, value in kept.items())

    def _git(self, files: Sequence[str]) -> str:
        lines = []
        for path in files:
            for section, subsection, name, value in entries(self._read(path)):
                key = ".".join(filter(None, (section, subsection, name)))
                kept = self._kept(key, "true" if value is None else value)
                # A shell's command can hold anything.
                if kept is None or (section == "alias" and kept.startswith("!")):
                    continue
                if section in ("include", "includeif"):
                    kept = self._include(
                        os.path.join(os.path.dirname(path), os.path.expanduser(kept))
                    )
                    subsection = subsection.replace(":./", f":{os.path.dirname(path)}/", 1)
                place = _condition(subsection) if section == "includeif" else cleaned(subsection)
                if place is not None:
                    header = f"{section} {_git_quoted(place)}" if place else section
                    lines.append(f"[{header}]\n\t{name} = {_git_quoted(kept)}\n")
        return "".join(lines)

    def _include(self, path: str) -> str:
        if path not in self._included:
            if len(self._included) >= _MAX_GIT_FILES:
                raise SettingsError(path, f"git includes more than {_MAX_GIT_FILES} files.")
            copy = self._included[path] = f"{self._folder}/included-{len(self._included)}"
            self.copies[copy] = self._git([path])
        return self._included[path]


def _condition(text: str) -> str | None:
    """Returns an include's condition. Of what it names, only a remote can hold a login."""
    kind, remote, url = text.partition("remote.*.url:")
    if not re.search("://(?!git@).*@", url):
        return text
    return (kept := cleaned(url)) and kind + remote + kept


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _yaml_value(text: str) -> str | list[str]:
    if text.startswith("[") and text.endswith("]"):
        return [_unquoted(each.strip()) for each in text[1:-1].split(",") if each.strip()]
    return _unquoted(text)


def _git_quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'


def _toml_text(table: Mapping[str, Any]) -> str:
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in table.items())


def _toml(value: Any) -> str:
    import json

    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
