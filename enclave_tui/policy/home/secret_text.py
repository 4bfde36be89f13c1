"""Takes logins and tokens out of text, and recognises the names of secrets."""

import re

REMOVED = "removed"
_URL = re.compile(r"([a-z][a-z0-9+.-]{0,20}://)(\S*)", re.IGNORECASE)
# Go separates its proxies with these.
_NEXT_URL = re.compile(r"([,|](?=[a-z]{1,20}://|direct\b|off\b))")
# A long run of both letters and digits, or a very long one of either.
_TOKEN = re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[a-zA-Z])[\w-]*?[a-zA-Z0-9]{16}[\w-]*")
# This form has no place for a login.
_SSH_REMOTE = re.compile(r"git@[\w.-]+:[\w./~-]*")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# These registries take a token as the first step of the path.
_TOKEN_FIRST = re.compile(
    r"^((?:[\w.-]+\.fury\.io|dl\.cloudsmith\.io)/)(?!public/|basic/)[^/]+(?=/.)"
)
# In these layouts of Azure DevOps, Artifactory and Nexus, that much of the path is only names.
_NAMED_FEED = re.compile(
    r"([^/]+/){0,2}_packaging/[^/]+|(artifactory/)?api/(npm|pypi|go|cargo|gems|nuget)/[^/]+"
    r"|(artifactory|repository)/[^/]+"
)
_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|bearer|authorization|api.?key|access.?key"
    r"|private.?key|(^|[_.-])(key|pass|pwd|pat|auth|dsn)($|[_.=-])",
    re.IGNORECASE,
)
_ASSIGNED_NAME = re.compile(r"(?<![\w.-])([\w.-]+)\s*[=:]|(?<!\S)(--[\w.-]+)")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def has_login(text: str) -> bool:
    return bool(re.search(r"://[^\s/:@]*:\S+@", text))


def has_token(text: str) -> bool:
    return bool(_TOKEN.search(text))


def defines_secret(flags: str) -> bool:
    """Tells whether a program's flags hold a login, or give a value to a secret's name."""
    names = (word.rpartition("=")[0].removeprefix("-D") for word in flags.split())
    return has_login(flags) or any(map(is_secret_name, names))


def assigns_secret(script: str) -> bool:
    """Tells whether a script holds a login, or gives a literal value to a secret's name."""
    names = re.findall(r"""(?<![\w-])([\w-]+)['"]?\s?[=:]\s?['"]?[\w-]{4}""", script)
    return has_login(script) or any(map(is_secret_name, names))


def cleaned(value: str) -> str | None:
    """Returns the value with its URLs made harmless, or None if the rest may hold a secret."""
    if _SSH_REMOTE.fullmatch(value):
        return value
    parts = _NEXT_URL.split(value)
    rest = " ".join(_URL.sub("", part) for part in parts)
    names = ("".join(pair) for pair in _ASSIGNED_NAME.findall(rest))
    is_path = rest.startswith(("/", "~/")) and " " not in rest
    if any(map(is_secret_name, names)) or re.search(r"[^\s:]:[^\s/:]+@", rest):
        return None
    if has_token(rest) and not is_path:
        return None
    return "".join(_URL.sub(_clean_url, part) for part in parts)


def _clean_url(url: re.Match[str]) -> str:
    # A password may hold a slash that nobody escaped, but an npm scope's @ follows a slash.
    login, rest = "", url[2]
    if found := re.match(r"(.*[^/])@", rest) or re.match(r"([^/]*:.*)@(?=[\w-]+\.)", rest):
        login, rest = found[1], rest[found.end() :]
    rest = _TOKEN_FIRST.sub(rf"\1{REMOVED}", re.split(r"[?#;]", rest)[0])
    host, slash, path = rest.partition("/")
    # The URL stays, so that the tool fails there and doesn't turn to a public registry.
    end = names.end() if (names := _NAMED_FEED.match(path)) else 0
    path = path[:end] + _TOKEN.sub(REMOVED, _UUID.sub(REMOVED, path[end:]))
    return f"{url[1]}{'git@' if login == 'git' else ''}{host}{slash}{path}"
