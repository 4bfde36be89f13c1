"""Finds the judges that this machine already has, and saves one that passes its test."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named
from enclave_tui.base.text import short_path, visible
from enclave_tui.judge.check import try_judge
from enclave_tui.judge.setup import DEFAULT_ANTHROPIC_MODEL
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.saving import save
from enclave_tui.settings.scopes import Selection
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.table import TABLE
from enclave_tui.settings.validate import Values

LOCAL_SERVERS = {11434: "Ollama", 1234: "LM Studio", 8080: "llama.cpp"}
MAX_MODELS = 20
_WAIT_SECONDS = 1
# A key's variable, the variable that sends it to a gateway, the provider, its address and a model.
_KEYS = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "anthropic", "", DEFAULT_ANTHROPIC_MODEL),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", "openai", "", "gpt-6-luna"),
    ("OPENROUTER_API_KEY", "", "openai", "https://openrouter.ai/api/v1", "openai/gpt-6-luna"),
)
_NAMES = ("provider", "model", "base_url", "api_key_env", "share_key", "command")


class Offer(NamedTuple):
    # Both are safe to show.
    model: str
    source: str
    values: Values


def find_offers(settings: Settings) -> list[Offer]:
    """Lists what could judge. No key is sent anywhere, and no program is started."""
    # What answers on a published port is a sandbox, which must not judge itself.
    ports = [port for port in LOCAL_SERVERS if port not in settings["network.publish_ports"]]
    with ThreadPoolExecutor() as threads:
        local = [offer for offers in threads.map(_served_at, ports) for offer in offers]
    return [*_logins(), *_keys(), *local]


def _offer(source: str, **values: object) -> Offer:
    chosen = {f"judge.{name}": value for name, value in values.items() if value}
    return Offer(visible(str(values["model"])), source, chosen)


def _logins() -> Iterator[Offer]:
    # Only Claude Code is known to run with its tools and hooks turned off.
    if any(programs_named("claude")):
        command = ("claude", "-p")
        yield _offer("Claude Code's login", provider="command", command=command, model="haiku")


def _keys() -> Iterator[Offer]:
    for variable, gateway, provider, url, model in _KEYS:
        if os.environ.get(variable, "").strip():
            yield _offer(
                f"the key in {variable}",
                provider=provider,
                model=model,
                base_url=os.environ.get(gateway) or url,
                api_key_env=variable,
                # An agent may be using this key already.
                share_key=True,
            )


def _served_at(port: int) -> list[Offer]:
    url = f"http://127.0.0.1:{port}/v1"
    try:
        reply = httpx.get(f"{url}/models", timeout=_WAIT_SECONDS, trust_env=False).json()
        models = [each["id"] for each in reply["data"] if "embed" not in each["id"].lower()]
    except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
    source = f"{LOCAL_SERVERS[port]}'s port, {port}"
    return [_offer(source, provider="openai", base_url=url, model=m) for m in models[:MAX_MODELS]]


class Choice:
    """An offer as an unsaved edit of the user's config. Each step raises EnclaveError."""

    def __init__(self, offer: Offer, selection: Selection, settings: Settings) -> None:
        draft = Draft(selection, settings)
        self._selection = selection
        # With --config, the user's config isn't read.
        self._file = draft.files.get("user") or draft.files["private"]
        wanted = {f"judge.{name}": offer.values.get(f"judge.{name}") for name in _NAMES}
        self._file.change(wanted)
        self._settings = draft.settings()
        for key, value in wanted.items():
            if self._settings[key] != (value or TABLE[key].default):
                layer = self._settings.origins[key][-1]
                place = short_path(layer.path) if layer.path else f"the {layer.scope}"
                raise EnclaveError(f"{key} is also set in {place}. Remove it there first.")
        self._settings.judge_policy = settings.judge_policy

    def test(self) -> str:
        """Returns how the judge ruled on two sample commands."""
        works, words = try_judge(self._settings)
        if not works:
            raise EnclaveError(words)
        return words

    def save(self) -> str:
        """Returns the path that it wrote."""
        save(self._selection, self._file.scope, self._file.saved, self._file.text)
        return self._file.path
