"""Reads a program's status from its title, progress and status sequences, and tells its run."""

import binascii
import json
import re
import socket
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol import directory
from enclave_tui.protocol.status import MAX_SOURCES, MAX_TEXT_CHARACTERS, State, Status

RETRY_SECONDS = 0.1
# Claude Code, Codex and Gemini CLI start their titles with a sign or a spinner.
_TITLES: tuple[tuple[str, State], ...] = (
    (r"✋|\W*Action Required", "waiting"),
    (r"[\u2801-\u28ff◐-◓✦⏲] ", "working"),
    (r"[✳◇] ", "idle"),
)
_PROGRESS: dict[str, State] = {"1": "working", "3": "working", "4": "waiting"}
_REPORTS: dict[str, State] = {
    "working": "working",
    "blocked": "waiting",
    "clear": "",
    "idle": "idle",
    "done": "idle",
    "error": "idle",
}


class StatusReader:
    """Gathers the latest status from each source: the title, the progress bar, or a report."""

    def __init__(self, reply: Callable[[bytes], None]) -> None:
        self._reply = reply
        self._known: dict[str, Status] = {}
        self.unsent: dict[str, Status] = {}
        self._call: socket.socket | None = None

    def read(self, sequence: bytes) -> None:
        """Take an operating system command, as the escape filter passes it."""
        body = sequence[2:].removesuffix(b"\x1b\\").removesuffix(b"\a").decode(errors="replace")
        number, _, text = body.partition(";")
        if number in ("0", "2"):
            found = (state for pattern, state in _TITLES if re.match(pattern, text))
            self._note("title", Status(next(found, "")))
        elif number == "9":
            self._note("progress", Status(_PROGRESS.get(text[2:3], "idle")))
        elif body == "7501;?":
            self._reply(sequence)
        elif number == "7501":
            self._read_report(dict(pair.partition("=")[::2] for pair in text.split(":")))

    def _read_report(self, fields: dict[str, str]) -> None:
        if (state := _REPORTS.get(fields.get("state", ""))) is None:
            return
        text = ""
        with suppress(ValueError):
            text = binascii.a2b_base64(f"{fields.get('msg', '')}==").decode(errors="replace")
        source = f"report/{fields.get('id', '')[:128]}".rstrip("/")
        if not state:
            # That clears the reports below it too, some of which only the run may know.
            self._known.clear()
        self._note(source, Status(state, text[:MAX_TEXT_CHARACTERS] if state != "working" else ""))

    def _note(self, source: str, status: Status) -> None:
        if status != self._known.get(source):
            for latest in (self._known, self.unsent):
                latest.pop(source, None)
                latest[source] = status
                if len(latest) > MAX_SOURCES:
                    del latest[next(iter(latest))]

    def send(self, pid: int) -> bool:
        """Tell the run with this process, without waiting. Returns whether to try again later."""
        if self._call:
            try:
                self._call.recv(1)
            except BlockingIOError:
                return True  # It looks at who is calling, so the connection must stay.
            except OSError:
                pass
            self.close()
        if self.unsent:
            message = {"op": "status.seen", "signs": list(self.unsent.items())}
            self.unsent = {}
            with suppress(EnclaveError, OSError):
                for path in directory.run_sockets():
                    if directory.run_of(path)[1] == pid:
                        self._call = socket.socket(socket.AF_UNIX)
                        self._call.setblocking(False)
                        self._call.connect(path)
                        self._call.sendall(json.dumps(message).encode() + b"\n")
        return self._call is not None

    def close(self) -> None:
        if self._call:
            self._call.close()
        self._call = None
