"""Checks the [credentials.NAME] tables, and converts them to and from the form's one line."""

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.text import did_you_mean, shortened, visible
from enclave_tui.settings.table import Setting
from enclave_tui.settings.validate import OWNED_VARIABLES, value_problem

MAX_TABLES = 100
EXAMPLE = "github hosts=api.github.com variable=GH_TOKEN from_command='gh auth token' writes=ask"
_FIELDS = {
    "hosts": Setting("hosts", "list", (), "", item="domain"),
    "variable": Setting("variable", "text", "", ""),
    "from_env": Setting("from_env", "text", "", ""),
    "from_command": Setting("from_command", "list", (), ""),
    "writes": Setting("writes", "choice", "ask", "", choices=("deny", "ask", "allow")),
}


class CredentialTable(dict[str, Any]):
    """One checked table. The editor keeps entries in sets, so it has a hash."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


def tables_problem(tables: Any) -> str:
    """Says what is wrong with the tables, in a sentence that starts with the key."""
    if not (isinstance(tables, dict) and all(isinstance(each, dict) for each in tables.values())):
        return (
            "credentials holds a table for each service: write [credentials.NAME] above its keys."
        )
    if len(tables) > MAX_TABLES:
        return f"credentials has more than the limit of {MAX_TABLES} tables."
    for name, table in tables.items():
        if not (name.isascii() and name.replace("-", "a").replace("_", "a").isalnum()):
            shown = visible(shortened(name, 60))
            return f'credentials has "{shown}". A name has only letters, digits, - and _.'
        if problem := _table_problem(table):
            return f"credentials.{name}{problem}"
    return ""


def _table_problem(table: dict[str, Any]) -> str:
    for key, value in table.items():
        if key not in _FIELDS:
            hint = did_you_mean(key, _FIELDS) or f"It takes {', '.join(_FIELDS)}."
            return f" has no key {visible(shortened(key, 60))}. {hint}"
        if key == "from_command" and isinstance(value, str):
            return '.from_command must be a list of its words, such as ["gh", "auth", "token"].'
        if problem := value_problem(_FIELDS[key], value):
            return f".{key} {problem}"
        # The value isn't repeated, as it may be the secret itself.
        if key in ("variable", "from_env") and not (value.isascii() and value.isidentifier()):
            return f".{key} must be a variable's name, such as GH_TOKEN, without a $."
    if not table.get("hosts"):
        return " needs hosts, the list of those that may get the secret."
    if any(host.partition(":")[0] == "*" for host in table["hosts"]):
        return ".hosts has *, which would hand the secret to anyone. List the hosts."
    if "variable" not in table:
        return " needs variable, the name of the one that holds its placeholder."
    if table["variable"] in OWNED_VARIABLES or table["variable"].startswith("ENCLAVE_"):
        return ".variable is one that the sandbox sets itself. Choose another."
    if table.get("from_env") in OWNED_VARIABLES:
        return ".from_env is a variable that holds no secret. Choose another."
    if bool(table.get("from_env")) == bool(table.get("from_command")):
        return " needs either from_env or from_command, and not both."
    return ""


def as_line(name: str, table: dict[str, Any]) -> str:
    import shlex

    texts = table | {"hosts": ",".join(table["hosts"])}
    if "from_command" in table:
        texts["from_command"] = shlex.join(table["from_command"])
    words = (
        f"{key}={text if key == 'hosts' else shlex.quote(text)}" for key, text in texts.items()
    )
    return " ".join([name, *words])


def from_line(line: str) -> tuple[str, CredentialTable]:
    """Reads a table as the form shows it. Raises EnclaveError."""
    import shlex

    table = CredentialTable()
    try:
        name, *words = shlex.split(line) or [""]
        for key, _, text in (word.partition("=") for word in words):
            table[key] = text.split(",") if key == "hosts" else text
            if key == "from_command":
                table[key] = shlex.split(text)
    except ValueError:
        raise EnclaveError("Close the quote, or put a backslash before it.") from None
    if "=" in name or not words or not all("=" in word for word in words):
        raise EnclaveError(f"Write a name and its keys, as in: {EXAMPLE}")
    if problem := tables_problem({name: table}):
        raise EnclaveError(problem)
    return name, table
