"""What points a sandbox's programs at the proxy."""

import os

from enclave_tui.policy.policy import Policy

# A run is one process, so this is one secret for each run.
_PASSWORD = os.urandom(16).hex()
_INSIDE = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
_FOLDER = os.path.dirname(os.path.realpath(__file__))
_NODE_PRELOAD, _SSH = f"{_FOLDER}/node_fetch.cjs", f"{_FOLDER}/ssh"
# Build tools read these. Those that `java` itself reads make it print a notice at every start.
_JAVA_OPTIONS = ("JAVA_OPTS", "GRADLE_OPTS", "MAVEN_OPTS")


def credential(policy: Policy) -> str:
    """`user:password` on macOS, where anyone on the machine can reach the proxy's port."""
    return f"enclave:{_PASSWORD}" if policy.system == "darwin" else ""


def proxy_variables(policy: Policy) -> dict[str, str]:
    """env.set wins. Where a variable holds options, the user's follow ours."""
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
    # Node and git would fail on a file that they can't read.
    if policy.reads.deciding(_NODE_PRELOAD).allow:
        options["NODE_OPTIONS"] = f"--require {_node_word(_NODE_PRELOAD)}"
        if "GIT_SSH" not in policy.environment and os.access(_SSH, os.X_OK):
            variables["GIT_SSH"] = _SSH
    chosen = policy.settings["env.set"]
    return {name: value for name, value in variables.items() if name not in chosen} | {
        name: f"{ours} {policy.environment.get(name, '')}".strip()
        for name, ours in options.items()
        if chosen.get(name) != ""
    }


def _java_options(port: int) -> str:
    return " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    )


def _node_word(path: str) -> str:
    """Quoted only if need be: some tools split NODE_OPTIONS at spaces, and pass the words on."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if " " in path or escaped != path else path
