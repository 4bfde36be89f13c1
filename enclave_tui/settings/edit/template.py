"""Writes the text of the files that `enclave init`, `init-local` and `init-user` create."""

import textwrap
from typing import Any

from enclave_tui.settings.table import TABLE, Setting
from enclave_tui.settings.toml_text import toml_value

_PURPOSES = {
    "user": "Your enclave settings for every project.",
    "project": "This project's enclave settings, meant for version control.",
    "local": "Your own enclave settings for this project. Keep this file out of version control.",
}
_EXAMPLES: dict[str, Any] = {
    "unboxexec_allowed_commands": ["^playwright-cli( |$)"],
    "unboxexec_allowed_env": ["DEBUG"],
    "filesystem.allow_write": ["~/notes"],
    "filesystem.deny_write": [".env.production"],
    "filesystem.deny_read": ["~/Documents", "**/.env"],
    "filesystem.allow_read": ["~/.ssh/id_ed25519.pub"],
    "network.allowed_domains": ["docs.python.org", "*.example.com"],
    "network.denied_domains": ["gist.github.com"],
    "network.host_ports": [5432],
    "network.publish_ports": [3000],
    "guard.allowed_commands": ["npm test"],
    "guard.denied_commands": ["git push --force*"],
    "env.pass": ["DATABASE_URL"],
    "env.set": {"NODE_ENV": "development"},
    "credentials": {"shop": {"hosts": ["api.example.com"], "variable": "KEY", "from_env": "KEY"}},
    "toolchains.extra_paths": ["~/sdk"],
}


def template(scope: str) -> str:
    """Returns a file of comments. It sets nothing, so it needs no trust.

    Keys are dotted, so that each line is valid alone and lines added at the end mean what they say.
    """
    introduction = f"{_PURPOSES[scope]} To use a setting, remove the # before it."
    if scope != "user":
        introduction += " The file acts once you have reviewed it with `enclave trust`."
    blocks = [_prose(f"{introduction} `enclave config` prints what is in force.")]
    for setting in TABLE.values():
        if setting.in_workspace or scope == "user":
            value = toml_value(_EXAMPLES.get(setting.key, setting.default))
            blocks.append(f"{_prose(_explanation(setting))}\n# {setting.key} = {value}")
    return "\n\n".join(blocks) + "\n"


def _explanation(setting: Setting) -> str:
    if setting.choices:
        return f"{setting.help} Write {' or '.join(map(toml_value, setting.choices))}."
    return f"{setting.help} For example:" if setting.key in _EXAMPLES else setting.help


def _prose(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent="## ", subsequent_indent="## ")
