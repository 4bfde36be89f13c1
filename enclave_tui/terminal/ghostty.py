"""The only importer of pyghostty: its C API, and the few idioms needed to call it."""

import weakref
from typing import Any

from enclave_tui.terminal.declarations import ready_parsed

with ready_parsed():
    from pyghostty import Terminal, ffi, lib
    from pyghostty._ffi import check, union_fn
    from pyghostty.core import init_sized, read_buf

__all__ = ["Terminal", "check", "ffi", "init_sized", "lib", "read_buf"]

CELL_WIDTH, CELL_HEIGHT = 8, 16
"""The real size of a cell is unknown, but pixel reports need one."""

_scroll_viewport = union_fn(
    "ghostty_terminal_scroll_viewport", "void(*)(GhosttyTerminal, ScrollStruct)"
)
_track = union_fn(
    "ghostty_terminal_grid_ref_track",
    "GhosttyResult(*)(GhosttyTerminal, GhosttyPointS, GhosttyTrackedGridRef*)",
)


def constant(name: str) -> int:
    return int(getattr(lib, f"GHOSTTY_{name.upper()}"))


def handle(terminal: Terminal) -> Any:
    return terminal._t[0]


def create(ctype: str, name: str) -> Any:
    """Call `ghostty_NAME_new`, and `ghostty_NAME_free` once the result is garbage."""
    out = ffi.new(f"{ctype}*")
    check(getattr(lib, f"ghostty_{name}_new")(ffi.NULL, out), name)
    return ffi.gc(out[0], getattr(lib, f"ghostty_{name}_free"))


def encode_snapshot(terminal: Terminal) -> bytes:
    """Return the terminal's whole state, or nothing if that can't be had now."""
    data, length = ffi.new("uint8_t**"), ffi.new("size_t*")
    if lib.ghostty_snapshot_encode_alloc(handle(terminal), ffi.NULL, data, length):
        return b""
    try:
        return bytes(ffi.buffer(data[0], length[0]))
    finally:
        lib.ghostty_free(ffi.NULL, data[0], length[0])


def decode_snapshot(snapshot: bytes, *, scrollback: bool = True) -> Terminal | None:
    """Return the terminal that a snapshot holds, unless this Ghostty can't read it."""
    decoder, out = ffi.new("GhosttySnapshotDecoder*"), ffi.new("GhosttyTerminal*")
    check(lib.ghostty_snapshot_decoder_new_buf(ffi.NULL, decoder, snapshot, len(snapshot)), "new")
    # Without this, a character that is cut in two would be missing from the next snapshot.
    option = lib.GHOSTTY_SNAPSHOT_DECODER_OPT_RETAIN_CONTINUATION
    lib.ghostty_snapshot_decoder_set(decoder[0], option, ffi.new("bool*", True))
    decode = (
        lib.ghostty_snapshot_decoder_decode if scrollback else lib.ghostty_snapshot_decoder_ready
    )
    failed = decode(decoder[0], out)
    lib.ghostty_snapshot_decoder_free(decoder[0])
    if failed:
        return None
    terminal = Terminal()
    terminal._free()
    terminal._t = out
    terminal._free = weakref.finalize(terminal, lib.ghostty_terminal_free, out[0])
    return terminal


def set_option(terminal: Terminal, name: str, value: Any) -> None:
    check(lib.ghostty_terminal_set(handle(terminal), constant(f"terminal_opt_{name}"), value), name)


def set_mode(terminal: Terminal, mode: int, value: bool, option: str = "mode") -> None:
    set_option(terminal, option, ffi.new("GhosttyTerminalModeConfig*", [mode, value]))


def scroll_viewport(terminal: Terminal, tag: str, delta: int = 0) -> None:
    behaviour = ffi.new("ScrollStruct*", [constant(f"scroll_viewport_{tag}"), [delta, 0]])
    _scroll_viewport(handle(terminal), behaviour[0])


def track(terminal: Terminal, x: int, y: int) -> Any:
    """Return a reference to a visible cell that follows it through scrolling and reflow."""
    point = ffi.new("GhosttyPointS*", [lib.GHOSTTY_POINT_TAG_VIEWPORT, [x, y, 0]])
    out = ffi.new("GhosttyTrackedGridRef*")
    check(_track(handle(terminal), point[0], out), "track")
    return ffi.gc(out[0], lib.ghostty_tracked_grid_ref_free)
