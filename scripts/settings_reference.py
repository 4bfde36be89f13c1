"""Rewrites the reference in docs/settings.md from the table of settings."""

from pathlib import Path

from enclave_tui.settings.table import TABLE, Setting
from enclave_tui.settings.toml_text import toml_value

PAGE = Path(__file__).resolve().parent.parent / "docs" / "settings.md"
MARKER = "<!-- The rest is written by scripts/settings_reference.py. -->\n"
_KINDS = {
    "switch": "`true`, `false`",
    "seconds": "seconds",
    "number": "number",
    "map": "table of texts",
}


def _code(value: object) -> str:
    return f"`{toml_value(value)}`"


def _row(setting: Setting) -> str:
    takes = _KINDS.get(setting.kind) or ", ".join(map(_code, setting.choices)) or setting.item
    if setting.kind == "list":
        takes = f"list of {setting.item}s"
    if setting.key == "credentials":
        takes = "[tables](credentials.md)"
    meaning = [setting.help.replace("*", r"\*")]
    if setting.replaced:
        meaning.append("Replaced whole.")
    if not setting.in_workspace:
        meaning.append("Not in a workspace file.")
    visible = "yes" if setting.visible else "no"
    cells = (f"`{setting.key}`", takes, _code(setting.default), visible, " ".join(meaning))
    return f"| {' | '.join(cells)} |\n"


def page() -> str:
    prose = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    header = "| Key | Takes | Default | Visible | Meaning |\n|---|---|---|---|---|\n"
    return f"{prose}{MARKER}\n{header}{''.join(map(_row, TABLE.values()))}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
