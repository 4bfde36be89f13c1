"""Checks that a value read from JSON has the type that an annotation names."""

from collections.abc import Mapping
from types import UnionType

from enclave_tui.base.fast_imports import Any


def fits(value: Any, annotation: Any) -> bool:
    """Tells whether the value is of that type. It knows JSON's types, sequences and unions."""
    inner = getattr(annotation, "__args__", ())
    if isinstance(annotation, UnionType):
        return any(fits(value, each) for each in inner)
    if inner and issubclass(annotation.__origin__, Mapping):
        return isinstance(value, dict) and all(fits(each, inner[1]) for each in value.values())
    if inner:
        return isinstance(value, list | tuple) and all(fits(each, inner[0]) for each in value)
    if annotation is float:
        # The bound keeps out what no clock can show, and NaN.
        return isinstance(value, int | float) and abs(value) < 1 << 37
    return isinstance(value, annotation) if annotation in (str, int, bool, type(None)) else True


def has_shape(record: Mapping[str, Any], shape: Mapping[str, Any]) -> bool:
    """Tells whether each named field fits its annotation. A missing field counts as None."""
    return all(fits(record.get(name), annotation) for name, annotation in shape.items())
