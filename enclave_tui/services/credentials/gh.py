"""Lends GitHub's `gh` the login that it has on the host."""

import os
import re

from enclave_tui.credentials.tokens import Token
from enclave_tui.credentials.tool_files import GH_VARIABLES, gh_file, own_text
from enclave_tui.credentials.trust import Trust
from enclave_tui.decision.credential import CredentialUse
from enclave_tui.policy.home.secret_text import cleaned
from enclave_tui.policy.policy import Policy
from enclave_tui.services.credentials.call import Call
from enclave_tui.services.credentials.git_https import GitHandler
from enclave_tui.services.credentials.git_launch import gh_folder
from enclave_tui.services.credentials.handlers import HandlerContext, TokenHandler
from enclave_tui.services.credentials.launch import REGISTRIES, TOKENS
from enclave_tui.services.network.heads import Destination
from enclave_tui.services.network.programs import gh_login

_HOST = re.compile(r"^([a-z0-9][a-z0-9.-]*):", re.MULTILINE)
_PLAIN = re.compile(r"^ +((?:user|git_protocol): [\w-]+)\r?$", re.MULTILINE)
_ALIAS = re.compile(r"""^( +)([\w-]+): +(['"]?\w.*)$(?!\n+\1 )""", re.MULTILINE)


def gh_hosts(policy: Policy) -> list[str]:
    hosts = _HOST.findall(own_text(policy, gh_file()))
    in_variable = ["github.com"] if any(map(os.environ.get, GH_VARIABLES)) else []
    return list(dict.fromkeys([*hosts, *in_variable]))


class GhHandler(TokenHandler):
    """A token like any other, but its first use asks too."""

    program = "gh"

    def __init__(self, context: HandlerContext, host: str, git: GitHandler) -> None:
        self._git = git
        is_hosted = host == "github.com" or host.endswith(".ghe.com")
        servers = (f"api.{host}:443", f"uploads.{host}:443") if is_hosted else (f"{host}:443",)
        command = ("gh", "auth", "token", "--hostname", host)
        self.host, self.token = host, Token("gh", servers, "", from_command=command, writes="ask")
        super().__init__(context, self.token)

    async def admit(self, call: Call) -> None:
        use = CredentialUse("gh", self.host, "/", source="`gh auth token`")
        await self._context.consent.login(call, use)
        # As in `gh repo clone`, it hands its placeholder to each git that it starts.
        self._git.accept(Destination(self.host, 443, "https"), self.token.placeholder, self._source)


def gh_setup(policy: Policy, handlers: list[GhHandler]) -> dict[str, object]:
    """Returns the variables and the settings that gh is started with."""
    proxy = f"http://{gh_login(policy)}@127.0.0.1:{policy.proxy_port}"
    # A run that had a credential at launch has its roots already.
    variables = ({} if TOKENS or REGISTRIES else Trust(policy).write()) | {
        **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), proxy),
        "GH_CONFIG_DIR": f"{policy.run_folder}/tmp/enclave-gh",
        "GH_NO_UPDATE_NOTIFIER": "1",
    }
    known, hosts = own_text(policy, gh_file()), ""
    for each in handlers:
        hosts += f"{each.host}:\n    oauth_token: {each.token.placeholder}\n"
        own = re.search(rf"^{re.escape(each.host)}:.*\n((?:[ \t].*\n?)*)", known, re.MULTILINE)
        hosts += "".join(f"    {line}\n" for line in _PLAIN.findall(own[1] if own else ""))
    files = {"hosts.yml": hosts, "config.yml": f'version: "1"\n{_preferences(policy)}'}
    return {"variables": variables, "files": files, "launcher_folder": gh_folder()}


def _preferences(policy: Policy) -> str:
    """Returns the user's protocol and one-line aliases, but no alias for a shell's command."""
    text = own_text(policy, f"{os.path.dirname(gh_file())}/config.yml").replace("\r", "")
    block = re.search(r"^aliases:.*\n((?:[ \t#].*\n?|\n)*)", text, re.MULTILINE)
    found = _ALIAS.findall(inside := block[1] if block else "")
    indent = re.findall(r"^( +)[^#\s]", inside, re.MULTILINE)[:1]
    aliases = [(name, words) for spaces, name, words in found if spaces in indent]
    lines = [f"    {name}: {words}\n" for name, words in aliases if cleaned(words) == words]
    protocol = re.findall(r"^git_protocol: \w+", text, re.MULTILINE)[:1]
    return "".join([*(f"{each}\n" for each in protocol), "aliases:\n" if lines else "", *lines])
