"""Finds the host's logins for npm's and pip's registries, in the user's own settings."""

import os
from collections.abc import Iterator

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import read_bytes
from enclave_tui.base.text import short_path
from enclave_tui.credentials.tool_files import INDEX_VARIABLES, npm_file, own_text, pip_files
from enclave_tui.policy.policy import Policy


class Registry(NamedTuple):
    # "npm" or "pip"
    tool: str
    # The host, with its port if it has one.
    host: str
    # The path that the login is for. It starts and ends with a slash.
    scope: str
    source: str
    # "Bearer" with a token, or "Basic" with user:password.
    scheme: str
    secret: bytes

    def __repr__(self) -> str:
        return f"<{self.tool}'s login for {self.host}>"


def registries_of(policy: Policy) -> list[Registry]:
    """Returns the logins, the narrowest first."""
    if policy.network != "allowlist":
        return []
    return sorted([*_npm(policy), *_pip(policy)], key=lambda each: -len(each.scope))


def withheld_token(policy: Policy, found: list[Registry]) -> list[str]:
    """Returns a note if the project's .npmrc needs a variable of the host's for its login."""
    try:
        text = (read_bytes(f"{policy.workspace}/.npmrc") or b"").decode(errors="replace")
    except EnclaveError:
        return []
    if "_authToken=${" not in text:
        return []
    import re

    line = r"(?m)^\ufeff?//([a-z0-9.:-]{1,100})/\S{0,300}:_authToken=\$\{(\w+)"
    for host, name in re.findall(line, text):
        is_withheld = name in os.environ and name not in policy.environment
        if is_withheld and all(each.host != host for each in found):
            return [
                f"The project's .npmrc logs in to {host} with {name}, which stays on the host. "
                "If that registry may have it, copy the line to ~/.npmrc."
            ]
    return []


def _npm(policy: Policy) -> Iterator[Registry]:
    path = npm_file()
    places: dict[str, dict[str, str]] = {}
    for line in own_text(policy, path).splitlines():
        key, _, value = (part.strip() for part in line.partition("="))
        if key.startswith("//"):
            place, _, name = key[2:].rpartition(":")
            places.setdefault(place, {})[name] = _expanded(_without_comment(value))
    for place, values in places.items():
        host, _, folder = place.partition("/")
        where = "npm", host, f"/{folder}".rstrip("/") + "/", short_path(path)
        if token := values.get("_authToken"):
            yield Registry(*where, "Bearer", os.fsencode(token))
        elif login := _decoded(values.get("_auth", "")):
            yield Registry(*where, "Basic", login)
        elif (user := values.get("username")) and (word := _decoded(values.get("_password", ""))):
            yield Registry(*where, "Basic", os.fsencode(user) + b":" + word)


def _without_comment(value: str) -> str:
    if value[:1] in ("'", '"'):
        return value[1:].partition(value[0])[0]
    return value.partition("#")[0].partition(";")[0].strip()


def _expanded(value: str) -> str:
    """Fills in each ${NAME} as npm does. A value that needs an unset variable is no login."""
    first, *rest = value.split("${")
    for part in rest:
        name, _, after = part.partition("}")
        if not (found := os.environ.get(name.removesuffix("?"))):
            return ""
        first += found + after
    return first


def _decoded(text: str) -> bytes:
    import binascii

    try:
        return binascii.a2b_base64(text + "==")
    except ValueError:
        return b""


def _pip(policy: Policy) -> Iterator[Registry]:
    texts = {f"${name}": os.environ.get(name, "") for name in INDEX_VARIABLES}
    texts |= {path: own_text(policy, path) for path in pip_files(policy)}
    for path, text in texts.items():
        for line in text.splitlines():
            if not line.lstrip().startswith(("#", ";")):
                for rest in line.split("https://")[1:]:
                    yield from _index(policy, "".join(rest.split()[:1]), path)


def _index(policy: Policy, address: str, path: str) -> Iterator[Registry]:
    """Yields the login for an index's whole host, as its files lie outside the index's path."""
    login, _, host = address.partition("/")[0].rpartition("@")
    secret = os.fsencode(login if ":" in login else f"{login}:")
    if "%" in login:
        from urllib.parse import unquote_to_bytes

        secret = unquote_to_bytes(secret)
    if not login:
        path = f"{locations.home()}/.netrc"
        secret = netrc_login(own_text(policy, path), host.partition(":")[0])
    if secret:
        yield Registry("pip", host, "/", short_path(path), "Basic", secret)


def netrc_login(text: str, host: str, user: str = "") -> bytes:
    """Finds a machine's first login, as git does. Python's reader is too slow to import."""
    entries: list[dict[str, str]] = [{}]
    keyword = ""
    for line in text.splitlines():
        for word in line.split():
            if keyword:
                entries[-1][keyword], keyword = word.strip('"'), ""
            elif word[0] == "#":
                break
            elif word in ("machine", "default", "login", "password", "account"):
                entries += [{}] if word in ("machine", "default") else []
                keyword = "" if word == "default" else word
    for entry in entries:
        is_wanted = entry.get("machine", "").lower() == host.lower() and "password" in entry
        if is_wanted and user in ("", login := entry.get("login", user)):
            return os.fsencode(f"{login}:{entry['password']}")
    return b""
