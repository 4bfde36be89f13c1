"""The handlers for tokens that have a placeholder, and for the logins of package registries."""

import base64
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

from enclave_tui.base.errors import EnclaveError
from enclave_tui.credentials.echoes import Echoes
from enclave_tui.credentials.registries import Registry
from enclave_tui.credentials.tokens import Token
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.run.queue import Denied
from enclave_tui.run.supervisor import Run
from enclave_tui.services.credentials.call import Call, Handler
from enclave_tui.services.credentials.consent import Consent
from enclave_tui.services.credentials.pushes import Pushes, pushed_repository, reject
from enclave_tui.services.credentials.source import IS_SECRET, Source
from enclave_tui.services.credentials.writes import write_in
from enclave_tui.services.network.heads import Destination
from enclave_tui.settings.domains import DomainList, parse_entry, parse_target
from enclave_tui.settings.upstream import basic

# A server may store or show any other header.
_AUTHENTICATES = re.compile(
    rb"authorization|(.*-)?(api[-_]?key|(auth|access|application|subscription)-key|token)", re.I
).fullmatch
_HIDDEN = b"hidden_by_enclave_"
# npm sends these after every install. They change nothing.
_AUDITS = re.compile(r".*/-/npm/v1/security/(advisories/bulk|audits(/quick)?)")
# What npm sends for a project's `_authToken=${NAME}`, since the variable stays on the host.
_UNSET_TOKEN = re.compile(rb"Bearer( \$\{\w+\??\})?\s*").fullmatch
# GitLab lists a group's packages in one place, and serves each from its own project.
_GITLAB_TARBALL = re.compile(r"(/api/v4/projects/\d+/packages/npm/)[^?]+\.tgz").fullmatch
# Copilot's model shares its host with GitHub's MCP server and coding agent, which can write.
_ACTS_ON_GITHUB = re.compile(r"/mcp(?!/readonly/?\Z)|/agents/swe", re.IGNORECASE)


class HandlerContext(NamedTuple):
    run: Run
    consent: Consent
    pushes: Pushes
    # A handler adds each secret here before it sends it.
    echoes: Echoes
    # Tells the user and the agent of a problem, once.
    report: Callable[[str], None]


class TokenHandler(Handler):
    """Swaps a placeholder for its secret. A request without the placeholder gets nothing."""

    def __init__(self, context: HandlerContext, token: Token) -> None:
        self._context, self._token, self._source = context, token, Source(context.run, token)
        self._hosts = DomainList(map(parse_entry, token.hosts))
        self._model_hosts = DomainList(map(parse_entry, token.model_hosts))
        self._placeholder, self._known = token.placeholder.encode(), b""

    def covers(self, to: Destination) -> bool:
        return self._hosts.match(to.host, to.port) is not None

    async def prepare(self, call: Call) -> None:
        token, context, placeholder = self._token, self._context, self._placeholder
        places = [
            (name, value, login)
            for name, value in call.headers
            if placeholder in ((login := basic_login(value)) or value) and _AUTHENTICATES(name)
        ]
        if not places:
            return
        await self.admit(call)
        writes = "allow" if self._is_for_the_model(call) else token.writes
        pushed = writes == "ask" and pushed_repository(call)
        asks = writes != "allow" and not pushed
        if asks and (write := await write_in(call, token.name, token.source)):
            try:
                await context.consent.write(call, write, writes)
            except Denied as refusal:
                if pushed_repository(call):
                    await reject(call, refusal)
                raise
        try:
            secret = await self._source.secret()
        except EnclaveError as error:
            context.report(str(error))
            raise
        if secret != self._known:
            self._known = secret
            context.echoes.add(secret, placeholder)
        for name, value, login in places:
            if login:
                context.echoes.add_encoded(secret, placeholder, login.index(placeholder))
            swapped = (login or value).replace(placeholder, secret, 1)
            index = call.headers.index((name, value))
            call.headers[index] = name, basic(swapped) if login else swapped
        call.used.append(self)
        if pushed:
            await context.pushes.check(call, pushed)

    async def admit(self, call: Call) -> None:
        """Waits until the token may be used at all. Raises Denied."""

    def _is_for_the_model(self, call: Call) -> bool:
        at_host = self._model_hosts.match(call.to.host, call.to.port)
        return bool(at_host and not _ACTS_ON_GITHUB.search(unquote(unquote(call.path))))

    async def retries(self, call: Call, status: int) -> bool:
        if status == 401 and self in call.used:
            self._source.expire()
            self._context.report(expired(call, self._token.name, self._token.source))
        return False


class RegistryHandler(Handler):
    """Offers a login once a request is refused without it, so public packages never ask."""

    def __init__(self, context: HandlerContext, registry: Registry) -> None:
        self._context, self._registry = context, registry
        host, port = parse_target(registry.host)
        self._to = Destination(host, port or 443, "https")
        self._use = CredentialUse(
            registry.tool, self._to.authority, registry.scope, source=registry.source
        )

    def covers(self, to: Destination) -> bool:
        return to.entry == self._to.entry

    async def prepare(self, call: Call) -> None:
        if not self._applies(call):
            return
        consent, registry = self._context.consent, self._registry
        is_audit = (
            call.method == "POST" and _AUDITS.fullmatch(call.target) and ".." not in call.path
        )
        if not is_audit and (write := await write_in(call, registry.tool, registry.source)):
            await consent.write(call, write, "ask")
        elif not consent.has_login(self._use):
            return
        self._log_in(call)

    async def retries(self, call: Call, status: int) -> bool:
        if status == 401 and self in call.used:
            login = f"{self._registry.tool}'s login"
            self._context.report(expired(call, login, self._registry.source))
        # npm's own registry denies that a private package exists. Those all have a scope.
        is_refused = status in (401, 403) or (status == 404 and "/@" in call.path)
        if not is_refused or call.has_body or not self._applies(call):
            return False
        await self._context.consent.login(call, self._use)
        self._log_in(call)
        return True

    def _applies(self, call: Call) -> bool:
        logins = (value for name, value in call.headers if name.lower() == b"authorization")
        if call.used or not all(map(_UNSET_TOKEN, logins)):
            return False
        scope = self._registry.scope
        if call.method == "GET" and "/packages/npm/" in scope:
            scope = found[1] if (found := _GITLAB_TARBALL(call.target)) else scope
        return call.is_below(scope)

    def _log_in(self, call: Call) -> None:
        echoes, secret = self._context.echoes, self._registry.secret
        if self._registry.scheme == "Basic":
            set_basic_login(call, echoes, secret)
        elif IS_SECRET(secret):
            echoes.add(secret, _HIDDEN)
            call.set_header(b"Authorization", b"Bearer " + secret)
        else:
            raise EnclaveError(f"The token in {self._registry.source} is not one line of ASCII.")
        call.used.append(self)


def set_basic_login(call: Call, echoes: Echoes, login: bytes) -> None:
    user, _, password = login.partition(b":")
    echoes.add(password or user, _HIDDEN)
    echoes.add_encoded(login, _HIDDEN, 0)
    call.set_header(b"Authorization", basic(login))


def basic_login(value: bytes) -> bytes:
    try:
        return base64.b64decode(value[6:]) if value[:6].lower() == b"basic " else b""
    except ValueError:
        return b""


def expired(call: Call, name: str, source: str) -> str:
    return (
        f"{call.to.authority} refused {name}, which comes from {source}. "
        "If it has expired, renew it on the host."
    )
