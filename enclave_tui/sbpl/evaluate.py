"""Runs a profile, as Seatbelt does, to get its rules."""

import os
from collections.abc import Mapping

from enclave_tui.sbpl import imports, vocabulary
from enclave_tui.sbpl.filters import FILTERS, as_filter, join, opaque, opaque_builtin
from enclave_tui.sbpl.library import LIBRARY
from enclave_tui.sbpl.model import (
    ANY_OPERATION,
    Filter,
    Place,
    Profile,
    ProfileError,
    Rule,
    finding,
)
from enclave_tui.sbpl.reader import read, read_again
from enclave_tui.sbpl.scheme import Machine, Syntax, Task
from enclave_tui.sbpl.syntax import SYNTAX
from enclave_tui.sbpl.values import (
    Builtin,
    Modifier,
    Operation,
    Scope,
    Symbol,
    Unknown,
    Unset,
    Value,
    describe,
    is_string,
    spliced,
)

MAX_IMPORTS = 200
MAX_IMPORT_DEPTH = 16
MAX_ERRORS = 20
# A name this close to one that exists is taken for a typo, not for something we haven't heard of.
_TYPO_LIKENESS = 0.82

Folder = str | os.PathLike[str] | None


def evaluate(
    text: str, params: Mapping[str, str] | None = None, *, folder: Folder = None
) -> Profile:
    """Returns the profile's rules. `folder` holds the files it imports. Raises ProfileError."""
    return Evaluator(params or {}, folder).evaluate(text)


class Evaluator(Machine):
    """Collects a profile's rules. With `forgiving`, it notes errors as findings and goes on."""

    def __init__(self, params: Mapping[str, str], folder: Folder, forgiving: bool = False) -> None:
        super().__init__()
        self.globals.names.update(_GLOBALS)
        self.params = params
        self.forgiving = forgiving
        self.folders = [None if folder is None else os.fspath(folder)]
        self.rules: list[Rule] = []
        self.imported: list[str] = []
        self.has_version = False
        # What (with-filter …) and its relatives add to each rule inside them.
        self.surroundings: list[Value] = []
        # The imports that we couldn't read, and whether each might deny.
        self.unread: dict[str, bool] = {}
        self.typos: dict[str, str | None] = {}
        self.unknown_filters: set[str] = set()
        self.unset_names: set[str] = set()

    def evaluate(self, text: str) -> Profile:
        errors = 0
        self.allow_for(text)
        for form in read_again(text, self.findings):
            try:
                self.run(form)
            except ProfileError as error:
                errors += 1
                if not self.forgiving or error.code == "limit" or errors > MAX_ERRORS:
                    raise
                self.recover(form, error)
        if not self.has_version:
            raise ProfileError("start the profile with (version 1)", Place(1, 1), "version")
        return Profile(tuple(self.rules), tuple(self.findings), tuple(dict.fromkeys(self.imported)))

    def recover(self, form: Value, error: ProfileError) -> None:
        """Note the error, and keep it from causing others."""
        self.findings.append(error.finding)
        self.doubts.clear()
        self.surroundings.clear()
        del self.folders[1:]
        self.has_version |= error.code == "version"
        match form:
            case [Symbol("define"), Symbol() as name, *_]:
                self.globals.names[name] = Unknown(f"{name}, which has an error")

    def unbound(self, name: Symbol, role: str) -> Value:
        if role == "words" or name.startswith(vocabulary.CONSTANT_PREFIXES):
            return name
        place = name.place or self.place
        if name in self.unknown_filters:
            return opaque_builtin(name)
        if name not in self.typos:
            self.spend(len(self.globals.names) // 2)  # the search for a near name is slow
            self.typos[name] = vocabulary.nearest(name, self.globals.names, _TYPO_LIKENESS)
        if self.unread and not self.typos[name]:
            return Unknown(f"a name from {next(iter(self.unread))}")

        kind = {"rule": "operation", "filter": "filter"}.get(role, "name")
        known = _OPERATIONS if role == "rule" else self.globals.names
        known = FILTERS if role == "filter" else known
        fix = f"did you mean {self.typos[name]}?"
        if not self.typos[name]:
            self.spend(len(known))
            fix = vocabulary.suggestion(name, known, "define it first, or remove it")
        error = ProfileError(f"unknown {kind} {name[:80]}; {fix}", place, f"unknown-{kind}")
        if role != "filter" or self.typos[name]:
            raise error
        # It may be newer than our table, so the rule stands, and decides nothing for sure.
        self.findings.append(error.finding)
        self.unknown_filters.add(name)
        return opaque_builtin(name)

    def unset(self, value: Unset) -> str:
        message = (
            f"the parameter {value.name} is not set; pass -D {value.name}=VALUE, "
            f'or test for it with (if (param "{value.name}") …)'
        )
        if not self.forgiving:
            raise ProfileError(message, value.place, "unset-parameter")
        if value.name not in self.unset_names:
            self.unset_names.add(value.name)
            self.findings.append(finding(value.place, "warning", "unset-parameter", message))
        # A path that string functions can work on. No real value holds a NUL.
        return spliced("/unset/\0", value.name)

    def call_unknown(self, function: Unknown) -> None:
        may_deny = not self.unread or any(self.unread.values())
        self.add_unseen_rules(function.source, may_deny)

    def add_unseen_rules(self, source: str, may_deny: bool) -> None:
        for allow in (True, False) if may_deny else (True,):
            self.rules.append(Rule(allow, (ANY_OPERATION,), opaque(self, source), self.place))

    def add_rule(self, allow: bool, arguments: tuple[Value, ...]) -> None:
        action = "allow" if allow else "deny"
        if not self.has_version:
            raise self.error("put (version 1) before the first rule", "version")
        operations, modifiers, filters, conditions = [], [], [], []
        self.spend(len(self.surroundings) + len(self.doubts))
        for index, value in enumerate((*arguments, *self.surroundings)):
            if type(value) is Operation:
                operations.append(value.name)
            elif type(value) is Modifier:
                modifiers.append(value.name)
            elif index >= len(arguments):
                conditions.append(as_filter(self, value, "with-filter"))
            elif type(value) is Unknown and not operations:
                unseen = opaque(self, value.source)
                self.rules.append(Rule(allow, (ANY_OPERATION,), unseen, self.place))
                return
            else:
                filters.append(as_filter(self, value, action))
        if not operations:
            raise self.error(f"name an operation, as in ({action} file-read* …)")
        if not allow and "report" in modifiers:
            raise self.error("(with report) is for allow rules; a deny is reported anyway")
        if filters:
            conditions.append(join(self, "any", filters))
        conditions += [opaque(self, doubt.source) for doubt in self.doubts]
        condition = join(self, "all", conditions) if conditions else None
        names = tuple(dict.fromkeys(operations))
        self.spend((len(names) - 1) * (condition.size if condition else 1))
        self.rules.append(Rule(allow, names, condition, self.place, tuple(modifiers)))

    def import_file(self, name: Value) -> None:
        place = self.place
        if type(name) is Unset:
            name = self.unset(name)
        if not is_string(name) and type(name) is not Unknown:
            raise self.error(f"import needs a file name, not {describe(name)}")
        if type(name) is Unknown or "\0" in name:
            self.skip_import("an import whose name isn't known", may_deny=True)
            return
        self.spend(100)
        path = imports.locate(name, self.folders[-1])
        if path is None:
            if imports.on_mac():
                raise self.error(f"can't import {name}: no such file; give its full path", "import")
            is_base = imports.is_base_profile(name)
            if not is_base:
                message = f"{name} isn't on this machine, so its rules are unknown; check the path"
                self.findings.append(finding(place, "warning", "import", message))
            self.skip_import(os.path.basename(name), may_deny=not is_base)
            return
        if len(self.folders) > MAX_IMPORT_DEPTH or len(self.imported) >= MAX_IMPORTS:
            limits = f"{MAX_IMPORTS} imports, {MAX_IMPORT_DEPTH} deep"
            raise self.error(f"over the limit of {limits}; does a file import itself?", "limit")
        self.imported.append(path)
        text = imports.load(path, name, place)
        self.allow_for(text)
        self.spend(len(text) // 10)
        self.folders.append(os.path.dirname(path))
        noted = len(self.findings)
        is_profile = path.endswith((".sb", ".sbpl"))
        try:
            for form in read(text, self.findings, os.path.basename(name), place):
                if not isinstance(form, list):
                    raise ProfileError(f"can't import {name}: it is not a profile", place, "import")
                self.run(form)
        except ProfileError as error:
            if is_profile:
                raise
            # The file could be anything, a secret too, so no message may quote it.
            message = f"can't import {name}: it is not a valid profile; name it *.sb to see why"
            code = "limit" if error.code == "limit" else "import"
            raise ProfileError(message, place, code) from None
        finally:
            if not is_profile:
                del self.findings[noted:]
        self.folders.pop()

    def skip_import(self, name: str, may_deny: bool) -> None:
        self.unread[name] = may_deny
        self.add_unseen_rules(name, may_deny)


def _version(machine: Evaluator, number: int) -> None:
    if number not in (1, 2, 3):
        raise machine.error(f"there is no version {number}; write (version 1)", "version")
    machine.has_version = True


def _param(machine: Evaluator, name: str) -> Value:
    if name in machine.params:
        return spliced(machine.params[name], name)
    return Unset(name, machine.place)


def _defined(machine: Evaluator, form: list[Value], scope: Scope) -> Task:
    name = yield form[1], scope
    if type(name) is not Symbol:
        raise machine.error("write (defined? 'NAME)", "syntax")
    if machine.owner(name, scope):
        return True
    return Unknown(f"whether {name} is defined") if machine.unread else False


def _with(machine: Evaluator, form: list[Value], scope: Scope) -> Modifier:
    name = form[1]
    if type(name) is not Symbol:
        raise machine.error("write (with MODIFIER), as in (with no-log)", "syntax")
    if name not in vocabulary.MODIFIERS and not machine.owner(name, scope):
        machine.spend(100)
        fix = vocabulary.suggestion(name, vocabulary.MODIFIERS, "check its spelling")
        message = f"unknown modifier {name[:80]}; {fix}"
        machine.findings.append(finding(machine.place, "warning", "unknown-modifier", message))
    return Modifier(str(name))


def _surround(machine: Evaluator, form: list[Value], scope: Scope) -> Task:
    value = yield machine.compound(form[1], scope, True) if _is_call(form[1]) else (form[1], scope)
    before = len(machine.surroundings)
    machine.surroundings += value if isinstance(value, list) else [value]
    machine.spend(len(machine.surroundings))
    yield machine.sequence(form[2:], scope)
    del machine.surroundings[before:]


def _is_call(form: Value) -> bool:
    return isinstance(form, list) and bool(form)


def _ioctl_number(machine: Evaluator, group: str, number: int) -> int:
    return 256 * ord(group[:1] or "\0") + number


_OPERATIONS = {
    **{name: Operation(name) for name in vocabulary.OPERATIONS},
    **{alias: Operation(name) for alias, name in vocabulary.OPERATION_ALIASES.items()},
}
_IGNORED = ("debug", "disable-callouts", "disable-full-symbolication", "trace")
_GLOBALS: dict[str, Value] = {
    **SYNTAX,
    **LIBRARY,
    **FILTERS,
    **_OPERATIONS,
    **{name: Syntax(f"({name} …)", 0, lambda *call: None) for name in _IGNORED},
    **{
        name: Syntax(f"({name} {what} RULE…)", 1, _surround)
        for name, what in (
            ("with-filter", "FILTER"),
            ("with-modifier", "MODIFIER"),
            ("with-operations", "LIST"),
        )
    },
    "*platform-version*": Unknown("the version of macOS"),
    "_IO": Builtin("_IO", "sn", _ioctl_number),
    "allow": Builtin("allow", "|x*", lambda m, *values: m.add_rule(True, values), "rule"),
    # The rules inside it govern messages on a connection, not the operation that opens it.
    "apply-message-filter": Syntax("", 0, lambda *call: Modifier("apply-message-filter")),
    "defined?": Syntax("(defined? 'NAME)", 1, _defined),
    "deny": Builtin("deny", "|x*", lambda m, *values: m.add_rule(False, values), "rule"),
    "getenv": Builtin("getenv", "s", _param),
    "import": Builtin("import", "x", Evaluator.import_file),
    "load": Builtin("load", "x", Evaluator.import_file),
    "param": Builtin("param", "s", _param),
    "sbpl-filter?": Builtin("sbpl-filter?", "b", lambda m, value: type(value) is Filter),
    "version": Builtin("version", "n", _version),
    "with": Syntax("(with MODIFIER)", 1, _with),
}
