"""Finds the tokens for which a sandbox gets a placeholder: listed ones, and its agents' keys."""

import os
from collections.abc import Iterator

from enclave_tui.base import data, locations
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.policy.agents import filled_hosts, server_in
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.scopes import WORKSPACE_FILES


class Token(NamedTuple):
    """Says where a secret comes from, and where it may go. It doesn't hold the secret."""

    # "credentials.NAME", or the variable of an agent's key.
    name: str
    # Entries as in network.allowed_domains. None means that the proxy can't deliver it.
    hosts: tuple[str, ...]
    variable: str
    from_env: str = ""
    from_command: tuple[str, ...] = ()
    writes: str = "allow"
    # Those of its hosts that serve an agent's model, where `writes` doesn't apply.
    model_hosts: tuple[str, ...] = ()

    @property
    def placeholder(self) -> str:
        """Returns the same text in every run, since agents remember which key was approved."""
        secret = os.environ.get(self.from_env, "")
        kind = next(filter(secret.startswith, data.load("builtin/keys")["prefixes"]), "")
        return f"{kind}enclave_placeholder_{locations.digest(self.name)}"

    @property
    def source(self) -> str:
        """Names the source without its arguments, which a sandbox may not see."""
        if self.from_command:
            return f"`{os.path.basename(self.from_command[0])}`"
        return f"${self.from_env}"


def listed_tokens(policy: Policy) -> list[Token]:
    return [
        Token(
            f"credentials.{name}",
            tuple(table["hosts"]),
            table["variable"],
            table.get("from_env", ""),
            tuple(table.get("from_command", ())),
            table.get("writes", "ask"),
        )
        for name, table in policy.settings["credentials"].items()
    ]


def tokens_of(policy: Policy) -> list[Token]:
    """Returns the tokens that the proxy puts in the place of their placeholders."""
    if policy.network != "allowlist":
        return []
    listed = listed_tokens(policy)
    taken = {name for token in listed for name in (token.variable, token.from_env)}
    return [*listed, *(key for key in agent_keys(policy) if key.hosts and key.name not in taken)]


def agent_keys(policy: Policy) -> Iterator[Token]:
    """Yields each key that the running agents get from the host's variables."""
    if not policy.agents:
        return
    passed = [word for name in policy.agents for word in data.agents()[name]["passed"].split()]
    starts = tuple(word[:-1] for word in passed if word.endswith("*"))
    # Naming one asks for the key itself.
    named = {*policy.settings["env.pass"], *policy.settings["env.set"]}
    for provider in data.load("builtin/keys")["providers"]:
        for name in provider["keys"].split():
            is_handed_in = name in passed or name.startswith(starts)
            if is_handed_in and name not in named and policy.environment.get(name, "").strip():
                models = tuple(provider.get("model_hosts", "").split())
                writes = provider.get("writes", "allow")
                is_bearer = os.environ.get(name, "").startswith(
                    provider.get("only_with_prefix", "")
                )
                hosts = _hosts(policy, provider) if is_bearer else ()
                yield Token(name, hosts, name, name, (), writes, models)


def _hosts(policy: Policy, provider: dict[str, str]) -> tuple[str, ...]:
    # A workspace may not choose where a key goes.
    chosen = dict(os.environ)
    for layer in policy.settings.origins["env.set"]:
        if layer.scope not in WORKSPACE_FILES:
            chosen |= layer.values["env.set"]
    hosts = list(filled_hosts(provider.get("hosts", ""), chosen))
    for name in provider.get("addresses", "").split():
        if name in policy.environment and (url := chosen.get(name, "").strip()):
            server = server_in(url if "://" in url else f"https://{url}")
            if not (server and server[0]) or url.lower().startswith("http://"):
                # The proxy doesn't see this machine's ports, and sends no secret in clear.
                return ()
            hosts.append(f"{server[0]}:{server[1]}")
    return tuple(hosts)
