"""Gives a sandbox its placeholders, and the roots that the proxy's certificates lead to."""

import os

from enclave_tui.base.fast_imports import TYPE_CHECKING
from enclave_tui.credentials.anchor import start_anchor
from enclave_tui.credentials.tool_files import INDEX_VARIABLES, npm_file, pip_files
from enclave_tui.run.plan import Plan
from enclave_tui.services.credentials.git_launch import git_variables

if TYPE_CHECKING:
    from enclave_tui.credentials.registries import Registry
    from enclave_tui.credentials.tokens import Token

# What the launch has found. A run is one process, and its service reads them from here.
TOKENS: "list[Token]" = []
REGISTRIES: "list[Registry]" = []
# Every variable in presets/builtin/keys.toml ends like this. A run without one imports less.
KEY_ENDINGS = ("_KEY", "_TOKEN", "_TOKEN_BEDROCK")


def add_credentials(plan: Plan) -> None:
    policy = plan.policy
    if not policy.sandboxed:
        return
    variables = dict(policy.environment)
    if policy.settings["credentials"] or any(name.endswith(KEY_ENDINGS) for name in variables):
        from enclave_tui.credentials.tokens import listed_tokens, tokens_of

        TOKENS[:] = tokens_of(policy)
        # Whatever env.pass or an agent asks for, a listed secret stays outside.
        for token in listed_tokens(policy):
            variables.pop(token.from_env, None)
    if policy.settings["credentials"] and policy.network == "open":
        plan.notes.append('Credentials need the proxy, so set network.mode = "allowlist".')
    has_index = any("https://" in os.environ.get(name, "") for name in INDEX_VARIABLES)
    if has_index or any(map(os.path.exists, [npm_file(), *pip_files(policy)])):
        from enclave_tui.credentials.registries import registries_of

        REGISTRIES[:] = registries_of(policy)
    if policy.network == "allowlist" and os.path.isfile(f"{policy.workspace}/.npmrc"):
        from enclave_tui.credentials.registries import withheld_token

        lent = variables | {token.variable: token.placeholder for token in TOKENS}
        plan.notes += withheld_token(policy._replace(environment=lent), REGISTRIES)
    if TOKENS or REGISTRIES:
        from enclave_tui.credentials.trust import Trust

        start_anchor()
        trust = Trust(policy)
        plan.before_command.append(lambda _: trust.write())
        variables |= trust.variables
        variables |= {token.variable: token.placeholder for token in TOKENS}
        plan.subscriptions.append(("connecting", "credentials"))
    variables |= git_variables(policy._replace(environment=variables))
    plan.policy = policy._replace(environment=variables)
