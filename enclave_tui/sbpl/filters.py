"""The functions that build filters: (subpath …), (remote …), (require-all …) and the rest."""

from collections.abc import Callable

from enclave_tui.sbpl import vocabulary
from enclave_tui.sbpl.model import Filter, combine, finding
from enclave_tui.sbpl.scheme import Machine
from enclave_tui.sbpl.values import (
    Builtin,
    Spliced,
    Symbol,
    Unknown,
    Unset,
    Value,
    describe,
    is_string,
)

MAX_FILTER_DEPTH = 50


def opaque(machine: Machine, what: str) -> Filter:
    return Filter("opaque", machine.place, what)


def join(machine: Machine, kind: str, parts: list[Filter]) -> Filter:
    # Charging every use of a filter keeps (require-any f f) from doubling for free.
    machine.spend(sum(part.size for part in parts))
    joined = combine(kind, parts, machine.place)
    if joined.depth > MAX_FILTER_DEPTH:
        raise machine.error(f"filters nest at most {MAX_FILTER_DEPTH} deep", "limit")
    return joined


def as_filter(machine: Machine, value: Value, user: str) -> Filter:
    if type(value) is Unknown:
        return opaque(machine, value.source)
    if type(value) is not Filter:
        hint = '; write (literal "…") or (subpath "…")' if is_string(value) else ""
        raise machine.error(f"{user} needs a filter here, not {describe(value)}{hint}")
    return value


def _text(machine: Machine, value: Value, user: str) -> str | Filter:
    """Returns a string argument, or an opaque filter when its value isn't known."""
    if type(value) is Unset:
        value = machine.unset(value)
    if type(value) is Unknown:
        return opaque(machine, value.source)
    if not is_string(value):
        raise machine.error(f"{user} needs a string, not {describe(value)}")
    machine.spend(memory=len(value))
    return opaque(machine, "an unset parameter") if "\0" in value else value


def _any_of(name: str, build: Callable[[Machine, Value], Filter], role: str = "") -> Builtin:
    return Builtin(name, "x|x*", lambda m, *args: join(m, "any", [build(m, a) for a in args]), role)


def _comparison(name: str, kind: str, subject: str) -> Builtin:
    def build(machine: Machine, value: Value) -> Filter:
        if type(value) is Unset:
            value = machine.unset(value)
        if kind == "regex" and type(value) is Spliced:
            message = (
                f"{value.parameter} goes into this regex as it is, so a . + ( or [ in its value "
                f'changes the pattern; write (regex-quote (param "{value.parameter}"))'
            )
            machine.findings.append(finding(machine.place, "warning", "regex-parameter", message))
        text = _text(machine, value, name)
        if isinstance(text, Filter):
            return text
        if kind == "subpath":
            if not text:
                raise machine.error("subpath needs a path, not an empty string")
            text = text.rstrip("/") or "/"
        return Filter(kind, machine.place, str(text), subject)

    return _any_of(name, build)


def _ancestors(machine: Machine, *values: Value) -> Filter:
    parts = []
    for value in values:
        path = _text(machine, value, "path-ancestors")
        if isinstance(path, Filter):
            parts.append(path)
            continue
        path = path.rstrip("/")
        while "/" in path:
            path = path.rpartition("/")[0]
            machine.spend(1, len(path))
            parts.append(Filter("literal", machine.place, path or "/"))
    return join(machine, "any", parts)


def _address(side: str) -> Callable[..., Filter]:
    def build(machine: Machine, protocol: Value, *rest: Value) -> Filter:
        if type(protocol) is Symbol and protocol in ("unix", "unix-socket"):
            socket = Filter("address", machine.place, "unix", side)
            paths = [as_filter(machine, value, side) for value in rest]
            return join(machine, "all", [socket, join(machine, "any", paths)]) if paths else socket
        if type(protocol) is not Symbol or protocol not in vocabulary.PROTOCOLS:
            raise machine.error(
                f"{side} takes ip, tcp, udp or unix-socket, not {describe(protocol)}"
            )
        return join(machine, "any", [one(machine, protocol, value) for value in rest or ["*:*"]])

    def one(machine: Machine, protocol: str, value: Value) -> Filter:
        address = _text(machine, value, side)
        if isinstance(address, Filter):
            return address
        host, _, port = address.rpartition(":")
        if host not in ("*", "localhost"):
            example = f"localhost:{port if host else 'PORT'}"
            raise machine.error(
                f'Seatbelt takes only * or localhost as the host; write "{example}"'
            )
        if port != "*":
            if not (port.isdecimal() and len(port) <= 5 and int(port) < 65536):
                raise machine.error("the port must be * or a number up to 65535")
            port = str(int(port))
        return Filter("address", machine.place, f"{protocol} {host}:{port}", side)

    return build


def _word(name: str) -> Builtin:
    def build(machine: Machine, value: Value) -> Filter:
        if isinstance(value, str | int):
            return Filter("word", machine.place, str(value), name)
        return opaque(machine, f"({name} …)")

    return _any_of(name, build, "words")


def opaque_builtin(name: str) -> Builtin:
    def build(machine: Machine, *values: Value) -> Filter:
        shown = [f'"{v[:80]}"' if is_string(v) else describe(v) for v in values[:3]]
        return opaque(machine, f"({' '.join([name, *shown])})")

    return Builtin(name, "|x*", build, "words")


def _require(kind: str, signature: str) -> Builtin:
    name = f"require-{kind}"

    def build(machine: Machine, *values: Value) -> Filter:
        return join(machine, kind, [as_filter(machine, value, name) for value in values])

    return Builtin(name, signature, build, "rule")


FILTERS = {
    builtin.name: builtin
    for builtin in (
        *(_comparison(name, kind, "path") for name, kind in vocabulary.PATH_FILTERS.items()),
        *(
            _comparison(subject + suffix, suffix[1:] or "literal", subject)
            for subject in vocabulary.NAME_FILTERS
            for suffix in ("", "-prefix", "-regex")
        ),
        *map(_word, vocabulary.WORD_FILTERS),
        *map(opaque_builtin, vocabulary.OPAQUE_FILTERS),
        Builtin("path-ancestors", "x|x*", _ancestors),
        *(Builtin(name, "x|x*", _address("local"), "words") for name in ("local", "from")),
        *(Builtin(name, "x|x*", _address("remote"), "words") for name in ("remote", "to")),
        _require("all", "|x*"),
        _require("any", "|x*"),
        _require("not", "x"),
    )
}
