"""The stand-ins must behave as the real types do, since mypy sees only those."""

import copy
import enum
import pickle
import re
import signal
import typing
from pathlib import Path
from types import ModuleType

import pytest

from enclave_tui.base import fast_imports
from enclave_tui.policy.rules import Access, Rule

DEFINITIONS = '''
class Request(NamedTuple):
    """A record with all that a class body can hold."""

    host: str
    port: int | None = 443
    extra: Any = ()

    kind = "network"
    answers = ("once", "always")

    @property
    def address(self):
        return f"{self.host}:{self.port}"

    def on(self, port):
        return self._replace(port=port)

    @classmethod
    def parse(cls, text):
        return cls(*text.split(":"))

    @staticmethod
    def usual_port():
        return 80

    def __str__(self):
        return self.address

class Empty(NamedTuple):
    kind = "empty"

class Colour(Enum):
    RED = "red"
    DARK_BLUE = "blue"

def matched(value):
    match value:
        case Request(host, 443):
            return host
        case Request(port=port):
            return port
        case Colour.RED:
            return "red"

Mode = Literal["on", "off"]
one = Request("example.com")
'''


def defined(types, enums):
    module = ModuleType("records")
    vars(module).update({name: getattr(types, name) for name in ("Any", "Literal", "NamedTuple")})
    vars(module).update(Enum=enums.Enum, copy=copy, get_args=typing.get_args)
    exec(DEFINITIONS, vars(module))
    return vars(module)


@pytest.mark.parametrize(
    "expression",
    [
        "tuple(one), one._asdict(), one._fields, one._field_defaults, repr(one), str(one)",
        "one.kind, Request.answers, one.address, one.on(1), one.parse('a:b'), one.usual_port()",
        "type(one.on(1)) is Request, type(Request._make('abc')) is Request, isinstance(one, tuple)",
        "one == Request(host='example.com'), one == one.on(1), hash(one), copy.deepcopy(one)",
        "Request.__name__, Request.__qualname__, Request.__module__, Request.__doc__",
        "list(Request.__annotations__), hasattr(one, '__dict__')",
        "Empty().kind, Empty._fields, bool(Empty())",
        "matched(one), matched(one.on(1)), matched(Colour.RED), matched(Colour.DARK_BLUE)",
        "Colour.DARK_BLUE.name, Colour.DARK_BLUE.value, str(Colour.RED), f'{Colour.RED}'",
        "Colour.RED == 'red', isinstance(Colour.RED, Colour), {Colour.RED: 1}[Colour.RED]",
        "copy.deepcopy(Colour.RED) is Colour.RED, bool(Colour.RED)",
        "get_args(Mode), len(get_args(Mode | None))",
    ],
)
def test_a_stand_in_gives_what_the_real_type_gives(expression):
    ours, real = defined(fast_imports, fast_imports), defined(typing, enum)
    assert eval(expression, ours) == eval(expression, real)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("Request()", TypeError),
        ("Request('a', kind='other')", TypeError),
        ("one.host = 'other'", AttributeError),
        ("one.kind = 'other'", AttributeError),
        ("one.new = 1", AttributeError),
    ],
)
def test_a_stand_in_refuses_what_the_real_type_refuses(statement, error):
    for names in (defined(fast_imports, fast_imports), defined(typing, enum)):
        with pytest.raises(error):
            exec(statement, names)


def test_records_and_members_survive_pickling():
    rule = Rule(True, "/", "a test")
    loaded, access = pickle.loads(pickle.dumps((rule, Access.READ)))
    assert (type(loaded), loaded) == (Rule, rule) and access is Access.READ


def test_the_source_uses_only_signal_names_that_the_stand_in_has():
    sources = (path.read_text() for path in Path(fast_imports.__file__).parents[1].rglob("*.py"))
    users = [text for text in sources if re.search(r"(fast_imports import .*\b| _)signal\b", text)]
    names = {name for text in users for name in re.findall(r"\bsignal\.(\w+)", text)}
    assert "SIGKILL" in names
    for name in names:
        ours, real = getattr(fast_imports.signal, name), getattr(signal, name)
        assert callable(ours) if callable(real) else ours == real, name
