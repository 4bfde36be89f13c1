"""A small Scheme with bounded steps, depth and memory.

Evaluation runs on a stack of generators, not on Python's stack. A generator yields `(form, scope)`
or another generator to get its value, and returns a `Tail` to be replaced by that form.
"""

from collections.abc import Callable, Generator
from types import GeneratorType

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.sbpl.interruption import stop_if_outdated
from enclave_tui.sbpl.model import Finding, Place, ProfileError
from enclave_tui.sbpl.values import (
    DOT,
    Builtin,
    Char,
    Form,
    Lambda,
    Macro,
    Scope,
    Symbol,
    Unknown,
    Unset,
    Value,
    describe,
    is_string,
)

# A profile gets one more step for each character, so that a short loop is stopped at once.
BASE_STEPS = 250_000
MAX_STEPS = 500_000
MAX_DEPTH = 5_000
MAX_STRING = 65_536
MAX_MEMORY = 10_000_000  # characters and list items, over the whole evaluation

Task = Generator[Value, Value, Value]

# The letters of a Builtin's signature. Beside these, `b` is anything, with an unset parameter as
# plain #f, and `x` is anything as it is.
TYPES: dict[str, tuple[str, Callable[[Value], bool]]] = {
    "c": ("a character", lambda value: type(value) is Char),
    "f": ("a function", lambda value: type(value) in (Builtin, Lambda)),
    "l": ("a list", lambda value: isinstance(value, list)),
    "n": ("a number", lambda value: type(value) is int),
    "p": ("a list that isn't empty", lambda value: isinstance(value, list) and bool(value)),
    "s": ("a string", is_string),
    "y": ("a symbol", lambda value: type(value) is Symbol),
}


class Tail(NamedTuple):
    form: Value
    scope: Scope


class Syntax(NamedTuple):
    """A special form, with how it is written and how many arguments it needs at least."""

    usage: str
    least: int
    run: Callable[..., Value]


class Machine:
    """The interpreter. A subclass says what becomes of names and values that it can't know."""

    def __init__(self) -> None:
        self.globals = Scope({})
        self.place = Place(1, 1)
        self.steps = 0
        self.step_limit = BASE_STEPS
        self.memory = 0
        self.findings: list[Finding] = []
        # The unknown conditions that the current form runs under.
        self.doubts: list[Unknown] = []

    def unbound(self, name: Symbol, role: str) -> Value:
        """Returns the value of an unbound name. `role` says where the name stands."""
        raise NotImplementedError

    def unset(self, value: Unset) -> str:
        """Returns the string to use for an unset parameter."""
        raise NotImplementedError

    def call_unknown(self, function: Unknown) -> None:
        raise NotImplementedError

    def error(self, message: str, code: str = "invalid") -> ProfileError:
        return ProfileError(message, self.place, code)

    def allow_for(self, source: str) -> None:
        self.step_limit = min(self.step_limit + len(source), MAX_STEPS)

    def spend(self, steps: int = 0, memory: int = 0) -> None:
        self.steps += steps
        self.memory += memory
        if self.steps > self.step_limit:
            message = f"still running after {self.step_limit:,} steps; look for a loop"
            raise self.error(message, "limit")
        if self.memory > MAX_MEMORY:
            message = f"builds over {MAX_MEMORY:,} characters and list items; look for a loop"
            raise self.error(message, "limit")

    def reserve_string(self, length: int) -> None:
        if length > MAX_STRING:
            raise self.error(f"a string holds at most {MAX_STRING:,} characters", "limit")

    def owner(self, name: str, scope: Scope) -> Scope | None:
        current: Scope | None = scope
        while current and name not in current.names:
            current = current.parent
            self.steps += 1
        return current

    def lookup(self, name: Symbol, scope: Scope, role: str = "value") -> Value:
        owner = self.owner(name, scope)
        return owner.names[name] if owner else self.unbound(name, role)

    def run(self, form: Value) -> Value:
        stack: list[Task] = []
        request: Value = (form, self.globals)
        while True:
            value = None
            if type(request) is GeneratorType:
                stack.append(request)
            elif isinstance(request[0], list) and request[0]:
                stack.append(self.compound(*request))
            else:
                value = self.lookup(*request) if type(request[0]) is Symbol else request[0]
            if len(stack) > MAX_DEPTH:
                message = f"calls nest over {MAX_DEPTH:,} deep; look for endless recursion"
                raise self.error(message, "limit")
            while True:
                if not stack:
                    return value
                try:
                    request = stack[-1].send(value)
                    break
                except StopIteration as done:
                    stack.pop()
                    value = done.value
                    if type(value) is Tail:
                        request = value
                        break

    def compound(self, form: list[Value], scope: Scope, in_rule: bool = False) -> Task:
        place = self.place = form.place if type(form) is Form else self.place
        self.spend(len(form))
        stop_if_outdated()
        head = form[0]
        if type(head) is Symbol:
            function = self.lookup(head, scope, "filter" if in_rule else "function")
        else:
            function = yield head, scope
        if type(function) is Syntax:
            if len(form) <= function.least:
                raise self.error(f"write {function.usage}", "syntax")
            result = function.run(self, form, scope)
            return (yield from result) if type(result) is GeneratorType else result
        if type(function) is Macro:
            operands = [form] if function.whole_form else form[1:]
            return Tail((yield self.apply(function.expand, operands)), scope)

        role = function.role if type(function) is Builtin else ""
        arguments = []
        for item in form[1:]:
            if type(item) is Symbol:
                item = self.lookup(item, scope, role or "value")
            elif isinstance(item, list) and item:
                item = yield self.compound(item, scope, role == "rule")
            arguments.append(item)
        self.place = place
        return (yield from self.apply(function, arguments))

    def sequence(self, body: list[Value], scope: Scope) -> Task:
        self.spend(len(body))
        for form in body[:-1]:
            yield form, scope
        return Tail(body[-1], scope) if body else None

    def apply(self, function: Value, arguments: list[Value]) -> Task:
        if type(function) is Builtin:
            unknown = self.check_arguments(function, arguments)
            if unknown:
                if "f" in function.signature:
                    self.call_unknown(unknown)
                return unknown
            result = function.function(self, *arguments)
            if type(result) is GeneratorType:
                return (yield from result)
            if isinstance(result, str | list):
                self.spend(memory=len(result))
            elif type(result) is int and result.bit_length() > 64:
                raise self.error("a number holds at most 64 bits", "limit")
            return result
        if type(function) is Lambda:
            count = len(function.parameters)
            if len(arguments) < count or (len(arguments) > count and function.rest is None):
                wanted = " ".join(function.parameters)
                raise self.error(f"this function takes ({wanted}), not {len(arguments)} arguments")
            names = dict(zip(function.parameters, arguments, strict=False))
            if function.rest is not None:
                names[function.rest] = arguments[count:]
            return (yield from self.sequence(function.body, Scope(names, function.scope)))
        if type(function) is Unknown:
            self.call_unknown(function)
            return function
        raise self.error(f"{describe(function)} is not a function; remove the ( ) around it")

    def check_arguments(self, builtin: Builtin, arguments: list[Value]) -> Unknown | None:
        """Checks arguments against the signature. Returns one that makes the result unknown."""
        required, _, optional = builtin.signature.partition("|")
        letters = required + optional.rstrip("*")
        if len(arguments) < len(required):
            raise self.error(f"too few arguments for {builtin.name}")
        if len(arguments) > len(letters) and "*" not in optional:
            raise self.error(f"too many arguments for {builtin.name}")
        unknown = None
        for index, value in enumerate(arguments):
            letter = letters[min(index, len(letters) - 1)]
            if letter == "x":
                continue
            if type(value) is Unknown:
                unknown = value
            elif type(value) is Unset and letter in "bs":
                arguments[index] = self.unset(value) if letter == "s" else False
            elif letter != "b" and not TYPES[letter][1](value):
                raise self.error(f"{builtin.name} needs {TYPES[letter][0]}, not {describe(value)}")
            elif isinstance(value, str):
                self.spend(len(value) // 256)
        return unknown

    def make_lambda(self, parameters: Value, body: list[Value], scope: Scope) -> Lambda:
        names = parameters if isinstance(parameters, list) else [DOT, parameters]
        self.spend(len(names))
        if any(type(name) is not Symbol for name in names):
            raise self.error("a function's parameters must be names", "syntax")
        if len(names) >= 2 and names[-2] is DOT:
            return Lambda(names[:-2], names[-1], body, scope)
        return Lambda(names, None, body, scope)
