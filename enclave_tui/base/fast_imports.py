"""Stand-ins for `typing`, `enum`, `signal` and `socket`, which are too slow for a launch to import.

mypy sees the real ones, but this Enum can't be iterated or called, and signals are plain numbers.
"""

import _socket as socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from enum import Enum
    from typing import Any, Literal, NamedTuple
else:
    import _signal as signal
    from collections import namedtuple

    class _Record(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            # Since Python 3.14, only a finished class has its annotations.
            fields = body.get("__annotations__") or type(name, (), dict(body)).__annotations__
            defaults = [body.pop(field) for field in fields if field in body]
            record = namedtuple(name, list(fields), defaults=defaults)
            for key, value in body.items():
                if not key.startswith("__class"):
                    setattr(record, key, value)
            return record

    class NamedTuple(metaclass=_Record):
        pass

    class Enum:
        def __init_subclass__(cls):
            for name in filter(str.isupper, list(vars(cls))):
                member = cls()
                member.name, member.value = name, getattr(cls, name)
                setattr(cls, name, member)

        def __reduce__(self):
            return getattr, (type(self), self.name)

        def __repr__(self):
            return f"{type(self).__name__}.{self.name}"

    Any, Literal = object, tuple

__all__ = ["TYPE_CHECKING", "Any", "Enum", "Literal", "NamedTuple", "signal", "socket"]
