"""Gives a sandbox its placeholders, and the roots that the proxy's certificates lead to."""

from enclave_tui.credentials.registries import Registry, registries_of
from enclave_tui.credentials.tokens import Token, listed_tokens, tokens_of
from enclave_tui.run.plan import Plan

# What the launch has found. A run is one process, and its service reads them from here.
TOKENS: list[Token] = []
REGISTRIES: list[Registry] = []


def add_credentials(plan: Plan) -> None:
    policy = plan.policy
    if not policy.sandboxed:
        return
    TOKENS[:], REGISTRIES[:] = tokens_of(policy), registries_of(policy)
    listed = listed_tokens(policy)
    if listed and policy.network == "open":
        plan.notes.append('Credentials need the proxy, so set network.mode = "allowlist".')
    # Whatever env.pass or an agent asks for, a listed secret stays outside.
    withheld = {token.from_env for token in listed}
    variables = {name: text for name, text in policy.environment.items() if name not in withheld}
    if TOKENS or REGISTRIES:
        from enclave_tui.credentials.trust import write_trust

        variables |= write_trust(policy)
        variables |= {token.variable: token.placeholder for token in TOKENS}
        plan.subscriptions.append(("connecting", "credentials"))
    plan.policy = policy._replace(environment=variables)
