"""The `pnpm` that a sandbox is given.

pnpm records its store in node_modules, and refuses to go on with another. So while it installs,
the record names the sandbox's store, and at all other times the host's.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

_INSTALLS = {
    *("add", "install", "i", "install-test", "it", "remove", "rm", "uninstall", "un", "update"),
    *("up", "upgrade", "link", "ln", "unlink", "prune", "dedupe", "rebuild", "rb", "fetch"),
    *("import", "patch", "patch-commit", "patch-remove", "approve-builds"),
}
# The record is YAML or JSON. The store's last step is its version.
_STORE = re.compile(r"""^(\s*"?storeDir"?: )["']?(/.*)/(v\d+)["']?(,?)$""", re.MULTILINE)


def main() -> int:
    argv = [os.environ.get("ENCLAVE_PNPM", ""), *sys.argv[1:]]
    try:
        folders = [Path.cwd(), *Path.cwd().parents]
        if _INSTALLS.isdisjoint(argv[1:]) or _chooses_a_store(argv, folders):
            os.execv(argv[0], argv)
        own = os.environ["pnpm_config_store_dir"]  # noqa: SIM112
        usual = os.environ["ENCLAVE_PNPM_HOST_STORE"]
        folders += (Path(word.rpartition("=")[2]) for word in argv[1:])
        before = {folder: _record_store(folder, own) for folder in dict.fromkeys(folders)}
        try:
            return _run(argv, own)
        finally:
            for folder, store in before.items():
                _record_store(folder, usual if store in ("", own) else store)
    except (OSError, KeyError, ValueError) as error:
        sys.stderr.write(f"enclave: can't run pnpm: {error}. Start it by its full path.\n")
        return 127


def _run(argv: list[str], store: str) -> int:
    child = subprocess.Popen(argv, env={**os.environ, "npm_config_store_dir": store})
    # The terminal sends its interrupt to pnpm too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))
    status = child.wait()
    return status if status >= 0 else 128 - status


def _chooses_a_store(argv: list[str], folders: list[Path]) -> bool:
    projects = (folder for folder in folders if folder != Path.home())
    files = (folder / name for folder in projects for name in (".npmrc", "pnpm-workspace.yaml"))
    texts = (*argv, *map(_text, files))
    return any(re.search(r"^(--)?store(-dir|Dir)\b", text, re.MULTILINE) for text in texts)


def _record_store(folder: Path, store: str) -> str:
    """Names another store in a folder's node_modules. Returns the one that it named, or ""."""
    record = folder / "node_modules/.modules.yaml"
    if not (found := _STORE.search(text := _text(record))) or not os.access(record, os.W_OK):
        return ""
    line = f"{found[1]}{json.dumps(f'{store}/{found[3]}', ensure_ascii=False)}{found[4]}"
    fresh = record.with_suffix(f".{os.getpid()}")
    fresh.write_bytes(os.fsencode(text[: found.start()] + line + text[found.end() :]))
    fresh.replace(record)
    return found[2]


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if os.access(path, os.R_OK) else ""
