"""Tells the user what was set aside, raises its cards, and checks around each host command."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.held_file import HeldFile
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.process.channel import send
from enclave_tui.process.waiting import next_message
from enclave_tui.quarantine.diff import diff_of_all
from enclave_tui.quarantine.rules import REASONS
from enclave_tui.quarantine.scope import LiveRuns, places_of
from enclave_tui.quarantine.store import Item, Store
from enclave_tui.quarantine.switched_on import with_switched_on
from enclave_tui.run.queue import Denied
from enclave_tui.run.services import Service, Services

# The rest wait their turn, so that they can't crowd other requests out of the queue.
MAX_CARDS = 8
_POLL_SECONDS = 0.2
# Hooks that arrive in one folder within this time share a card, as those of LFS do.
_TOGETHER_SECONDS = 1
_HOOK_REASONS = (REASONS["hook"], REASONS["managed"])
_KILLED = "The process that sets aside what the host would run was killed."


class Quarantine(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._store = Store(self.run.policy.workspace)
        self._channel = next(s.descriptor for s in self.run.plan.sockets if s.service == name)
        self._checks: list[asyncio.Event] = []
        self._unasked: dict[str, None] = {}
        self._arrived = asyncio.Event()
        self._cards: dict[str, asyncio.Task[None]] = {}

    async def serve(self, descriptor: int, label: str) -> None:
        while True:
            message = await next_message(descriptor)
            if self.run.over:
                return
            match message:
                case ("set aside", item_id, notice):
                    self.run.notices.give(notice)
                    self._unasked |= {item_id: None} if item_id else {}
                    self._raise_cards()
                    self._arrived.set()
                case ("checked",):
                    self._checks.pop(0).set()
                case _:
                    self.run.fail(message[1] if message else _KILLED)
                    return

    async def watched(self) -> None:
        while True:
            # `enclave quarantine` may have settled one. The others on its card are asked anew.
            settled = {card for key, card in self._cards.items() if not self._store.has(key)}
            for item_id, card in list(self._cards.items()):
                if card in settled and not card.done():
                    card.cancel()
                    del self._cards[item_id]
                    self._unasked[item_id] = None
            self._raise_cards()
            if not (self._cards or self._unasked):
                self._arrived.clear()
                await self._arrived.wait()
            await asyncio.sleep(_POLL_SECONDS)

    def _raise_cards(self) -> None:
        self._cards = {key: card for key, card in self._cards.items() if not card.done()}
        while self.queue.watchers and self._unasked and len({*self._cards.values()}) < MAX_CARDS:
            del self._unasked[item_id := next(iter(self._unasked))]
            try:
                items = [] if item_id in self._cards else self._with_companions(item_id)
            except EnclaveError as error:
                self.run.notices.give(str(error))
                continue
            if items:
                card = self.services.spawn(self._ask(items))
                self._cards |= {item.id: card for item in items}

    def _with_companions(self, item_id: str) -> list[Item]:
        """Returns an item, and the hooks that were installed together with it."""
        if not (first := self._store.item(item_id)):
            return []
        found = {first.path: first}
        for item in self._store.items() if first.reason.startswith(_HOOK_REASONS) else ():
            if (
                (item.run, os.path.dirname(item.path)) == (first.run, os.path.dirname(first.path))
                and item.reason.startswith(_HOOK_REASONS)
                and abs(item.created - first.created) < _TOGETHER_SECONDS
                and item.id not in self._cards
            ):
                found.setdefault(item.path, item)
        return list(found.values())

    async def _ask(self, items: list[Item]) -> None:
        try:
            items = [with_switched_on(item, self._store) for item in items]
            path = os.path.commonpath([item.path for item in items]) or "."
            file = HeldFile(path, *diff_of_all([(i, self._store.current(i)) for i in items]))
            await self.queue.settle(file, Decision("ask", max((i.reason for i in items), key=len)))
            for item in items:
                self._store.restore(item)
        except Denied:
            pass  # It stays in quarantine.
        except EnclaveError as error:
            self.run.notices.give(str(error))

    def on_policy_changed(self) -> None:
        send(self._channel, "adopt", tuple(places_of(self.run.policy)))

    @asynccontextmanager
    async def around_host_command(self, command: HostCommand) -> AsyncIterator[None]:
        await self._check()
        live, record = LiveRuns(self._store), ""
        # Without the record, what the command makes is only set aside like anything else.
        with suppress(OSError):
            record = live.add_command(self.run.id, command.argv, command.dir)
        try:
            yield
            await self._check()
        finally:
            if record:
                live.remove(record)

    async def _check(self) -> None:
        self._checks.append(done := asyncio.Event())
        send(self._channel, "check")
        await done.wait()
