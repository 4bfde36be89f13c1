"""Scheme's standard functions, as far as profiles use them."""

import operator
from collections.abc import Callable

from enclave_tui.sbpl.scheme import Machine, Tail, Task
from enclave_tui.sbpl.values import (
    DOT,
    Builtin,
    Char,
    Lambda,
    Spliced,
    Symbol,
    Unknown,
    Unset,
    Value,
    is_string,
    is_true,
    spliced,
)

REGEX_SPECIALS = ".^$*+?()[]{}|\\"


def equal(machine: Machine, first: Value, second: Value) -> bool | Unknown:
    pairs = [(first, second)]
    while pairs:
        machine.spend(1)
        a, b = (False if type(value) is Unset else value for value in pairs.pop())
        if type(a) is Unknown or type(b) is Unknown:
            return a if type(a) is Unknown else b
        if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            machine.spend(len(a))
            pairs += zip(a, b, strict=True)
        elif is_string(a) and is_string(b):
            if a != b:
                return False
        elif a is not b and not (type(a) is type(b) and isinstance(a, str | int) and a == b):
            return False
    return True


def _string_append(machine: Machine, *parts: str) -> str:
    machine.reserve_string(sum(map(len, parts)))
    text = "".join(parts)
    return next((spliced(text, each.parameter) for each in parts if type(each) is Spliced), text)


def _substring(machine: Machine, text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if not 0 <= start <= end <= len(text):
        raise machine.error(f"{start} to {end} is outside a string of {len(text)} characters")
    return spliced(text[start:end], text.parameter) if type(text) is Spliced else text[start:end]


def _regex_quote(machine: Machine, text: str) -> str:
    quoted = text.translate({ord(special): "\\" + special for special in REGEX_SPECIALS})
    machine.reserve_string(len(quoted))
    return quoted


def _string(machine: Machine, *characters: Value) -> str:
    machine.spend(len(characters))
    if any(type(character) is not Char for character in characters):
        raise machine.error("a string is made of characters, such as #\\a")
    return str(_string_append(machine, *characters))


def _characters(machine: Machine, text: str) -> list[Char]:
    machine.spend(len(text))
    return [Char(character) for character in text]


def _to_number(machine: Machine, text: str) -> Value:
    if type(text) is Spliced and "\0" in text:
        return Unknown(f"the parameter {text.parameter}")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 20 else False


def _cdr(machine: Machine, items: list[Value]) -> Value:
    return items[2] if len(items) == 3 and items[1] is DOT else items[1:]


def _item(machine: Machine, items: list[Value], index: int) -> Value:
    if not 0 <= index < len(items):
        raise machine.error(f"a list of {len(items)} has no item {index}")
    return items[index]


def _first_list(machine: Machine, items: list[Value]) -> list[Value]:
    if not (isinstance(items[0], list) and items[0]):
        raise machine.error("the first item must be a list that isn't empty")
    return items[0]


def _cons(machine: Machine, head: Value, tail: Value) -> Value:
    if type(tail) is Unknown:
        return tail
    return [head, *tail] if isinstance(tail, list) else [head, DOT, tail]


def _append(machine: Machine, *lists: list[Value]) -> list[Value]:
    machine.spend(memory=sum(map(len, lists)))
    return [item for items in lists for item in items]


def _member(machine: Machine, wanted: Value, items: list[Value]) -> Value:
    for index, item in enumerate(items):
        if found := equal(machine, wanted, item):
            return items[index:] if found is True else found
    return False


def _assoc(machine: Machine, wanted: Value, pairs: list[Value]) -> Value:
    machine.spend(len(pairs))
    for pair in pairs:
        if isinstance(pair, list) and pair and (found := equal(machine, wanted, pair[0])):
            return pair if found is True else found
    return False


def _map(machine: Machine, function: Value, *lists: list[Value]) -> Task:
    results = []
    for arguments in zip(*lists, strict=False):
        machine.spend(len(arguments))
        results.append((yield machine.apply(function, list(arguments))))
    return results


def _filter(machine: Machine, function: Value, items: list[Value]) -> Task:
    tests = yield _map(machine, function, items)
    kept = [item for item, test in zip(items, tests, strict=True) if is_true(test)]
    return next((test for test in tests if type(test) is Unknown), kept)


def _apply(machine: Machine, function: Value, *arguments: Value) -> Task:
    *first, last = arguments
    if type(last) is Unknown:
        function, last = last, []
    if not isinstance(last, list):
        raise machine.error("the last argument of apply must be a list")
    machine.spend(len(last))
    return (yield machine.apply(function, first + last))


def _eval(machine: Machine, form: Value, *_environment: Value) -> Task:
    if type(form) is Unknown:
        machine.call_unknown(form)
    yield from ()
    return Tail(form, machine.globals)


def _raise(machine: Machine, *parts: Value) -> None:
    # Under an unknown condition, a Mac may never get here.
    if not machine.doubts:
        said = " ".join(part[:200] for part in parts[:5] if isinstance(part, str))
        raise machine.error(f"the profile stops with: {said}")


def _arithmetic(step: Callable[[int, int], int], start: int) -> Callable[..., int]:
    def calculate(machine: Machine, *numbers: int) -> int:
        total, *rest = numbers if len(numbers) > 1 else (start, *numbers)
        for number in rest:
            try:
                total = step(total, number)
            except ZeroDivisionError:
                raise machine.error("division by zero") from None
            if total.bit_length() > 64:
                raise machine.error("a number holds at most 64 bits", "limit")
        return total

    return calculate


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _ordered(compare: Callable[[Value, Value], bool]) -> Callable[..., bool]:
    return lambda machine, *values: all(map(compare, values, values[1:]))


_COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}

_FUNCTIONS: list[tuple[str, str, Callable[..., Value]]] = [
    ("+", "|n*", _arithmetic(operator.add, 0)),
    ("-", "n|n*", _arithmetic(operator.sub, 0)),
    ("*", "|n*", _arithmetic(operator.mul, 1)),
    ("quotient", "nn", _arithmetic(_quotient, 0)),
    ("remainder", "nn", _arithmetic(lambda a, b: a - b * _quotient(a, b), 0)),
    ("modulo", "nn", _arithmetic(operator.mod, 0)),
    ("logior", "|n*", _arithmetic(operator.or_, 0)),
    ("min", "n|n*", lambda m, *numbers: min(numbers)),
    ("max", "n|n*", lambda m, *numbers: max(numbers)),
    ("zero?", "n", lambda m, number: number == 0),
    *((sign, "n|n*", _ordered(compare)) for sign, compare in _COMPARISONS.items()),
    *((f"string{sign}?", "s|s*", _ordered(compare)) for sign, compare in _COMPARISONS.items()),
    *((f"char{sign}?", "c|c*", _ordered(compare)) for sign, compare in _COMPARISONS.items()),
    *((name, "bb", equal) for name in ("eq?", "eqv?", "equal?")),
    ("not", "b", lambda m, value: value is False),
    ("boolean?", "b", lambda m, value: type(value) is bool),
    ("char?", "b", lambda m, value: type(value) is Char),
    ("integer?", "b", lambda m, value: type(value) is int),
    ("list?", "b", lambda m, value: isinstance(value, list)),
    ("null?", "b", lambda m, value: isinstance(value, list) and not value),
    ("number?", "b", lambda m, value: type(value) is int),
    ("pair?", "b", lambda m, value: isinstance(value, list) and bool(value)),
    ("procedure?", "b", lambda m, value: type(value) in (Builtin, Lambda)),
    ("string?", "b", lambda m, value: is_string(value)),
    ("symbol?", "b", lambda m, value: type(value) is Symbol),
    ("char->integer", "c", lambda m, character: ord(character)),
    ("list->string", "l", lambda m, items: _string(m, *items)),
    ("number->string", "n", lambda m, number: str(number)),
    ("regex-quote", "s", _regex_quote),
    ("string", "|c*", _string),
    ("string->list", "s", _characters),
    ("string->number", "s", _to_number),
    ("string->symbol", "s", lambda m, text: Symbol(text)),
    ("string-append", "|s*", _string_append),
    ("string-ci=?", "ss", lambda m, a, b: a.lower() == b.lower()),
    ("string-copy", "s", lambda m, text: text),
    ("string-length", "s", lambda m, text: len(text)),
    ("string-ref", "sn", lambda m, text, index: Char(_substring(m, text, index, index + 1))),
    ("substring", "sn|n", _substring),
    ("symbol->string", "y", lambda m, symbol: str(symbol)),
    ("append", "|l*", _append),
    ("caar", "p", lambda m, items: _first_list(m, items)[0]),
    ("cdar", "p", lambda m, items: _cdr(m, _first_list(m, items))),
    ("cadr", "p", lambda m, items: _item(m, items, 1)),
    ("caddr", "p", lambda m, items: _item(m, items, 2)),
    ("car", "p", lambda m, items: items[0]),
    ("cddr", "p", lambda m, items: items[2:]),
    ("cdr", "p", _cdr),
    ("cons", "xx", _cons),
    ("length", "l", lambda m, items: len(items)),
    ("list", "|x*", lambda m, *items: list(items)),
    ("list-ref", "ln", _item),
    ("list-tail", "ln", lambda m, items, count: items[count:]),
    ("reverse", "l", lambda m, items: items[::-1]),
    *((name, "bl", _member) for name in ("member", "memq", "memv")),
    *((name, "bl", _assoc) for name in ("assoc", "assq", "assv")),
    ("apply", "fx|x*", _apply),
    ("eval", "x|x", _eval),
    ("filter", "fl", _filter),
    ("for-each", "fl|l*", _map),
    ("map", "fl|l*", _map),
    ("error", "|x*", _raise),
    *((name, "|x*", lambda m, *shown: None) for name in ("display", "newline", "write")),
]
LIBRARY = {name: Builtin(name, signature, function) for name, signature, function in _FUNCTIONS}
