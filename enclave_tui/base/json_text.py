"""Writes JSON for a launch and for the clients inside a sandbox, which `json` would slow down."""

from _json import encode_basestring_ascii


def json_text(value: object) -> str:
    """Returns the value as one line of ASCII JSON. A value of another type becomes its text."""
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        pairs = (f"{json_text(str(key))}: {json_text(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(json_text, value))}]"
    if isinstance(value, int | float):
        return str(value).lower()
    return "null" if value is None else json_text(str(value))
