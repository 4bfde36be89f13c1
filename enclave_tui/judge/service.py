"""The judge of one run: a model's ruling on a command, or the reason that there is none."""

import asyncio
import json
import os
import re
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.recent import Recent
from enclave_tui.judge.helper import IDLE_SECONDS
from enclave_tui.judge.program import invocation
from enclave_tui.judge.ruling import Judgement, failure, parse_reply
from enclave_tui.judge.setup import Setup, judge_from
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import encode
from enclave_tui.process.waiting import next_message
from enclave_tui.sandbox.prepare import isolated_python
from enclave_tui.settings.settings import Settings

MAX_CALLS = 4
MAX_WAITING = 64
MAX_CACHED = 2048
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


MAX_REQUEST_CHARACTERS = 20_000
# Local servers read <|im_end|> and [INST] as the end of a turn, and Claude Code replaces @path
# with that file, even with its tools off. In JSON these can only occur inside a string.
_ACTIVE = re.compile(r"[<@]|\[(?=/?[A-Z_]+\])")


def instructions(settings: Settings) -> str:
    policy = settings.judge_policy.text or _shipped("judge_policy.md")
    return _shipped("judge_frame.md").replace("{policy}", policy)


def request_text(settings: Settings, subject: Mapping[str, object]) -> str:
    """Returns the command as one line of ASCII JSON, whose strings it can't break out of."""
    request = {
        "workspace": settings.workspace,
        "sandboxed": settings["sandbox.enabled"],
        "command": dict(sorted(subject.items())),
    }
    text = json.dumps(request)
    if len(text) <= MAX_REQUEST_CHARACTERS:
        text = _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise EnclaveError(
            f"The command is too long for the judge, which reads {MAX_REQUEST_CHARACTERS:,} "
            "characters at most."
        )
    return text


def _shipped(name: str) -> str:
    with open(os.path.join(data.FOLDER, "builtin", name), encoding="utf-8") as file:
        return file.read().strip()


class _Helper:
    """Runs `judge.helper` anew: the panel has threads, and a fork on macOS can't look up names."""

    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                isolated_python("enclave_tui.judge.helper"),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd=os.sep,
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def ask(self, job: Mapping[str, object]) -> tuple[bool, str]:
        """Returns whether the job succeeded, and the model's reply or else the error."""
        # A job can outgrow the socket's buffer, and a helper that is starting reads nothing yet.
        self._channel.setblocking(False)
        await asyncio.get_running_loop().sock_sendall(self._channel, encode(job))
        self._channel.setblocking(True)
        if not (reply := await next_message(self._channel.fileno())):
            raise EnclaveError("The process that asks the judge was killed.")
        return reply[0], reply[1]

    def close(self) -> None:
        self._channel.close()
        # A helper that is still starting ends as soon as it reads.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._instructions = instructions(settings)
        # Keyed by the request's digest, since the policy and the model never change.
        self._cache: Recent[bytes, Judgement] = Recent(MAX_CACHED)
        self._in_flight: dict[bytes, asyncio.Task[Judgement]] = {}
        self._slots = asyncio.Semaphore(MAX_CALLS)
        # Helpers that hold a connection open for the next command, each until its timer ends.
        self._idle: dict[_Helper, asyncio.TimerHandle] = {}

    async def rule(self, subject: Mapping[str, object], policy: Policy | None = None) -> Judgement:
        """Judges a command, and never raises. `policy` is the run's now, widenings included."""
        try:
            setup = judge_from(self._settings)
            request = request_text(self._settings, subject)
        except EnclaveError as error:
            return failure(str(error))
        key = sha256(request.encode()).digest()
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        if key not in self._in_flight:
            if len(self._in_flight) >= MAX_WAITING:
                return failure(f"{MAX_WAITING} commands are waiting for the judge already.")
            self._in_flight[key] = asyncio.create_task(self._settle(key, setup, request, policy))
        # One asker who leaves must not take the answer from the others.
        return await asyncio.shield(self._in_flight[key])

    def close(self) -> None:
        for helper in list(self._idle):
            self._dismiss(helper)

    async def _settle(
        self, key: bytes, setup: Setup, request: str, policy: Policy | None
    ) -> Judgement:
        seconds = self._settings["judge.timeout"]
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                text = await self._ask(setup, self._job(setup, request, policy, deadline))
            judgement = parse_reply(_without_secrets(text, setup))
        except TimeoutError:
            return failure(f"The judge took longer than judge.timeout, {seconds:g} seconds.")
        except EnclaveError as error:
            return failure(_without_secrets(str(error), setup))
        except OSError as error:
            return failure(f"Can't ask the judge: {error.strerror}.")
        finally:
            del self._in_flight[key]
        self._cache[key] = judgement
        return judgement

    def _job(
        self, setup: Setup, request: str, policy: Policy | None, deadline: float
    ) -> dict[str, object]:
        if setup.command:
            policy = policy or build_policy(self._settings)
            return invocation(setup, policy, self._instructions, request)._asdict()
        return {
            "setup": tuple(setup),
            "instructions": self._instructions,
            "request": request,
            "seconds": deadline - asyncio.get_running_loop().time(),
        }

    async def _ask(self, setup: Setup, job: dict[str, object]) -> str:
        helper = self._take_helper()
        try:
            succeeded, text = await helper.ask(job)
        except BaseException:
            helper.close()
            raise
        if setup.command:
            # That ends whatever the program has left running.
            helper.close()
        else:
            loop = asyncio.get_running_loop()
            self._idle[helper] = loop.call_later(IDLE_SECONDS, self._dismiss, helper)
        if not succeeded:
            raise EnclaveError(text)
        return text

    def _take_helper(self) -> _Helper:
        while self._idle:
            helper, timer = self._idle.popitem()
            timer.cancel()
            if helper.is_alive:
                return helper
            helper.close()
        return _Helper()

    def _dismiss(self, helper: _Helper) -> None:
        self._idle.pop(helper).cancel()
        helper.close()


def _without_secrets(text: str, setup: Setup) -> str:
    """Hides keys that a server or program echoed, as reasons reach the log and the sandbox."""
    others = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    for secret in (setup.key, *others):
        # A shorter one is a local server's placeholder, and would match ordinary words.
        if len(secret) >= 8:
            text = text.replace(secret, "‹hidden›")
    return text
