"""What points a sandbox's programs at the proxy."""

import os

from enclave_tui.policy.environment import prepended_options
from enclave_tui.policy.git_config import GIT_OPTIONS, option
from enclave_tui.policy.policy import Policy
from enclave_tui.process.loopback import listen_on
from enclave_tui.run.plan import Plan, ServiceSocket
from enclave_tui.sandbox.backends import backend_for

# A run is one process, so this is one secret for each run.
_PASSWORD = os.urandom(16).hex()
# Not every client reads a range, so the first few addresses are named too.
_INSIDE = ",".join(
    (
        *("localhost", ".localhost", "127.0.0.1", "::1", "0.0.0.0", "127.0.0.0/8", "127.0.1.1"),
        *(f"127.0.0.{last}" for last in range(2, 10)),
    )
)
_FOLDER = os.path.dirname(os.path.realpath(__file__))
_NODE_PRELOAD = f"{_FOLDER}/node_fetch.cjs"
# Build tools read these. Those that `java` itself reads make it print a notice at every start.
_JAVA_OPTIONS = ("JAVA_OPTS", "GRADLE_OPTS", "MAVEN_OPTS")


def add_proxy(plan: Plan) -> None:
    policy = plan.policy
    if policy.network != "allowlist":
        return
    if plan.backend.has_network_namespace:
        plan.inner_ports[policy.proxy_port] = "network"
    else:
        listener = listen_on(0)
        policy = policy._replace(proxy_port=listener.getsockname()[1])
        plan.sockets.append(ServiceSocket("network", listener.detach()))
    plan.policy = policy._replace(environment={**policy.environment, **proxy_variables(policy)})


def credential(policy: Policy) -> str:
    """Return the proxy's `user:password`. It has one if anyone on the machine can reach it."""
    return "" if backend_for(policy).has_network_namespace else f"enclave:{_PASSWORD}"


def proxy_variables(policy: Policy) -> dict[str, str]:
    """Return the proxy's variables. env.set wins, and the user's options follow ours."""
    login = credential(policy)
    url = f"http://{login and f'{login}@'}127.0.0.1:{policy.proxy_port}"
    usual = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": url, "NO_PROXY": _INSIDE}
    variables = {
        **usual,
        **{name.lower(): value for name, value in usual.items()},
        # Yarn 2 and later read none of the usual ones.
        "YARN_HTTPS_PROXY": url,
        "NODE_USE_ENV_PROXY": "1",
    }
    options: dict[str, str] = {}
    # A password on Java's command line would be there for every user to see.
    if not login:
        options |= dict.fromkeys(_JAVA_OPTIONS, _java_options(policy.proxy_port))
        # Since 3.9, Maven ignores system properties unless it is told otherwise.
        options["MAVEN_OPTS"] += " -Daether.connector.http.useSystemProperties=true"
    else:
        # Git would hand the password to the user's credential helper. An empty one ends the list.
        address = f"http://127.0.0.1:{policy.proxy_port}"
        options[GIT_OPTIONS] = option(f"credential.{address}.helper", "")
    # Node would fail on a file that it can't read.
    if policy.reads.deciding(_NODE_PRELOAD).allow:
        options["NODE_OPTIONS"] = f"--require {_node_word(_NODE_PRELOAD)}"
    chosen = policy.settings["env.set"]
    unchosen = {name: value for name, value in variables.items() if name not in chosen}
    return unchosen | prepended_options(policy, options)


def _java_options(port: int) -> str:
    return " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    )


def _node_word(path: str) -> str:
    """Quote a path only if need be: some tools split NODE_OPTIONS at spaces."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if " " in path or escaped != path else path
