"""Scheme's special forms."""

from functools import partial

from enclave_tui.sbpl.library import equal
from enclave_tui.sbpl.scheme import Machine, Syntax, Task
from enclave_tui.sbpl.values import Macro, Scope, Symbol, Unknown, Value, is_true

Items = list[Value]


def _is(value: Value, name: str) -> bool:
    return type(value) is Symbol and value == name


def _branch(machine: Machine, test: Value, then: Items, otherwise: Items, scope: Scope) -> Task:
    if type(test) is not Unknown:
        return (yield from machine.sequence(then if is_true(test) else otherwise, scope))
    # Either may run on a Mac, so both do here, and their rules only may apply.
    machine.doubts.append(test)
    yield machine.sequence(then, scope)
    yield machine.sequence(otherwise, scope)
    machine.doubts.pop()
    return test


def _if(machine: Machine, form: Items, scope: Scope) -> Task:
    return (yield from _branch(machine, (yield form[1], scope), form[2:3], form[3:4], scope))


def _when(machine: Machine, form: Items, scope: Scope) -> Task:
    return (yield from _branch(machine, (yield form[1], scope), form[2:], [], scope))


def _unless(machine: Machine, form: Items, scope: Scope) -> Task:
    return (yield from _branch(machine, (yield form[1], scope), [], form[2:], scope))


def _clauses(machine: Machine, clauses: Items) -> Items:
    if not all(isinstance(clause, list) and clause for clause in clauses):
        raise machine.error("write each clause as (TEST BODY…)", "syntax")
    return clauses


def _cond(machine: Machine, form: Items, scope: Scope) -> Task:
    for index, (condition, *body) in enumerate(_clauses(machine, form[1:]), 2):
        test = True if _is(condition, "else") else (yield condition, scope)
        if not is_true(test):
            continue
        if len(body) == 2 and _is(body[0], "=>"):
            body = [[body[1], [SYNTAX["quote"], test]]]
        rest = [[form[0], *form[index:]]]
        return (yield from _branch(machine, test, body or [[SYNTAX["quote"], test]], rest, scope))
    return None


def _case(machine: Machine, form: Items, scope: Scope) -> Task:
    key = yield form[1], scope
    for choices, *body in _clauses(machine, form[2:]):
        if type(key) is Unknown:
            yield _branch(machine, key, body, [], scope)
        elif not isinstance(choices, list) or any(equal(machine, key, each) for each in choices):
            return (yield from machine.sequence(body, scope))
    return key if type(key) is Unknown else None


def _short_circuit(machine: Machine, form: Items, scope: Scope, stop_at: bool) -> Task:
    for index, item in enumerate(form[1:-1], 2):
        value = yield item, scope
        if type(value) is Unknown:
            return (yield from _branch(machine, value, [[form[0], *form[index:]]], [], scope))
        if is_true(value) == stop_at:
            return value
    return (yield from machine.sequence(form[1:][-1:] or [not stop_at], scope))


def _define(machine: Machine, form: Items, scope: Scope, whole_form: bool | None = None) -> Task:
    """Define a value, or with `whole_form` a macro."""
    name = form[1]
    value: Value
    if isinstance(name, list) and name:
        name, value = name[0], machine.make_lambda(name[1:], form[2:], scope)
    else:
        value = yield machine.sequence(form[2:3], scope)
    if type(name) is not Symbol:
        raise machine.error(f"write ({form[0]} NAME VALUE)", "syntax")
    if machine.doubts:
        value = machine.doubts[-1]
    elif whole_form is not None:
        value = Macro(value, whole_form)
    scope.names[name] = value


def _set(machine: Machine, form: Items, scope: Scope) -> Task:
    value = yield form[2], scope
    owner = machine.owner(form[1], scope) if type(form[1]) is Symbol else None
    if owner is None:
        raise machine.error("set! changes a name that exists; use define for a new one")
    owner.names[form[1]] = machine.doubts[-1] if machine.doubts else value


def _bindings(machine: Machine, bindings: Value) -> Items:
    if not isinstance(bindings, list) or not all(
        isinstance(each, list) and len(each) >= 2 and type(each[0]) is Symbol for each in bindings
    ):
        raise machine.error("write the bindings as ((NAME VALUE) …)", "syntax")
    machine.spend(len(bindings))
    return bindings


def _let(machine: Machine, form: Items, scope: Scope) -> Task:
    named = type(form[1]) is Symbol and len(form) > 2
    written, *body = form[2:] if named else form[1:]
    bindings = _bindings(machine, written)
    values = []
    for binding in bindings:
        values.append((yield binding[1], scope))
    inner = Scope({}, scope) if named else scope
    function = machine.make_lambda([binding[0] for binding in bindings], body, inner)
    if named:
        inner.names[form[1]] = function
    return (yield from machine.apply(function, values))


def _let_star(machine: Machine, form: Items, scope: Scope) -> Task:
    for name, value, *_ in _bindings(machine, form[1]):
        scope = Scope({name: (yield value, scope)}, scope)
    return (yield from machine.sequence(form[2:], Scope({}, scope)))


def _letrec(machine: Machine, form: Items, scope: Scope) -> Task:
    scope = Scope({}, scope)
    for name, value, *_ in _bindings(machine, form[1]):
        scope.names[name] = yield value, scope
    return (yield from machine.sequence(form[2:], scope))


def _do(machine: Machine, form: Items, scope: Scope) -> Task:
    bindings = _bindings(machine, form[1])
    test, *result = _clauses(machine, [form[2]])[0]
    loop = Symbol("do loop")
    again = [loop, *(each[2] if len(each) > 2 else each[0] for each in bindings)]
    begin = SYNTAX["begin"]
    body = [SYNTAX["if"], test, [begin, *result], [begin, *form[3:], again]]
    return _let(machine, [form[0], loop, bindings, body], scope)


def _fill(machine: Machine, template: Value, scope: Scope, level: int) -> Task:
    """Fill in a quasiquoted template."""
    if not isinstance(template, list):
        return template
    machine.spend(len(template))
    head = template[0] if len(template) == 2 else None
    if _is(head, "quasiquote"):
        level += 1
    elif _is(head, "unquote") or _is(head, "unquote-splicing"):
        if level == 1:
            return (yield template[1], scope)
        level -= 1
    filled = []
    for item in template:
        value = yield _fill(machine, item, scope, level)
        if level == 1 and isinstance(item, list) and item and _is(item[0], "unquote-splicing"):
            if not isinstance(value, list):
                raise machine.error(",@ needs a list; use , for a single value")
            machine.spend(memory=len(value))
            filled += value
        else:
            filled.append(value)
    return filled


SYNTAX = {
    name: Syntax(f"({name} {usage})", least, run)
    for name, usage, least, run in (
        ("and", "TEST…", 0, lambda m, form, scope: _short_circuit(m, form, scope, False)),
        ("begin", "BODY…", 0, lambda m, form, scope: m.sequence(form[1:], scope)),
        ("case", "KEY ((VALUE…) BODY…)…", 1, _case),
        ("cond", "(TEST BODY…)…", 0, _cond),
        ("define", "NAME VALUE", 1, _define),
        ("define-macro", "(NAME ARGUMENT…) BODY…", 2, partial(_define, whole_form=False)),
        ("do", "((NAME START STEP)…) (TEST RESULT…) BODY…", 2, _do),
        ("if", "TEST THEN ELSE", 2, _if),
        ("lambda", "(NAME…) BODY…", 1, lambda m, form, s: m.make_lambda(form[1], form[2:], s)),
        ("let", "((NAME VALUE)…) BODY…", 1, _let),
        ("let*", "((NAME VALUE)…) BODY…", 1, _let_star),
        ("letrec", "((NAME VALUE)…) BODY…", 1, _letrec),
        ("macro", "(NAME FORM) BODY…", 1, partial(_define, whole_form=True)),
        ("or", "TEST…", 0, lambda m, form, scope: _short_circuit(m, form, scope, True)),
        ("quasiquote", "TEMPLATE", 1, lambda m, form, scope: _fill(m, form[1], scope, 1)),
        ("quote", "VALUE", 1, lambda m, form, scope: form[1]),
        ("set!", "NAME VALUE", 2, _set),
        ("unless", "TEST BODY…", 1, _unless),
        ("when", "TEST BODY…", 1, _when),
    )
}
