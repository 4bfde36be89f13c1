"""The judge of one run: a model's ruling on a command, or the reason that there is none."""

import asyncio
import os
import re
from collections.abc import Mapping
from hashlib import sha256

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.recent import Recent
from enclave_tui.judge import prompt
from enclave_tui.judge.helper import IDLE_SECONDS
from enclave_tui.judge.helper_client import Helper
from enclave_tui.judge.program import invocation
from enclave_tui.judge.ruling import Ruling, failure, parse_reply
from enclave_tui.judge.setup import Setup, judge_from
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.settings import Settings

MAX_CALLS = 4
MAX_WAITING = 64
MAX_CACHED = 2048
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._instructions = prompt.instructions(settings)
        # By the request's digest. The policy and the model are the same for as long as we last.
        self._cache: Recent[bytes, Ruling] = Recent(MAX_CACHED)
        self._in_flight: dict[bytes, asyncio.Task[Ruling]] = {}
        self._slots = asyncio.Semaphore(MAX_CALLS)
        # Helpers that hold a connection open for the next command, each until its timer ends.
        self._idle: dict[Helper, asyncio.TimerHandle] = {}

    async def rule(self, subject: Mapping[str, object], policy: Policy | None = None) -> Ruling:
        """Never raises. `policy` is the run's as it is now, widenings included."""
        try:
            setup = judge_from(self._settings)
            request = prompt.request_text(self._settings, subject)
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
    ) -> Ruling:
        seconds = self._settings["judge.timeout"]
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                answer = await self._ask(setup, self._job(setup, request, policy, deadline))
            if "error" in answer:
                raise EnclaveError(answer["error"])
            ruling = parse_reply(_without_secrets(answer["text"], setup))
        except TimeoutError:
            return failure(f"The judge took longer than judge.timeout, {seconds:g} seconds.")
        except EnclaveError as error:
            return failure(_without_secrets(str(error), setup))
        except OSError as error:
            return failure(f"Can't ask the judge: {error.strerror}.")
        finally:
            del self._in_flight[key]
        self._cache[key] = ruling
        return ruling

    def _job(
        self, setup: Setup, request: str, policy: Policy | None, deadline: float
    ) -> dict[str, object]:
        if setup.command:
            policy = policy or build_policy(self._settings)
            return invocation(setup, policy, self._instructions, request)._asdict()
        return {
            "setup": setup,
            "instructions": self._instructions,
            "request": request,
            "seconds": deadline - asyncio.get_running_loop().time(),
        }

    async def _ask(self, setup: Setup, job: dict[str, object]) -> dict[str, str]:
        helper = self._take_helper()
        try:
            answer = await helper.ask(job)
        except BaseException:
            helper.close()
            raise
        if setup.command:
            # That ends whatever the program has left running.
            helper.close()
        else:
            loop = asyncio.get_running_loop()
            self._idle[helper] = loop.call_later(IDLE_SECONDS, self._dismiss, helper)
        return answer

    def _take_helper(self) -> Helper:
        while self._idle:
            helper, timer = self._idle.popitem()
            timer.cancel()
            if helper.is_alive:
                return helper
            helper.close()
        return Helper()

    def _dismiss(self, helper: Helper) -> None:
        self._idle.pop(helper).cancel()
        helper.close()


def _without_secrets(text: str, setup: Setup) -> str:
    """A reason reaches the log and the sandbox, and a server or a program may echo its key."""
    others = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    for secret in (setup.key, *others):
        # A shorter one is a local server's placeholder, and would match ordinary words.
        if len(secret) >= 8:
            text = text.replace(secret, "‹hidden›")
    return text
