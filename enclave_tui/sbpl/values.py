"""Scheme values, beside Python's own bool, int, str and list."""

from __future__ import annotations

from collections.abc import Callable

from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.sbpl.model import Filter, Place

Value = Any


class Symbol(str):
    place: Place | None = None


class Char(str):
    pass


class Form(list[Value]):
    """A list as written in the source."""

    __slots__ = ("place",)
    place: Place


class Spliced(str):
    """A string that holds a parameter's value as it came, not quoted for a regex."""

    parameter: str


class Unset(NamedTuple):
    """The #f of an unset parameter, which keeps its name for the error."""

    name: str
    place: Place


class Unknown(NamedTuple):
    """A value that only a Mac could give."""

    source: str


class Operation(NamedTuple):
    name: str


class Modifier(NamedTuple):
    name: str


class Scope:
    __slots__ = ("names", "parent")

    def __init__(self, names: dict[str, Value], parent: Scope | None = None) -> None:
        self.names = names
        self.parent = parent


class Lambda(NamedTuple):
    parameters: list[str]
    rest: str | None
    body: list[Value]
    scope: Scope


class Macro(NamedTuple):
    expand: Value
    whole_form: bool  # (macro …) gets the form itself; (define-macro …) gets its arguments


class Builtin(NamedTuple):
    """A function in Python. One that calls back into Scheme is a generator.

    `signature` has a letter for each argument (see scheme.TYPES). Those after `|` are optional,
    and `*` repeats the last.
    """

    name: str
    signature: str
    function: Callable[..., Value]
    role: str = ""  # "rule" takes operations and filters; "words" takes bare words


# An improper list, such as (a . b), is [a, DOT, b].
DOT = Symbol(".")


def spliced(text: str, parameter: str) -> Spliced:
    result = Spliced(text)
    result.parameter = parameter
    return result


def is_string(value: Value) -> bool:
    return type(value) is str or type(value) is Spliced


def is_true(value: Value) -> bool:
    return value is not False and type(value) is not Unset


def describe(value: Value) -> str:
    if isinstance(value, list):
        return "a list"
    if isinstance(value, bool):
        return "#t" if value else "#f"
    if is_string(value):
        return f'the string "{value[:60]}"'
    if type(value) in (Symbol, int):
        return str(value)[:60]
    if type(value) in (Builtin, Operation):
        return f"the {'function' if type(value) is Builtin else 'operation'} {value.name}"
    kinds: dict[type, str] = {
        Char: "a character",
        Filter: "a filter",
        Lambda: "a function",
        Modifier: "a modifier",
        Unset: "#f",
    }
    return kinds.get(type(value), "no value")
