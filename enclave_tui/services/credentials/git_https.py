"""Git over HTTPS with the host's login.

Git's connections are tunnels until a server asks it for a login. It then calls our credential
helper, and gets a placeholder. From then on the proxy ends TLS for git at that host.
"""

import asyncio
import os
import re
import time
from urllib.parse import quote

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.recent import Recent
from enclave_tui.credentials.registries import netrc_login
from enclave_tui.credentials.tool_files import own_text
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.protocol.wire import BadRequest
from enclave_tui.services.credentials import host_git
from enclave_tui.services.credentials.call import Call, Handler
from enclave_tui.services.credentials.handlers import (
    HandlerContext,
    basic_login,
    expired,
    set_basic_login,
)
from enclave_tui.services.credentials.pushes import REPOSITORY, pushed_repository
from enclave_tui.services.credentials.source import KEPT_SECONDS, Source, host_output
from enclave_tui.services.network.heads import Destination, Failure
from enclave_tui.settings.domains import parse_target

PLACEHOLDER = "enclave_placeholder_for_git"
_SOURCE = "the host's credential helper"
_READS = {
    "GET": re.compile(rf"({REPOSITORY})/info/refs\?service=git-(upload|receive)-pack", re.ASCII),
    "POST": re.compile(rf"({REPOSITORY})/git-upload-pack", re.ASCII),
}
_USER = re.compile(r"[\w.@+-]{0,200}", re.ASCII)


class GitHandler(Handler):
    program = "git"

    def __init__(self, context: HandlerContext) -> None:
        self._context, self._lock = context, asyncio.Lock()
        self._servers: set[Destination] = set()
        self._tokens: dict[tuple[Destination, str], Source] = {}
        # Each login, and until when it is used, by its repository and the user in git's URL.
        self._logins: Recent[tuple[CredentialUse, str], tuple[float, bytes]] = Recent(256)

    def covers(self, to: Destination) -> bool:
        return to._replace(scheme="https") in self._servers

    async def offer(self, host: str, path: str, user: str) -> Destination:
        """Asks for the login that a server wants, and returns that server."""
        name, port = parse_target(host)
        to, path = Destination(name, port or 443, "https"), "/" + quote(path.strip("/"), "/@+=,")
        if not (re.fullmatch(REPOSITORY, path, re.ASCII) and _USER.fullmatch(user)):
            raise BadRequest("that is not the address of a repository.")
        use = _use(to, path)
        if not (self._netrc(to, user) or await self._helpers(use, user)):
            raise EnclaveError(
                f"The host has no login for {to.authority}: its git has no credential helper. "
                "Set one up there, as `gh auth setup-git` does."
            )
        await self._context.consent.login(None, use)
        await self._login(to, use, user)
        self._cover(to)
        return to

    def accept(self, to: Destination, placeholder: str, source: Source) -> None:
        """Takes a token's placeholder as git's password at a server, on the same terms."""
        self._tokens[to, placeholder] = source
        self._cover(to)

    def _cover(self, to: Destination) -> None:
        # This imports `cryptography`, which SSH and a refused login never need.
        from enclave_tui.credentials.trust import add_root_for_git

        add_root_for_git(self._context.run.policy)
        self._servers.add(to)

    async def prepare(self, call: Call) -> None:
        given = os.fsdecode(basic_login(call.fields.get(b"authorization", b"")))
        user, _, password = given.partition(":")
        token = self._tokens.get((call.to, password))
        if not (token or password == PLACEHOLDER) or not _USER.fullmatch(user):
            return
        use = _use(call.to, _repository(call))
        await self._context.consent.login(call, use)
        if token:
            login = f"{user}:".encode() + await token.secret()
        else:
            login = await self._login(call.to, use, "" if user == PLACEHOLDER else user)
        set_basic_login(call, self._context.echoes, login)
        call.used.append(self)
        if pushed_repository(call):
            await self._context.pushes.check(call, use.path)

    async def retries(self, call: Call, status: int) -> bool:
        if status == 401 and self in call.used:
            self._logins.clear()
            source = "~/.netrc" if self._netrc(call.to, "") else _SOURCE
            self._context.report(expired(call, "git's login", source))
        return False

    async def _login(self, to: Destination, use: CredentialUse, user: str) -> bytes:
        async with self._lock:
            until, login = self._logins.get((use, user), (0, b""))
            if time.monotonic() >= until:
                # Git, too, prefers ~/.netrc.
                login = self._netrc(to, user) or await self._from_helper(use, user)
                self._logins[use, user] = time.monotonic() + KEPT_SECONDS, login
        return login

    def _netrc(self, to: Destination, user: str) -> bytes:
        text = own_text(self._context.run.policy, f"{locations.home()}/.netrc")
        return netrc_login(text, to.host, user)

    async def _helpers(self, use: CredentialUse, user: str) -> bool:
        query = "--get-urlmatch", "credential.helper", _url(use, user)
        return any(await host_git.settings(self._context.run, *query))

    async def _from_helper(self, use: CredentialUse, user: str) -> bytes:
        run = self._context.run
        for entry in await host_git.settings(run, "--get-regexp", r"^credential\.(.*\.)?helper$"):
            host_git.refuse_steering(run.policy, host_git.paths_in(entry.partition("\n")[2]))
        question = f"url={_url(use, user)}\n\n".encode()
        try:
            answer = await host_output(
                run, ["git", "credential", "fill"], question, host_git.VARIABLES
            )
        except EnclaveError as error:
            problem = f"`git credential fill` gave no login for {use.host} on the host. {error}"
            raise EnclaveError(problem) from None
        fields = dict(line.partition(b"=")[::2] for line in answer.split(b"\n"))
        return fields.get(b"username", b"") + b":" + fields.get(b"password", b"")


def _use(to: Destination, path: str) -> CredentialUse:
    return CredentialUse("git", to.authority, path, source=_SOURCE)


def _url(use: CredentialUse, user: str) -> str:
    return f"https://{user and quote(user) + '@'}{use.host}{use.path}"


def _repository(call: Call) -> str:
    read = _READS[call.method].fullmatch(call.target) if call.method in _READS else None
    if not (path := read[1] if read else pushed_repository(call)):
        raise Failure(403, "git's login is only for fetching and pushing.")
    return path
