"""Gives pyghostty its C declarations ready parsed. Parsing them is nearly all of its import."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import cache_from_source, find_spec
from types import CodeType
from typing import Any

import _cffi_backend  # type: ignore[import-untyped]
import cffi  # type: ignore[import-untyped]

from enclave_tui.base import checked

# cffi can't pass a union by value, so some calls take a struct with the same layout.
_STRUCTS = """
typedef struct { uint16_t x; uint32_t y; uint64_t _pad; } GhosttyPointValueS;
typedef struct { GhosttyPointTag tag; GhosttyPointValueS value; } GhosttyPointS;
typedef struct { int tag; struct { intptr_t delta; uint64_t pad; } value; } ScrollStruct;
"""


class _Parsed(_cffi_backend.FFI):  # type: ignore[misc]
    def cdef(self, _: str) -> None:
        """All is declared already."""


def _compile(source: str) -> CodeType:
    import runpy

    builder, module = cffi.FFI(), io.StringIO()
    builder.cdef(runpy.run_path(source)["CDEF"] + _STRUCTS)
    builder.set_source("ghostty", None, compiler_verbose=False)
    builder.emit_python_code(module)
    return compile(module.getvalue().replace("_cffi_backend.FFI(", "Parsed("), source, "exec")


def _parsed() -> Any:
    """Load the declarations from among our bytecode, or parse them and save them there."""
    spec = find_spec("pyghostty")
    source = os.path.join(os.path.dirname(spec.origin or "" if spec else ""), "_cdef.py")
    status, cache = os.stat(source), cache_from_source(__file__) + ".cffi"
    key = (status.st_size, status.st_mtime_ns, cffi.__version__, _STRUCTS)
    saved_key, code = checked.load(cache, (None, None))
    if saved_key != key:
        code = _compile(source)
        checked.save_cache(cache, (key, code), 0o644)
    names: dict[str, Any] = {"Parsed": _Parsed}
    exec(code, names)
    return names["ffi"]


@contextmanager
def ready_parsed() -> Iterator[None]:
    """Import pyghostty within this."""
    parsed, original = _parsed(), cffi.FFI
    cffi.FFI = lambda: parsed
    try:
        yield
    finally:
        cffi.FFI = original
