"""Rewrites the generated part of each reference page from the code and data that it describes."""

import argparse
import dataclasses
import inspect
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path

from enclave_tui.agents.dialects import EVENTS
from enclave_tui.cli import COMMANDS
from enclave_tui.cli.options import add_settings_options
from enclave_tui.decision.family import CommandFamilies
from enclave_tui.decision.kinds import KINDS
from enclave_tui.settings.table import TABLE, Setting
from enclave_tui.settings.toml_text import toml_value

ROOT = Path(__file__).resolve().parent.parent
START, END = "<!-- Written by scripts/reference.py. -->\n", "<!-- End. -->\n"
_TAKES = {
    "switch": "`true`, `false`",
    "seconds": "seconds",
    "number": "number",
    "map": "table of texts",
}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|---" * len(headings) + "|"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def _codes(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _setting(setting: Setting) -> Sequence[str]:
    takes = _TAKES.get(setting.kind) or _codes(map(toml_value, setting.choices)) or setting.item
    if setting.kind == "list":
        takes = f"list of {setting.item}s"
    if setting.key == "credentials":
        takes = "[tables](../guides/network.md#use-a-token-without-showing-it)"
    marks = {
        "Replaced whole.": setting.replaced,
        "Not in a workspace file.": not setting.in_workspace,
        "Withheld.": not setting.visible,
    }
    meaning = [setting.help.replace("*", r"\*"), *(mark for mark in marks if marks[mark])]
    return f"`{setting.key}`", takes, f"`{toml_value(setting.default)}`", " ".join(meaning)


def settings() -> Iterable[str]:
    return _table(("Key", "Takes", "Default", "Meaning"), map(_setting, TABLE.values()))


def _argument(action: argparse.Action) -> str:
    value = str(action.metavar or action.dest.upper()).removeprefix("[--] ")
    if action.option_strings:
        flag = action.option_strings[-1]
        return f"[{flag}]" if action.nargs == 0 else f"[{flag} {value}]"
    if action.nargs in ("*", argparse.REMAINDER):
        return f"[{value}…]"
    return f"[{value}]" if action.nargs == "?" else value


def _command(name: str, module: str, summary: str) -> Sequence[str]:
    parser, shared = (argparse.ArgumentParser(add_help=False) for _ in range(2))
    import_module(f"enclave_tui.cli.{module}").describe(parser)
    add_settings_options(shared)
    words, of_settings = (list(map(_argument, each._actions)) for each in (parser, shared))
    if set(of_settings) <= set(words):
        words = ["[SETTINGS]", *(word for word in words if word not in of_settings)]
    return f"`{' '.join([name, *words])}`", summary[0].upper() + summary[1:]


def commands() -> Iterable[str]:
    rows = [_command(f"enclave {name}", *entry) for name, entry in COMMANDS.items()]
    return _table(("Command", "Does"), [_command("enclave-tui", "panel", "open the panel"), *rows])


def requests() -> Iterable[str]:
    rows = (
        (
            f"`{kind}`",
            inspect.cleandoc(subject.__doc__ or "").partition(". ")[0].rstrip("."),
            _codes(field.name for field in dataclasses.fields(subject)),
        )
        for kind, subject in KINDS.items()
        # A family is only ever granted, in answer to a command.
        if subject is not CommandFamilies
    )
    return _table(("`kind`", "Is", "`details`"), rows)


def _agent(path: Path) -> Sequence[str]:
    agent = tomllib.loads(path.read_text(encoding="utf-8"))
    return (
        f"[{path.stem}](../../presets/agents/{path.name})",
        _codes([agent["home"], *(f"${name}" for name in agent.get("home_variable", "").split())]),
        "yes" if path.stem in EVENTS else "no",
    )


def agents() -> Iterable[str]:
    rows = map(_agent, sorted(ROOT.glob("presets/agents/*.toml")))
    return _table(("Agent", "State folder, and what moves it", "Hooks"), rows)


def pages() -> Iterator[tuple[Path, str]]:
    """Yield each page that has a generated part, with the text that it should have."""
    for part in (settings, commands, requests, agents):
        path = ROOT / "docs" / "reference" / f"{part.__name__}.md"
        before, rest = path.read_text(encoding="utf-8").split(START)
        lines = "\n".join(part())
        yield path, f"{before}{START}\n{lines}\n\n{END}{rest.split(END)[1]}"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text, encoding="utf-8")
