"""Says which credentials a Policy has, for `enclave why` and the doctor. It fetches no secret."""

from enclave_tui.credentials.registries import registries_of
from enclave_tui.credentials.tokens import Token, tokens_of
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.domains import DomainList, normal_host, parse_entry

_WRITES = {"allow": "pass", "ask": "ask you", "deny": "are refused"}


def token_summary(token: Token) -> str:
    return (
        f"the placeholder in ${token.variable} stands for the secret from {token.source}; "
        f"reads pass, and writes {_WRITES[token.writes]}"
    )


def credentials_at(policy: Policy, host: str, port: int) -> list[str]:
    """Returns a sentence for each credential that a host may get."""
    host = normal_host(host)
    spellings = (f"{host}:{port}", host if port == 443 else "")
    tokens = [
        f"With {token.name}, {token_summary(token)}"
        for token in tokens_of(policy)
        if DomainList(map(parse_entry, token.hosts)).match(host, port)
    ]
    return tokens + [
        f"If it wants {each.tool}'s login from {each.source}, a panel asks you"
        for each in registries_of(policy)
        if each.host.lower() in spellings
    ]
