"""Which judge the settings describe, or why they describe none."""

import ipaddress
import os
from typing import NamedTuple
from urllib.parse import urlsplit

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.settings.settings import Settings

DEFAULT_ANTHROPIC_MODEL = "claude-haiku-5-5"
_USUAL_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
_PATHS = {"anthropic": "/messages", "openai": "/chat/completions"}


class Setup(NamedTuple):
    provider: str
    model: str
    # The whole address to post to; empty for a command.
    url: str = ""
    # The name only, so that printing a Setup is harmless.
    key_variable: str = ""
    command: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if self.command:
            return visible(f"the program {self.command[0]}")
        return visible(f"{self.model or 'the model'} at {urlsplit(self.url).netloc}")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


def judge_from(settings: Settings) -> Setup:
    """Returns the configured judge. It never uses a key that the settings don't name."""
    provider, model, base_url, variable, command = (
        settings[f"judge.{name}"]
        for name in ("provider", "model", "base_url", "api_key_env", "command")
    )
    if provider == "command":
        if not command:
            raise _no_judge('set judge.command, for example to ["claude", "-p"].')
        return Setup(provider, model, key_variable=variable, command=tuple(command))
    if not (base_url or variable):
        if command:
            raise _no_judge('judge.command is used only with judge.provider = "command".')
        raise _no_judge(
            "in your user config, name a key's variable in judge.api_key_env, "
            "or a local server in judge.base_url."
        )
    if provider == "anthropic":
        model = model or DEFAULT_ANTHROPIC_MODEL
    elif not (model or base_url):
        raise _no_judge("set judge.model to one of OpenAI's models.")
    setup = Setup(provider, model, _endpoint(provider, base_url or _USUAL_URLS[provider]), variable)
    if variable:
        _check_key(setup)
    return setup


def _endpoint(provider: str, base_url: str) -> str:
    """Returns the URL to post to. The base may lack its /v1, as providers' clients differ."""
    try:
        parts = urlsplit(base_url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise _no_judge("judge.base_url must be an address such as http://127.0.0.1:11434/v1.")
    if "@" in parts.netloc:
        raise _no_judge("judge.base_url holds a password. Move that to judge.api_key_env.")
    path = parts.path.rstrip("/").removesuffix(_PATHS[provider])
    if not path or (provider == "anthropic" and not path.endswith("/v1")):
        path += "/v1"
    return parts._replace(path=path + _PATHS[provider]).geturl()


def _check_key(setup: Setup) -> None:
    named = f"{setup.key_variable}, which judge.api_key_env names,"
    if not setup.key:
        raise _no_judge(f"{named} is empty or not set. Export it before you start enclave.")
    if not (setup.key.isascii() and setup.key.isprintable()):
        raise _no_judge(f"{named} holds characters that no key has. Copy the key again.")
    if setup.url.startswith("http:") and not setup.is_local:
        raise _no_judge(
            "the key would cross the network in the clear. Use https in judge.base_url."
        )


def _no_judge(why: str) -> EnclaveError:
    return EnclaveError(f"No judge is set up: {why}")
