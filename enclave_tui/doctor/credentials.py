"""Lists the credentials that a run would have, and checks their sources without running them."""

import os
from collections.abc import Iterator

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.credentials.registries import registries_of
from enclave_tui.credentials.summary import token_summary
from enclave_tui.credentials.tokens import Token, agent_keys, listed_tokens
from enclave_tui.credentials.trust import roots
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.judge.program import host_program
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.settings import Settings

_SECTION = "Credentials"
_ABOUT = "The proxy adds the secret to a request, so it never enters the sandbox."
_ROOTS = Topic(_SECTION, "credential-roots", "Roots", "A server must prove itself to get a secret.")
_ALLOWLIST = "enclave run --set network.mode=allowlist …"


def check_credentials(settings: Settings) -> Iterator[Check]:
    if not settings["sandbox.enabled"]:
        return
    try:
        policy = build_policy(settings)
    except EnclaveError:
        # The checks of the settings say why.
        return
    checks = [_listed(policy, token) for token in listed_tokens(policy)]
    # As if every agent ran, to find each key that one would be handed.
    keys = agent_keys(policy._replace(agents=tuple(data.agents()), environment=os.environ))
    checks += [_key(policy, key) for key in keys]
    for each in registries_of(policy):
        topic = _topic(f"{each.tool}:{each.host}{each.scope}", f"{each.tool}'s login")
        detail = f"from {each.source}, offered when {each.host}{each.scope} wants it"
        checks.append(topic.found("ok", detail))
    yield from checks
    if checks and not roots():
        cause = "There is no root certificate to verify a server against."
        yield _ROOTS.found("fail", cause, "export SSL_CERT_FILE=/path/to/roots.pem")


def _topic(id: str, title: str) -> Topic:
    return Topic(_SECTION, f"credential:{id}", title, _ABOUT)


def _listed(policy: Policy, token: Token) -> Check:
    topic = _topic(token.name, token.name)
    if policy.network != "allowlist":
        return topic.found("warn", "It is unused, as this network has no proxy.", _ALLOWLIST)
    if token.from_command:
        try:
            host_program(policy, token.from_command, "The program", "from_command")
        except EnclaveError as error:
            return topic.found("fail", str(error), "enclave config")
    elif not os.environ.get(token.from_env, "").strip():
        return topic.found("warn", f"{token.source} is not set.", f"export {token.from_env}=…")
    return topic.found("ok", f"at {', '.join(token.hosts)}, {token_summary(token)}")


def _key(policy: Policy, key: Token) -> Check:
    topic = _topic(key.name, key.name)
    if policy.network != "allowlist":
        return topic.found("info", "Its agent gets the key itself, as there is no proxy.")
    if not key.hosts:
        cause = "it signs with it, or its server is not remote HTTPS"
        return topic.found("info", f"Its agent gets the key itself: {cause}.")
    return topic.found("ok", f"its agent gets a placeholder, swapped at {', '.join(key.hosts)}")
