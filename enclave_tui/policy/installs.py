"""Works out what must be shown for a program to run when the folder around it is hidden.

A link or a file that a sandbox could have planted never leads to more than a recognised toolchain.
"""

import os
from collections.abc import Iterable, Iterator, Sequence

from enclave_tui.base import data, locations
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.paths import is_within, lineage, programs_named, real_path, resolve
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.resolver import plain_starts
from enclave_tui.settings.settings import Settings

_MAX_HEAD_BYTES = 4096
_ENTRY_POINT = (
    "# -*-",
    "import ",
    "from ",
    "if __name__",
    "if sys.argv",
    "sys.argv[0]",
    "sys.exit(",
)


def known_toolchains() -> dict[str, dict[str, Any]]:
    toolchains: dict[str, dict[str, Any]] = data.load("builtin/toolchains")["toolchains"]
    return toolchains


def toolchain_of(program: str) -> str:
    """Returns the id of the toolchain that has a program of this name, in any version."""
    name = os.path.basename(program)
    spellings = (name, name.partition(".")[0], name.rstrip("0123456789.-"))
    known = known_toolchains().items()
    return next((id for each in spellings for id, spec in known if each in spec["programs"]), "")


class Installs:
    """Finds the real paths and the links that a program needs, and adds them to a Needs."""

    def __init__(
        self, settings: Settings, hidden: Sequence[str] = ("/",), granted: Sequence[str] = ()
    ) -> None:
        """Looks only into the `hidden` folders. The `granted` paths count as writable."""
        self._hidden = _starts(hidden)
        self._done: set[tuple[Needs, str]] = set()
        self._workspace = workspace = settings.workspace
        self._limited = settings["toolchains.mode"] == "manual" or settings["toolchains.include"]
        self._search_path = settings["env.set"].get("PATH") or os.environ.get("PATH") or os.defpath
        self._folders = [f for f in dict.fromkeys(self._search_path.split(":")) if f[:1] == "/"]
        others = (real_path(path) for path in (workspace, locations.cache_folder(), *granted))
        self._writable = _starts([*others, *plain_starts(settings, "filesystem.allow_write")])
        # These folders, and those above them, hold much more than a toolchain.
        too_broad = [os.path.dirname(workspace), "/usr/local", "/opt", "/tmp", "/run"]
        xdg = [f"${name}" for name in (*locations.XDG_DEFAULTS, "XDG_RUNTIME_DIR")]
        for template in (*xdg, "~/Library"):
            too_broad += map(real_path, expand(template))
        self._too_broad = {folder for path in too_broad for folder in lineage(path)}
        self._managers = [
            (real_path(home), home, manager)
            for manager in data.load("builtin/toolchains")["managers"].values()
            for template in manager["homes"]
            for home in expand(template)
            if os.access(home, os.F_OK)
        ]

    def find(self, name: str) -> str:
        """Returns the program that a shell would run for this name, or ""."""
        if "/" in name:
            return os.path.join(self._workspace, name)
        # A quick look first: most names are in none of the folders.
        folders = [folder for folder in self._folders if os.access(f"{folder}/{name}", os.X_OK)]
        return next(programs_named(name, ":".join(folders)), "")

    def show_toolchain(self, needs: Needs, id: str) -> list[str]:
        """Shows a toolchain, and returns those of its programs that were found."""
        spec = known_toolchains()[id]
        found = [path for name in spec["programs"] if (path := self.find(name))]
        for template in spec.get("also", ()):
            found += filter(os.path.isfile, expand(template, WORKSPACE=self._workspace))
        for program in found:
            if not _holds_secret(self._lone_script(program)):
                self.show_program(needs, program, id)
        if found:
            self._show_entries(needs, spec.get("shown", ()))
        return found

    def show_tool(self, needs: Needs, name: str) -> None:
        """Shows a program that an installer put there. The user's own script may hold a token."""
        if program := self.find(name):
            script = self._lone_script(program)
            if not script or (_is_entry_point(script) and not _holds_secret(script)):
                self.show_command(needs, name)

    def _lone_script(self, program: str) -> str:
        """Returns the start of a hidden script that is part of no installation, or else ""."""
        real = real_path(program)
        if not f"{real}/".startswith(self._hidden) or "/node_modules/" in real:
            return ""
        is_installed = any(is_within(real, home) for home, _, _ in self._managers) or any(
            _present(os.path.dirname(os.path.dirname(real)), ("pyvenv.cfg", "conda-meta"))
        )
        return "" if is_installed or "\0" in (head := _head(real)) else head

    def show_command(self, needs: Needs, name: str) -> None:
        """Shows any program, with its package and its interpreter."""
        program = self.find(name)
        if not os.path.isfile(program):
            return
        real, links = resolve(program)
        id = toolchain_of(program)
        self.show_program(needs, program, id)
        if self._could_be_planted([real, *links]):
            return
        line = _head(real).partition("\n")[0]
        words = line[2:].split() if line.startswith("#!") else []
        interpreter = next(filter(toolchain_of, words), "")
        if path := interpreter and self.find(interpreter):
            id = toolchain_of(interpreter)
            self.show_program(needs, path, id)
            self._show_entries(needs, known_toolchains()[id].get("shown", ()))

    def show_program(self, needs: Needs, program: str, id: str = "") -> None:
        real, links = resolve(program)
        planted = self._could_be_planted(links)
        if planted and not (id and toolchain_of(real)):
            return
        spec = known_toolchains().get(id, {})
        recognised = self._show_managers(needs, [real, *links], spec)
        if not recognised and f"{real}/".startswith(self._hidden):
            recognised = self._show_installation(needs, real, spec, planted=planted)
        if recognised or not planted:
            needs.links |= links
            self._add(needs, real)
        if os.path.basename(program).startswith("python"):
            self._show_virtual_environment(needs, program, spec)

    def _show_managers(self, needs: Needs, route: Sequence[str], spec: dict[str, Any]) -> bool:
        """Shows the version managers on the route. Returns whether that shows the program too."""
        for real_home, home, manager in self._managers:
            if real_home in self._too_broad or not any(is_within(p, real_home) for p in route):
                continue
            if (needs, home) in self._done:
                continue
            self._done.add((needs, home))
            parts = list(manager.get("parts", ()))
            if (installs := manager.get("installs")) and self._limited:
                names = (*spec.get("programs", ()), *spec.get("names", ()))
                parts += [f"{installs}/{name}" for name in names]
            elif installs:
                parts.append(installs)
            for path in _present(home, parts):
                self._show_path(needs, path)
            self._show_entries(needs, manager.get("shown", ()))
            if program := "program" in manager and self.find(manager["program"]):
                self._show_path(needs, program)
        return any(is_within(route[0], shown) for shown in needs.shown)

    def _show_installation(
        self, needs: Needs, real: str, spec: dict[str, Any], *, planted: bool
    ) -> bool:
        """Shows the installation around a program, and returns whether there is one."""
        above, in_package, _ = real.partition("/node_modules/")
        if in_package and not planted:
            # All of it, because a package's dependencies may lie beside it.
            self._add(needs, f"{above}/node_modules")
            return True
        prefix = os.path.dirname(real).removesuffix("/bin")
        marks = list(_present(prefix, ("conda-meta", *spec.get("marks", ()))))
        if os.path.isfile(f"{prefix}/pyvenv.cfg") and not planted:
            spec = known_toolchains()["python"]
        elif prefix in self._too_broad:
            self._add_unlinked(needs, marks)
            return bool(marks)
        elif not marks and (planted or not _is_release(prefix)):
            return False
        self._show_parts(needs, prefix, spec)
        return True

    def _show_virtual_environment(self, needs: Needs, python: str, spec: dict[str, Any]) -> None:
        folder, links = resolve(os.path.dirname(os.path.dirname(python)))
        config = _head(f"{folder}/pyvenv.cfg")
        pairs = (line.partition("=") for line in (config or "").replace("\0", "\n").splitlines())
        homes = (value.lstrip(" ") for name, _, value in pairs if name.rstrip(" ") == "home")
        base = next((each for each in homes if each.startswith("/")), "")
        if not base:
            return
        if not self._could_be_planted(links):
            needs.links |= links
            self._show_parts(needs, folder, spec)
        # One made with --copies has no link to the Python that it was made from.
        real, links = resolve(f"{base}/python3")
        if os.path.isfile(real) and toolchain_of(real):
            managed = self._show_managers(needs, [real], spec)
            if managed or self._show_installation(needs, real, spec, planted=True):
                needs.links |= links

    def _show_parts(self, needs: Needs, prefix: str, spec: dict[str, Any]) -> None:
        if prefix not in self._too_broad:
            parts = (*data.load("builtin/toolchains")["parts"], *spec.get("parts", ()))
            self._add_unlinked(needs, _present(prefix, parts))

    def _add_unlinked(self, needs: Needs, paths: Iterable[str]) -> None:
        """Shows the paths that aren't links, because any folder can imitate a toolchain."""
        for path in paths:
            real, links = resolve(path)
            needs.links |= links
            if not links:
                self._add(needs, real)

    def _show_entries(self, needs: Needs, templates: Iterable[str]) -> None:
        for template in templates:
            for entry in expand(template):
                for path in _present("", [entry[1:]]):
                    self._show_path(needs, path)

    def _show_path(self, needs: Needs, path: str) -> None:
        real, links = resolve(path)
        if not self._could_be_planted(links):
            needs.links |= links
            self._add(needs, real)

    def _add(self, needs: Needs, real: str) -> None:
        covered = f"{real}/".startswith(_starts([self._workspace, *needs.shown]))
        if f"{real}/".startswith(self._hidden) and not covered and real not in self._too_broad:
            needs.shown.append(real)

    def _could_be_planted(self, places: Iterable[str]) -> bool:
        return any(f"{place}/".startswith(self._writable) for place in places)


def _starts(folders: Iterable[str]) -> tuple[str, ...]:
    """Returns the prefix that the paths in each folder start with."""
    return tuple(folder.rstrip("/") + "/" for folder in folders)


def _is_entry_point(script: str) -> bool:
    """Recognises the few lines that pip writes."""
    lines = (line.strip() for line in script.splitlines()[1:])
    return "sys.exit(" in script and all(not e or e.startswith(_ENTRY_POINT) for e in lines)


def _holds_secret(script: str) -> bool:
    if not script:
        return False
    from enclave_tui.policy.home.secret_text import assigns_secret

    return assigns_secret(script)


def _is_release(folder: str) -> bool:
    """Returns whether the folder is named like an unpacked download: node-v22, go1.24.1."""
    shape = "".join("0" if each.isdigit() else each for each in os.path.basename(folder))
    return "0.0" in shape or "-v0" in shape


def _present(folder: str, entries: Iterable[str]) -> Iterator[str]:
    """Yields those entries of the folder that exist. A trailing * matches any ending."""
    for entry in entries:
        path = f"{folder}/{entry}"
        if path.endswith("*"):
            parent, start = os.path.split(path[:-1])
            names = os.listdir(parent) if os.access(f"{parent}/.", os.R_OK) else []
            yield from (f"{parent}/{name}" for name in sorted(names) if name.startswith(start))
        elif os.access(path, os.F_OK):
            yield path


def _head(path: str) -> str:
    """Returns the start of a file, or "" if it can't be read."""
    if not os.path.isfile(path):
        return ""
    try:
        # It may have been swapped for a FIFO since.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
            return os.fsdecode(file.read(_MAX_HEAD_BYTES) or b"")
    except OSError:
        return ""
