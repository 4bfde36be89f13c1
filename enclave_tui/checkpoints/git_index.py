"""Reads git's index, which lists what is tracked and staged."""

MAX_BYTES = 256 << 20


def staged(data: bytes) -> list[tuple[bytes, bytes]] | None:
    """Returns each path with its mode, object and stage, or None if this is no whole index."""
    # The index doesn't say whether its repository uses SHA-1 or SHA-256.
    for width in (20, 32) if data[:4] == b"DIRC" else ():
        try:
            return _entries(data, width)
        except (ValueError, IndexError):
            continue
    return None


def _entries(data: bytes, width: int) -> list[tuple[bytes, bytes]]:
    entries, offset, path = [], 12, b""
    for _ in range(int.from_bytes(data[8:12])):
        at = offset + 40 + width
        flags = data[at] << 8 | data[at + 1]
        state = data[offset + 24 : offset + 28] + data[offset + 40 : at] + bytes([flags >> 12])
        at += 4 if flags & 0x4000 else 2
        if data[7] == 4:
            # Each path says how much of the one before it to drop.
            dropped, at = varint(data, at)
            end = data.index(0, at)
            path, offset = path[: len(path) - dropped] + data[at:end], end + 1
        else:
            end = data.index(0, at)
            path, offset = data[at:end], offset + (end - offset + 8 & ~7)
        if min(len(path), 0xFFF) != flags & 0xFFF or len(path) > 0x4000:
            raise ValueError("a path's length is wrong")
        entries.append((path, state))
    return entries


def varint(data: bytes, at: int) -> tuple[int, int]:
    """Reads a number as git writes offsets. Returns it, and where it ends."""
    number = -1
    for end in range(at, at + 10):
        number = (number + 1) << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    raise ValueError("a number is too long")
